"""Looks up what a name in Python code can mean: the project's own operators, and those of the target release."""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple, Protocol

from schemachk.domain.declarations import Declaration, Kernel, Target
from schemachk.domain.operators import BlindSpot
from schemachk.domain.release_numbers import numeric_order
from schemachk.errors import SchemaError
from schemachk.location import Location
from schemachk.rules.lint.namespaces import Namespaces
from schemachk.schema.model import Schema, base_name_of, namespace_of
from schemachk.schema.parser import parse_schema


class TorchOperators(Protocol):
    """The operators of all bundled releases."""

    def has_namespace(self, namespace: str) -> bool: ...

    def overloads(self, base_name: str) -> list[tuple[str, list[str]]]:
        """The text of each schema, with the minor releases that have it."""


class KnownSchema(NamedTuple):
    """A schema, and where it is from: a location in the project, or the name of a release."""

    schema: Schema
    origin: Location | str

    @property
    def is_from_torch(self) -> bool:
        return isinstance(self.origin, str)

    @property
    def reference(self) -> str:
        """Where to find the schema. One of torch's has no location, so it is spelled out."""
        return f"the schema is {self}" if self.is_from_torch else f"the schema is at {self.origin}"

    def __str__(self) -> str:
        return f"`{self.schema}`, {'in' if self.is_from_torch else 'at'} {self.origin}"


class Catalogue:
    """The operators that a project can use with one target. Schemas are parsed only when they are asked for."""

    def __init__(
        self,
        declarations: Sequence[Declaration],
        kernels: Collection[Kernel],
        blind_spots: Collection[BlindSpot],
        imported_packages: Container[str],
        torch: TorchOperators,
        target: Target,
    ) -> None:
        self.target = target
        self._declarations = declarations
        self._kernels = kernels
        self._blind_spots = blind_spots
        self._imported_packages = imported_packages
        self._torch = torch
        self._by_base_name: dict[str, list[Declaration]] = {}
        for declaration in declarations:
            self._by_base_name.setdefault(base_name_of(declaration.name), []).append(declaration)
        self.overloads = cache(self._overloads)
        self._spots_that_may_hide = cache(self._find_spots)

    def _overloads(self, base_name: str) -> list[KnownSchema] | None:
        """Every overload, in every build. None if the project has a schema of this name that is not valid."""
        own = self._by_base_name.get(base_name, ())
        try:
            found = [KnownSchema(parse_schema(each.text), each.location) for each in own]
        except SchemaError:
            return None
        texts = [text for text, releases in self._in_torch(base_name) if self.target.version in releases]
        return found + [KnownSchema(parse_schema(text), self.target.name) for text in texts]

    def releases_with(self, base_name: str, overload: str | None) -> list[str]:
        """The bundled releases that have the operator. With an `overload`, they must have that one."""
        start = base_name if overload is None else f"{base_name}.{overload}(" if overload else f"{base_name}("
        found = {each for text, releases in self._in_torch(base_name) if text.startswith(start) for each in releases}
        return sorted(found, key=numeric_order)

    def _in_torch(self, base_name: str) -> list[tuple[str, list[str]]]:
        return self._torch.overloads(base_name) if self._torch.has_namespace(namespace_of(base_name)) else []

    def is_own(self, name: str) -> bool:
        """Whether the project would have to define this name itself."""
        return not self._torch.has_namespace(namespace_of(name)) and not self._namespaces.may_come_from_outside(name)

    def may_be_unread(self, name: str) -> bool:
        """Whether code that was not read may define this name."""
        return bool(self._spots_that_may_hide(name)) or self._is_in_a_binary(name)

    def may_have_unread_schema(self, base_name: str) -> bool:
        """Like `may_be_unread`, for a name that is defined: only code that has a name like this one counts."""
        return any(spot.is_specific for spot in self._spots_that_may_hide(base_name))

    def may_have_other_overloads(self, base_name: str) -> bool:
        """Whether the project only adds to an operator of another project, as ExecuTorch adds out variants."""
        own = self._by_base_name.get(base_name, ())
        if not own or self._in_torch(base_name) or any(each.name == base_name for each in own):
            return False
        return not self.is_own(base_name) or all(each.language == "YAML" for each in own)

    def _is_in_a_binary(self, name: str) -> bool:
        """A package that has fakes for an operator, and no C++ source, gets the definition from a compiled library."""
        namespace = namespace_of(name)
        has_cpp = any(each.language == "C++" and namespace_of(each.name) == namespace for each in self._declarations)
        base_name = base_name_of(name)
        has_kernel = base_name not in self._by_base_name and any(kernel.name == base_name for kernel in self._kernels)
        return has_kernel and not has_cpp and self.is_own(name)

    def _find_spots(self, name: str) -> list[BlindSpot]:
        """A gap with an unknown namespace is not taken to be in one of torch's."""
        is_torch = self._torch.has_namespace(namespace_of(name))
        spots = (spot for spot in self._blind_spots if not (is_torch and spot.pattern.startswith("*")))
        return [spot for spot in spots if _may_hide_overload(spot, name)]

    def similar_names(self, base_name: str) -> list[str]:
        from difflib import get_close_matches

        namespace, _, name = base_name.partition("::")
        names = [other.partition("::")[2] for other in self._by_base_name if namespace_of(other) == namespace]
        return get_close_matches(name, names, n=1, cutoff=0.9)

    @cached_property
    def _namespaces(self) -> Namespaces:
        return Namespaces(self._declarations, self._imported_packages)


def _may_hide_overload(spot: BlindSpot, name: str) -> bool:
    base_name = base_name_of(name)
    if spot.text is not None:
        return spot.may_hide(name) or spot.may_hide(base_name)
    return fnmatchcase(base_name, base_name_of(spot.pattern))
