"""Decides whether an operator that a project does not define could come from another project."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from schemachk.domain.declarations import Declaration
from schemachk.schema.model import namespace_of

# Other projects add operators to these namespaces of torch.
_TORCH_NAMESPACES = {"aten", "prim", "prims", "quantized", "quantized_decomposed"}


class Namespaces:
    """The namespaces in which a project defines operators.

    The project is assumed to hold all their operators, unless it is a plugin. A plugin adds operators, from Python, to
    the namespace of a package that it imports and does not contain.
    """

    def __init__(self, declarations: Sequence[Declaration], imported_packages: Container[str]) -> None:
        self._declarations = declarations
        self._used = {namespace_of(declaration.name) for declaration in declarations} - _TORCH_NAMESPACES
        self._borrowed = {namespace for namespace in self._used if namespace in imported_packages}
        for declaration in declarations:
            namespace = namespace_of(declaration.name)
            if namespace in self._borrowed and _shows_ownership(declaration, namespace):
                self._borrowed.remove(namespace)

    def may_come_from_outside(self, name: str) -> bool:
        """In a plugin too, a name that is one typing mistake away from one of its own is taken to be misspelt."""
        namespace = namespace_of(name)
        if namespace in self._borrowed:
            return self._own_spellings.isdisjoint(_spellings(name))
        return namespace not in self._used

    @cached_property
    def _own_spellings(self) -> set[str]:
        names = {each.name for each in self._declarations if namespace_of(each.name) in self._borrowed}
        return {spelling for name in names for spelling in _spellings(name)}


def _shows_ownership(declaration: Declaration, namespace: str) -> bool:
    """A project can also import its own compiled extension, or be read from inside its own package."""
    return declaration.language != "Python" or namespace in os.path.abspath(declaration.location.file).split(os.sep)


def _spellings(name: str) -> Iterable[str]:
    """Two names share one of these if a letter was added, dropped, changed or swapped. `_v1` and `_v2` share none."""
    yield name
    for index, character in enumerate(name):
        if not character.isdigit():
            yield name[:index] + name[index + 1 :]
