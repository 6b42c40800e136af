"""Merges the files of a TorchScript model that are copies of each other.

Tracing gives every submodule a class of its own, in a file of its own, such as `linear/___torch_mangle_12.py`. A
mixture of experts has tens of thousands of them, which differ only in those numbers. Each kind is parsed once.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

_MANGLED = ".___torch_mangle_"
# The start excludes the middle of a dotted name, so that the search takes linear time.
_MANGLED_MODULE = re.compile(r"(?<![\w.])__torch__[\w.]*\.___torch_mangle_\d+\b")


class DistinctModules:
    """The modules that differ. `sources` holds the code of each, in which copies are replaced by their originals."""

    def __init__(self, all_sources: Mapping[str, str]) -> None:
        self._all_sources = all_sources
        self._originals: dict[str, str] = {}
        self._by_content: dict[tuple[str, str], str] = {}
        kept = [module for module in all_sources if self._original(module) == module]
        self.sources = {module: self.without_copies(all_sources[module]) for module in kept}

    def without_copies(self, text: str) -> str:
        """The text, with the name of each copy replaced by the name of its original."""
        return _MANGLED_MODULE.sub(lambda match: self._original(match[0]), text)

    def _original(self, module: str) -> str:
        """The first module that has the same code, apart from its own name and the names of copies."""
        if module in self._originals:
            return self._originals[module]
        if _MANGLED not in module or module not in self._all_sources:
            return module
        self._originals[module] = module  # in case modules refer to each other in a circle
        content = _MANGLED_MODULE.sub(
            lambda match: "\0" if match[0] == module else self._original(match[0]), self._all_sources[module]
        )
        family = module.rpartition(_MANGLED)[0]
        self._originals[module] = self._by_content.setdefault((family, content), module)
        return self._originals[module]
