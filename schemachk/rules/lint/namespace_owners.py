"""The rule about the libraries that define a namespace, as opposed to adding to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from os.path import basename
from typing import NamedTuple

from schemachk.domain.declarations import Declaration, NamespaceOwner, are_compatible
from schemachk.domain.extensions import always_load_together, can_load_together
from schemachk.results.finding import Severity
from schemachk.results.lint import LintFinding
from schemachk.rule import RuleSet

# Each owner of a namespace is compared with at most this many earlier ones.
_MAX_EARLIER = 50


class OwnedNamespace(NamedTuple):
    """The libraries that define one namespace, and the names of the operators that each of their files defines."""

    owners: Sequence[NamespaceOwner]
    names_by_file: dict[str, set[str]]


class OwnerClash(NamedTuple):
    """A library that fails because the `first` one has its namespace."""

    first: NamespaceOwner
    second: NamespaceOwner
    severity: Severity


# Each namespace that has several owners.
owner_rules: RuleSet[OwnedNamespace, OwnerClash] = RuleSet("lint")


@owner_rules.rule("namespace-defined-twice", "error")
def namespace_defined_twice(namespace: OwnedNamespace) -> Iterator[OwnerClash]:
    """Two libraries both define one namespace.

    A process can have only one `TORCH_LIBRARY` or `Library(..., "DEF")` for each namespace, and the second fails when
    it loads. It is an error if both are certain to load, and a warning if that depends on the build or on what is
    imported. It is a note if Python code guards one of them, or if two files define the same operator, as the files
    for two builds of a library do.

    Example:
        TORCH_LIBRARY(demo, m) { m.def("crop(Tensor x) -> Tensor"); }
        TORCH_LIBRARY(demo, m) { m.def("pad(Tensor x) -> Tensor"); }
    """
    for index, second in enumerate(namespace.owners):
        clashes = [
            OwnerClash(first, second, _severity(first, second, namespace))
            for first in namespace.owners[: min(index, _MAX_EARLIER)]
            if _can_load_together(first, second)
        ]
        if clashes:
            yield min(clashes, key=lambda clash: ("error", "warning", "info").index(clash.severity))


def _can_load_together(one: NamespaceOwner, other: NamespaceOwner) -> bool:
    is_one_build = are_compatible(one.conditions, other.conditions)
    return one.location != other.location and is_one_build and can_load_together(one.extensions, other.extensions)


def _severity(one: NamespaceOwner, other: NamespaceOwner, namespace: OwnedNamespace) -> Severity:
    is_one_file = one.location.file == other.location.file
    if one.conditions == other.conditions and (is_one_file or always_load_together(one.extensions, other.extensions)):
        return "error"
    if any(side.language == "Python" and side.conditions for side in (one, other)):
        return "info"
    if is_one_file:
        return "error" if one.conditions <= other.conditions or other.conditions <= one.conditions else "warning"
    ours, theirs = (namespace.names_by_file.get(side.location.file, set()) for side in (one, other))
    if not ours.isdisjoint(theirs):
        return "info"
    # Python code that adds to a compiled library's namespace is loaded with it.
    return "error" if one.language != other.language and not one.conditions and not other.conditions else "warning"


def lint_namespaces(owners: Iterable[NamespaceOwner], declarations: Iterable[Declaration]) -> Iterator[LintFinding]:
    by_namespace: dict[str, list[NamespaceOwner]] = {}
    for owner in sorted(owners, key=lambda each: (each.language, each.location)):
        by_namespace.setdefault(owner.namespace, []).append(owner)
    shared = [group for group in by_namespace.values() if len(group) > 1]
    names_by_file: dict[str, set[str]] = {}
    for declaration in declarations if shared else ():
        names_by_file.setdefault(declaration.location.file, set()).add(declaration.name)
    for group in shared:
        for rule, (first, second, severity) in owner_rules.apply(OwnedNamespace(group, names_by_file)):
            message = f"the namespace `{second.namespace}` is also defined at {first.location}"
            fragment = "`TORCH_LIBRARY_FRAGMENT`" if second.language == "C++" else 'the kind `"FRAGMENT"`'
            yield LintFinding(
                rule=rule.id,
                severity=severity,
                operator=f"{second.namespace}::*",
                message=message if severity == "error" else f"{message}, which fails if both load",
                fix=f"use {fragment} here; any number of fragments can add to a namespace",
                location=second.location,
                detail=basename(second.location.file),
                schema=None,
            )
