"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
import os
from pathlib import Path
from urllib.parse import quote

from schemachk.location import Location
from schemachk.report.run import Run, Subject, portable_path, repro_lines
from schemachk.results.finding import Finding
from schemachk.rule import Documentation

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

Json = dict[str, object]


def report(run: Run) -> str:
    ids = sorted({finding.rule for _, finding in run.findings()})
    notifications = [
        *(_notification("note", text, location) for text, location in run.acceptances()),
        *(_notification("warning", f"unresolved: {gap.reason}", gap.location) for gap in run.gaps),
        *(_notification("error", error.message, error.location) for error in run.errors),
    ]
    driver = {
        "name": "schemachk",
        "version": run.version,
        "rules": [_rule(run.find_rule(id).documentation) for id in ids],
    }
    body = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not run.errors, "toolExecutionNotifications": notifications}],
        "results": [_result(run, subject, finding, ids.index(finding.rule)) for subject, finding in run.findings()],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [body]}) + "\n"


def _rule(rule: Documentation) -> Json:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.reason or rule.summary},
        "help": {"text": f"{rule.reason}\n\nExample:\n{rule.example}"},
    }


def _result(run: Run, subject: Subject, finding: Finding, rule_index: int) -> Json:
    # GitHub rejects a whole report if one result has no file.
    location = _physical_location(subject.location_of(finding) or Location(run.checked))
    if finding.operator:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.operator, "kind": "function"}]
    result: Json = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": {"text": "\n".join(subject.describe(finding))},
        "locations": [location],
    }
    if repro := repro_lines(finding):
        result["properties"] = {"repro": "\n".join(repro)}
    return result


def _notification(level: str, text: str, location: Location | None) -> Json:
    locations = [_physical_location(location)] if location else []
    return {"level": level, "message": {"text": text}, "locations": locations}


def _physical_location(location: Location) -> Json:
    path = Path(location.file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(portable_path(location.file)))
    region = {"startLine": location.line or 1}  # GitHub requires a line, even in a binary file
    if location.column:
        region["startColumn"] = location.column
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
