"""Makes a large call smaller, while it stays as valid as the one that the program made.

That a kernel returns proves little, as many check nothing. So a smaller call must also leave the memory after its
tensors alone, and satisfy the fake kernel if the large call did.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ..kernels.values import are_identical, contents, replaced, tensors_in, walk
from .features import SMALL_CALL
from .memory import byte_size, call_with, shared_memory
from .results import new_memory_holding, outputs_of

_MOST_TRIES = 200
_SMALLEST_SIZE = 4
_LONGEST_MARGIN = 1 << 20
_INDEX_DTYPES = (torch.int32, torch.int64)


def smaller_calls(operator: Any, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Valid calls, each smaller than the one before."""
    if byte_size(arguments) <= SMALL_CALL or not _can_be_cut(arguments):
        return
    has_fake, tries = _fake_accepts(operator, arguments), 0
    while byte_size(arguments) > SMALL_CALL:
        for smaller in _candidates(arguments):
            tries += 1
            if tries > _MOST_TRIES:
                return
            if (not has_fake or _fake_accepts(operator, smaller)) and _stays_in_bounds(operator, smaller, arguments):
                arguments = smaller
                yield arguments
                break
        else:
            return


def _can_be_cut(arguments: dict[str, Any]) -> bool:
    tensors = tensors_in(arguments)
    is_encoded_data = all(tensor.dtype == torch.uint8 and tensor.dim() == 1 for tensor in tensors.values())
    shared = shared_memory(arguments)
    has_overlapping_views = len({id(tensors[path]) for path in shared}) > len(set(shared.values()))
    return not (is_encoded_data or has_overlapping_views)


def _candidates(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The largest sizes go first. Integer arguments follow a size that they equal, as they usually state it."""
    sizes = sorted({size for tensor in tensors_in(arguments).values() for size in tensor.shape}, reverse=True)
    integers = {value for name in arguments for _, value in walk(arguments[name]) if type(value) is int}
    for size in (size for size in sizes if size > 2 * _SMALLEST_SIZE):
        for mapping in _resizings(size, sizes):
            stated = [{old: mapping[old] for old in integers & mapping.keys()}, {}]
            factor = size // mapping[size]
            # A packed tensor has the product of a shape as its size.
            stated += [{old: old // factor} for old in sorted(integers)[-2:] if old > factor and old % factor == 0]
            for index, numbers in enumerate(stated):
                if numbers not in stated[:index]:
                    yield _resized(arguments, mapping, numbers)


def _resizings(size: int, sizes: list[int]) -> Iterator[dict[int, int]]:
    """Each new size differs from all others, so that it suggests no relation that the program's call lacks."""
    for factor in (16, 2):
        new = max(size // factor, _SMALLEST_SIZE)
        if size % factor == 0:
            related = [other for other in sizes if other and (other % size == 0 or size % other == 0)]
            divided = [(other, other // factor) for other in related if other % factor == 0]
            # The smaller of them may divide it by chance.
            for count in range(len(divided), max(1, divided.index((size, size // factor))), -1):
                yield {**dict(divided[:count]), size + 1: size // factor + 1}
        while new in sizes and new + 2 < size:
            new += 2 if new % 2 else new // 2
        if new < size:
            # Offsets have one element more than what they divide.
            yield {size: new, size + 1: new + 1, size - 1: new - 1}


def _resized(arguments: dict[str, Any], sizes: dict[int, int], numbers: dict[int, int]) -> dict[str, Any]:
    present = {size for tensor in tensors_in(arguments).values() for size in tensor.shape}
    changed = {old: new for old, new in sizes.items() if old in present or old in numbers}
    cut: dict[int, torch.Tensor] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [visit(part) for part in value]
        if isinstance(value, torch.Tensor):
            return cut.setdefault(id(value), _cut(value, changed, present))
        return numbers.get(value, value) if type(value) is int else value

    return {name: visit(value) for name, value in arguments.items()}


def _cut(tensor: torch.Tensor, sizes: dict[int, int], present: set[int]) -> torch.Tensor:
    part = tensor[tuple(slice(sizes.get(size, size)) for size in tensor.shape)].clone()
    if tensor.dtype not in _INDEX_DTYPES or not tensor.numel() or int(tensor.min()) < 0:
        return part
    highest, total, length = int(tensor.max()), int(tensor.sum()), part.numel()
    is_sorted = tensor.dim() == 1 and bool((tensor[1:] >= tensor[:-1]).all())
    if tensor.dim() == 1 and torch.equal(tensor.sort().values.long(), torch.arange(len(tensor))):  # a permutation
        return part.argsort().argsort().to(tensor.dtype)
    if is_sorted and highest in present:  # offsets, which end at a size
        return part.copy_(torch.linspace(0, sizes.get(highest, highest), length).round()) if part.numel() else part
    if total in present:  # lengths, which add up to a size
        return part.copy_(torch.linspace(0, sizes.get(total, total), length + 1).round().diff().reshape(part.shape))
    bound = min((size for size in present if size > highest), default=0)  # indices
    return part % sizes[bound] if bound in sizes else part


def _fake_accepts(operator: Any, arguments: dict[str, Any]) -> bool:
    try:
        call_with(operator, replaced(arguments, lambda _, tensor: tensor.to("meta")))
    except Exception:
        return False
    return True


def _stays_in_bounds(operator: Any, smaller: dict[str, Any], larger: dict[str, Any]) -> bool:
    """Whether the kernel accepts the call, and neither reads nor writes where the rest of each tensor was."""
    margins = {path: min(tensor.numel(), _LONGEST_MARGIN) for path, tensor in tensors_in(larger).items()}
    try:
        first, second = (_outputs_with_margins(operator, smaller, margins, filler) for filler in (0, 1))
    except Exception:
        return False
    if first is None or second is None or len(first) != len(second):
        return False
    return all(a is None or b is None or are_identical(a, b) for a, b in zip(first, second))


def _outputs_with_margins(
    operator: Any, arguments: dict[str, Any], margins: dict[str, int], filler: int
) -> list[torch.Tensor | None] | None:
    """None if the kernel wrote in a margin."""
    tails = []

    def with_margin(path: str, tensor: torch.Tensor) -> torch.Tensor:
        memory = torch.full([tensor.numel() + margins[path]], filler).to(tensor.dtype)
        tails.append((memory[tensor.numel() :], memory[tensor.numel() :].clone()))
        return memory.as_strided(tensor.shape, tensor.stride()).copy_(tensor)

    padded = replaced(arguments, with_margin)
    torch.default_generator.manual_seed(0)
    with new_memory_holding(0):
        outputs = outputs_of(operator, padded, call_with(operator, padded))
    if not all(are_identical(*pair) for pair in tails):
        return None
    return [contents(tensor) for tensor in tensors_in(outputs).values()]
