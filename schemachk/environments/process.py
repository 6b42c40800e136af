"""Follows the dynamic linker through the files of an environment, and says what would stop a library from loading."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from schemachk.containers import Damaged, OverLimit
from schemachk.containers.elf import ElfLibrary
from schemachk.containers.shared_library import SharedLibrary, read_shared_library
from schemachk.domain.outside_libraries import outside_library
from schemachk.domain.platforms import LINUX, Platform
from schemachk.environments.machine import Machine
from schemachk.errors import InputError, os_reason
from schemachk.formats.extension.load_order import Chain, LibraryAt, LoadOrder, candidate_paths, load_order
from schemachk.runtimes.system_symbols import KnownExports, is_python_symbol


@dataclass
class Attempt:
    """What opening one library would do. Its failures include those of the libraries that it loads."""

    loaded: list[LibraryAt] = field(default_factory=list)
    not_found: list[str] = field(default_factory=list)
    # The reason for each file that is damaged, or that cannot be opened.
    damaged: dict[str, str] = field(default_factory=dict)
    # The symbol versions that each library lacks, by its path.
    missing_versions: dict[str, set[str]] = field(default_factory=dict)
    missing_symbols: set[str] = field(default_factory=set)
    # The libraries that LD_LIBRARY_PATH put in the place of the environment's own.
    overriding: list[str] = field(default_factory=list)
    # The version of Python that it is an extension module for, if that is not the environment's.
    other_python: str | None = None
    # What could not be checked.
    doubts: list[str] = field(default_factory=list)

    @property
    def fails(self) -> bool:
        return any((self.not_found, self.damaged, self.missing_versions, self.missing_symbols, self.other_python))


class Process:
    """A Python process that never runs. It keeps the libraries that were opened with `keep`."""

    def __init__(self, platform: Platform, machine: Machine, interpreter: str | None) -> None:
        self.platform = platform
        self.machine = machine
        self.loaded: dict[str, LibraryAt] = {}
        self._system = platform.system
        self._files: dict[str, SharedLibrary | InputError] = {}
        # The libraries in which every later one finds symbols, without being linked to them.
        self._shared: list[LibraryAt] = []
        self._program: Chain = ()
        self._overriding: set[LibraryAt] = set()
        self._knows_python = False
        if interpreter and machine.is_known:
            self._start(os.path.realpath(interpreter))

    def _start(self, interpreter: str) -> None:
        with suppress(InputError, OSError), open(interpreter, "rb") as file:
            program = LibraryAt(interpreter, ElfLibrary(file, may_be_program=True))
            for name in self.machine.preloaded:
                if preloaded := self._first_usable([name] if "/" in name else self._paths(name, (program,)), Attempt()):
                    self.keep(self.open(preloaded.path), is_shared=True)
            self._knows_python = True  # so that its libpython is looked for
            self.keep(self._load(program, lambda _: None), is_shared=True)
            self._program = (program,)
            self._knows_python = any("Py_IsInitialized" in each.library.exports for each in self._shared)

    def read(self, path: str) -> SharedLibrary | InputError:
        real = os.path.realpath(path)
        if real not in self._files:
            try:
                with open(real, "rb") as file:
                    self._files[real] = read_shared_library(file, self.platform.processor)
            except OSError as error:
                self._files[real] = Damaged(os_reason(error))
            except InputError as error:
                self._files[real] = error.with_traceback(None)
        return self._files[real]

    def open(self, path: str, preloaded: Callable[[str], str | None] = lambda _: None) -> Attempt:
        """`preloaded` gives the path of a library that Python code would have loaded before this one."""
        attempt = Attempt()
        root = self._first_usable([path], attempt)
        if root:
            return self._load(root, preloaded)
        if not attempt.fails and not attempt.doubts:
            attempt.damaged[path] = f"it is not a library for {self.platform}"
        return attempt

    def keep(self, attempt: Attempt, is_shared: bool = False) -> None:
        for library in attempt.loaded:
            for name in library.names:
                self.loaded.setdefault(name, library)
        if is_shared or self._system is not LINUX:
            self._shared += [library for library in attempt.loaded if library not in self._shared]

    def _load(self, root: LibraryAt, preloaded: Callable[[str], str | None]) -> Attempt:
        attempt = Attempt()
        try:
            order = load_order(root, lambda name, askers: self._find(name, askers, preloaded, attempt))
        except OverLimit as error:
            return Attempt(doubts=[f"{root.file_name} {error.message}"])
        attempt.loaded = order.loaded
        attempt.overriding = [each.path for each in order.loaded if each in self._overriding]
        already_loaded = set(self.loaded.values())
        added = [each.library for each in order.loaded if each not in already_loaded]
        needed = {name for library in added for name in library.needed}
        absent = [name for name in order.not_found if name in needed and not self._is_assumed_present(name)]
        lacks_torch_library = any(map(self._system.torch_library.match, absent))
        if attempt.damaged or attempt.doubts:  # a file that could not be read is absent too
            return attempt
        if self.machine.is_known or lacks_torch_library:
            attempt.not_found = absent
        else:
            attempt.doubts = [f"needs `{name}`, which is not in the environment" for name in absent]
        for library in added:
            self._check_versions(library, order, attempt)
            missing = set(_not_in_their_sources(library, order))
            if all(map(outside_library, absent)):  # any other absent library could have any symbol
                missing.update(self._undefined(library, order))
            if absent or attempt.missing_versions:
                missing = set(filter(self._system.symbols.is_in_torch_namespace, missing))
            attempt.missing_symbols |= missing
        return attempt

    def _find(
        self, name: str, askers: Chain, preloaded: Callable[[str], str | None], attempt: Attempt
    ) -> LibraryAt | None:
        if name in self.loaded:
            return self.loaded[name]
        if self._is_assumed_present(name):
            return None
        found = self._first_usable(self._paths(name, (*askers, *self._program)), attempt)
        if found and self.machine.is_known and self.machine.first_folders:
            own = next(filter(os.path.isfile, candidate_paths(name, askers, ())), found.path)
            if not os.path.samefile(own, found.path):
                self._overriding.add(found)
        return found or self._first_usable(filter(None, [preloaded(name)]), attempt)

    def _paths(self, name: str, askers: Chain) -> Iterator[str]:
        paths = chain(candidate_paths(name, askers, self.machine.first_folders), self.machine.system_paths(name))
        return map(_in_any_case, paths) if self._system.ignores_case else paths

    def _first_usable(self, paths: Iterable[str], attempt: Attempt) -> LibraryAt | None:
        """The linker skips a library for another processor, and stops at a damaged one."""
        for path in filter(os.path.isfile, paths):
            library = self.read(path)
            if isinstance(library, SharedLibrary):
                if library.platform == self.platform:
                    folder, name = os.path.split(path)
                    return LibraryAt(os.path.join(os.path.realpath(folder), name), library)
            elif isinstance(library, OverLimit):
                attempt.doubts.append(f"{os.path.basename(path)} {library.message}")
                return None
            elif isinstance(library, Damaged):
                attempt.damaged[path] = library.message
                return None
        return None

    def _is_assumed_present(self, name: str) -> bool:
        if self.machine.is_known:
            return name.startswith("libpython3") and not self._knows_python
        return bool(self._system.system_library.match(name) or self._system.common_library.match(name))

    def _check_versions(self, library: SharedLibrary, order: LoadOrder, attempt: Attempt) -> None:
        for name, required in library.required_versions.items():
            provider = order.found.get(name)
            defined = provider.library.defined_versions if provider else None
            if provider and defined and not required <= defined:  # a library with no versions satisfies any
                attempt.missing_versions.setdefault(provider.path, set()).update(required - defined)

    def _undefined(self, library: SharedLibrary, order: LoadOrder) -> Iterator[str]:
        """Of the imports that may come from any library."""
        symbols = library.imports.difference(library.import_sources)
        if isinstance(library, ElfLibrary) and self.machine.is_known:
            symbols.update(library.versioned_imports)
        for other in chain(self._shared, order.loaded):
            symbols -= symbols & other.library.exports
        if not self.machine.is_known:
            known = KnownExports(self._system, order.found)
            yield from (symbol for symbol in symbols if symbol not in known)
        else:
            yield from (symbol for symbol in symbols if self._knows_python or not is_python_symbol(symbol))


def _not_in_their_sources(library: SharedLibrary, order: LoadOrder) -> Iterator[str]:
    """On macOS and Windows, most imports name the library that must have them."""
    for symbol, source in library.import_sources.items():
        if symbol in library.imports and not _exports(source, symbol, order.found):
            yield symbol


def _exports(name: str, symbol: str, found: Mapping[str, LibraryAt | None]) -> bool:
    """Whether that library has the symbol. One that was not read is taken to have it."""
    source = found.get(name)
    if source is None or symbol in source.library.exports:
        return True
    others = map(found.get, source.library.reexported)
    return any(other is None or symbol in other.library.exports for other in others)


def _in_any_case(path: str) -> str:
    """For an environment of Windows that is read on another system."""
    folder, name = os.path.split(path)
    with suppress(OSError):
        return next((os.path.join(folder, file) for file in os.listdir(folder) if file.lower() == name.lower()), path)
    return path
