"""Whether a kernel uses only the memory that it was given, and writes all of its results."""

from __future__ import annotations

import ctypes
import mmap
from contextlib import suppress
from typing import Any

import torch

from . import steps
from .calls import Case, FinishedCall, attempt, call_or_refusal
from .padding import DEVICES, PaddedMemory, copy_into, is_copied, with_storages
from .values import are_identical, first_difference, is_plain, tensors_in, tolerance

# The first is NaN in every float dtype, and survives a multiplication by zero. The second is huge, and wins a maximum.
POISONS = NAN, HUGE = 0xFF, 0x7B
_SMALL_TENSOR = 32
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
# So that a kernel which tosses a coin does not seem to follow the poison.
_REPEATS = 8
# A tensor with this many elements rarely repeats by chance, so fewer repeats will do.
_MANY_VALUES = 16


class _PaddedCall:
    """A call in padded memory. If the kernel refused it, `call` is None and `refusal` describes the error.

    `around` is the byte around the argument at `only`, or around all. `fresh` fills what the kernel allocates.
    """

    def __init__(self, case: Case, around: int, fresh: int, only: str | None = None, step: str = steps.PADDED) -> None:
        memory = PaddedMemory(case.device)
        arguments = case.shared_arguments()
        if not all(map(is_copied, tensors_in(arguments).values())):
            arguments = case.arguments()
        arguments = memory.copies(arguments, lambda path: around if only in (None, path) else 0)
        outcome = call_or_refusal(case, arguments, step, memory.allocating(fresh))
        self.call = outcome if isinstance(outcome, FinishedCall) else None
        self.refusal = None if isinstance(outcome, FinishedCall) else outcome
        self.outputs = self.call.outputs() if self.call else {}
        self.overruns = memory.overruns(self.call.results) if self.call else []


class MemoryCheck:
    """Runs a call in poisoned memory. Make it before the plain call, which an overrun could take down."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._poisoned = {NAN: _PaddedCall(case, NAN, NAN)} if case.device in DEVICES else {}
        self._overruns = self._poisoned[NAN].overruns if self._poisoned else []
        self.refusal = self._poisoned[NAN].refusal if self._poisoned else None
        # Whether the kernel is known to read or write out of bounds.
        self.has_strayed = bool(self._overruns)

    def harmless_call(self) -> FinishedCall | None:
        """If the kernel writes out of bounds: a call to observe in place of the plain one."""
        return _PaddedCall(self._case, 0, 0, step=steps.CALL).call if self._overruns else None

    def observation(self, plain: FinishedCall) -> dict[str, Any]:
        first = self._poisoned.get(NAN)
        if self._overruns or first is None or first.call is None:
            return {"overruns": self._overruns}
        outputs, kept = plain.outputs(), _kept_results(plain, first.call)
        is_steady = _are_same(outputs, first.outputs)
        if is_steady and _is_small_and_clean(plain):
            return {"kept": kept}
        others = [self._poisoned.setdefault(HUGE, _PaddedCall(self._case, HUGE, HUGE))]
        # Both poisons are True.
        if any(tensor.dtype == torch.bool for tensor in outputs.values()):
            others.append(_PaddedCall(self._case, 0, 0))
        if overruns := others[0].overruns:
            self.has_strayed = True
            return {"overruns": overruns}
        is_steady = is_steady and all(_are_same(outputs, padded.outputs) for padded in others)
        return {"dependences": [] if is_steady else self._dependences(), "kept": kept}

    def _dependences(self) -> list[dict[str, Any]]:
        clean = _PaddedCall(self._case, 0, 0)
        # Garbage that was read out of bounds can reach any result, so nothing else is looked for.
        if found := self._first_poison_that_shows(clean, is_fresh=False):
            self.has_strayed = True
            return [{**each, "argument": self._argument_read(clean, each)} for each in found[:1]]
        found = self._first_poison_that_shows(clean, is_fresh=True)
        return [{**each, "unwritten": self._count_unwritten(each["path"], clean)} for each in found]

    def _first_poison_that_shows(self, clean: _PaddedCall, is_fresh: bool) -> list[dict[str, Any]]:
        for byte in POISONS:
            around, fresh = (0, byte) if is_fresh else (byte, 0)
            poisoned = _PaddedCall(self._case, around, fresh)
            found = _differences(poisoned, clean)
            is_rich = all(clean.outputs[path].numel() >= _MANY_VALUES for path in found)
            for repeat in range(4 if is_rich else 2 * _REPEATS):
                if not found:
                    break
                first, poisons = (poisoned, (around, fresh)) if repeat % 2 else (clean, (0, 0))
                unsteady = _differences(_PaddedCall(self._case, *poisons), first)
                found = {path: values for path, values in found.items() if path not in unsteady}
            if found:
                common = {"is_fresh": is_fresh, "byte": byte}
                return [{"path": path, "values": values, **common} for path, values in found.items()]
        return []

    def _argument_read(self, clean: _PaddedCall, dependence: dict[str, Any]) -> str | None:
        for path in clean.call.inputs if clean.call else ():
            if dependence["path"] in _differences(_PaddedCall(self._case, dependence["byte"], 0, path), clean):
                return path
        return None

    def _count_unwritten(self, path: str, clean: _PaddedCall) -> int:
        """How many elements hold nothing but the byte of new memory, whichever byte that is."""
        calls = {0: clean, **self._poisoned}
        tensors = {byte: call.outputs[path] for byte, call in calls.items() if path in call.outputs}
        if len(tensors) < len(calls) or len({tensor.shape for tensor in tensors.values()}) > 1:
            return 0
        # A copy of a bool tensor holds 1 for any byte but 0.
        holding = [_bytes_of(t) == (min(byte, 1) if t.dtype == torch.bool else byte) for byte, t in tensors.items()]
        return int(torch.cat(holding, 1).all(1).sum())


def _is_small_and_clean(call: FinishedCall) -> bool:
    """Whether the second poison can be saved. What only it finds, such as a stray maximum, shows in large calls too.

    With several tensors, small calls show the contract, so they get both. An output with NaN is not clean, as
    the memory around the plain call may have held NaN by chance.
    """
    is_small = len(call.inputs) == 1 and all(tensor.numel() < _SMALL_TENSOR for tensor in call.inputs.values())
    outputs = call.outputs().values()
    return is_small and all(each.dtype in _FLOATS and not each.isnan().any() for each in outputs)


def _kept_results(call: FinishedCall, earlier: FinishedCall) -> list[str]:
    """The results that are at the same address as in an earlier call, whose results are still alive."""
    addresses = {_address(part) for part in earlier.results.values()}
    return [path for path, part in call.results.items() if _address(part) and _address(part) in addresses]


def _address(value: Any) -> int:
    is_dense = isinstance(value, torch.Tensor) and is_plain(value) and value.numel()
    return int(value.data_ptr()) if is_dense else 0


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """A row of bytes for each element."""
    return tensor.reshape(-1, 1).clone(memory_format=torch.contiguous_format).view(torch.uint8)


def _are_same(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> bool:
    return first.keys() == second.keys() and all(are_identical(first[path], second[path]) for path in first)


def _differences(call: _PaddedCall, other: _PaddedCall) -> dict[str, list[str]]:
    """For each output that differs: a printed element or shape of it, in each call."""
    found = {}
    for path in call.outputs.keys() & other.outputs.keys():
        actual, expected = call.outputs[path], other.outputs[path]
        if actual.shape != expected.shape:
            found[path] = [f"shape {list(tensor.shape)}" for tensor in (actual, expected)]
        elif values := first_difference(actual, expected, tolerance([expected])):
            found[path] = values
    return dict(sorted(found.items()))


def observe_padded(case: Case) -> dict[str, Any]:
    """Only the calls in poisoned memory, to see whether the process dies."""
    for byte in POISONS:
        _PaddedCall(case, byte, byte)
    return {"kind": "survived"}


def observe_guarded(case: Case) -> dict[str, Any]:
    """Call the kernel with an unreadable page right after each argument. It finds a read whose value is not used."""
    guards = []

    def copy(_: str, tensor: torch.Tensor) -> Any:
        size = tensor.untyped_storage().nbytes()
        end = size + -size % mmap.PAGESIZE
        buffer = torch.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), dtype=torch.uint8)
        guards.append(buffer.data_ptr() + end)
        return copy_into(buffer, end - size, tensor)

    # Such a tensor is not aligned as usual. The first call tells a kernel that dies of that alone.
    attempt(case, with_storages(case.arguments(), copy), steps.UNALIGNED)
    guards.clear()
    arguments = with_storages(case.arguments(), copy)
    for address in guards:
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE), 0)
    attempt(case, arguments, steps.GUARDED)
    return {"kind": "survived"}


def observe_coverage(call: FinishedCall, paths: list[str]) -> dict[str, Any]:
    """For each of these written arguments: how many elements the kernel replaces, and how many it leaves alone.

    A second call starts with other contents in them. A replaced element ends up the same in both.
    """
    arguments = call.case.arguments()
    second = None
    with suppress(RuntimeError):  # a dtype or a device that has no arithmetic
        for path, tensor in tensors_in(arguments).items():
            if path in paths:
                values = tensor.cpu()
                tensor.copy_(values.logical_not() if values.dtype == torch.bool else values + 3)
        second = attempt(call.case, arguments, steps.REPEAT)
    if second is None:
        return {}
    found = {}
    for path in paths:
        copies = call.before(path), call.contents(path), second.before(path), second.contents(path)
        tensors = [tensor for tensor in copies if tensor is not None]
        if len(tensors) == len(copies) and len({tensor.shape for tensor in tensors}) == 1:
            old, new, other_old, other_new = map(_bytes_of, tensors)
            left = ((old == new) & (other_old == other_new)).all(1)
            found[path] = {"replaced": int(((new == other_new).all(1) & ~left).sum()), "left": int(left.sum())}
    return found
