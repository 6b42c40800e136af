"""Rewrite a lite interpreter model as the newest bytecode that a runtime runs.

torch's own backport does the writing, and loads the model to do so: use it
only on models that you trust. The result is checked before it is kept.

examples:
  schemachk backport model.ptl --runtime torch@1.10 -o old.ptl
  schemachk backport model.ptl --to-version 5 -o old.ptl
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.backport import Backport, backport, backport_to_version
from schemachk.api.models import load_runtimes
from schemachk.cli.options import add_library_options, add_with_option
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.errors import InputError
from schemachk.report.lines import Line, badge, line
from schemachk.report.models import finding_lines
from schemachk.report.run import Subject
from schemachk.results.check import verdict_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--runtime", metavar="SOURCE", help="what the model must run on")
    parser.add_argument("--to-version", type=int, metavar="N", help="write this bytecode version")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where to write it")
    add_with_option(parser)
    parser.add_argument("--python", metavar="EXE", help="the interpreter whose torch writes it (default: this one)")
    add_library_options(parser)
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    source = arguments.runtime
    result = _backport(arguments)
    verdict = verdict_of(result.findings)
    summary = "nothing was written"
    if result.output is not None:
        summary = f"wrote {result.output} as bytecode version {result.bytecode_version}"

    def lines() -> Iterator[Line]:
        if source is not None:
            yield line((result.output or arguments.model, "bold"), f" on {source}: ", badge(verdict), hang=4)
        yield from finding_lines(result.findings)
        yield line(summary)

    name = arguments.model if source is None else f"{arguments.model} on {source}"
    subject = Subject(name, result.findings, verdict == "unknown", arguments.model)
    return Outcome(result._asdict(), lines, result.findings, verdict == "unknown", subjects=[subject], summary=summary)


def _backport(arguments: Namespace) -> Backport:
    source, version = arguments.runtime, arguments.to_version
    writer = arguments.python, arguments.imports, arguments.libraries
    if source is None and arguments.additions:
        raise InputError("--with adds operators to a runtime, so it needs --runtime")
    runtime = (
        None if source is None else load_runtimes([source], arguments.additions, arguments.policy.settings)[source]
    )
    if version is not None:
        return backport_to_version(arguments.model, version, arguments.output, runtime, *writer)
    if runtime is None:
        raise InputError("say what to write: give --runtime SOURCE, --to-version N, or both")
    return backport(arguments.model, runtime, arguments.output, *writer)
