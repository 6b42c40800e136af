"""Writes the results of a call as the JSON of a calls file, without what differs from run to run.

The outputs of a call are its result, under the name `return`, and the arguments that the schema lets it write.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

import torch

from ..kernels.values import contents, dtype_name, tolerance, walk
from .encoding import number_or_word

RESULT = "return"
# A tensor with more elements is kept as `SAMPLES` elements, then `SAMPLES` checksums.
MOST_VALUES, SAMPLES = 32, 16
_NOT_FINITE_IN_CHECKSUM = 7.0
_M_PERTURB = -6
# What new memory holds in each run. The last is repeated, which tells a random result from an unwritten one.
FILLS = (0x00, 0x41, 0xC3, 0xC3)


def outputs_of(operator: Any, arguments: dict[str, Any], result: Any) -> dict[str, Any]:
    written = [a.name for a in operator._schema.arguments if a.alias_info is not None and a.alias_info.is_write]
    return {RESULT: result, **{name: arguments[name] for name in written if name in arguments}}


def by_path(outputs: dict[str, Any]) -> dict[str, Any]:
    return dict(part for name, value in outputs.items() for part in walk(value, name))


def type_and_shape(value: Any) -> dict[str, Any]:
    if isinstance(value, torch.Tensor):
        return {"type": dtype_name(value), **({} if value.is_nested else {"shape": list(value.shape)})}
    if isinstance(value, (list, tuple)):
        return {"type": "list", "shape": [len(value)]}
    if isinstance(value, (str, torch.dtype)):
        return {"type": repr(value)}
    return {"type": "None" if value is None else type(value).__name__}


def numbers_in(value: Any) -> torch.Tensor | None:
    """The elements as a float64 vector, in which a complex number is two. None for what has no numbers."""
    if isinstance(value, (bool, int, float, complex)):
        value = torch.tensor(value, dtype=torch.complex128 if isinstance(value, complex) else torch.float64)
    tensor = contents(value) if isinstance(value, torch.Tensor) else None
    if tensor is None:
        return None
    try:
        wide = torch.view_as_real(tensor.to(torch.complex128).resolve_conj()) if tensor.is_complex() else tensor
        return wide.double().reshape(-1)
    except RuntimeError:  # a dtype that has no arithmetic
        return tensor.reshape(-1).view(torch.uint8).double()


def sample_positions(length: int) -> list[int]:
    return [(length - 1) * sample // (SAMPLES - 1) for sample in range(SAMPLES)]


def blocks_of(numbers: torch.Tensor) -> list[torch.Tensor]:
    """The parts that each have a checksum."""
    ends = [len(numbers) * block // SAMPLES for block in range(SAMPLES + 1)]
    return [numbers[start:end] for start, end in zip(ends, ends[1:])]


def summarise(numbers: torch.Tensor) -> torch.Tensor:
    """The numbers that a calls file keeps. The weights of a checksum make it depend on the order of the elements."""
    if len(numbers) <= MOST_VALUES:
        return numbers
    weights = torch.arange(len(numbers)).square() % 251 % 4 * 2 - 3
    terms = numbers.nan_to_num(*[_NOT_FINITE_IN_CHECKSUM] * 3) * weights
    return torch.cat([numbers[sample_positions(len(numbers))], torch.stack([part.sum() for part in blocks_of(terms)])])


def encode_results(outputs: dict[str, Any], with_values: bool) -> dict[str, Any]:
    encoded = {}
    for path, value in by_path(outputs).items():
        encoded[path] = type_and_shape(value)
        numbers = numbers_in(value) if with_values else None
        if numbers is not None:
            is_single = isinstance(value, torch.Tensor) and tolerance([value]) > 1e-6
            encoded[path]["values"] = [_short(number, 7 if is_single else 12) for number in summarise(numbers).tolist()]
    return encoded


def repeatable_results(
    operator: Any, make_arguments: Callable[[], dict[str, Any]], invoke: Callable[[dict[str, Any]], Any]
) -> dict[str, Any]:
    """The outputs of several runs of one call. A value that is not always the same is null."""
    runs = []
    for fill in FILLS:
        # The arguments are new memory too, so what a kernel reads past their ends differs between the runs.
        with new_memory_holding(fill):
            arguments = make_arguments()
            states = generator_states()
            outputs = outputs_of(operator, arguments, invoke(arguments))
        runs.append(encode_results(outputs, with_values=states == generator_states()))
    first, *others = runs
    for path, found in first.items():
        again = [other.get(path, {}) for other in others]
        if any(other.get("shape") != found.get("shape") for other in again):
            found.pop("shape", None)
            found.pop("values", None)
        elif "values" in found:
            rows = [found.pop("values"), *(other.get("values", []) for other in again)]
            kept = [column[0] if _agree(column) else None for column in zip(*rows)]
            is_random = not all(map(_agree, zip(*rows[-2:])))
            if not is_random and any(number is not None for number in kept):
                found["values"] = kept
    return first


def generator_states() -> list[bytes]:
    """They change when a kernel draws random numbers."""
    states = [torch.default_generator.get_state()]
    if torch.cuda.is_initialized():
        states.append(torch.cuda.get_rng_state())
    return [ctypes.string_at(state.data_ptr(), state.numel()) for state in states]


@contextmanager
def new_memory_holding(byte: int) -> Iterator[None]:
    """glibc can fill all that it allocates. Elsewhere torch fills its own tensors, in deterministic mode."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    if mallopt is not None:
        mallopt(_M_PERTURB, byte ^ 0xFF)
    torch._C._set_deterministic_algorithms(byte == FILLS[1], warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before[0], warn_only=before[1])
        if mallopt is not None:
            mallopt(_M_PERTURB, 0)


def _agree(numbers: tuple[Any, ...]) -> bool:
    """Atomic additions come in any order, so the last digits of a float may differ."""
    first = numbers[0]
    if any(isinstance(number, str) for number in numbers) or all(isinstance(number, int) for number in numbers):
        return all(number == first for number in numbers)
    return all(abs(number - first) <= 1e-5 * max(1, abs(first)) for number in numbers)


def _short(number: float, digits: int) -> float | str:
    if number.is_integer() and abs(number) < 2**64:
        return int(number)
    return number_or_word(float(f"{number:.{digits}g}"))
