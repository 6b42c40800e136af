"""Resolves the imports of compiled code against a runtime, as the dynamic linker would."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from schemachk.domain.exported_symbols import Exports
from schemachk.domain.release_history import ReleaseHistory
from schemachk.domain.symbols import is_shim
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryImports

_PYTHON_PREFIXES = ("Py", "_Py")


class MissingFunction(NamedTuple):
    """A C++ symbol that the runtime lacks, with the runtime's symbols for other signatures of the same function."""

    symbol: str
    other_signatures: list[str]


class Resolution(NamedTuple):
    """The imports of one library that were not resolved."""

    # Libraries of torch that this build lacks. If there are any, the symbols are not looked up.
    missing_libraries: list[str]
    # Symbols that only torch could export, and that it does not.
    missing_shims: list[str]
    missing_functions: list[MissingFunction]
    # Symbols of a library of torch that this library is not linked to.
    unlinked_symbols: list[str]
    # Symbols whose provider is not known.
    unknown_symbols: list[str]


class Linker:
    """Links the libraries of one extension, wheel or package against one runtime's exports."""

    def __init__(self, requirements: CompiledRequirements, exports: Exports, history: ReleaseHistory) -> None:
        self.exports = exports
        self._history = history
        self._system = requirements.system
        self._needed = {name for library in requirements.libraries for name in library.needed}

    @cached_property
    def unknown_libraries(self) -> list[str]:
        """The needed libraries about which nothing is known. Those that torch itself needs are installed with it."""
        known = set(self.exports.libraries).union(*self.exports.libraries.values())
        patterns = (self._system.torch_library, self._system.system_library, self._system.common_library)
        return sorted(name for name in self._needed - known if not any(pattern.match(name) for pattern in patterns))

    def resolve(self, library: LibraryImports) -> Resolution:
        torch_libraries = [name for name in library.needed if self._system.torch_library.match(name)]
        missing_libraries = [name for name in torch_libraries if name not in self.exports.libraries]
        resolution = Resolution(missing_libraries, [], [], [], [])
        if missing_libraries:
            return resolution
        has_other_providers = any(
            name not in torch_libraries and not self._system.system_library.match(name) for name in library.needed
        )
        for symbol in library.symbols:
            if exporters := self.exports.exporters(symbol):
                if not any(map(self._is_searched, exporters)):
                    resolution.unlinked_symbols.append(symbol)
            elif not self._must_come_from_torch(symbol):
                if not self._is_assumed_present(symbol, has_other_providers):
                    resolution.unknown_symbols.append(symbol)
            elif is_shim(symbol):
                resolution.missing_shims.append(symbol)
            else:
                resolution.missing_functions.append(MissingFunction(symbol, self._other_signatures(symbol)))
        return resolution

    def _is_searched(self, library: str) -> bool:
        """torch opens its own libraries privately, so their symbols are found only through the needed libraries."""
        return library in self._loaded_libraries or not self._system.torch_library.match(library)

    @cached_property
    def _loaded_libraries(self) -> set[str]:
        """The needed libraries, those that they need, and so on."""
        loaded: set[str] = set()
        pending = list(self._needed)
        while pending:
            name = pending.pop()
            if name not in loaded:
                loaded.add(name)
                pending += self.exports.libraries.get(name, ())
        return loaded

    def _must_come_from_torch(self, symbol: str) -> bool:
        scheme = self._system.symbols
        if not scheme.is_in_torch_namespace(symbol) or not scheme.is_recorded(symbol):
            return False
        if not self.unknown_libraries:
            return True
        # An unknown library may put symbols in torch's namespaces, as ExecuTorch does in `torch::executor`.
        return bool(self._history.releases_exporting(symbol) or self._other_signatures(symbol))

    def _is_assumed_present(self, symbol: str, has_other_providers: bool) -> bool:
        """Whether something other than torch is expected to export it: Python, the C++ library or a needed library."""
        scheme = self._system.symbols
        if scheme.is_in_torch_namespace(symbol):
            return False
        return has_other_providers or symbol.startswith(_PYTHON_PREFIXES) or scheme.is_from_standard_library(symbol)

    def _other_signatures(self, symbol: str) -> list[str]:
        prefixes = self._system.symbols.prefixes_of_any_signature(symbol)
        return [row.partition("\t")[0] for prefix in prefixes for row in self.exports.rows(prefix)]
