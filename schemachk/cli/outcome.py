"""The result of a command, its exit status, and the options that control both."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from schemachk.errors import Error
from schemachk.report.lines import Line
from schemachk.results.finding import SEVERITIES, Finding, reaches
from schemachk.text import listing

if TYPE_CHECKING:
    from schemachk.domain.operators import Gap
    from schemachk.report.run import Subject

CLEAN, FINDINGS, NOT_DONE, UNKNOWN = range(4)

REPORT_FORMATS = ("text", "json", "sarif", "github", "junit", "markdown")
_FORMATS = listing(REPORT_FORMATS, "or")


class Outcome(NamedTuple):
    """What a command returns: its results for every report format, and what decides its exit status.

    `document` is the JSON report, and `lines` makes the text report. `verbatim`, if set, is printed instead of either.
    `findings`, `has_unknown` and `errors` (parts of the job that could not be done) decide the exit status.
    The CI reports show `subjects`, `gaps` and `summary`. With no `subjects`, they show `findings`. `checked`
    names what was checked, such as `torch@2.13`, for a format in which every finding needs a file.
    """

    document: Mapping[str, object]
    lines: Callable[[], Iterable[Line]]
    findings: Sequence[Finding] = ()
    has_unknown: bool = False
    errors: Sequence[Error] = ()
    verbatim: str | None = None
    subjects: Sequence[Subject] = ()
    gaps: Sequence[Gap] = ()
    summary: str = ""
    checked: str = ""

    def status(self, arguments: Namespace) -> int:
        if self.errors:
            return NOT_DONE
        if getattr(arguments, "exit_zero", False):
            return CLEAN
        if self.findings and reaches(self.findings, arguments.fail_on):
            return FINDINGS
        return UNKNOWN if self.has_unknown else CLEAN


def add_format_option(parser: ArgumentParser, default: str = "text") -> None:
    parser.add_argument(
        "--format", choices=("text", "json"), default=default, help=f"output format (default: {default})"
    )


def add_config_option(parser: ArgumentParser) -> None:
    """Add the options of every command that can read source code."""
    parser.add_argument(
        "--config", metavar="FILE", help="configuration file (default: the nearest schemachk.toml or pyproject.toml)"
    )
    parser.add_argument("--no-cache", action="store_true", help="read all source code again, and store nothing")


def add_finding_options(parser: ArgumentParser) -> None:
    """Add the options of every command that reports findings. `main` then sets `arguments.policy` for it."""
    parser.add_argument(
        "--format", choices=REPORT_FORMATS, default="text", metavar="FORMAT", help=f"{_FORMATS} (default: text)"
    )
    parser.add_argument(
        "--report",
        dest="reports",
        action="append",
        type=_format_and_file,
        default=[],
        metavar="FORMAT=FILE",
        help="also write a report in FORMAT to FILE (repeatable)",
    )
    add_config_option(parser)
    parser.add_argument(
        "--fail-on", choices=SEVERITIES, default="error", help="the lowest severity that exits 1 (default: error)"
    )
    parser.add_argument("--exit-zero", action="store_true", help="exit 0 for findings and unknown verdicts")


def _format_and_file(word: str) -> tuple[str, str]:
    format, _, file = word.partition("=")
    if format not in REPORT_FORMATS or not file:
        raise ArgumentTypeError(f"write FORMAT=FILE, where FORMAT is {_FORMATS}")
    return format, file
