"""Measures the kernels of an installed ExecuTorch by running the probe's trials beside it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from schemachk.domain.call_traits import describe_call
from schemachk.domain.executorch import Constant, Tensor, TensorForm, TensorList, Value
from schemachk.domain.kernel_table import Outcome, table_rows
from schemachk.domain.operators import OperatorSet
from schemachk.errors import ProbeError
from schemachk.schema.model import Schema
from schemachk.schema.types import holds_tensors
from schemachk.worker import start_worker

# The arguments of one trial, as the probe describes them.
Arguments = list[Any]


def measure_kernels(
    python: str | None,
    operators: OperatorSet,
    imports: Sequence[str] = (),
    libraries: Sequence[str] = (),
    on_progress: Callable[[int, int], None] | None = None,
) -> dict[str, list[str]]:
    """The table of each operator that has samples. `on_progress` gets how many are done, and how many there are."""
    tables = {}
    with start_worker(python) as worker:
        registered = worker.call("edge_kernels.runner.prepare", imports=imports, libraries=libraries)
        measurable = worker.call("edge_kernels.trials.measurable_operators")
        names = [name for name in measurable if name in operators and name in registered]
        path = str(worker.folder / "trials")
        for done, name in enumerate(names, start=1):
            if trials := worker.call("edge_kernels.trials.write_trials", operator=name, path=path):
                outcomes = worker.call("edge_kernels.runner.run_trials", path=path)
                if rows := rows_of_trials(operators.definitions[name][0].schema, trials, outcomes):
                    tables[name] = rows
            if on_progress:
                on_progress(done, len(names))
    if not tables:
        raise ProbeError("this ExecuTorch has no kernel that can be compared with ATen")
    return tables


def rows_of_trials(schema: Schema, trials: Sequence[Arguments], outcomes: str) -> list[str]:
    """There are none if the trials were made for a schema with other arguments than the kernel's."""
    if any(len(arguments) != len(schema.arguments) for arguments in trials):
        return []
    is_tensor = [holds_tensors(argument.type) for argument in schema.arguments]
    calls = (describe_call(schema, list(map(_value, arguments, is_tensor))) for arguments in trials)
    return table_rows(zip(calls, map(Outcome, outcomes), strict=True))


def _value(data: Any, is_tensor: bool) -> Value:
    """The value that the reader of `.pte` files gives for the same argument."""
    if data is None:
        return None
    if is_tensor and isinstance(data, list):
        return TensorList(tuple(item and _tensor(item) for item in data))
    if is_tensor:
        return _tensor(data)
    if isinstance(data, list):
        return Constant("list", tuple(data) if all(type(item) is int for item in data) else None)
    if isinstance(data, bool):
        return Constant("bool", data)
    return Constant("int" if isinstance(data, int) else "float" if isinstance(data, float) else "str", data)


def _tensor(data: dict[str, Any]) -> Tensor:
    return Tensor(TensorForm(data["dtype"], tuple(data["dim_order"])), tuple(data["sizes"]))
