"""Turns the probe's JSON into typed values. No other module of `conform` reads that JSON."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from schemachk.domain.kernels import observations as seen
from schemachk.domain.kernels.memory import Coverage, Dependence, MemoryUse, Overrun
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.saved_calls import Compared, Encoded, ValueDifference
from schemachk.domain.kernels.values import DynamicSize, ListInfo, ScalarInfo, Sizes, TensorInfo, ValueInfo
from schemachk.location import Location
from schemachk.rules.kernels.torch_errors import means_device_assert
from schemachk.schema.parser import parse_schema
from schemachk.worker import signal_name

Reply = Mapping[str, Any]


def read_operator(reply: Reply, examples: Sequence[CallRecipe] = ()) -> OperatorUnderTest:
    return OperatorUnderTest(
        parse_schema(reply["schema"]),
        related_schemas=reply["related_schemas"],
        keys=reply["keys"],
        devices=reply["devices"],
        tags=reply["tags"],
        is_compiled=reply["is_compiled"],
        has_fakes_in_namespace=reply["has_fakes_in_namespace"],
        location=_first_in_project(reply["registrations"]),
        examples=examples,
    )


def read_observation(reply: Reply, current_step: Callable[[], str]) -> seen.Observation:
    """`current_step` is asked only if the process ended, because a dead process cannot say what it was doing."""
    match reply["kind"]:
        case "returned":
            return _returned(reply)
        case "refused":
            return seen.Refused(_error(reply), reply["lines"], reply["is_from_dispatcher"])
        case "not-tried":
            return seen.NotTried(_error(reply))
        case "results-only":
            return seen.ResultsOnly(_values(reply["results"]))
        case "compared":
            difference = reply.get("difference")
            return Compared(difference and ValueDifference(**difference), reply.get("obstacle"))
        case "encoded":
            return Encoded(reply["json"])
        case "fake-only":
            return seen.FakeOnly(_fake_call(reply["fake"]))
        case "updated":
            return seen.Updated([seen.Difference(**difference) for difference in reply["differences"]])
        case "checksums":
            return seen.Checksums(reply["sums"])
        case "launch-failed":
            return seen.LaunchFailed(_error(reply))
        case "survived":
            return seen.Survived()
        case "autograd-graph":
            return seen.AutogradGraph(reply["uses_function"])
        case "gradients":
            slopes = {path: seen.Slope(**slope) for path, slope in reply["slopes"].items()}
            return seen.Gradients(slopes, {path: seen.RaisedError(*error) for path, error in reply["errors"].items()})
        case "traced":
            traced = seen.Traced(**reply["trace"])
            return traced._replace(error=_error(reply)) if "error" in reply else traced
        case "exited":
            return read_exit_status(reply["status"], current_step())
        case "out-of-memory":
            return seen.OutOfMemory(current_step(), _error(reply))
        case "device-lost" if means_device_assert(_error(reply)):
            return seen.DeviceAssert(current_step(), _error(reply))
        case "device-lost":
            return seen.DeviceFault(current_step(), _error(reply))
    raise ValueError(f"the probe gave a reply of the unknown kind {reply['kind']!r}")


def read_exit_status(status: int, step: str) -> seen.Killed | seen.Exited:
    return seen.Killed(step, signal_name(-status)) if status < 0 else seen.Exited(step, status)


def _returned(reply: Reply) -> seen.Returned:
    inputs = {
        path: seen.InputTensor(_tensor(tensor["before"]), _tensor(tensor["after"]), tensor["is_written"])
        for path, tensor in reply["inputs"].items()
    }
    references = {name: _reference_call(call) for name, call in reply.get("references", {}).items()}
    coverage = {path: Coverage(**counts) for path, counts in reply.get("coverage", {}).items()}
    results, fake = _values(reply["results"]), _fake_call(reply["fake"])
    return seen.Returned(inputs, results, fake, references, _memory_use(reply["memory"]), coverage, reply["seconds"])


def _memory_use(reply: Reply) -> MemoryUse:
    overruns = [Overrun(**overrun) for overrun in reply.get("overruns", ())]
    dependences = [Dependence(**dependence) for dependence in reply.get("dependences", ())]
    return MemoryUse(overruns, dependences, reply.get("kept", ()))


def _fake_call(reply: Reply) -> seen.FakeReturned | seen.FakeRaised | seen.NotTried:
    if reply["kind"] == "returned":
        inputs = {path: _tensor(tensor) for path, tensor in reply["inputs"].items()}
        return seen.FakeReturned(inputs, _values(reply["results"]))
    if reply["kind"] == "raised":
        return seen.FakeRaised(_error(reply), reply["is_deliberate"])
    return seen.NotTried(_error(reply))


def _reference_call(reply: Reply) -> seen.ReferenceCall:
    differences = [seen.Difference(**difference) for difference in reply["differences"]]
    return seen.ReferenceCall(differences, _values(reply.get("results", {})), reply.get("is_repeatable", False))


def _error(reply: Reply) -> seen.RaisedError:
    return seen.RaisedError(*reply["error"])


def _values(values: Mapping[str, Reply]) -> dict[str, ValueInfo]:
    return {path: _value(value) for path, value in values.items()}


def _value(value: Reply) -> ValueInfo:
    if value["type"] == "Tensor":
        return _tensor(value)
    if value["type"] == "list":
        return ListInfo(value["length"])
    number = value.get("value")
    return ScalarInfo(value["type"], DynamicSize(**number) if isinstance(number, dict) else number)


def _tensor(tensor: Reply) -> TensorInfo:
    shape, stride = _sizes(tensor.get("shape")), _sizes(tensor.get("stride"))
    return TensorInfo(tensor["dtype"], tensor["device"], shape, stride, tensor.get("storage"))


def _sizes(sizes: Sequence[Any] | None) -> Sizes | None:
    if sizes is None:
        return None
    return tuple([size if isinstance(size, int) else DynamicSize(**size) for size in sizes])


def _first_in_project(registrations: Sequence[tuple[str, int]]) -> Location | None:
    here = os.path.join(os.getcwd(), "")
    for file, line in registrations:
        if file.startswith(here) and "site-packages" not in file and os.path.isfile(file):
            return Location(os.path.relpath(file), line)
    return None
