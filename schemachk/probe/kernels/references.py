"""Compares a kernel with the function that the user gives for it with `--reference`."""

from __future__ import annotations

import inspect
from contextlib import suppress
from typing import Any, Callable

import torch

from .. import Refusal
from ..libraries import import_file, operator_name
from ..recording.results import RESULT, by_path, numbers_in, outputs_of, type_and_shape
from . import steps
from .calls import Case
from .errors import describe_error
from .examples import schema_named
from .expected_values import RepeatedCall, distance, error_scale, first_real_difference
from .registry import find
from .values import are_identical, is_inexact, is_plain, replaced, tensors_in

_functions: dict[str, Callable[..., Any]] = {}


def read(path: str | None) -> list[str]:
    """The operators that have a reference."""
    _functions.clear()
    if path is None:
        return []
    given = getattr(import_file(path), "REFERENCES", None)
    if not isinstance(given, dict) or not given:
        raise Refusal(f'{path} does not define REFERENCES = {{"namespace::name": function, ...}}')
    for key, function in given.items():
        try:
            name = operator_name(schema_named(key))
        except Refusal as refusal:
            raise Refusal(f"{path}: a key of REFERENCES {refusal}") from None
        if not callable(function):
            raise Refusal(f"{path}: the reference of {name} is not a function")
        _functions[name] = function
    return list(_functions)


class _Reference:
    """A call of the user's function. `outputs` are named as the kernel's are, and `sources` say where each is."""

    def __init__(self, case: Case, arguments: dict[str, Any], returns_nothing: bool) -> None:
        operator, function = find(case.operator), _functions[case.operator]
        written = outputs_of(operator, arguments, None)
        del written[RESULT]
        before = replaced(written, lambda _, tensor: tensor.clone())
        # The script of a finding repeats this text.
        self.arguments_source = _arguments_source(operator._schema, function, arguments)
        steps.begin(steps.REFERENCE)
        result = eval(f"reference({self.arguments_source})", {"reference": function, "other_args": arguments})
        # A reference may return what the kernel writes, or write it too.
        found = {name: (value, f'other_args["{name}"]') for name, value in written.items()}
        if result is not None:
            found = {name: pair for name, pair in found.items() if _has_changed(before[name], written[name])}
            if not returns_nothing:
                found[RESULT] = result, "other"
            elif len(written) == 1:
                found[next(iter(written))] = result, "other"
            else:
                found.update((name, (part, f"other[{n}]")) for n, (name, part) in enumerate(zip(written, result)))
        self.outputs = by_path({name: value for name, (value, _) in found.items()})
        self.sources = {name: source for name, (_, source) in found.items()}


def observe_reference(case: Case) -> dict[str, Any]:
    if not all(map(_is_finite, tensors_in(case.arguments()).values())):
        return _not_compared("its input is not finite")
    call = RepeatedCall(case, nudges_round_numbers=True)
    returns_nothing = call.outputs[RESULT] is None
    if call.is_random:
        return _not_compared("it draws random numbers")
    try:
        reference = _Reference(case, case.arguments(), returns_nothing)
    except (Exception, SystemExit) as error:
        return _not_compared(f"the reference raises {': '.join(filter(None, describe_error(error)))}")
    # In a narrow dtype, the rounding errors of the reference may be the larger ones.
    precise: dict[str, Any] = {}
    with suppress(Exception):
        precise = _Reference(case, replaced(case.arguments(), _in_double), returns_nothing).outputs
    for path, expected in reference.outputs.items():
        if found := _difference(call, path, expected, precise.get(path)):
            name = path.partition("[")[0]
            sources = {"reference": reference.sources[name] + path[len(name) :], "passed": reference.arguments_source}
            return {"kind": "compared", "difference": {"path": path, **found, **sources}}
    if not any(_has_numbers(value) for value in reference.outputs.values()):
        return _not_compared("the reference gives no finite number")
    return {"kind": "compared"}


def _difference(call: RepeatedCall, path: str, expected: Any, precise: Any) -> dict[str, Any] | None:
    actual = call.outputs.get(path)
    mine, theirs = (_outline(value) for value in (actual, expected))
    if mine != theirs:
        is_stable = all(_outline(other) == mine for other in call.reruns(path))
        return {"aspect": "shape", "actual": mine, "expected": theirs} if is_stable else None
    numbers, wanted = numbers_in(actual), numbers_in(_cast_like(expected, actual))
    if numbers is None or wanted is None or numbers.shape != wanted.shape or _may_be_a_tie(call, actual, expected):
        return None
    allowed = call.tolerance(actual, expected) * error_scale(wanted)
    excess = distance(numbers, wanted) - allowed
    if _outline(precise) == theirs and (closer := numbers_in(_cast_like(precise, actual))) is not None:
        excess = excess.minimum(distance(numbers, closer) - allowed)
    # Where the reference has no finite value, the operation is not defined.
    excess = excess.masked_fill(~wanted.isfinite(), 0)
    is_integer = not call.tolerance(actual)
    index = first_real_difference(numbers, excess, lambda: list(map(numbers_in, call.reruns(path))), is_integer)
    if index is None:
        return None
    pair = {"actual": float(numbers[index]), "expected": float(wanted[index])}
    described = {"position": index, "allowed": float(allowed[index]), "output": type_and_shape(actual)}
    return {"aspect": "value", **pair, **described}


def _arguments_source(schema: Any, function: Callable[..., Any], given: dict[str, Any]) -> str:
    """By position, as the function may have other names. It may have its own defaults, and may lack out arguments."""

    def source(argument: Any) -> str:
        return f'other_args["{argument.name}"]' if argument.name in given else repr(argument.default_value)

    declared = schema.arguments
    last = max((n for n, a in enumerate(declared) if a.name in given and not a.kwarg_only), default=-1)
    shortest = [a for n, a in enumerate(declared) if n <= last or a.name in given]
    choices = [shortest, declared]
    choices += [[a for a in choice if not (a.alias_info and a.alias_info.is_write)] for choice in choices]
    chosen = next((choice for choice in choices if _accepts(function, choice)), shortest)
    return ", ".join(f"{a.name}={source(a)}" if a.kwarg_only else source(a) for a in chosen)


def _accepts(function: Callable[..., Any], arguments: list[Any]) -> bool:
    keywords = {argument.name: None for argument in arguments if argument.kwarg_only}
    try:
        inspect.signature(function).bind(*[None] * (len(arguments) - len(keywords)), **keywords)
    except (TypeError, ValueError):
        return False
    return True


def _may_be_a_tie(call: RepeatedCall, *results: Any) -> bool:
    """Whether the results can be positions among equal elements, any of which is right."""
    if not all(isinstance(r, torch.Tensor) and r.dtype == torch.int64 and r.numel() for r in results):
        return False
    lowest, highest = min(int(r.min()) for r in results), max(int(r.max()) for r in results)
    first = numbers_in(next(iter(tensors_in(call.arguments).values()), None))
    return first is not None and 0 <= lowest <= highest < len(first) and len(first.unique()) < len(first)


def _outline(value: Any) -> str:
    """A number and a tensor of no dimensions count as the same."""
    if isinstance(value, (list, tuple)):
        return f"{len(value)} parts"
    return "None" if value is None else f"shape {type_and_shape(value).get('shape', [])}"


def _cast_like(value: Any, model: Any) -> Any:
    if not isinstance(model, torch.Tensor) or not isinstance(value, (torch.Tensor, bool, int, float, complex)):
        return value
    return torch.as_tensor(value).to(model.dtype) if is_plain(model) else value


def _in_double(_: str, tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor


def _is_finite(tensor: torch.Tensor) -> bool:
    numbers = numbers_in(tensor) if is_inexact(tensor) else None
    return numbers is None or bool(numbers.isfinite().all())


def _has_numbers(value: Any) -> bool:
    numbers = numbers_in(value)
    return numbers is not None and bool(numbers.isfinite().any())


def _has_changed(before: Any, after: Any) -> bool:
    return not all(map(are_identical, tensors_in({"": before}).values(), tensors_in({"": after}).values()))


def _not_compared(reason: str) -> dict[str, Any]:
    return {"kind": "compared", "obstacle": reason}
