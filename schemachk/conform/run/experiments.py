"""The ways to run a call. Each names an observer in `probe/kernels/observe.py`, and gives it its options."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from schemachk.conform.inputs.name_hints import alters_gradient, tensor_kind
from schemachk.domain.kernels.observations import Observation, Reference
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import ArgumentRecipes, argument_of, repeated_tensors, result_paths, tensors_in
from schemachk.domain.kernels.trial import Trial
from schemachk.probe.kernels import steps
from schemachk.rule import Rule
from schemachk.rules.kernels.code_paths import widening
from schemachk.rules.kernels.crashes import REPEATS
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.judge import find_broken_habits, find_defects, find_defects_of_fake, find_unshown_claims
from schemachk.rules.kernels.scripts import THREADS

Options = Mapping[str, object]

_MOST_GRADIENTS_PER_CALL = 6
# Hardly any kernel divides fewer elements among threads or blocks.
_LARGE_TENSOR = 32


class Experiment(NamedTuple):
    """One way to run a call. `shrink_tries` is how many calls may be spent on shrinking a defect that it finds."""

    observer: str
    shrink_tries: int
    # It is given the operator, the arguments and the device.
    options: Callable[[OperatorUnderTest, ArgumentRecipes, str], Options] = lambda *_: {}
    judge: Callable[[Trial[Observation]], Iterator[tuple[Rule, Defect]]] = find_defects
    # Whether its calls may be outside the contract. Those of other experiments are taken from the calls inside it.
    follows_contract: bool = False
    # If set, the call is made on fake tensors of this device, in the CPU's worker.
    absent_device: str | None = None


def _full_call(operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str) -> Options:
    references = _reference_calls(operator, arguments, device)
    runs_fake = steps.FAKE not in operator.skipped_steps
    return {"references": references, "outputs": _outputs(operator, arguments), "runs_fake": runs_fake}


def _is_large(arguments: ArgumentRecipes) -> bool:
    return any(tensor.size >= _LARGE_TENSOR for tensor in tensors_in(arguments).values())


def _bare_call(operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str) -> Options:
    return {**_full_call(operator, arguments, device), "references": {}}


def _outputs(operator: OperatorUnderTest, arguments: ArgumentRecipes) -> list[str]:
    """The written arguments that may be given other contents. An integer one may hold indices, unless it is an out."""
    if repeated_tensors(arguments):
        return []
    return [
        path
        for path, tensor in operator.written_tensors(arguments).items()
        if tensor.size
        and tensor.storage is None
        and tensor.fill in ("normal", "unit", "zeros", "sentinel")
        and (tensor.is_inexact or argument_of(path) in operator.declared_outs or tensor_kind(path) == "out")
    ]


def _reference_calls(
    operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str
) -> Mapping[Reference, Options]:
    """The calls that must give the same values. Each has the arguments of the probe's `ReferenceComparison`."""
    written = [name for name, argument in operator.arguments.items() if argument.is_write and name in arguments]
    same_paths = [(path, path) for path in ("", *written)]
    same_call = {"operator": operator.name, "device": device, "omitted": [], "contiguous": [], "pairs": same_paths}
    references: dict[Reference, Options] = {}
    tensors, repeated = tensors_in(arguments).values(), repeated_tensors(arguments)
    changed = operator.written_tensors(arguments)
    if shared := sorted(changed.keys() & {*repeated, *repeated.values()}):
        # Other outputs may rightly be computed after the write, and so from the new values.
        pairs = [(path, path) for path in shared]
        return {"separate": {**same_call, "contiguous": list(repeated), "pairs": pairs}}
    # Copies would no longer share memory with what is written.
    if any(tensor.storage is not None for tensor in changed.values()):
        return {}
    if repeated:
        references["separate"] = {**same_call, "contiguous": list(repeated)}
    strided = operator.strided_inputs(arguments)
    if strided and not operator.is_layout_dependent:
        references["contiguous"] = {**same_call, "contiguous": strided}
    if operator.functional is not None:
        targets = operator.outs or written[:1]
        references["functional"] = {
            **same_call,
            "operator": operator.functional.name,
            "omitted": operator.outs,
            "pairs": list(zip(targets, result_paths(len(targets)), strict=True)),
        }
    skipped = operator.skipped_steps
    if device != "cpu" and operator.runs_on("cpu") and steps.ON_HOST not in skipped:
        references["cpu"] = {**same_call, "device": "cpu"}
    if device == "cpu" and _is_large(arguments) and steps.THREADS not in skipped:
        references["threads"] = {**same_call, "threads": THREADS}
    # Unusual values overflow, and a copy in another dtype would hide an unusual layout.
    is_ordinary = all(each.is_ordinary for each in tensors)
    if (dtypes := widening(arguments)) and is_ordinary and not strided and steps.PRECISION not in skipped:
        references["precision"] = {**same_call, "narrow": dtypes[0], "wide": dtypes[1]}
    return references


def _differentiable_inputs(operator: OperatorUnderTest, arguments: ArgumentRecipes, device: str) -> Options:
    for name, value in arguments.items():
        if alters_gradient(name) and isinstance(value, int | float) and value is not False:
            return {"paths": []}
    tensors = tensors_in(arguments).items()
    paths = [path for path, tensor in tensors if tensor.dtype in ("float32", "float64") and tensor.size]
    return {"paths": paths[:_MOST_GRADIENTS_PER_CALL]}


# The kernel, its reference calls and its fake kernel.
CALL = Experiment("call", 60, _full_call, follows_contract=True)
# The kernel, to shrink a claim of the schema that no call has shown.
CLAIM = Experiment("call", 20, _bare_call, find_unshown_claims, follows_contract=True)
# Likewise for what other calls do and this one does not.
HABIT = Experiment("call", 20, _bare_call, find_broken_habits, follows_contract=True)
# Only the shapes and dtypes of the results.
RESULTS_ONLY = Experiment("results", 0)
# Only one step of a call, to see whether the process dies.
KERNEL_ALONE = Experiment("repeat", 20, lambda *_: {"times": REPEATS}, follows_contract=True)
THREADS_ALONE = KERNEL_ALONE._replace(options=lambda *_: {"times": REPEATS, "threads": THREADS})
PADDED_ALONE = Experiment("padded", 20, follows_contract=True)
FAKE_ALONE = Experiment("fake", 20, follows_contract=True)
# The kernel with an unreadable page after each argument.
GUARDED = Experiment("guarded", 12, follows_contract=True)
# The kernel before and after its arguments are changed in place.
UPDATE = Experiment("update", 20)
CHECKSUMS = Experiment("checksums", 0)
AUTOGRAD_GRAPH = Experiment("autograd-graph", 0)
GRADIENTS = Experiment("gradients", 10, _differentiable_inputs)


def tracing(dynamic: bool, backward: bool) -> Experiment:
    """The call under AOT dispatch."""
    return Experiment("trace", 3, lambda *_: {"dynamic": dynamic, "backward": backward})


def fake_on(device: str) -> Experiment:
    """Only the fake kernel, for a device that is absent."""

    def options(_: OperatorUnderTest, arguments: ArgumentRecipes, __: str) -> Options:
        return {"on_cpu": [path for path, tensor in tensors_in(arguments).items() if tensor.stays_on_cpu]}

    def judge(trial: Trial[Observation]) -> Iterator[tuple[Rule, Defect]]:
        return find_defects_of_fake(replace(trial, device=device))

    return Experiment("fake", 10, options, judge, absent_device=device)
