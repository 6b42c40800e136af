"""Reads the Python files of a tree, and reports those that cannot be parsed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from schemachk.location import Location
from schemachk.sources.encodings import UNMARKED_UTF16, is_unmarked_utf16
from schemachk.sources.python.interpreter import Interpreter
from schemachk.sources.python.modules import module_name
from schemachk.sources.python.project import FileCache, PythonProject
from schemachk.sources.python.selection import files_that_mention_registration, select_files
from schemachk.sources.python.torch_library import VLLM_WRAPPER
from schemachk.sources.scan_result import ScanResult, file_fingerprint
from schemachk.sources.trees import Tree

_PACKAGE_IMPORT = re.compile(rb"\n(?:\xef\xbb\xbf)?[ \t]*(?:from|import)[ \t]+(\w+)")
_SIGNS_OF_TORCH = re.compile(rb"""torch|custom_op|triton_op|Tensor|\)\s*->[^\n]*["']|["']\w+::\w""")


class PythonReader:
    """Reads one tree after another, and reuses the work on the files that they share."""

    def __init__(self, wrappers: Sequence[Mapping[str, Any]], is_compared: bool) -> None:
        self._is_compared = is_compared
        self._wrappers = wrappers
        self._cache = FileCache([wrapper["function"].rpartition(".")[2] for wrapper in (*wrappers, VLLM_WRAPPER)])

    def read(self, tree: Tree, files: Mapping[str, bytes]) -> ScanResult:
        self._cache.forget_last_tree()
        project = PythonProject(tree, files, self._cache)
        mentioning = files_that_mention_registration(project)
        selected = select_files(project, mentioning)
        found = Interpreter(project, self._wrappers, self._is_compared).read(selected)
        texts = (mentioning | selected).values()
        imported = {name.decode() for data in texts for name in _PACKAGE_IMPORT.findall(b"\n" + data)}
        found.imported_packages = imported - set(map(module_name, files))
        for path, error, data in project.failures():
            if path in files and is_unmarked_utf16(data) and path not in project.needed:
                continue  # the scanner reports it
            # Its wrappers may define the operators that its importers name.
            text = b"".join([data, *(files[other] for other in project.possible_importers(path))])
            may_matter = path in project.needed or self._may_declare_operators(path, data, selected)
            fingerprint = file_fingerprint(data) if may_matter else None
            reason = UNMARKED_UTF16 if is_unmarked_utf16(data) else error.message
            found.unreadable(error.location or Location(path), reason, text.decode(errors="replace"), fingerprint)
        return found

    def _may_declare_operators(self, path: str, data: bytes, selected: Mapping[str, bytes]) -> bool:
        """False for a file such as a Python 2 script that calls `options.define` and has nothing to do with torch."""
        if _SIGNS_OF_TORCH.search(data) or self._cache.search.has_any(data, self._cache.wrappers):
            return True
        imported = {
            word.decode() for line in re.findall(rb".*\bimport\b.*", data) for word in re.findall(rb"\w+", line)
        }
        return any(module_name(other) in imported for other in selected if other != path)
