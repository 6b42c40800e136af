"""Record the operators of a source, to compare or check against later.

example:
  schemachk snapshot torch@installed --import mylib -o runtime.json
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from schemachk.api.sources import load_runtime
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
    add_config_option(parser)
    add_format_option(parser, default="json")


def run(arguments: Namespace) -> Outcome:
    runtime = load_runtime(arguments.source, arguments.imports, arguments.libraries, arguments.policy.settings)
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
