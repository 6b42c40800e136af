"""The compiled extensions of a project, and which of them can be in one process."""

from __future__ import annotations

from typing import NamedTuple


class Extension(NamedTuple):
    """One shared library that a build makes.

    `name` is that of its module, such as `mylib._C`. `project` is the folder of the `setup.py` that describes it, and
    None if the configuration does. `number` tells apart two descriptions with one name, which are for different builds;
    it is None if any of them can be meant.
    `is_certain` is false if the file is in only some builds of the extension, or is not known to be in any.
    """

    name: str
    project: str | None = None
    number: int | None = 0
    is_certain: bool = True

    @property
    def macro_value(self) -> str:
        """What torch's build defines `TORCH_EXTENSION_NAME` as."""
        return self.name.rpartition(".")[2]


# The extensions that a source file is compiled into. Empty if that is not known.
Extensions = frozenset[Extension]


def can_load_together(one: Extensions, other: Extensions) -> bool:
    """False for code of unrelated projects, and for two builds of one module."""
    return not one or not other or any(_are_related(first, second) for first in one for second in other)


def always_load_together(one: Extensions, other: Extensions) -> bool:
    return any(extension.is_certain for extension in one & other)


def _are_related(one: Extension, other: Extension) -> bool:
    if None not in (one.project, other.project) and one.project != other.project:
        return False
    return one.name != other.name or one.number == other.number or None in (one.number, other.number)
