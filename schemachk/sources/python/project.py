"""The Python files of one tree, parsed on demand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from schemachk.errors import InputError
from schemachk.sources.python.import_hints import ImportHints
from schemachk.sources.python.imports import Importer
from schemachk.sources.python.modules import ParsedModule, module_name, mutated_names
from schemachk.sources.trees import MAX_SOURCE_BYTES, Tree
from schemachk.sources.words import WordIndex, WordSearch


class FileCache:
    """The work on single files, which two revisions share. `wrappers` are the names of the configured wrappers."""

    def __init__(self, wrappers: Sequence[str]) -> None:
        self.wrappers = wrappers
        self.search = WordSearch()
        self._parsed: dict[tuple[str, bytes], ParsedModule | InputError] = {}
        self._hints: dict[bytes, ImportHints] = {}

    def parse(self, path: str, data: bytes) -> ParsedModule | InputError:
        if (path, data) not in self._parsed:
            try:
                self._parsed[path, data] = ParsedModule(path, data, self.wrappers)
            except InputError as error:
                self._parsed[path, data] = error
        return self._parsed[path, data]

    def forget_last_tree(self) -> None:
        """Drops what other files have added to a module. The result for a tree must depend on that tree alone."""
        for key, module in list(self._parsed.items()):
            if isinstance(module, ParsedModule) and (module.hot.has_imported or module.late_error):
                del self._parsed[key]

    def hints(self, data: bytes) -> ImportHints:
        if data not in self._hints:
            self._hints[data] = ImportHints(data)
        return self._hints[data]


class PythonProject:
    """`files` are those that are scanned. Other files of the tree can still be imported.

    `needed` has the files that are known to affect operators: they use a wrapper, or code that registers operators
    needs a value from them.
    """

    def __init__(self, tree: Tree, files: Mapping[str, bytes], cache: FileCache) -> None:
        self.files = files
        self.cache = cache
        self.importer = Importer(tree)
        self._parsed: dict[str, tuple[ParsedModule | InputError, bytes]] = {}
        self.needed: set[str] = set()
        self.words = WordIndex(files, map(module_name, files), cache.search)
        self._mutators: dict[tuple[str, str], list[str]] = {}

    def parse(self, path: str, data: bytes) -> ParsedModule | None:
        if len(data) > MAX_SOURCE_BYTES:
            return None
        result = self.cache.parse(path, data)
        self._parsed[path] = result, data
        return None if isinstance(result, InputError) else result

    def failures(self) -> Iterator[tuple[str, InputError, bytes]]:
        """Each file that was needed so far and could not be parsed, with its content."""
        for path, (result, data) in sorted(self._parsed.items()):
            if error := result if isinstance(result, InputError) else result.late_error:
                yield path, error, data

    def possible_importers(self, path: str) -> list[str]:
        """The other files that mention the name of this module."""
        return [other for other in self.words.files_with(module_name(path)) if other != path]

    def files_that_mutate(self, path: str, name: str) -> list[str]:
        """The other files that import the container `name` from this module or its package, and change it."""
        if (path, name) not in self._mutators:
            package = f"{path.rpartition('/')[0]}/__init__.py"
            package_code = self.files.get(package, b"")
            is_exported = name.encode() in package_code or f"{module_name(path)} import *".encode() in package_code
            sources = [path, package] if is_exported else [path]
            found = {other for source in sources for other in self._mutators_through(source, name)}
            self._mutators[path, name] = sorted(found - {path})
        return self._mutators[path, name]

    def _mutators_through(self, path: str, name: str) -> list[str]:
        found = []
        for other in self.possible_importers(path):
            if self.cache.search.has_any(self.files[other], (f"{name}.", f"{name}[")):
                hints = self.cache.hints(self.files[other])
                if hints.imported(module_name(path), [name]) and name in mutated_names(hints.text):
                    found.append(other)
        return found
