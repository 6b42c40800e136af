"""What an ExecuTorch program needs from a runtime."""

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.executorch import TensorForm, kernel_key
from schemachk.domain.requirements import Requirements

XNNPACK = "XnnpackBackend"


class Operand(NamedTuple):
    """A value that holds tensors: one, or a list of them."""

    forms: tuple[TensorForm, ...]
    is_list: bool = False


class KernelCall(NamedTuple):
    """A call of a kernel. As in the file, `num_args` counts the schema's arguments and one more for the result."""

    operator: str
    num_args: int
    operands: tuple[Operand, ...]

    @property
    def forms(self) -> list[TensorForm]:
        return [form for operand in self.operands for form in operand.forms]

    @property
    def key(self) -> str:
        """The dtypes and dim orders by which the runtime looks up a kernel."""
        return kernel_key(operand.forms[0] for operand in self.operands if not operand.is_list)

    @property
    def selection_key(self) -> str:
        """The key that a selective build lists. Unlike `key`, it includes the first tensor of each list."""
        return kernel_key(operand.forms[0] for operand in self.operands if operand.forms)


class Method(NamedTuple):
    """A method, with its distinct calls. `xnnpack_nodes` is the highest kind of node in its XNNPACK graphs."""

    name: str
    calls: tuple[KernelCall, ...]
    delegates: tuple[str, ...]
    xnnpack_nodes: int = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class ExecuTorchRequirements(Requirements):
    """The methods of a program. There are none if its version cannot be read."""

    program_version: int
    methods: tuple[Method, ...] = ()

    @property
    def package(self) -> str:
        return "executorch"

    def particulars(self) -> dict[str, object]:
        return {"methods": [method.name for method in self.methods]}

    @property
    def versions(self) -> dict[str, int]:
        return {"program": self.program_version}
