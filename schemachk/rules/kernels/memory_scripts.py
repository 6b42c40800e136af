"""The scripts that put known bytes, or no memory at all, around the tensors of a call."""

from __future__ import annotations

import platform

_CALL_PADDED = """\
def call(around, fresh):  # the bytes around the arguments, and in and after what the kernel allocates
    nothing, paddings = torch.empty(0, dtype=torch.uint8, device="{device}"), []

    def padded(tensor):
        data = nothing.data.set_(tensor.untyped_storage())
        buffer = torch.nn.functional.pad(data, (4096, 4096), value=around)
        paddings.extend([(buffer[:4096], around), (buffer[-4096:], around)])
        storage = buffer.untyped_storage()[4096 : 4096 + len(data)]
        return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

    def allocate(size, stride=None, dtype=None, memory_format=None, **_):
        stride = stride or torch.empty(size, device="meta", memory_format=memory_format).stride()
        form = torch.empty_strided(size, stride, dtype=dtype, device="meta")
        storage = torch.UntypedStorage(form.untyped_storage().nbytes() + 4096, device=nothing.device)
        buffer = nothing.data.set_(storage).fill_(fresh)
        paddings.extend([(buffer[-4096:], fresh)] if form.numel() else [])
        return nothing.view(form.dtype).data.set_(storage, 0, size, stride)

    args = tree_map_only(torch.Tensor, lambda t: padded(t) if t.numel() and t.device == nothing.device else t, inputs())
    aten = torch.library.Library("aten", "IMPL", "{key}")
    aten.impl("empty.memory_format", allocate)
    aten.impl("empty_strided", allocate)
{malloc}    try:
        result = op(**args)
    except Exception:
        sys.exit()  # a refusal is no defect
    del aten
    assert all((padding == byte).all() for padding, byte in paddings), "it wrote out of bounds"
    return args, result

"""
_FILL_MALLOC = "    ctypes.CDLL(None).mallopt(-6, 0x100 | fresh ^ 255)  # M_PERTURB\n"

CALL_GUARDED = """\
def guarded(tensor):  # the same tensor, right before a page that cannot be read
    data = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    end = len(data) + -len(data) % mmap.PAGESIZE
    buffer = torch.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), dtype=torch.uint8)
    buffer[end - len(data) : end] = data
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(buffer.data_ptr() + end), mmap.PAGESIZE, 0)
    storage = buffer.untyped_storage()[end - len(data) : end]
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

args = tree_map_only(torch.Tensor, lambda t: guarded(t) if t.numel() else t, inputs())
with contextlib.suppress(Exception):  # a refusal is no defect
    op(**args)
"""


def padded_calls(device: str, calls: str) -> str:
    """`calls` uses `call(around, fresh)`, which returns the arguments and the result, and fails on a stray write."""
    malloc = _FILL_MALLOC if platform.libc_ver()[0] == "glibc" else ""
    return _CALL_PADDED.format(device=device, key=device.upper(), malloc=malloc) + calls
