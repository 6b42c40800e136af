"""Copies the tensors of a call with their exact strides, and with the memory that they share."""

from __future__ import annotations

from typing import Any

import torch

from ..kernels.values import replaced, tensors_in

# Up to this many bytes before a tensor are kept. Beyond that, only its alignment is.
_LONGEST_OFFSET = 1 << 14
_ALIGNMENT = 64


def storage_of(tensor: torch.Tensor) -> Any:
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage().untyped()


def shared_memory(arguments: dict[str, Any]) -> dict[str, int]:
    """For the path of each tensor that shares its storage with another: a number for that storage."""
    groups = [paths for paths in _by_storage(tensors_in(arguments)) if len(paths) > 1]
    return {path: number for number, paths in enumerate(groups) for path in paths}


def byte_size(arguments: dict[str, Any]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors_in(arguments).values())


def reach(tensor: torch.Tensor) -> int:
    """How many elements of the storage lie from its first to its last."""
    return 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride())) if tensor.numel() else 0


def copy_to_cpu(arguments: dict[str, Any]) -> dict[str, Any]:
    tensors = {path: tensor.detach().resolve_conj().resolve_neg() for path, tensor in tensors_in(arguments).items()}
    copies = {path: torch.empty(t.shape, dtype=t.dtype, device="cpu") for path, t in tensors.items() if not t.numel()}
    for paths in _by_storage(tensors):
        copies.update(zip(paths, _copy_views([tensors[path] for path in paths])))
    first_copies: dict[int, torch.Tensor] = {}
    return replaced(arguments, lambda path, tensor: first_copies.setdefault(id(tensor), copies[path]))


def _by_storage(tensors: dict[str, torch.Tensor]) -> list[list[str]]:
    groups: dict[int, list[str]] = {}
    for path, tensor in tensors.items():
        if tensor.numel():
            groups.setdefault(storage_of(tensor).data_ptr(), []).append(path)
    return list(groups.values())


def _copy_views(views: list[torch.Tensor]) -> list[torch.Tensor]:
    """Copies the part of one storage that the views cover."""
    start = min(view.storage_offset() * view.element_size() for view in views)
    start = 0 if start <= _LONGEST_OFFSET else start - start % _ALIGNMENT
    end = max((view.storage_offset() + reach(view)) * view.element_size() for view in views)
    storage = max((storage_of(view) for view in views), key=len)
    whole = torch.empty(0, dtype=torch.uint8, device=views[0].device).set_(storage)
    copied = storage_of(whole[start:end].to("cpu", copy=True))
    return [
        torch.empty(0, dtype=view.dtype, device="cpu").set_(
            copied, view.storage_offset() - start // view.element_size(), view.shape, view.stride()
        )
        for view in views
    ]


def call_with(operator: Any, arguments: dict[str, Any]) -> Any:
    if next(iter(arguments), None) == "self":  # old releases take no keyword of that name
        return operator(arguments["self"], **{name: value for name, value in arguments.items() if name != "self"})
    return operator(**arguments)
