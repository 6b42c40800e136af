"""What the rules that are only for ExecuTorch look at."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from schemachk.domain.call_traits import CallTraits
from schemachk.domain.executorch import Tensor
from schemachk.domain.kernel_table import KernelTable, Outcome
from schemachk.domain.runtime import KernelRegistry, Runtime
from schemachk.formats.executorch.requirements import DataFile, ExecuTorchRequirements, KernelCall, Method
from schemachk.rules.models.findings import CheckRules
from schemachk.rules.models.subjects import ModelOnRuntime
from schemachk.schema.model import Schema

EXPORT_AGAIN = "export the model with the runtime's own release of ExecuTorch"
RUN_ONCE = "run each method once on the runtime"
MEASURE = "measure the build: `schemachk snapshot executorch@path/to/python --measure-kernels -o runtime.json`"
DIM_ORDER_OPS = "dim_order_ops"

_RULES = "schemachk.formats.executorch.rules"

programs = CheckRules[ModelOnRuntime[ExecuTorchRequirements]](_RULES)


class NeededDelegate(NamedTuple):
    """A backend to which a method delegates part of its work."""

    name: str
    method: Method
    registry: KernelRegistry


needed_delegates = CheckRules[NeededDelegate](_RULES)


class Measurement(NamedTuple):
    """What is known of one call. `table` is None if the kernel was not measured, and `outcome` if the call was not.

    `borrowed_from` names the build that was measured, if it is not the runtime's own. `is_same_release` is false if
    that build may have other kernel code.
    """

    schema: Schema
    traits: CallTraits
    table: KernelTable | None
    outcome: Outcome | None
    # The bundled releases, such as `0.7 to 1.6`, or nothing.
    releases_that_run_it: Callable[[], str]
    borrowed_from: str | None = None
    is_same_release: bool = True

    @property
    def is_known_to_run(self) -> bool:
        return self.outcome is Outcome.RUNS and self.borrowed_from is None


class NeededKernel(NamedTuple):
    """A call of an operator that the runtime has. `method` is the name of the method that makes the call.

    `measurement` is None if the kernel is not one that can be measured.
    """

    call: KernelCall
    method: str
    registry: KernelRegistry
    measurement: Measurement | None = None

    @property
    def uses_fallback(self) -> bool:
        """Whether the operator has a kernel that is registered for all dtypes and dim orders."""
        return self.call.operator not in (self.registry.kernel_keys or {})

    @property
    def accepts_unknown_inputs(self) -> bool:
        """Whether neither the registry nor a measurement can say what the kernel accepts."""
        return self.uses_fallback and self.measurement is None


needed_kernels = CheckRules[NeededKernel](_RULES)


class NeededData:
    """A method that has weights in a `.ptd` file, and the `files` of that kind beside the program.

    `entries` has what each file, by name, holds under each key that the method needs.
    """

    def __init__(self, method: Method, files: tuple[DataFile, ...], runtime: Runtime) -> None:
        self.method = method
        self.files = files
        self.runtime = runtime
        needed = dict(method.external_data)
        self.entries: dict[str, dict[str, Tensor | None]] = {}
        matching = set()
        for file in files:
            for key, tensor in file.entries:
                if key in needed:
                    self.entries.setdefault(key, {})[file.name] = tensor
                    if needed[key] in (None, tensor):
                        matching.add(file.name)
        self.useful_files = [file for file in files if file.name in matching]
        self.missing_keys = [key for key in needed if key not in self.entries]


needed_data = CheckRules[NeededData](_RULES)
