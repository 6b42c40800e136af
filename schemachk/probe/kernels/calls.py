"""One call of a real kernel."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import Any, Callable, ContextManager, NamedTuple

import torch

from . import steps
from .devices import DeviceError, seed_generators, synchronise
from .errors import describe_refusal
from .examples import EXAMPLES
from .registry import find, written_arguments
from .values import are_identical, contents, describe_value, tensors_in, walk


class Case(NamedTuple):
    """A call to make. `inputs` is a Python expression for the arguments by name. A finding's script has it too."""

    operator: str
    inputs: str
    seed: int
    device: str

    def arguments(self) -> dict[str, Any]:
        self.seed_generators()
        return _compiled(self.inputs)(self.device)

    def shared_arguments(self) -> dict[str, Any]:
        """Like `arguments`, but made only once. They must not be changed, or given to a real kernel."""
        arguments, state = _built(self)
        self.seed_generators()
        torch.default_generator.set_state(state)
        return arguments

    def seed_generators(self) -> None:
        seed_generators(self.device, self.seed)

    def invoke(self, arguments: dict[str, Any]) -> Any:
        operator = find(self.operator)
        if "self" in arguments and next(iter(arguments)) == "self":  # old releases take no keyword of that name
            return operator(arguments["self"], **{name: value for name, value in arguments.items() if name != "self"})
        return operator(**arguments)

    def run(self, arguments: dict[str, Any], step: str, context: ContextManager[None] | None = None) -> Any:
        """Only the kernel runs inside `context`."""
        steps.begin(step)
        try:
            with context or nullcontext():
                return self.invoke(arguments)
        finally:
            synchronise()


@lru_cache(maxsize=1)
def _built(case: Case) -> tuple[dict[str, Any], torch.Tensor]:
    return case.arguments(), torch.default_generator.get_state()


@lru_cache(maxsize=4)
def _compiled(inputs: str) -> Callable[[str], dict[str, Any]]:
    build: Callable[[str], dict[str, Any]] = eval(f"lambda device: {inputs}", {"torch": torch, "EXAMPLES": EXAMPLES})
    return build


class FinishedCall:
    """A call that has returned. Creating it runs the kernel, and raises what the kernel raises.

    `values` holds the results and the tensors that were passed, by path.
    """

    def __init__(
        self, case: Case, arguments: dict[str, Any], step: str, context: ContextManager[None] | None = None
    ) -> None:
        self.case = case
        self.arguments = arguments
        self.inputs = tensors_in(arguments)
        # The calls of these steps are made only for their outputs.
        observed = {} if step in (steps.PADDED, steps.THREADS, steps.PRECISION, steps.GUARDED) else self.inputs
        self._before = {path: (describe_value(tensor), contents(tensor)) for path, tensor in observed.items()}
        self.results = dict(walk(case.run(arguments, step, context)))
        self.values = {**self.inputs, **self.results}
        self._contents: dict[str, torch.Tensor | None] = {}

    def before(self, path: str) -> torch.Tensor | None:
        """The elements that an input had before the call."""
        return self._before[path][1]

    def contents(self, path: str) -> torch.Tensor | None:
        """The elements of an input or a result. They are copied once, as a later call may reuse their memory."""
        if path not in self._contents:
            value = self.values.get(path)
            self._contents[path] = contents(value) if isinstance(value, torch.Tensor) else None
        return self._contents[path]

    def outputs(self) -> dict[str, torch.Tensor]:
        """The elements of the results, and of the arguments that the schema marks as written."""
        written = written_arguments(self.case.operator)
        paths = [*self.results, *(path for path in self.inputs if path.partition("[")[0] in written)]
        return {path: tensor for path in paths if (tensor := self.contents(path)) is not None}

    def again(self) -> FinishedCall | None:
        return attempt(self.case, self.case.arguments(), steps.REPEAT)

    def observation(self) -> dict[str, Any]:
        inputs = {}
        for path, tensor in self.inputs.items():
            (before, old), new = self._before[path], self.contents(path)
            is_written = old is not None and new is not None and not are_identical(old, new)
            inputs[path] = {"before": before, "after": describe_value(tensor), "is_written": is_written}
        return {"inputs": inputs, "results": {path: describe_value(value) for path, value in self.results.items()}}


def attempt(
    case: Case, arguments: dict[str, Any], step: str, context: ContextManager[None] | None = None
) -> FinishedCall | None:
    """None if the kernel refuses the call."""
    outcome = call_or_refusal(case, arguments, step, context)
    return outcome if isinstance(outcome, FinishedCall) else None


def call_or_refusal(
    case: Case, arguments: dict[str, Any], step: str, context: ContextManager[None] | None = None
) -> FinishedCall | dict[str, Any]:
    """The finished call, or the reply that says how the kernel refused it."""
    try:
        return FinishedCall(case, arguments, step, context)
    except DeviceError:
        raise
    except (Exception, SystemExit) as error:
        return describe_refusal(error)


@contextmanager
def using_threads(number: int) -> Iterator[None]:
    torch.set_num_threads(number)
    try:
        yield
    finally:
        torch.set_num_threads(1)


@contextmanager
def filling_new_memory() -> Iterator[None]:
    """In deterministic mode `torch.empty` fills what it allocates, so an element that nobody wrote stands out."""
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before[0], warn_only=before[1])
