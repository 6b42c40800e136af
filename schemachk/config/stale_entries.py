"""Decides which `allow` entries about changes can never cover a finding again."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from schemachk.config.allow_list import comparable_schema
from schemachk.config.settings import AllowEntry
from schemachk.domain.operators import OperatorSet
from schemachk.domain.patterns import NamePatterns
from schemachk.schema.model import namespace_of


class PresentOperators:
    """The operators that a project has now, as the entries of its allow list see them."""

    def __init__(self, operators: OperatorSet, entries: Sequence[AllowEntry]) -> None:
        self._operators = operators
        self._namespaces = set(map(namespace_of, operators.definitions))
        self._by_pattern: dict[str, list[str]] = {}
        patterns = NamePatterns({entry.operator: None for entry in entries})
        for name in operators.definitions:
            for pattern in patterns.matching(name):
                self._by_pattern.setdefault(pattern, []).append(name)

    def has_match(self, entry: AllowEntry) -> bool:
        return entry.operator in self._by_pattern

    def has_namespace_of(self, entry: AllowEntry) -> bool:
        return namespace_of(entry.operator) in self._namespaces

    def contradict(self, entry: AllowEntry, removal_rules: Collection[str]) -> bool:
        """Whether the entry is useless against every baseline.

        An entry that describes the operator as it is now still covers its break against an older baseline.
        """
        names = self._by_pattern.get(entry.operator, [])
        if entry.schema is None:
            return entry.rule in removal_rules and entry.operator in self._operators
        if not names:  # it is gone, unless it is in code that cannot be read, or belongs to another project
            return self.has_namespace_of(entry) and not self._operators.gaps
        wanted = comparable_schema(entry.schema)
        texts = (operator.text for name in names for operator in self._operators.definitions[name])
        return not any(text == entry.schema or comparable_schema(text) == wanted for text in texts)
