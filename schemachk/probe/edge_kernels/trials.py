"""Turns the samples of an operator into trials: a program for each choice of dtypes and dim orders, with ATen's answer.

Trying every combination would take hours. So each dtype is tried at two ranks, each rank and each mix of dim orders
with two dtypes, and each mix of dtypes at one rank.
"""

from __future__ import annotations

import copy
import pickle
import warnings
from itertools import product
from typing import Any, Callable, Iterator, Sequence

import torch

from . import dim_orders, samples_layers, samples_pointwise, samples_shapes  # noqa: F401  (they fill FAMILIES)
from .calls import FAMILIES, DTypeOf, Family, Like, Sample
from .programs import Placed, write_program
from .reference import Reference
from .runner import Expected, Trial
from .tensors import ALL_DTYPES, DTYPE_NUMBERS, USUAL_DTYPES, bytes_of, dtype_name, filled, tolerance

# By rank. No size is 1, since a dim order then makes less difference.
_SHAPES = ((), (9,), (3, 5), (2, 3, 5), (2, 3, 4, 5), (2, 3, 2, 3, 4), (2, 2, 3, 2, 2, 3), (2,) * 7, (2,) * 8)
_LEADING_DTYPES = ("float32", "int64", "complex64")
_USUAL_GROUPS = {"mask": "bool", "index": "int64"}
_OTHER_GROUPS = {"mask": "uint8", "index": "int32"}
_ALIGNMENT = 64
_UNWRITTEN = b"\x5a"


def measurable_operators() -> list[str]:
    return sorted(FAMILIES)


def write_trials(operator: str, path: str) -> list[list[Any]]:
    """Saves the trials for `runner.run_trials`, and returns the arguments of each. There are none if torch lacks it."""
    torch.set_num_threads(1)
    try:
        reference = Reference(operator)
    except AttributeError:
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        described = [call.trial(operator, choice) for call, choice in _plan(reference, FAMILIES[operator])]
    with open(path, "wb") as file:
        pickle.dump([tuple(trial) for _, trial in described], file, protocol=4)
    return [arguments for arguments, _ in described]


def _plan(reference: Reference, family: Family) -> Iterator[tuple[_Call, str]]:
    """Each call that ATen accepts, with each choice of dim orders."""
    samples = {rank: list(family.samples(_SHAPES[rank])) for rank in family.ranks}
    low_rank = min(samples, key=lambda rank: abs(rank - 2))

    def calls(ranks: Sequence[int], **dtypes: str) -> list[_Call]:
        made = (_Call(reference, family, sample, dtypes) for rank in ranks for sample in samples.get(rank, ()))
        return [call for call in made if call.results is not None]

    accepted = [dtype for dtype in ALL_DTYPES if calls([low_rank], main=dtype, other=dtype)]
    leading = [dtype for dtype in _LEADING_DTYPES if dtype in accepted][:2]
    for dtype in accepted:
        ranks = sorted({low_rank, 4}) if dtype in USUAL_DTYPES else [low_rank]
        for call in calls(family.ranks if dtype in leading else ranks, main=dtype, other=dtype):
            choices = dim_orders.all_mixes(call.ranks) if dtype in leading else dim_orders.uniform(call.ranks)
            if dtype in leading[:1]:
                choices += dim_orders.unusual(call.ranks)
            yield from ((call, choice) for choice in choices)
    tried = set()
    for dtypes in _mixed_dtypes(_groups(samples[low_rank], family)):
        for call in calls([low_rank], **dtypes):
            if call.has_mixed_groups and call.likeness not in tried:
                tried.add(call.likeness)
                variants = filter(None, (call, call.with_results_of_one_dtype()))
                yield from ((variant, dim_orders.uniform(call.ranks)[0]) for variant in variants)


def _groups(samples: Sequence[Sample], family: Family) -> set[str | None]:
    values = [value for sample in samples for value in (*sample.arguments, *sample.keywords.values())]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return {family.result_group, *(item.group for item in items if isinstance(item, (Like, DTypeOf)))}


def _mixed_dtypes(groups: set[str | None]) -> Iterator[dict[str, str]]:
    if "other" in groups:
        pairs = [*product(USUAL_DTYPES, repeat=2), *product(ALL_DTYPES[10:], ("float32", "int64", "int32"))]
        for first, second in dict.fromkeys([*pairs, *(pair[::-1] for pair in pairs)]):
            yield {"main": first, "other": second}
    for group in sorted(_OTHER_GROUPS.keys() & groups):
        yield from ({"main": dtype, "other": dtype, group: _OTHER_GROUPS[group]} for dtype in USUAL_DTYPES)


def _mapped(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to `value`, or to the items of a list, where they are of that kind."""
    if isinstance(value, kind):
        return change(value)
    return [_mapped(item, kind, change) for item in value] if isinstance(value, list) else value


class _Call:
    """A sample with its dtypes chosen. `results` is what ATen returns, or None if it refuses the call."""

    def __init__(self, reference: Reference, family: Family, sample: Sample, dtypes: dict[str, str]) -> None:
        self._reference, self._family = reference, family
        self._dtypes = {**_USUAL_GROUPS, **dtypes}
        self._used_groups: set[str] = set()
        self._tensors: list[torch.Tensor] = []
        self._bound = reference.bind(sample)
        self._values = {name: self._resolved(value) for name, value in self._bound.items()}
        result_dtype = self._resolved(DTypeOf(family.result_group)) if family.result_group else None
        self.results = reference.results(self._values, result_dtype)

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, DTypeOf):
            self._used_groups.add(value.group)
            return getattr(torch, self._dtypes[value.group])
        return _mapped(value, Like, self._tensor)

    def _tensor(self, like: Like) -> torch.Tensor:
        self._used_groups.add(like.group)
        tensor = filled(like.shape, like.values, like.dtype or self._dtypes[like.group], seed=len(self._tensors))
        self._tensors.append(tensor)
        return tensor

    @property
    def has_mixed_groups(self) -> bool:
        usual = {**_USUAL_GROUPS, "main": self._dtypes["main"], "other": self._dtypes["main"]}
        return any(self._dtypes[group] != usual[group] for group in self._used_groups)

    @property
    def likeness(self) -> str:
        """Equal for calls that differ only in how their tensors broadcast."""
        tensors = [(tensor.dtype, tensor.dim() == 0) for tensor in (*self._tensors, *(self.results or ()))]
        return repr((tensors, [_mapped(value, Like, lambda _: "") for value in self._bound.values()]))

    @property
    def ranks(self) -> list[int]:
        """The rank of each input, and then the highest of the `out` tensors."""
        outs = self.results if self._reference.outs else None
        return [*(tensor.dim() for tensor in self._tensors), max((out.dim() for out in outs or ()), default=0)]

    def with_results_of_one_dtype(self) -> _Call | None:
        """Export gives a norm's statistics the dtype of its input, where eager torch may give that of its weights."""
        results = self.results or []
        if len({result.dtype for result in results}) < 2 or not all(result.is_floating_point() for result in results):
            return None
        changed = copy.copy(self)
        changed.results = [result.to(results[0].dtype) for result in results]
        return changed

    def trial(self, operator: str, orders: str) -> tuple[list[Any], Trial]:
        """The call's arguments as JSON values, and what is needed to run it."""
        assert self.results is not None
        memory, choices = _Memory(), iter(orders)
        inputs = [
            _mapped(value, torch.Tensor, lambda tensor: memory.place(tensor, next(choices)))
            for value in self._values.values()
        ]
        outs = self._reference.outs
        placed = [memory.reserve(result, orders[-1]) for result in self.results] if outs else inputs[:1]
        values = [_as_saved(value, placed[0]) for value in inputs]
        if outs:
            values += [placed] if outs[0].type.kind() == "ListType" else placed
        types = [str(argument.type) for argument in self._reference.schema.arguments]
        program = write_program(operator, list(zip(types, values)), len(outs), len(memory.content))
        expected: list[tuple[Any, ...]] = []
        for place, result in zip(placed, [] if self._family.is_random else self.results):
            data, is_main = bytes_of(result, place.dim_order), len(outs) < 2 or not expected
            allowed = tolerance(result, self._tensors, self._family.rounds)
            expected.append(tuple(Expected(place.offset, place.dtype, data, allowed, is_main)))
        trial = Trial(program, bytes(memory.content), expected)
        return [_mapped(value, Placed, _described) for value in values], trial


def _as_saved(value: Any, result: Placed) -> Any:
    if isinstance(value, torch.dtype):
        return DTYPE_NUMBERS[str(value).rpartition(".")[2]]
    return list(result.dim_order) if value == "of result" else value


def _described(tensor: Placed) -> dict[str, Any]:
    return {"dtype": DTYPE_NUMBERS[tensor.dtype], "sizes": tensor.shape, "dim_order": tensor.dim_order}


class _Memory:
    """The memory of a program as it is before the call."""

    def __init__(self) -> None:
        self.content = bytearray()

    def place(self, tensor: torch.Tensor, order: str) -> Placed:
        placed = self.reserve(tensor, order)
        data = bytes_of(tensor, placed.dim_order)
        self.content[placed.offset : placed.offset + len(data)] = data
        return placed

    def reserve(self, tensor: torch.Tensor, order: str) -> Placed:
        offset, size = len(self.content), tensor.numel() * tensor.element_size()
        self.content += _UNWRITTEN * (size + _ALIGNMENT - size % _ALIGNMENT)
        return Placed(dtype_name(tensor), tuple(tensor.shape), dim_orders.dim_order(order, tensor.dim()), offset)
