"""Find defects in kernels, with calls made from each schema or from real calls.

It checks each kernel against its schema, its fake kernel and the other
devices, and gives a short script that shows each defect.

examples:
  schemachk conform --import mylib
  schemachk conform 'mylib::attn*' --library build/libops.so --device cuda
  schemachk conform --import mylib --examples ops.calls --against v1.calls
"""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from schemachk.api.conform import DEFAULT_CALLS, DEFAULT_TIMEOUT, ConformRun, describe_library, start_conform
from schemachk.cli.main import INTERRUPTED
from schemachk.cli.options import add_library_options
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.cli.output import show
from schemachk.domain.operators import Gap
from schemachk.errors import Error
from schemachk.report.errors import error_lines
from schemachk.report.kernels import operator_document, progress, report_lines, summary
from schemachk.report.lines import line
from schemachk.report.run import Subject
from schemachk.results.conform import OperatorResult
from schemachk.results.finding import most_severe_first
from schemachk.text import count


class _Interrupted(Outcome):
    """What was found before Ctrl-C."""

    def status(self, arguments: Namespace) -> int:
        return INTERRUPTED


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="such as 'mylib::*' (default: all that the library adds)")
    add_library_options(parser)
    add("--python", metavar="EXE", help="the interpreter that has torch and the library (default: this one)")
    add(
        "--examples",
        action="append",
        default=[],
        metavar="FILE",
        help="valid calls to vary: a file from `schemachk record`, or a .py file with "
        "EXAMPLES = [(op, args, kwargs), ...] (repeatable)",
    )
    add("--reference", metavar="FILE.py", help='compare values with REFERENCES = {"ns::name": function, ...}')
    add("--save", metavar="FILE", help="write the calls and their results to this file")
    add("--against", metavar="FILE", help="make the calls in this file again, and report changed results")
    add(
        "--device",
        dest="devices",
        action="append",
        default=[],
        metavar="NAME",
        help="check this device, besides cpu and meta, and fail if it is absent (repeatable; default: all present)",
    )
    add(
        "--calls", type=_count, metavar="N", help=f"valid calls for each operator and device (default: {DEFAULT_CALLS})"
    )
    add("--jobs", type=_count, metavar="N", help="worker processes (default: one for each core)")
    add("--seed", type=int, default=0, metavar="N", help="seed for the generated calls (default: 0)")
    add(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=f"report a call that takes longer as a hang (default: {DEFAULT_TIMEOUT:g})",
    )
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="check only part I of N, counting from 1")
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    files = arguments.examples, arguments.reference, arguments.save, arguments.against
    library = describe_library(arguments.imports, arguments.libraries, *files, arguments.python)
    if not (arguments.patterns or library.imports or library.libraries or arguments.examples or library.against):
        raise Error("give `--import`, `--library` or a PATTERN; see `schemachk conform --help`")
    with start_conform(
        library,
        arguments.patterns,
        devices=arguments.devices,
        calls=arguments.calls,
        seed=arguments.seed,
        timeout=arguments.timeout,
    ) as operators:
        for notice in operators.notices:
            show(error_lines(notice, "warning"), sys.stderr)
        part, parts = arguments.shard
        names = operators.names[part - 1 :: parts]
        with progress(len(names), sys.stderr) as advance:
            checked, was_interrupted = operators.check_all(names, arguments.jobs, advance)
    results = [result._replace(findings=arguments.policy.apply(result.findings)) for result in checked]
    findings = sorted((finding for result in results for finding in result.findings), key=most_severe_first)
    unknown = {r.name: r.unknown_reason for r in results if r.unknown_reason and r.verdict == "unknown"}
    return (_Interrupted if was_interrupted else Outcome)(
        {"findings": findings, "operators": [operator_document(result) for result in results], "seed": arguments.seed},
        lambda: report_lines(results, findings),
        findings,
        has_unknown=bool(unknown),
        errors=_save(operators, checked, arguments.save) if arguments.save and not was_interrupted else (),
        subjects=[Subject(result.name, result.findings, result.name in unknown) for result in results],
        gaps=[Gap(None, f"{name}: {why.reason}") for name, why in unknown.items()],
        summary=summary(results),
    )


def _save(operators: ConformRun, results: list[OperatorResult], path: str) -> list[Error]:
    """If the file cannot be written, the report is still printed."""
    try:
        number = operators.save(results, path)
    except Error as error:
        return [error]
    if sys.stderr.isatty():
        show([line(f"wrote {count(number, 'call')} to {path}")], sys.stderr)
    return []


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
