"""Finds the libraries that are loaded with a library, as the dynamic linker does. The files may be in a wheel."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from schemachk.containers import require_within
from schemachk.domain.platforms import WINDOWS

if TYPE_CHECKING:
    from schemachk.containers.shared_library import SharedLibrary

MAX_SEARCH_STEPS = 200_000

LIBRARY_SUFFIX = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll|dylib)\Z")

_OWN_FOLDER = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}|@loader_path")
_IN_SEARCH_PATH = "@rpath/"


@dataclass(frozen=True, eq=False)
class LibraryAt:
    """A library, and the path by which it was found."""

    path: str
    library: SharedLibrary

    @property
    def file_name(self) -> str:
        return os.path.basename(self.path)

    @property
    def names(self) -> set[str]:
        """The names by which other libraries can ask for it."""
        file_name = self.library.platform.system.library_name(self.path)
        return {file_name, self.library.name or file_name}


# A library, then the one that needs it, and so on back to the one that was opened.
Chain = tuple[LibraryAt, ...]


class LoadOrder(NamedTuple):
    """The result of opening one library. `loaded` starts with it, and is the order in which symbols are looked up."""

    loaded: list[LibraryAt]
    # For each needed name, the library that has it, or None.
    found: dict[str, LibraryAt | None]

    @property
    def not_found(self) -> list[str]:
        return [name for name, library in self.found.items() if library is None]


class SearchBudget:
    """Limits the work of a search, which can be the product of the numbers of libraries, names and folders."""

    def __init__(self) -> None:
        self._steps = 0

    def spend(self, chain: Chain) -> None:
        """Counts the folders that may be tried for each library that `chain[0]` needs."""
        library = chain[0].library
        folders = len(library.search_paths) + sum(len(link.library.inherited_search_paths) for link in chain)
        self._steps += len(chain) + len(library.needed) * (1 + folders)
        require_within(self._steps, MAX_SEARCH_STEPS, "steps to find the libraries that it needs")


def load_order(
    root: LibraryAt, find: Callable[[str, Chain], LibraryAt | None], budget: SearchBudget | None = None
) -> LoadOrder:
    """Goes through the needed libraries breadth first. Each name is looked for once, for the first that needs it."""
    loaded = {root.path: root}
    found: dict[str, LibraryAt | None] = {root.library.name: root} if root.library.name else {}
    pending: deque[Chain] = deque([(root,)])
    budget = budget or SearchBudget()
    while pending:
        chain = pending.popleft()
        budget.spend(chain)
        for name in chain[0].library.needed:
            if name in found:
                continue
            dependency = found[name] = find(name, chain)
            if dependency and dependency.path not in loaded:
                loaded[dependency.path] = dependency
                pending.append((dependency, *chain))
    return LoadOrder(list(loaded.values()), found)


def candidate_paths(name: str, chain: Chain, user_folders: Sequence[str] | None = None) -> Iterator[str]:
    """The paths that are tried for a library that `chain[0]` needs, before the system's own folders.

    `user_folders` is LD_LIBRARY_PATH. None means that the code will run on another machine, where only the folders
    that are relative to the library itself are known to exist.
    """
    asker = chain[0]
    written = asker.library.needed_paths.get(name, name)
    if "/" in written and not written.startswith(_IN_SEARCH_PATH):
        yield from _expanded([written], asker, user_folders)
        return
    folders: list[str] = []
    if asker.library.platform.system is WINDOWS:
        folders.append(os.path.dirname(chain[-1].path))
    if not asker.library.search_paths:
        for link in chain:
            folders += _expanded(link.library.inherited_search_paths, link, user_folders)
    folders += [*(user_folders or ()), *_expanded(asker.library.search_paths, asker, user_folders)]
    yield from (os.path.join(folder, written.removeprefix(_IN_SEARCH_PATH)) for folder in dict.fromkeys(folders))


def _expanded(paths: Sequence[str], owner: LibraryAt, user_folders: Sequence[str] | None) -> Iterator[str]:
    for path in paths:
        if origin := _OWN_FOLDER.match(path):
            yield (os.path.dirname(owner.path) or os.curdir) + path[origin.end() :]
        elif user_folders is not None and os.path.isabs(path):
            yield path
