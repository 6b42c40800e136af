"""Reads the members that all zip files saved by `torch.jit` have."""

from __future__ import annotations

import re

from schemachk.containers import Damaged
from schemachk.containers.archive import Archive
from schemachk.containers.pickles import Opaque
from schemachk.schema.types import CLASS_PREFIX

# The first value of a file of debug records in their newer form.
STRING_TABLE = "FORMAT_WITH_STRING_TABLE"

_SCALARS = {type(None): "NoneType", bool: "bool", int: "int", float: "float", str: "str"}
_MAKERS = {
    "torch._utils._rebuild_tensor_v2": "Tensor",
    "torch._utils._rebuild_qtensor": "Tensor",
    "torch.jit._pickle.build_intlist": "List[int]",
    "torch.jit._pickle.build_doublelist": "List[float]",
    "torch.jit._pickle.build_boollist": "List[bool]",
    "torch.jit._pickle.build_tensorlist": "List[Tensor]",
}


def read_operator_version(archive: Archive) -> int:
    name = ".data/version" if ".data/version" in archive else "version"
    text = archive.read(name).strip()
    if not text.isdigit() or len(text) > 9:
        raise Damaged(f"`{name}` does not hold a number")
    return int(text)


def user_classes(type_: str) -> list[str]:
    """The classes and enumerations of the user's own that a type names."""
    return sorted({name for name in re.findall(r"__torch__[\w.]+", type_) if not name.startswith(CLASS_PREFIX)})


def attributes_of(value: object) -> list[tuple[object, object]]:
    """The name and the value of each attribute of a decoded object. One that has a `__setstate__` has none here."""
    items = _state_items(value)
    return list(zip(items[::2], items[1::2], strict=False))


def attribute_at(value: object, slot: int) -> object:
    """The value of the attribute with this index, or None."""
    items = _state_items(value)
    return items[2 * slot + 1] if 0 <= slot < len(items) // 2 else None


def _state_items(value: object) -> list[object]:
    state = value.state if isinstance(value, Opaque) else None
    return state.items if isinstance(state, Opaque) and state.maker == "dict" else []


def constant_type(value: object) -> str:
    """The type of a decoded constant, or an empty string for a type that is not checked."""
    if isinstance(value, Opaque):
        return _MAKERS.get(value.maker, "")
    return _SCALARS.get(type(value), "")
