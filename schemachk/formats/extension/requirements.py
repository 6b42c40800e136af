"""What compiled code needs from a runtime."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from schemachk.domain.gpus import NO_GPU_CODE, GpuCode
from schemachk.domain.operators import Operator
from schemachk.domain.platforms import LINUX, OperatingSystem, Platform
from schemachk.domain.requirements import Requirements
from schemachk.domain.symbol_versions import newest_versions
from schemachk.domain.symbols import is_shim
from schemachk.errors import SchemaError
from schemachk.formats.extension.wheel_metadata import Metadata
from schemachk.schema.model import Schema


class LibraryImports(NamedTuple):
    """The libraries and symbols that one shared library needs from outside the wheel or package that it is in."""

    # Its path in that archive. Empty for a library on its own.
    member: str
    needed: tuple[str, ...]
    symbols: tuple[str, ...]
    # What the libraries that load it need. Its symbols are looked up there too.
    also_searched: tuple[str, ...] = ()
    # The needed library in which a symbol must be found, where the format says so.
    sources: Mapping[str, str] = MappingProxyType({})
    # The symbol versions that it requires of each needed library.
    versions: Mapping[str, frozenset[str]] = MappingProxyType({})
    # Libraries that ship with it and that it needs, but that the linker does not find.
    out_of_reach: tuple[str, ...] = ()
    # The same for all libraries of which the package loads only one.
    alternative_group: str | None = None
    gpu_code: GpuCode = NO_GPU_CODE

    @property
    def file_name(self) -> str:
        return self.member.rpartition("/")[2]


class LibraryStrings(NamedTuple):
    """What the string literals of a library suggest. A compiler may split a string, so none of it is complete."""

    # Strings that look like schemas.
    schemas: tuple[str, ...] = ()
    # The namespace of the schemas that do not name their own, if it is known.
    namespace: str | None = None
    # Operators that it may call by name through the stable ABI, without their overload names.
    called: tuple[str, ...] = ()
    # Every word that ends a string, each followed by a zero. The overload names of `called` are among them.
    words: str = ""

    def parsed_schemas(self) -> Iterator[Schema]:
        for text in self.schemas:
            try:
                schema = Operator("", text).schema
            except SchemaError:  # an error message can look like a schema
                continue
            if self.namespace and not schema.namespace:
                schema = replace(schema, name=f"{self.namespace}::{schema.name}")
            yield schema


@dataclass(frozen=True, kw_only=True)
class CompiledRequirements(Requirements):
    """The requirements of shared libraries that ship together: an extension, a wheel or an AOTInductor package."""

    # None if there are no libraries.
    platform: Platform | None
    libraries: tuple[LibraryImports, ...]
    strings: tuple[LibraryStrings, ...] = ()
    # What a wheel's metadata says. `python` is the oldest version that its tags admit, such as `3.11`.
    metadata: Metadata = field(default_factory=Metadata)
    python: str | None = None
    platform_tags: tuple[str, ...] = ()

    @cached_property
    def pinned_torch(self) -> str | None:
        """The minor release of torch that a wheel's metadata pins."""
        return self.metadata.torch.pinned_minor if self.metadata.torch else None

    @property
    def kind(self) -> str:
        if self.format != "extension":
            return super().kind
        return "wheel" if self.libraries[0].member else "shared library"

    @property
    def loader(self) -> None:
        return None

    @property
    def system(self) -> OperatingSystem:
        return self.platform.system if self.platform else LINUX  # with no libraries, any system gives the same result

    @cached_property
    def torch_imports(self) -> list[str]:
        symbols = {symbol for library in self.libraries for symbol in library.symbols}
        return sorted(filter(self.system.symbols.is_in_torch_namespace, symbols))

    @cached_property
    def unstable_imports(self) -> list[str]:
        """The imports of torch that are not part of its stable C ABI."""
        return [symbol for symbol in self.torch_imports if not is_shim(symbol)]

    @cached_property
    def system_versions(self) -> list[str]:
        """The newest version that it requires of glibc, of libstdc++ and of the other system libraries."""
        required = (item for library in self.libraries for item in library.versions.items())
        is_system = self.system.system_library.match
        return newest_versions(version for name, versions in required if is_system(name) for version in versions)

    def particulars(self) -> dict[str, object]:
        gpu_targets = {target for library in self.libraries for target in library.gpu_code.targets}
        return {
            "platform": str(self.platform) if self.platform else None,
            "stable_abi": bool(self.torch_imports) and not self.unstable_imports,
            "unstable_imports": sorted(set(map(self.system.symbols.readable, self.unstable_imports))),
            "system_versions": self.system_versions,
            "gpu_architectures": [str(target) for target in sorted(gpu_targets)],
            "schemas": sorted({str(schema) for strings in self.strings for schema in strings.parsed_schemas()}),
        }
