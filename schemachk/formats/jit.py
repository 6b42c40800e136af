"""Reads the members that all zip files saved by `torch.jit` have."""

from __future__ import annotations

from schemachk.containers import Damaged
from schemachk.containers.archive import Archive
from schemachk.containers.pickles import Opaque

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


def constant_type(value: object) -> str:
    """The type of a decoded constant, or an empty string for a type that is not checked."""
    if isinstance(value, Opaque):
        return _MAKERS.get(value.maker, "")
    return _SCALARS.get(type(value), "")
