"""Rewrite a lite interpreter model as the newest bytecode that a runtime runs.

torch's own backport does the writing, and loads the model to do so: use it
only on models that you trust. The result is checked before it is kept.

example:
  schemachk backport model.ptl --runtime torch@1.13 -o old.ptl
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.backport import backport
from schemachk.api.models import load_runtimes
from schemachk.cli.options import add_library_options, add_with_option
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.report.lines import Line, badge, line
from schemachk.report.models import finding_lines
from schemachk.report.run import Subject
from schemachk.results.check import verdict_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--runtime", required=True, metavar="SOURCE", help="what the model must run on")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where to write it")
    add_with_option(parser)
    parser.add_argument("--python", metavar="EXE", help="the interpreter whose torch writes it (default: this one)")
    add_library_options(parser)
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    source = arguments.runtime
    runtime = load_runtimes([source], arguments.additions, arguments.policy.settings)[source]
    result = backport(
        arguments.model, runtime, arguments.output, arguments.python, arguments.imports, arguments.libraries
    )
    verdict = verdict_of(result.findings)
    summary = "nothing was written"
    if result.output is not None:
        summary = f"wrote {result.output} as bytecode version {result.bytecode_version}"

    def lines() -> Iterator[Line]:
        yield line((result.output or arguments.model, "bold"), f" on {source}: ", badge(verdict), hang=4)
        yield from finding_lines(result.findings)
        yield line(summary)

    subject = Subject(f"{arguments.model} on {source}", result.findings, verdict == "unknown", arguments.model)
    return Outcome(result._asdict(), lines, result.findings, verdict == "unknown", subjects=[subject], summary=summary)
