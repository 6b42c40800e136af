"""The things that can be done with a call: what to ask the probe, and which checks judge its answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from schemachk.conform.bench import Bench, Observation
from schemachk.conform.checks import autograd, deaths, effects, fakes, references, returns, traces
from schemachk.conform.checks.trial import EAGER, Problem, Trial
from schemachk.conform.edits import lead
from schemachk.conform.hints import alters_gradient
from schemachk.conform.operators import Operator
from schemachk.conform.recipes import Arguments, Call, Recipe, Tensor, source_items, tensors_in


class Experiment(NamedTuple):
    """`observer` names the probe's. `tries` is how many calls may be spent on shrinking what it finds."""

    observer: str
    options: Callable[[Operator, Arguments, str], Mapping[str, object]]
    judge: Callable[[Trial], Iterator[Problem]]
    tries: int

    def problems(self, trial: Trial) -> list[Problem]:
        if "step" in trial.seen:
            return list(deaths.death_problems(trial)) if deaths.has_died(trial.seen) else []
        return list(self.judge(trial))


def _judge_call(trial: Trial) -> Iterator[Problem]:
    if "refused" in trial.seen:
        yield from returns.unconvertible_result(trial)
        yield from effects.refused_alias(trial)
    if not trial.is_valid:
        return
    results = trial.seen["results"]
    yield from effects.mutations(trial)
    if wrong := list(returns.misfits(trial, results, "kernel", EAGER, "result")):
        yield from wrong
        return
    inputs = {path: seen["after"] for path, seen in trial.seen["inputs"].items()}
    yield from effects.undeclared_aliases(trial, inputs, results, "kernel", EAGER, ("args", "result"))
    yield from (problem for problem, must, is_kept in effects.promises(trial) if must and not is_kept)
    yield from fakes.fake_problems(trial)
    yield from references.reference_problems(trial)


def _judge_promises(trial: Trial) -> Iterator[Problem]:
    if trial.is_valid:
        yield from (problem for problem, must, is_kept in effects.promises(trial) if not must and not is_kept)


def _compared(operator: Operator, arguments: Arguments, device: str) -> Mapping[str, object]:
    return {"comparisons": references.comparisons(operator, arguments, device)}


def _differentiated(operator: Operator, arguments: Arguments, device: str) -> Mapping[str, object]:
    tensors = tensors_in(arguments).items()
    if any(
        alters_gradient(name) and isinstance(value, int | float) and value is not False
        for name, value in arguments.items()
    ):
        return {"paths": []}
    return {"paths": [path for path, tensor in tensors if tensor.dtype in ("float32", "float64") and tensor.size][:6]}


CALL = Experiment("call", _compared, _judge_call, 60)
PROMISES = Experiment("call", lambda *_: {"comparisons": {}}, _judge_promises, 20)
REPEAT = Experiment("repeat", lambda *_: {"times": deaths.REPEATS}, lambda _: iter(()), 20)
FAKE = Experiment("fake", lambda *_: {}, lambda _: iter(()), 20)
HISTORY = Experiment("history", lambda *_: {}, autograd.registration_problems, 0)
GRADIENTS = Experiment("gradients", _differentiated, autograd.gradient_problems, 10)


def tracing(dynamic: bool, backward: bool) -> Experiment:
    options = {"dynamic": dynamic, "backward": backward}
    return Experiment("trace", lambda *_: options, lambda trial: traces.trace_problems(trial, dynamic, backward), 3)


class Runner(NamedTuple):
    """Runs experiments on one operator and one device."""

    bench: Bench
    operator: Operator

    def run(self, experiment: Experiment, calls: Sequence[Call], limit: float) -> list[Trial]:
        """A trial for each call, up to the first that ends its process."""
        return self._run(experiment, calls, self._with_outs(calls, limit), limit)

    def rerun(self, experiment: Experiment, trial: Trial, limit: float) -> Trial:
        """With the very same out arguments, so that no twin runs first."""
        return self._run(experiment, [trial.call], [trial.arguments], limit)[0]

    def _run(self, experiment: Experiment, calls: Sequence[Call], every: list[Arguments], limit: float) -> list[Trial]:
        operator, device = self.operator, self.bench.device
        requests = [
            (
                experiment.observer,
                self._case(operator.name, call, arguments),
                experiment.options(operator, arguments, device),
            )
            for call, arguments in zip(calls, every, strict=False)
        ]
        observations = self.bench.run(requests, limit)
        made = zip(calls, every, observations, strict=False)
        return [Trial(operator, call, arguments, device, seen) for call, arguments, seen in made]

    def _case(self, name: str, call: Call, arguments: Arguments) -> tuple[str, str, int, str]:
        return name, f"{{{', '.join(source_items(arguments, self.bench.device))}}}", call.seed, self.bench.device

    def _with_outs(self, calls: Sequence[Call], limit: float) -> list[Arguments]:
        """The arguments of the calls, or of the first few, in the schema's order."""
        every = [self._in_order(call.arguments) for call in calls]
        if self.operator.twin is None or not self.operator.outs:
            return every
        name = self.operator.twin.name
        requests: list[object] = [("results", self._case(name, *made), {}) for made in zip(calls, every, strict=True)]
        sized = zip(calls, every, self.bench.run(requests, limit), strict=False)
        return [{**arguments, **self._outs(call, seen)} for call, arguments, seen in sized]

    def _in_order(self, arguments: Arguments) -> Arguments:
        return {name: arguments[name] for name in self.operator.arguments if name in arguments}

    def _outs(self, call: Call, seen: Observation) -> dict[str, Recipe]:
        """Like the twin's results, and full of a value that no result is likely to have."""
        results = seen.get("results", {})

        def out(path: str, is_list: bool) -> Recipe:
            facts = results.get(path, {})
            if is_list:
                return [
                    out(f"{path}[{index}]", False)
                    for index in range(facts.get("length", len(call.tensors()) // 2 or 1))
                ]
            dtype = facts.get("dtype", lead(call).dtype)
            if "storage" not in facts or call.out == "empty":
                return Tensor((0,), dtype, "sentinel")
            return Tensor(tuple(facts["shape"]), dtype, "sentinel", call.out)

        names = self.operator.outs
        paths = [""] if len(names) == 1 else [f"[{index}]" for index in range(len(names))]
        return {
            name: out(path, "[" in str(self.operator.arguments[name].type))
            for name, path in zip(names, paths, strict=True)
        }
