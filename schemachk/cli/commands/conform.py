"""Find defects in kernels, with calls made from each schema alone.

It checks each kernel against its schema, its fake kernel and the other
devices, and gives a short script that shows each defect.

examples:
  schemachk conform --import mylib
  schemachk conform 'mylib::attn*' --library build/libops.so --device cuda
"""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from schemachk.api.conform import DEFAULT_CALLS, DEFAULT_TIMEOUT, start_conform
from schemachk.cli.main import INTERRUPTED
from schemachk.cli.options import add_library_options
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.conform.run.library import LibraryUnderTest
from schemachk.domain.operators import Gap
from schemachk.errors import Error
from schemachk.report.kernels import operator_document, progress, report_lines, summary
from schemachk.report.run import Subject
from schemachk.results.finding import most_severe_first


class _Interrupted(Outcome):
    """What was found before Ctrl-C."""

    def status(self, arguments: Namespace) -> int:
        return INTERRUPTED


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="such as 'mylib::*' (default: all that the library adds)")
    add_library_options(parser)
    add("--python", metavar="EXE", help="the interpreter that has torch and the library (default: this one)")
    add("--examples", metavar="FILE.py", help="valid calls to vary, as EXAMPLES = [(op, args, kwargs), ...]")
    add(
        "--device",
        dest="devices",
        action="append",
        default=[],
        metavar="NAME",
        help="require this device, and run no others but cpu and meta (repeatable; default: all present)",
    )
    add(
        "--calls", type=_count, metavar="N", help=f"valid calls for each operator and device (default: {DEFAULT_CALLS})"
    )
    add("--jobs", type=_count, metavar="N", help="worker processes (default: one for each core)")
    add("--seed", type=int, default=0, metavar="N", help="another seed makes other calls (default: 0)")
    add(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=f"a call that takes longer hangs (default: {DEFAULT_TIMEOUT:g})",
    )
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="check only part I of N, counting from 1")
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    library = LibraryUnderTest(arguments.imports, arguments.libraries, arguments.examples, arguments.python)
    if not (arguments.patterns or library.imports or library.libraries or library.examples):
        raise Error("give `--import`, `--library` or a PATTERN; see `schemachk conform --help`")
    with start_conform(
        library,
        arguments.patterns,
        devices=arguments.devices,
        calls=arguments.calls,
        seed=arguments.seed,
        timeout=arguments.timeout,
    ) as pool:
        part, parts = arguments.shard
        names = pool.names[part - 1 :: parts]
        with progress(len(names), sys.stderr) as advance:
            checked, was_interrupted = pool.check_all(names, arguments.jobs, advance)
    results = [result._replace(findings=arguments.policy.apply(result.findings)) for result in checked]
    findings = sorted((finding for result in results for finding in result.findings), key=most_severe_first)
    unknown = {r.name: r.unknown_reason for r in results if r.unknown_reason and r.verdict == "unknown"}
    return (_Interrupted if was_interrupted else Outcome)(
        {"findings": findings, "operators": [operator_document(result) for result in results], "seed": arguments.seed},
        lambda: report_lines(results, findings),
        findings,
        has_unknown=bool(unknown),
        subjects=[Subject(result.name, result.findings, result.name in unknown) for result in results],
        gaps=[Gap(None, f"{name}: {why.reason}") for name, why in unknown.items()],
        summary=summary(results),
    )


def _count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise ArgumentTypeError("write a whole number above 0")
    return int(word)


def _seconds(word: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", word) or not float(word):
        raise ArgumentTypeError("write a number of seconds above 0")
    return float(word)


def _shard(word: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"(\d+)/(\d+)", word)
    if numbers is None or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise ArgumentTypeError("write I/N, where I is from 1 to N")
    return int(numbers[1]), int(numbers[2])
