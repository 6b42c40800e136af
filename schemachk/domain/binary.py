"""What compiled code needs of a runtime: an extension library, a wheel of them, or an AOTInductor model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from schemachk.domain.operators import Operator
from schemachk.domain.requirements import Requirements
from schemachk.domain.symbols import called_operator, is_shim, is_torch_symbol, readable
from schemachk.errors import SchemaError
from schemachk.schema.model import Schema


class Library(NamedTuple):
    """`member` is its path in an archive, or empty. `needed` and `imports` leave out what that archive provides."""

    member: str
    needed: tuple[str, ...]
    imports: tuple[str, ...]


class Literals(NamedTuple):
    """What a library's strings suggest. A compiler need not keep a string whole, so none of it is complete.

    `schemas` look like schemas, and have `namespace` unless they name their own. `called` are the operators that the
    stable ABI may call by name, without overloads, which are among the `words`: each of those ends in a zero.
    """

    schemas: tuple[str, ...] = ()
    namespace: str | None = None
    called: tuple[str, ...] = ()
    words: str = ""


class ProxyCall(NamedTuple):
    """A call that an AOTInductor model makes through the dispatcher. Each input is a name and its `as_*` tag."""

    operator: str
    inputs: tuple[tuple[str, str], ...]
    results: int


@dataclass(frozen=True, kw_only=True)
class BinaryRequirements(Requirements):
    """`pinned_torch` is the release that a wheel's metadata demands."""

    platform: str | None
    libraries: tuple[Library, ...]
    literals: tuple[Literals, ...] = ()
    pinned_torch: str | None = None

    @property
    def loader(self) -> None:
        return None

    @cached_property
    def torch_imports(self) -> list[str]:
        return sorted({symbol for library in self.libraries for symbol in library.imports if is_torch_symbol(symbol)})

    @cached_property
    def unstable_imports(self) -> list[str]:
        """Those that stand between it and the stable C ABI."""
        return [symbol for symbol in self.torch_imports if not is_shim(symbol)]

    def recovered_schemas(self) -> Iterator[Schema]:
        """Some of the operators that it defines. One whose namespace cannot be told has none."""
        for literals in self.literals:
            for text in literals.schemas:
                # A message can look like a schema until it is parsed.
                with suppress(SchemaError):
                    schema = Operator("", text).schema
                    is_placed = schema.namespace or not literals.namespace
                    yield schema if is_placed else replace(schema, name=f"{literals.namespace}::{schema.name}")

    def particulars(self) -> dict[str, object]:
        return {
            "platform": self.platform,
            "stable_abi": bool(self.torch_imports) and not self.unstable_imports,
            "unstable_imports": sorted(set(map(readable, self.unstable_imports))),
            "schemas": sorted(set(map(str, self.recovered_schemas()))),
        }


@dataclass(frozen=True, kw_only=True)
class AotiRequirements(BinaryRequirements):
    """`layout` is None for a bare library. `instruction_set` is what the processor must have, where that is known."""

    device: str
    layout: str | None = None
    instruction_set: str | None = None
    proxy_calls: tuple[ProxyCall, ...] = ()

    def particulars(self) -> dict[str, object]:
        shims = [symbol for symbol in self.torch_imports if called_operator(symbol)]
        return {**super().particulars(), "device": self.device, "instruction_set": self.instruction_set, "shims": shims}


class ReleaseHistory(Protocol):
    """What the bundled releases of torch know, which explains what one runtime lacks."""

    @property
    def minors(self) -> Sequence[str]: ...

    def exporting(self, symbol: str) -> Sequence[str]:
        """The minor releases that export it."""

    def operator_called_by(self, symbol: str) -> str | None: ...

    def overloads(self, base_name: str) -> Sequence[str]:
        """The full name of each that any release has."""

    def package_layouts(self, version: str) -> Mapping[str, bool]:
        """Whether that release loads an AOTInductor package in each layout. Empty if it was not measured."""
