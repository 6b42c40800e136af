"""Turns an outcome into a report of any format."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from importlib import import_module

from schemachk import __version__
from schemachk.cli.outcome import Outcome
from schemachk.files import write_atomically
from schemachk.report.lines import Line, detail
from schemachk.results.finding import Allowed
from schemachk.text import count


def text_lines(outcome: Outcome, arguments: Namespace) -> Iterator[Line]:
    yield from outcome.lines()
    if allowed := _allowed(arguments):
        yield detail("allowed", f"{count(len(allowed), 'finding')}, by {arguments.policy.settings.file}", indent=0)


def render(format: str, outcome: Outcome, arguments: Namespace) -> str:
    if format == "text":
        return "".join(f"{line}\n" for line in text_lines(outcome, arguments))
    allowed = _allowed(arguments)
    if format == "json":
        from schemachk.report.json import json_report

        return json_report({**outcome.document, "allowed": allowed} if allowed else outcome.document)
    from schemachk.api.explain import find_rule
    from schemachk.report.run import Run, Subject

    subjects = outcome.subjects or [Subject("", outcome.findings, outcome.has_unknown)]
    run = Run(
        __version__,
        arguments.command,
        outcome.checked or arguments.policy.settings.file or arguments.command,
        subjects,
        outcome.gaps,
        outcome.errors,
        allowed,
        outcome.summary,
        arguments.fail_on,
        find_rule,
    )
    write: Callable[[Run], str] = import_module(f"schemachk.report.{format}").report
    return write(run)


def write_reports(outcome: Outcome, arguments: Namespace) -> None:
    for format, file in dict.fromkeys(getattr(arguments, "reports", ())):
        write_atomically(file, render(format, outcome, arguments).encode(errors="backslashreplace"))


def _allowed(arguments: Namespace) -> list[Allowed]:
    return list(arguments.policy.allowed) if "policy" in arguments else []
