"""The ways to run a call. Each names an observer in `probe/kernels/observe.py`, and gives it its options."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from schemachk.conform.inputs.name_hints import alters_gradient
from schemachk.domain.kernels.observations import Observation, Reference
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import ArgumentRecipes, result_paths, tensors_in
from schemachk.domain.kernels.trial import Trial
from schemachk.rule import Rule
from schemachk.rules.kernels.crashes import REPEATS
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.judge import find_defects, find_unshown_claims

Options = Mapping[str, object]

_MOST_GRADIENTS_PER_CALL = 6


class Experiment(NamedTuple):
    """One way to run a call. `shrink_tries` is how many calls may be spent on shrinking a defect that it finds."""

    observer: str
    shrink_tries: int
    # It is given the operator, the arguments and the device.
    options: Callable[[OperatorUnderTest, ArgumentRecipes, str], Options] = lambda *_: {}
    judge: Callable[[Trial[Observation]], Iterator[tuple[Rule, Defect]]] = find_defects


def _reference_calls(operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str) -> Options:
    """The calls that must give the same values. Each has the arguments of the probe's `ReferenceComparison`."""
    written = [name for name, argument in operator.arguments.items() if argument.is_write and name in arguments]
    same_paths = [(path, path) for path in ("", *written)]
    same_call = {"operator": operator.name, "device": device, "omitted": [], "contiguous": [], "pairs": same_paths}
    references: dict[Reference, Options] = {}
    if strided := operator.strided_inputs(arguments):
        references["contiguous"] = {**same_call, "contiguous": strided}
    if operator.functional is not None:
        targets = operator.outs or written[:1]
        references["functional"] = {
            **same_call,
            "operator": operator.functional.name,
            "omitted": operator.outs,
            "pairs": list(zip(targets, result_paths(len(targets)), strict=True)),
        }
    if device != "cpu" and operator.runs_on("cpu"):
        references["cpu"] = {**same_call, "device": "cpu"}
    return {"references": references}


def _differentiable_inputs(operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str) -> Options:
    for name, value in arguments.items():
        if alters_gradient(name) and isinstance(value, int | float) and value is not False:
            return {"paths": []}
    tensors = tensors_in(arguments).items()
    paths = [path for path, tensor in tensors if tensor.dtype in ("float32", "float64") and tensor.size]
    return {"paths": paths[:_MOST_GRADIENTS_PER_CALL]}


# The kernel, its reference calls and its fake kernel.
CALL = Experiment("call", 60, _reference_calls)
# The kernel, to shrink a claim of the schema that no call has shown.
CLAIM = Experiment("call", 20, lambda *_: {"references": {}}, find_unshown_claims)
# Only the shapes and dtypes of the results.
RESULTS_ONLY = Experiment("results", 0)
# Only the kernel, or only the fake kernel, to see whether the process dies.
KERNEL_ALONE = Experiment("repeat", 20, lambda *_: {"times": REPEATS})
FAKE_ALONE = Experiment("fake", 20)
AUTOGRAD_GRAPH = Experiment("autograd-graph", 0)
GRADIENTS = Experiment("gradients", 10, _differentiable_inputs)


def tracing(dynamic: bool, backward: bool) -> Experiment:
    """The call under AOT dispatch."""
    return Experiment("trace", 3, lambda *_: {"dynamic": dynamic, "backward": backward})
