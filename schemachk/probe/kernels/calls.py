"""One call of a real kernel."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Callable, NamedTuple

import torch

from . import steps
from .devices import synchronise
from .examples import EXAMPLES
from .registry import find
from .values import are_identical, contents, describe_value, tensors_in, walk


class Case(NamedTuple):
    """A call to make. `inputs` is a Python expression for the arguments by name. A finding's script has it too."""

    operator: str
    inputs: str
    seed: int
    device: str

    def arguments(self) -> dict[str, Any]:
        torch.default_generator.manual_seed(self.seed)
        return _compiled(self.inputs)(self.device)

    def invoke(self, arguments: dict[str, Any]) -> Any:
        operator = find(self.operator)
        if "self" in arguments and next(iter(arguments)) == "self":  # old releases take no keyword of that name
            return operator(arguments["self"], **{name: value for name, value in arguments.items() if name != "self"})
        return operator(**arguments)

    def run(self, arguments: dict[str, Any], step: str) -> Any:
        steps.begin(step)
        try:
            return self.invoke(arguments)
        finally:
            synchronise(self.device)


@lru_cache(maxsize=4)
def _compiled(inputs: str) -> Callable[[str], dict[str, Any]]:
    build: Callable[[str], dict[str, Any]] = eval(f"lambda device: {inputs}", {"torch": torch, "EXAMPLES": EXAMPLES})
    return build


class FinishedCall:
    """A call that has returned. Creating it runs the kernel, and raises what the kernel raises.

    `values` holds the results and the tensors that were passed, by path.
    """

    def __init__(self, case: Case, arguments: dict[str, Any], step: str) -> None:
        self.case = case
        self.arguments = arguments
        self.inputs = tensors_in(arguments)
        self._before = {path: (describe_value(tensor), contents(tensor)) for path, tensor in self.inputs.items()}
        self.results = dict(walk(case.run(arguments, step)))
        self.values = {**self.inputs, **self.results}

    def observation(self) -> dict[str, Any]:
        inputs = {}
        for path, tensor in self.inputs.items():
            (before, old), new = self._before[path], contents(tensor)
            is_written = old is not None and new is not None and not are_identical(old, new)
            inputs[path] = {"before": before, "after": describe_value(tensor), "is_written": is_written}
        return {"inputs": inputs, "results": {path: describe_value(value) for path, value in self.results.items()}}


@contextmanager
def filling_new_memory() -> Iterator[None]:
    """In deterministic mode `torch.empty` fills what it allocates, so an element that nobody wrote stands out."""
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before[0], warn_only=before[1])
