"""The library whose operators are checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from schemachk.domain.kernels.recipes import CallRecipe


class LibraryUnderTest(NamedTuple):
    """How a worker loads the operators. `libraries` are shared libraries, and `folders` are searched for `imports`."""

    imports: Sequence[str] = ()
    libraries: Sequence[str] = ()
    examples: str | None = None
    python: str | None = None
    folders: Sequence[str] = ()


class LibraryContents(NamedTuple):
    """What a worker has after loading the library. `added` are the `operators` that the library itself defined."""

    operators: Sequence[str]
    added: Sequence[str]
    examples: Mapping[str, Sequence[CallRecipe]]
    devices: Sequence[str]
