"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from schemachk.location import Location
from schemachk.report.lines import visible
from schemachk.report.run import Run, portable_path

_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def report(run: Run) -> str:
    commands = []
    for subject, finding in run.findings():
        message = "\n".join(subject.describe(finding))
        commands.append(_command(_LEVELS[finding.severity], finding.rule, subject.location_of(finding), message))
    commands += [_command("notice", "accepted", location, visible(text)) for text, location in run.acceptances()]
    commands += [_command("warning", "unresolved", gap.location, visible(gap.reason)) for gap in run.gaps]
    commands += [_command("error", "not checked", error.location, visible(error.message)) for error in run.errors]
    return "".join(commands)


def _command(level: str, title: str, location: Location | None, message: str) -> str:
    properties: dict[str, object] = {}
    if location is not None:
        properties = {"file": visible(portable_path(location.file)), "line": location.line, "col": location.column}
    properties["title"] = title
    listed = ",".join(f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items() if value)
    return f"::{level} {listed}::{message.translate(_MESSAGE_ESCAPES)}\n"
