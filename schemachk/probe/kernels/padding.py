"""Tensors with known bytes around them and in them, so that a stray read or write shows."""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Callable, NamedTuple

import torch

from .values import is_plain, replaced

# The devices whose tensors are plain bytes that can be copied from the host.
DEVICES = ("cpu", "cuda")

# A multiple of every alignment that a kernel may rely on.
_PADDING = 4096
# Allocations are kept until the call ends, so a kernel that makes very many gets padding only for the first.
_MOST_BYTES_KEPT = 64 << 20
_M_PERTURB = -6
_mallopt = ctypes.CDLL(None).mallopt if platform.libc_ver()[0] == "glibc" else None


class _Padded(NamedTuple):
    """A tensor that has `size` bytes, from byte `start` of `buffer`. The rest of the buffer was filled with `byte`."""

    tensor: torch.Tensor
    buffer: torch.Tensor
    start: int
    size: int
    byte: int


class PaddedMemory:
    """The padded tensors of one call on one device."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._nothing = torch.empty(0, dtype=torch.uint8, device=device)
        self._arguments: dict[str, _Padded] = {}
        self._allocations: list[_Padded] = []
        self._bytes_kept = 0

    def copies(self, arguments: dict[str, Any], byte_around: Callable[[str], int]) -> dict[str, Any]:
        """The arguments, with each storage copied to the middle of a buffer."""

        def copy(path: str, tensor: torch.Tensor) -> torch.UntypedStorage:
            size, byte = tensor.untyped_storage().nbytes(), byte_around(path)
            buffer = torch.full((size + 2 * _PADDING,), byte, dtype=torch.uint8).to(tensor.device)
            self._arguments[path] = _Padded(tensor, buffer, _PADDING, size, byte)
            return copy_into(buffer, _PADDING, tensor)

        return with_storages(arguments, copy)

    @contextmanager
    def allocating(self, byte: int) -> Iterator[None]:
        """Inside the block, `at::empty` and all that is built on it gives tensors full of that byte, with padding."""

        def empty_strided(size: Any, stride: Any, dtype: Any = None, device: Any = None, **_: Any) -> torch.Tensor:
            return self._allocate(size, stride, dtype or torch.get_default_dtype(), device or self._device, byte)

        def empty(size: Any, memory_format: Any = None, **options: Any) -> torch.Tensor:
            return empty_strided(size, _strides(tuple(size), memory_format), **options)

        library = torch.library.Library("aten", "IMPL", self._device.upper())
        try:
            library.impl("empty.memory_format", empty)
            library.impl("empty_strided", empty_strided)
            if _mallopt:
                # glibc then fills what `malloc` returns too. It inverts the byte, and takes 0 to mean "off".
                _mallopt(_M_PERTURB, 0x100 | byte ^ 0xFF)
            yield
        finally:
            if _mallopt:
                _mallopt(_M_PERTURB, 0)
            # Older releases undo the registrations when the library is collected.
            getattr(library, "_destroy", bool)()
            del library

    def overruns(self, results: dict[str, Any]) -> list[dict[str, Any]]:
        """Each tensor whose padding was written. One that the kernel allocated and did not return has no path."""
        paths = {_storage_id(part): path for path, part in results.items() if _has_bytes(part)}
        named: list[tuple[str | None, _Padded]] = [*self._arguments.items()]
        for padded in self._allocations:
            # A tensor that was resized may rightly have grown into its padding.
            if _extent(padded.tensor.shape, padded.tensor.stride()) * padded.tensor.element_size() == padded.size:
                named.append((paths.get(_storage_id(padded.tensor)), padded))
        found = []
        for path, (_, buffer, start, size, byte) in named:
            if not _is_intact(buffer, start + size, byte):
                found.append({"path": path, "is_before": False})
            elif start and not _is_intact(buffer, 0, byte):
                found.append({"path": path, "is_before": True})
        return found

    def _allocate(self, size: Any, stride: Any, dtype: torch.dtype, device: Any, byte: int) -> torch.Tensor:
        """No factory function can be used here, as it would come back to this one."""
        tensor = self._nothing.view(dtype).data
        needed = _extent(size, stride) * tensor.element_size()
        is_padded = 0 < needed <= _MOST_BYTES_KEPT - self._bytes_kept
        storage = torch.UntypedStorage(needed + _PADDING if is_padded else needed, device=device)
        tensor.set_(storage, 0, size, stride)
        if is_padded:
            buffer = self._nothing.data.set_(storage)
            if buffer.is_cpu:
                buffer.fill_(byte)
            else:
                buffer.copy_(torch.full(buffer.shape, byte, dtype=torch.uint8))
            self._allocations.append(_Padded(tensor, buffer, 0, needed, byte))
            self._bytes_kept += needed + _PADDING
        return tensor


def with_storages(arguments: dict[str, Any], copy: Callable[[str, torch.Tensor], Any]) -> dict[str, Any]:
    """The arguments on the storages that `copy` makes. Tensors that were the same, or shared memory, still do."""
    storages: dict[int, Any] = {}
    tensors: dict[int, torch.Tensor] = {}

    def moved(path: str, tensor: torch.Tensor) -> torch.Tensor:
        if not is_copied(tensor):
            return tensor
        if _storage_id(tensor) not in storages:
            storages[_storage_id(tensor)] = copy(path, tensor)
        if id(tensor) not in tensors:
            layout = tensor.storage_offset(), tensor.shape, tensor.stride()
            tensors[id(tensor)] = tensor.new_empty(0).set_(storages[_storage_id(tensor)], *layout)
        return tensors[id(tensor)]

    return replaced(arguments, moved)


def is_copied(tensor: torch.Tensor) -> bool:
    """Whether `with_storages` replaces it."""
    return _has_bytes(tensor) and not tensor.is_conj() and not tensor.is_neg()


def copy_into(buffer: torch.Tensor, start: int, tensor: torch.Tensor) -> Any:
    """Copy the storage of the tensor into a buffer of bytes. Returns that part of the buffer as a storage."""
    source = tensor.untyped_storage()
    end = start + source.nbytes()
    if buffer.is_cpu:
        ctypes.memmove(buffer.data_ptr() + start, source.data_ptr(), source.nbytes())
    else:
        buffer[start:end].copy_(buffer.new_empty(0).set_(source))
    return buffer.untyped_storage()[start:end]


@lru_cache(maxsize=256)
def _strides(size: tuple[int, ...], memory_format: Any) -> tuple[int, ...]:
    return tuple(torch.empty(size, device="meta", memory_format=memory_format or torch.contiguous_format).stride())


def _has_bytes(value: Any) -> bool:
    return type(value) is torch.Tensor and is_plain(value) and value.numel() > 0 and value.device.type in DEVICES


def _storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _extent(size: Sequence[int], stride: Sequence[int]) -> int:
    return 0 if 0 in size else 1 + sum((length - 1) * step for length, step in zip(size, stride))


def _is_intact(buffer: torch.Tensor, start: int, byte: int) -> bool:
    """Whether the padding at `start` still holds only that byte."""
    if start + _PADDING > buffer.untyped_storage().nbytes():  # the kernel made the storage smaller
        return True
    if not buffer.is_cpu:
        buffer, start = buffer[start : start + _PADDING].cpu(), 0
    return ctypes.string_at(buffer.data_ptr() + start, _PADDING) == _full_padding(byte)


@lru_cache(maxsize=None)
def _full_padding(byte: int) -> bytes:
    return bytes([byte]) * _PADDING
