"""`diff --used-by`: the changes that reach some Python code and saved models."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from schemachk.api.changes import Comparison
from schemachk.api.compatibility import ModelCompatibilityInfo
from schemachk.config.settings import Settings
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import Requirements, short_class_name
from schemachk.domain.usage import CallSite
from schemachk.errors import Error, InputError
from schemachk.files import errors_naming
from schemachk.formats.base import has_model_suffix
from schemachk.formats.export.requirements import ExportRequirements
from schemachk.formats.folders import FolderListing
from schemachk.formats.recognise import NoOperators
from schemachk.formats.torchscript.requirements import ScriptRequirements
from schemachk.location import Location
from schemachk.results.diff import ChangeFinding, Consumer
from schemachk.results.finding import most_severe_first
from schemachk.rules.changes.reach import Reach, Use
from schemachk.rules.changes.unread_code import unread_code_changed
from schemachk.rules.changes.unresolved import operator_unresolved
from schemachk.schema.literals import PassedValue
from schemachk.schema.model import base_name_of, namespace_of
from schemachk.sources.cache.store import open_store
from schemachk.sources.disk_tree import DiskTree
from schemachk.sources.encodings import Utf8Tree
from schemachk.sources.python.call_finder import PythonCallFinder
from schemachk.sources.python.call_reader import CallReader
from schemachk.sources.selection import PathFilter, select
from schemachk.sources.trees import PYTHON, is_searched, tidy

_CONSUMER_OF_FORMAT: dict[str, Consumer] = {
    "lite-zip": "lite",
    "lite-flatbuffer": "lite",
    "torchscript": "torchscript",
    "export": "export",
    "executorch": "executorch",
    "aoti": "cpp",
    "extension": "cpp",
}


class Usage(NamedTuple):
    """What some code and models use. `classes` has a location for each custom class. `gaps` could not be read."""

    uses: list[Use]
    classes: dict[str, Location]
    gaps: list[Gap]
    python_files: int
    models: int

    @property
    def consumers(self) -> set[Consumer]:
        return {use.consumer for use in self.uses}


class UsedChanges(NamedTuple):
    """A comparison with one finding for each use that a change reaches. `unreached` counts the other changes."""

    comparison: Comparison
    unreached: int
    gaps: list[Gap]


def read_usage(paths: Sequence[str], settings: Settings) -> Usage:
    """Each path is a Python file, a saved model, or a folder of both."""
    usage = Usage([], {}, [], 0, 0)
    code = [tidy(path) for path in paths if os.path.isdir(path) or path.endswith(PYTHON)]
    selection = select(DiskTree(code), PathFilter(code, settings.exclude, settings.folder))
    files = Utf8Tree(selection.tree).read_all(path for path in selection.paths if path.endswith(PYTHON))
    finder = PythonCallFinder(files, CallReader(open_store()))
    usage.uses.extend(Use("python", site) for site in finder.sites())
    usage.gaps.extend([*finder.failures.values(), *(Gap(Location(path), why) for path, why, _ in selection.unread)])
    for path, data in files.items():
        for match in re.finditer(rb"classes\.(\w+)\.(\w+)", data):
            line = data.count(b"\n", 0, match.start()) + 1
            usage.classes.setdefault(b"::".join(match.groups()).decode(), Location(path, line))

    models = [model for path in paths for model in _models_at(path, usage.gaps)]
    for model in models:
        usage.uses.extend(dict.fromkeys(_model_uses(model.requirements, model.file)))
        usage.gaps.extend(Gap(Location(model.file), gap.reason) for gap in model.requirements.gaps)
        usage.classes.update((short_class_name(name), Location(model.file)) for name in model.requirements.classes)
    if not files and not models and not usage.gaps:
        raise InputError("has no Python files and no saved models", Location(paths[0]))
    return usage._replace(python_files=len(files), models=len(models))


def _models_at(path: str, gaps: list[Gap]) -> Iterator[ModelCompatibilityInfo]:
    """A damaged file is an error if it is named, and a gap if it is in a folder."""
    if not os.path.isdir(path):
        if not path.endswith(PYTHON):
            yield ModelCompatibilityInfo.get(path)
        return
    with errors_naming(path):
        files = FolderListing(path).files
    for file in files:
        if has_model_suffix(file) and is_searched(os.path.dirname(tidy(os.path.relpath(file, path)))):
            try:
                yield ModelCompatibilityInfo.get(tidy(file))
            except NoOperators:
                continue
            except Error as error:
                gaps.append(Gap(Location(tidy(file)), f"this file {error.message}"))


def _model_uses(needs: Requirements, file: str) -> Iterator[Use]:
    consumer = _CONSUMER_OF_FORMAT[needs.format]
    if isinstance(needs, ExportRequirements):
        for call in needs.calls:
            values = None if call.inputs is None else [PassedValue(each.name) for each in call.inputs]
            yield Use.in_model(consumer, call.operator, values, file, has_overload=True)
        return
    if isinstance(needs, ScriptRequirements):
        for step in needs.steps:
            if step.kind == "call":
                positional = [PassedValue()] * (len(step.operands) - len(step.keywords))
                values = [*positional, *map(PassedValue, step.keywords)]
                yield Use.in_model(consumer, step.detail, values, file, has_overload=False)
        return
    for name, number in needs.operators:
        values = [PassedValue()] * number if consumer == "lite" and number is not None else None
        yield Use.in_model(consumer, name, values, file, has_overload=True)


def restrict(comparison: Comparison, usage: Usage) -> UsedChanges:
    reach = Reach(comparison.old.operators, comparison.new.operators, comparison.scope, usage.uses)
    sites = [use.site for use in usage.uses]
    findings: list[ChangeFinding] = []
    unreached = []
    for finding in comparison.findings:
        located = list(dict.fromkeys(reach.at_each_use(finding))) or _without_a_call(finding, usage, sites)
        findings += located
        if not located:
            unreached.append(finding)
    at_risk = {namespace_of(each.operator or "") for each in unreached if each.severity != "info"}
    reason = "this computes the name of an operator, so it is not known which changes reach it"
    computed = [site for site in sites if "*" in site.operator and at_risk]
    gaps = [Gap(site.location, reason) for site in computed if namespace_of(site.operator) in (*at_risk, "*")]
    restricted = comparison._replace(findings=sorted(findings, key=most_severe_first))
    return UsedChanges(restricted, len(unreached), list(dict.fromkeys([*usage.gaps, *gaps])))


def _without_a_call(finding: ChangeFinding, usage: Usage, sites: Sequence[CallSite]) -> list[ChangeFinding]:
    """The findings that are not about how an operator is called."""
    if unread_code_changed.made(finding):
        return [finding]
    if operator_unresolved.made(finding):
        return [finding] if any(site.operator == base_name_of(finding.operator or "") for site in sites) else []
    location = usage.classes.get(finding.operator or "")
    return [replace(finding, location=location)] if location and finding.severity != "info" else []
