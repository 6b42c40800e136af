"""Collects what the readers of source files find."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator

from schemachk.domain.declarations import Condition, Declaration, Kernel, Language
from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.patterns import NamePatterns
from schemachk.errors import SchemaError
from schemachk.location import Location
from schemachk.schema.model import base_name_of

# Stands in a string for a part that only running the code would give.
HOLE = "\0"

IMPLICIT, EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"

_NAME = re.compile(r"\s*[\w:.\s\0]{0,1000}")


class ScanResult:
    """`bindings` are operators that a file gives kernels to and does not define. `executorch` names those that
    ExecuTorch YAML mentions.
    """

    def __init__(self) -> None:
        self.declarations: dict[Declaration, None] = {}
        self.kernels: dict[Kernel, None] = {}
        self.gaps: dict[Gap, BlindSpot] = {}
        self.bindings: dict[str, Location] = {}
        self.executorch: set[str] = set()

    def define(
        self,
        namespace: str | None,
        text: str,
        location: Location,
        language: Language,
        conditions: frozenset[Condition] = frozenset(),
        needs_fake: bool = False,
        why: str = "it is built at run time",
    ) -> None:
        """`why` explains a hole in `text`."""
        name = qualified(namespace, text)
        if HOLE in name or HOLE in text:
            known = name.replace(HOLE, "*")
            subject = "a schema" if known == "*" else f"the schema of `{known}`"
            is_named = re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*(\.[A-Za-z_]\w*)?", name, re.ASCII) is not None
            self.gaps[Gap(location, f"{subject} cannot be read: {why}")] = BlindSpot(known, is_named=is_named)
            return
        written = text.strip()
        if namespace and "::" not in "".join(written.partition("(")[0].split()):
            written = f"{namespace}::{written}"
        library = None if namespace is None or HOLE in namespace else namespace
        self.declarations[Declaration(name, written, location, language, library, conditions, needs_fake)] = None

    def kernel(self, namespace: str | None, text: str, key: str | None, location: Location) -> None:
        name = qualified(namespace, text).replace(HOLE, "*")
        self.kernels[Kernel(name, None if key is None or HOLE in key else key, location)] = None

    def unresolved(self, location: Location, reason: str, pattern: str = "*") -> None:
        self.gaps[Gap(location, reason)] = BlindSpot(pattern)

    def unreadable(self, location: Location, reason: str, text: str) -> None:
        """A file that could not be read as a whole."""
        self.gaps[Gap(location, f"this file {reason}")] = BlindSpot("*", text, location.file)

    def add(self, other: ScanResult) -> None:
        self.declarations |= other.declarations
        self.kernels |= other.kernels
        self.gaps |= other.gaps
        self.bindings |= other.bindings
        self.executorch |= other.executorch

    def sorted_declarations(self) -> list[Declaration]:
        """Those that every build has come first."""
        return sorted(self.declarations, key=lambda each: (bool(each.conditions), _order(each.location)))

    def sorted_gaps(self) -> list[Gap]:
        return sorted(self.gaps, key=lambda gap: _order(gap.location))

    def names_that_differ(self, other: ScanResult) -> set[str]:
        """The base names of which the two say anything different, other than a line."""
        mine, theirs = self._facts(), other._facts()
        return {base_name_of(name) for name, *_ in (mine - theirs) + (theirs - mine)}

    def _facts(self) -> Counter[tuple[str, object]]:
        declared = (
            (each.name, (each.text, each.location.file, each.library, len(each.conditions)))
            for each in self.declarations
        )
        return Counter([*declared, *((kernel.name, kernel.key) for kernel in self.kernels)])

    def operator_set(self, only: Container[str] | None = None) -> OperatorSet:
        """A schema that does not parse becomes a gap. With `only`, those of other base names stay as written."""
        spots = dict(self.gaps)
        operators = []
        for declaration in self.sorted_declarations():
            if only is not None and base_name_of(declaration.name) not in only:
                operators.append(Operator(declaration.name, declaration.text, declaration.location))
                continue
            try:
                schema = Operator("", declaration.text).schema
                operators.append(Operator(schema.name, str(schema), declaration.location))
            except SchemaError as error:
                gap = Gap(declaration.location, f"the schema of `{declaration.name}` is not valid: {error.message}")
                spots[gap] = BlindSpot(declaration.name)
        definitions = group_by_name(operators)
        kernels: dict[str, frozenset[str]] = {}
        for name, key in self._kernel_keys():
            if name in definitions:
                kernels[name] = kernels.get(name, frozenset()) | {key}
        gaps = tuple(sorted(spots, key=lambda gap: _order(gap.location)))
        return OperatorSet(definitions, kernels, gaps=gaps, blind_spots=spots)

    def _kernel_keys(self) -> Iterator[tuple[str, str]]:
        """Only for operators whose every kernel is known: one that could not be read must not look lost."""
        unread = NamePatterns(kernel.name for kernel in self.kernels if not kernel.is_resolved)
        for name, key, _ in self.kernels:
            if key is not None and not unread.matching(name):
                yield name, key


def qualified(namespace: str | None, text: str) -> str:
    """The operator that a schema or a bare name speaks of, with one hole for each unknown part."""
    head = _NAME.match(text)
    name = "".join(head[0].split() if head else ())
    if namespace and "::" not in name:
        name = f"{namespace}::{name}"
    return re.sub(r"\0+(::\0+$)?", HOLE, name)


def _order(location: Location | None) -> tuple[str, int]:
    return (location.file, location.line or 0) if location else ("", 0)
