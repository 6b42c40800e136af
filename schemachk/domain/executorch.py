"""An ExecuTorch program."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.requirements import Requirements

READABLE_PROGRAM = 12
XNNPACK = "XnnpackBackend"

# In the order of c10's `ScalarType`, by the names that kernel YAML uses.
_DTYPES = """
    Byte Char Short Int Long Half Float Double ComplexHalf ComplexFloat ComplexDouble Bool QInt8 QUInt8 QInt32 BFloat16
    QUInt4x2 QUInt2x4 Bits1x8 Bits2x4 Bits4x2 Bits8 Bits16 Float8_e5m2 Float8_e4m3fn Float8_e5m2fnuz Float8_e4m3fnuz
    UInt16 UInt32 UInt64
"""
DTYPES = tuple(_DTYPES.split())


class TensorForm(NamedTuple):
    dtype: int
    dim_order: tuple[int, ...]

    @property
    def is_contiguous(self) -> bool:
        return self.dim_order == tuple(range(len(self.dim_order)))


class Operand(NamedTuple):
    """A value that holds tensors: one, or a list of them."""

    forms: tuple[TensorForm, ...]
    is_list: bool = False


class KernelCall(NamedTuple):
    """`num_args` counts as the file does: the schema's arguments, and one more for the result."""

    operator: str
    num_args: int
    operands: tuple[Operand, ...]

    @property
    def key(self) -> str:
        """What the runtime looks a kernel up by."""
        return kernel_key(operand.forms[0] for operand in self.operands if not operand.is_list)

    @property
    def selection_key(self) -> str:
        """What a selective build lists it under. Here the first tensor of a list counts too."""
        return kernel_key(operand.forms[0] for operand in self.operands if operand.forms)


class Method(NamedTuple):
    """Equal calls stand once. `xnnpack_nodes` is the newest kind of node in its XNNPACK graphs, counting from 1."""

    name: str
    calls: tuple[KernelCall, ...]
    delegates: tuple[str, ...]
    xnnpack_nodes: int = 0


@dataclass(frozen=True, kw_only=True)
class ExecuTorchRequirements(Requirements):
    program_version: int
    methods: tuple[Method, ...] = ()

    def particulars(self) -> dict[str, object]:
        return {"methods": [method.name for method in self.methods]}

    @property
    def versions(self) -> dict[str, int]:
        return {"program": self.program_version}


def kernel_key(forms: Iterable[TensorForm]) -> str:
    return "v1/" + "|".join(f"{dtype};{','.join(map(str, dim_order))}" for dtype, dim_order in forms)
