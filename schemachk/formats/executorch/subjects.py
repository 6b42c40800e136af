"""What the rules that are only for ExecuTorch look at."""

from typing import NamedTuple

from schemachk.domain.runtime import KernelRegistry
from schemachk.formats.executorch.requirements import ExecuTorchRequirements, KernelCall, Method
from schemachk.rules.models.findings import CheckRules
from schemachk.rules.models.subjects import ModelOnRuntime

EXPORT_AGAIN = "export the model with the runtime's own release of ExecuTorch"
RUN_ONCE = "run each method once on the runtime"
DIM_ORDER_OPS = "dim_order_ops"

_RULES = "schemachk.formats.executorch.rules"

programs = CheckRules[ModelOnRuntime[ExecuTorchRequirements]](_RULES)


class NeededDelegate(NamedTuple):
    """A backend to which a method delegates part of its work."""

    name: str
    method: Method
    registry: KernelRegistry


needed_delegates = CheckRules[NeededDelegate](_RULES)


class NeededKernel(NamedTuple):
    """A call of an operator that the runtime has. `method` is the name of the method that makes the call."""

    call: KernelCall
    method: str
    registry: KernelRegistry

    @property
    def uses_fallback(self) -> bool:
        """Whether the operator has a kernel that is registered for all dtypes and dim orders."""
        return self.call.operator not in (self.registry.kernel_keys or {})


needed_kernels = CheckRules[NeededKernel](_RULES)
