"""Finds the uses of `torch.ops` in a project's Python files, also through names that one file imports from another."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property, lru_cache

from schemachk.domain.operators import Gap
from schemachk.domain.usage import CallFinder, CallSite
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.sources.garbage import garbage_collection_paused
from schemachk.sources.python.aliases import GlobalAliases, aliases_in, uses_torch_ops
from schemachk.sources.python.call_reader import CallReader, Request
from schemachk.sources.python.file_calls import FileCalls, Use
from schemachk.sources.python.imports import Importer
from schemachk.sources.python.references import COMPUTED, OWN_MODULE, Reference
from schemachk.sources.python.values import ProjectModule, SearchedModule
from schemachk.sources.trees import Tree
from schemachk.sources.words import words_in

_MAX_IMPORTS = 8
_TORCH_OPS = (("torch", "ops"), ("torch", "_ops", "ops"))
# Attributes of `torch.ops`, of a namespace and of an operator that are not namespaces, operators and overloads.
_NOT_NAMESPACES = {"load_library", "import_module", "loaded_libraries", "higher_order"}
_NOT_OPERATORS = {"name", "_dir"}
_NOT_OVERLOADS = {"op", "overloads", "op_overloads"}
_PRIVATE_OVERLOAD = re.compile(r"_(?:_|op$|dir$|schemas?$|overload_names$|qualified_op_name$|has_torchbind)")


class PythonCallFinder:
    """The `CallFinder` of one tree. It needs only `files`, so it still works after the tree is closed."""

    def __init__(self, files: Mapping[str, bytes], reader: CallReader) -> None:
        self.files = files
        self.failures: dict[str, Gap] = {}
        self._reader = reader
        self._aliases = GlobalAliases(files)
        self._sites: dict[str, list[CallSite]] = {}
        self._read: dict[str, FileCalls | None] = {}

    def sites(self, operators: Collection[str] | None = None, paths: Collection[str] = ()) -> list[CallSite]:
        if operators is None:
            chosen: Iterable[str] = self.files
        else:
            words = {name.rpartition("::")[2] for name in operators}
            direct = (data for data in self.files.values() if words_in(data, words)) if words else ()
            words |= {alias for alias, target in aliases_in(direct) if not words.isdisjoint(target.split("."))}
            chosen = [path for path, data in self.files.items() if path in paths or words_in(data, words)]
        with garbage_collection_paused():
            chosen = [path for path in chosen if self._may_have_sites(path)]
            self._reader.prepare([self._request(path) for path in chosen if path not in self._read])
            found = [site for path in chosen for site in self._sites_in(path)]
        return [
            site for site in found if operators is None or site.operator in operators or site.location.file in paths
        ]

    def paths_that_differ(self, other: CallFinder) -> set[str]:
        """The files that changed, and those that may use an alias that changed."""
        changed = {path for path, _ in self.files.items() ^ other.files.items()}
        before, after = (aliases_in(side.files.get(path, b"") for path in changed) for side in (other, self))
        aliases = {alias for alias, _ in after - before}
        if not aliases:
            return changed
        return changed | {path for path, data in self.files.items() if words_in(data, aliases)}

    @cached_property
    def _importer(self) -> Importer:
        return Importer(_Files(self.files))

    @cached_property
    def _resolve(self) -> Callable[..., object]:
        return cache(self._importer.resolve)

    def _may_have_sites(self, path: str) -> bool:
        return uses_torch_ops(self.files[path]) or bool(self._aliases.used_in(path))

    def _request(self, path: str) -> Request:
        return Request(path, self.files[path], tuple(sorted({"ops", *self._aliases.used_in(path)})))

    def _sites_in(self, path: str) -> list[CallSite]:
        if path not in self._sites:
            calls = self._calls(path)
            uses = ((self._absolute(path, use.reference, _MAX_IMPORTS), use) for use in (calls.uses if calls else ()))
            self._sites[path] = [site for names, use in uses if names and (site := _call_site(names, use, path))]
        return self._sites[path]

    def _calls(self, path: str) -> FileCalls | None:
        if path not in self._read:
            try:
                self._read[path] = self._reader.get(self._request(path))
            except InputError as error:
                self._read[path] = None
                reason = f"the calls in this file were not checked: it {error.message}"
                self.failures[path] = Gap(error.location or Location(path), reason)
        return self._read[path]

    def _absolute(self, path: str, reference: Reference, hops: int) -> tuple[str, ...] | None:
        """The dotted name from `torch` on, or None if the reference leads anywhere else."""
        names, level, _ = reference
        if level == 0 and names[0] == "torch":
            return names
        if not hops:
            return None
        if level == OWN_MODULE:
            return self._member(path, names, hops)
        if level:
            return self._below(self._resolve(path, "", level), names, hops)
        # A checkout can itself be the package, and then only a longer name finds it.
        modules = ((self._resolve(path, ".".join(names[:n])), names[n:]) for n in range(1, len(names)))
        return next((found for module, rest in modules if (found := self._below(module, rest, hops))), None)

    def _below(self, module: object, names: tuple[str, ...], hops: int) -> tuple[str, ...] | None:
        if isinstance(module, SearchedModule) and len(module.paths) == 1:
            module = ProjectModule(module.paths[0])
        if not isinstance(module, ProjectModule):
            return None
        folder = module.path
        while names and self._importer.exists(inner := f"{folder}/{names[0]}".removeprefix("./")):
            folder, names = inner, names[1:]
        file = self._importer.file_of(folder)
        return self._member(file[0], names, hops) if names and file else None

    def _member(self, path: str, names: tuple[str, ...], hops: int) -> tuple[str, ...] | None:
        """What `names` mean as attributes of the module in this file."""
        first, *rest = names
        data = self.files[path]
        is_alias = first in self._aliases.names or first == "ops" or not self._aliases.names.isdisjoint(rest)
        if not is_alias or not (first.encode() in data or b"import *" in data) or not (calls := self._calls(path)):
            return None
        target = calls.exports.get(first)
        if target and target.level != OWN_MODULE:
            return self._absolute(path, target._replace(names=(*target.names, *rest)), hops - 1)
        if target is None and _defines(data, first):
            return None
        stars = (star._replace(names=(*star.names, *names)) for star in calls.star_imports)
        return next((found for star in stars if (found := self._absolute(path, star, hops - 1))), None)


class _Files(Tree):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.paths = self._files = files

    def read(self, path: str) -> bytes | None:
        return self._files.get(path)


@lru_cache(maxsize=1024)
def _defines(data: bytes, name: str) -> bool:
    return re.search(rf"(?m)^(?:def {name}\b|class {name}\b|{name} =)".encode(), data) is not None


def _call_site(names: tuple[str, ...], use: Use, path: str) -> CallSite | None:
    prefix = next((prefix for prefix in _TORCH_OPS if names[: len(prefix)] == prefix), None)
    if prefix is None or len(names) < len(prefix) + 2:
        return None
    namespace, name, *rest = names[len(prefix) :]
    if namespace in _NOT_NAMESPACES or name in _NOT_OPERATORS or re.fullmatch(r"__(name|file|dict|class|doc)__", name):
        return None
    has_overload = bool(rest) and rest[0] not in (*_NOT_OVERLOADS, COMPUTED) and not _PRIVATE_OVERLOAD.match(rest[0])
    beyond = len(rest) - 1 if has_overload else len(rest)  # attributes of the operator, such as `_schema`
    is_alias = use.reference.spelled <= beyond
    if is_alias and (beyond or use.call is None):
        return None
    call = None if beyond else use.call
    overload = rest[0] if has_overload else None
    return CallSite(f"{namespace}::{name}", overload, call, Location(path, use.line), is_alias, use.is_guarded)
