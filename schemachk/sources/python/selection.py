"""Picks the Python files that can register operators. The others are not parsed."""

from __future__ import annotations

import re
import sys
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from schemachk.sources.python.hot_lines import SIDE_EFFECT_WORDS, Depths, has_hot_lines
from schemachk.sources.python.modules import module_name, python_text
from schemachk.sources.python.project import FileCache, PythonProject

_LARGE_FILE_BYTES = 20_000
_KERNEL_CALLS = (".register_fake", ".register_kernel")
_TORCH_IMPORTS = ("torch.library", "torch._library", "from torch import", "import torch as")
_LIBRARY = re.compile(rb"library\b(?<![a-z]_library)(?!\.opcheck)")  # `load_library` and `opcheck` register nothing
_DEFINE = re.compile(rb"""define(?:(?<=\.define)\b|(?<=["']define)["'])""")
_CUSTOM_OP = re.compile(rb"custom_op(?<!\wcustom_op)\(")
_TOP_LEVEL_NAME = re.compile(r"^(?:(?:async +)?def +|class +)?(\w+)", re.MULTILINE)


def files_that_mention_registration(project: PythonProject) -> dict[str, bytes]:
    return {path: data for path, data in project.files.items() if _mentions_registration(data, project.cache)}


def select_files(project: PythonProject, mentioning: Mapping[str, bytes]) -> dict[str, bytes]:
    """Those of the `mentioning` files that register directly, and the files that use a wrapper from a selected file."""
    files = project.files
    selected = {path: data for path, data in mentioning.items() if _is_worth_parsing(data, project.cache)}
    pending, paths = list(selected), sorted(files)
    project.words.expect(len(pending))
    announced: dict[str, set[str]] = {}  # the wrappers of each file whose importers have been looked for
    imported_wrappers: dict[str, set[str]] = {}
    while pending:
        path = pending.pop()
        if module := project.parse(path, files[path]):
            wrappers, methods = module.hot.exports, module.hot.methods
        else:
            wrappers, methods = _likely_wrappers(files[path], imported_wrappers.get(path, set())), {}
        if not wrappers or announced.get(path) == {*wrappers, *methods}:
            continue
        announced[path] = {*wrappers, *methods}
        siblings = (
            other for other in _package_files(path, paths) if project.cache.search.has(files[other], ". import")
        )
        for other in sorted({*project.possible_importers(path), *siblings} - {path}):
            if not (mentioned := project.words.words_in(other, wrappers)):
                continue
            hints = project.cache.hints(files[other])
            used = {name: wrappers[name] for name in hints.imported(module_name(path), mentioned)}
            if not other.endswith("__init__.py"):
                used = hints.used_as_wrappers(used)
            if used:
                if importer := project.parse(other, files[other]):
                    importer.hot.add_imported(used, methods)
                imported_wrappers.setdefault(other, set()).update(used)
                project.needed.add(other)
                selected[other] = files[other]
                pending.append(other)
    return dict(sorted(selected.items()))


def _mentions_registration(data: bytes, cache: FileCache) -> bool:
    search = cache.search
    if search.has(data, ".impl(") or (search.has(data, ".register_") and search.has_any(data, _KERNEL_CALLS)):
        return True
    # One search for `custom_op` also covers the wrappers that have it in their names, such as vLLM's.
    has_custom_op = search.has(data, "custom_op")
    if any(search.has(data, name) for name in cache.wrappers if has_custom_op or "custom_op" not in name):
        return True
    if search.has(data, "define") and _DEFINE.search(data):
        return True
    if search.has(data, "_effect") and search.has_any(data, SIDE_EFFECT_WORDS):
        return True
    if has_custom_op and _CUSTOM_OP.search(data):
        return True
    return search.has(data, "library") and search.has_any(data, _TORCH_IMPORTS) and _LIBRARY.search(data) is not None


def _is_worth_parsing(data: bytes, cache: FileCache) -> bool:
    """Most large files only use `torch.library` in ways that register nothing. Parsing a small one costs little."""
    return len(data) < _LARGE_FILE_BYTES or has_hot_lines(python_text(data), cache.wrappers)


def _likely_wrappers(data: bytes, imported: set[str]) -> Depths:
    """For a file that cannot be parsed: its top-level names whose text mentions a way to define an operator."""
    _, *parts = _TOP_LEVEL_NAME.split(data.decode(errors="replace"))
    words: dict[str, set[str]] = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        words.setdefault(name, set()).update(re.findall(r"(?<!@)\b\w+", text))
    wrappers = set(imported)
    for _ in range(2):
        registering = {"define", "custom_op", "triton_op", *wrappers}
        wrappers |= {name for name, used in words.items() if not used.isdisjoint(registering)}
    return dict.fromkeys(sorted(wrappers - {"from", "import", "if", "for", "try", "with"}), 2)


def _package_files(path: str, paths: Sequence[str]) -> Sequence[str]:
    """If `path` is an `__init__.py`, those of the sorted `paths` that can reach it with `from . import`."""
    if path.rpartition("/")[2] != "__init__.py":
        return []
    package = path.removesuffix("__init__.py")
    return paths[bisect_left(paths, package) : bisect_left(paths, package + chr(sys.maxunicode))]
