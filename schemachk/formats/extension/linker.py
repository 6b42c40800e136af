"""Resolves the imports of compiled code against a runtime, as the dynamic linker would."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from schemachk.domain.exported_symbols import Exports
from schemachk.domain.outside_libraries import CUDA_TOOLKIT, Supplier, cuda_major_of_library, outside_library
from schemachk.domain.platforms import LINUX
from schemachk.domain.release_history import ReleaseHistory
from schemachk.domain.runtime import Runtime
from schemachk.domain.symbols import is_shim
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryImports
from schemachk.runtimes.system_symbols import KnownExports

# `import torch` opens this library so that all later ones find the symbols of what it needs, such as OpenMP.
_SHARED_BY_TORCH = "libtorch_global_deps"


class MissingFunction(NamedTuple):
    """A C++ symbol that the runtime lacks, with the runtime's symbols for other signatures of the same function."""

    symbol: str
    other_signatures: list[str]


@dataclass
class Resolution:
    """The imports of one library that were not resolved."""

    # Libraries of torch that this build lacks. If there are any, the symbols are not looked up.
    missing_libraries: list[str] = field(default_factory=list)
    # Libraries that do not come with torch, and that the machine or another package is expected to have.
    expected_libraries: list[str] = field(default_factory=list)
    # Libraries of another major version of CUDA than the runtime's.
    other_cuda_libraries: list[str] = field(default_factory=list)
    # Libraries about which nothing is known.
    unknown_libraries: list[str] = field(default_factory=list)
    # For each system library, the symbol versions that the runtime's copy of it lacks.
    missing_versions: dict[str, frozenset[str]] = field(default_factory=dict)
    # Symbols that only torch could export, and that it does not.
    missing_shims: list[str] = field(default_factory=list)
    missing_functions: list[MissingFunction] = field(default_factory=list)
    # Symbols of a library of torch that this library is not linked to.
    unlinked_symbols: list[str] = field(default_factory=list)
    # Symbols whose provider is not known.
    unknown_symbols: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        """Whether it links, on a machine that has the expected libraries."""
        return self == Resolution(expected_libraries=self.expected_libraries)


class Linker:
    """Links each library of one extension, wheel or package against one runtime's exports."""

    def __init__(
        self, requirements: CompiledRequirements, runtime: Runtime, exports: Exports, history: ReleaseHistory
    ) -> None:
        self.exports = exports
        self._history = history
        self._system = requirements.system
        self._metadata = requirements.metadata
        self._system_versions = runtime.system_versions or {}

    def resolve(self, library: LibraryImports) -> Resolution:
        resolution = self._resolve_libraries(library)
        if resolution.missing_libraries:
            return resolution
        searched = self._with_needed([*library.needed, *library.also_searched, *self._shared_by_torch])
        known = KnownExports(self._system, searched)
        providers = map(self._metadata.dependency_providing, resolution.expected_libraries)
        has_unlisted_exports = bool(resolution.unknown_libraries) or any(providers)
        for symbol in library.symbols:
            source, exporters = library.sources.get(symbol), self.exports.exporters(symbol)
            if source and not self._system.torch_library.match(source):
                if source not in library.needed:  # that library ships with it, and lacks the symbol
                    resolution.unknown_symbols.append(symbol)
                continue  # of the others, only torch's own exports are on record
            if exporters and (source is None or source in exporters):
                if not any(self._is_searched(exporter, searched) for exporter in exporters):
                    resolution.unlinked_symbols.append(symbol)
            elif source or self._must_come_from_torch(symbol, is_certain=not resolution.unknown_libraries):
                if is_shim(symbol):
                    resolution.missing_shims.append(symbol)
                else:
                    resolution.missing_functions.append(MissingFunction(symbol, self._other_signatures(symbol)))
            elif self._system.symbols.is_in_torch_namespace(symbol) or not (has_unlisted_exports or symbol in known):
                resolution.unknown_symbols.append(symbol)
        return resolution

    def _resolve_libraries(self, library: LibraryImports) -> Resolution:
        resolution, system = Resolution(), self._system
        for name in library.needed:
            family = outside_library(name)
            if name in self._installed or system.system_library.match(name) or system.common_library.match(name):
                continue
            if system.torch_library.match(name):
                resolution.missing_libraries.append(name)
            elif self._is_of_other_cuda(name):
                resolution.other_cuda_libraries.append(name)
            elif (family and family.supplier is not Supplier.TORCH_BUILD) or self._metadata.dependency_providing(name):
                resolution.expected_libraries.append(name)
            else:
                resolution.unknown_libraries.append(name)
        if resolution.other_cuda_libraries:  # libraries such as cuFFT have their own numbers
            unknown = resolution.unknown_libraries
            resolution.unknown_libraries = [name for name in unknown if outside_library(name) is not CUDA_TOOLKIT]
        for name, required in library.versions.items():
            if name in self._system_versions and (missing := required.difference(self._system_versions[name])):
                resolution.missing_versions[name] = missing
        return resolution

    def _is_of_other_cuda(self, name: str) -> bool:
        own = set(map(cuda_major_of_library, self._installed)) - {None}
        return bool(own) and cuda_major_of_library(name) not in {*own, None}

    @cached_property
    def _installed(self) -> set[str]:
        """The libraries of torch, and those that they need, which are installed with it."""
        return set(self.exports.libraries).union(*self.exports.libraries.values())

    @cached_property
    def _shared_by_torch(self) -> list[str]:
        return [name for name in self.exports.libraries if name.startswith(_SHARED_BY_TORCH)]

    def _is_searched(self, library: str, searched: set[str]) -> bool:
        """On Linux, torch opens its libraries privately, so their symbols are found only through needed libraries."""
        return library in searched or self._system is not LINUX or not self._system.torch_library.match(library)

    def _with_needed(self, names: Iterable[str]) -> set[str]:
        """These libraries, those that they need, and so on."""
        loaded: set[str] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in loaded:
                loaded.add(name)
                pending += self.exports.libraries.get(name, ())
        return loaded

    def _must_come_from_torch(self, symbol: str, is_certain: bool) -> bool:
        scheme = self._system.symbols
        if not scheme.is_in_torch_namespace(symbol) or not scheme.is_recorded(symbol):
            return False
        # An unknown library may put symbols in torch's namespaces, as ExecuTorch does in `torch::executor`.
        return is_certain or bool(self._history.releases_exporting(symbol) or self._other_signatures(symbol))

    def _other_signatures(self, symbol: str) -> list[str]:
        prefixes = self._system.symbols.prefixes_of_any_signature(symbol)
        return [row.partition("\t")[0] for prefix in prefixes for row in self.exports.rows(prefix)]
