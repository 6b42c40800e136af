"""Record the operators of a source, to compare or check against later.

examples:
  schemachk snapshot torch@installed --import mylib -o runtime.json
  schemachk snapshot executorch@installed --measure-kernels -o runtime.json
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from schemachk.api.sources import load_runtime, with_measured_kernels
from schemachk.cli.options import add_library_options
from schemachk.cli.outcome import Outcome, add_config_option, add_format_option
from schemachk.cli.output import show
from schemachk.files import write_atomically
from schemachk.report.lines import gap_lines, line
from schemachk.runtimes import snapshot
from schemachk.text import count


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="such as torch@installed, csrc/ or git:v1.0")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to this file instead of standard output")
    add_library_options(parser)
    parser.add_argument(
        "--measure-kernels",
        action="store_true",
        help="for a live ExecuTorch, also run each kernel over dtypes, ranks and dim orders; this takes a few minutes",
    )
    parser.add_argument(
        "--no-symbols", action="store_true", help="leave out the linker symbols, which only compiled files need"
    )
    add_config_option(parser)
    add_format_option(parser, default="json")


def run(arguments: Namespace) -> Outcome:
    runtime = load_runtime(arguments.source, arguments.imports, arguments.libraries, arguments.policy.settings)
    if arguments.measure_kernels:
        runtime = with_measured_kernels(runtime, arguments.source, _show_progress)
    if arguments.no_symbols:
        runtime = replace(runtime, exports=None)
    if arguments.format == "json":
        text = snapshot.dumps(runtime)
    else:
        text = "".join(sorted(f"{operator.text}\n" for operator in runtime.operators))
    show(gap_lines(runtime.operators.gaps), sys.stderr)
    if arguments.output is None:
        return Outcome({}, tuple, verbatim=text)
    data = text.encode()
    if arguments.output.endswith(".gz"):
        import gzip

        data = gzip.compress(data, mtime=0)
    write_atomically(arguments.output, data)
    show([line(f"wrote {count(len(runtime.operators), 'operator')} to {arguments.output}")], sys.stderr)
    return Outcome({}, tuple, verbatim="")


def _show_progress(done: int, total: int) -> None:
    if done % 25 == 0 or done == total:
        show([line(f"measured {done} of {count(total, 'kernel')}")], sys.stderr)
