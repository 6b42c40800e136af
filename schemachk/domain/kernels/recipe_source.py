"""The Python source that builds the arguments of a call, and their description for a person.

The probe evaluates that source and a finding's script repeats it, so both make exactly the same tensors.
"""

from __future__ import annotations

from functools import lru_cache
from math import isfinite

from schemachk.domain.kernels.recipes import (
    CONTIGUOUS,
    NOT_FINITE,
    STRIDED,
    ArgumentRecipes,
    CodeRecipe,
    Recipe,
    Shape,
    TensorRecipe,
    repeated_tensors,
    resized,
    tensors_in,
)

SENTINEL = 77


def source_items(arguments: ArgumentRecipes, device: str) -> list[str]:
    """The entries of a dictionary of the arguments."""
    tensors = _tensor_sources(arguments, device != "cpu")
    return [f'"{name}": {_source(value, name, tensors)}' for name, value in arguments.items()]


def _source(value: Recipe, path: str, tensors: dict[str, str]) -> str:
    """`tensors` has the text for each tensor, by path."""
    match value:
        case TensorRecipe():
            return tensors[path]
        case CodeRecipe(text):
            return text
        case list():
            return f"[{', '.join(_source(part, f'{path}[{index}]', tensors) for index, part in enumerate(value))}]"
        case float() if not isfinite(value):
            return f'float("{value}")'
    return repr(value)


def _tensor_sources(arguments: ArgumentRecipes, is_on_accelerator: bool) -> dict[str, str]:
    """A tensor or a buffer that is used twice gets a variable where it first appears."""
    tensors, repeated = tensors_in(arguments), repeated_tensors(arguments)
    variables = {path: f"t{number}" for number, path in enumerate(dict.fromkeys(repeated.values()))}
    buffers: dict[tuple[int, str, bool], str] = {}
    sources = {}
    for path, tensor in tensors.items():
        is_moved = is_on_accelerator and not tensor.stays_on_cpu
        if path in repeated:
            source = variables[repeated[path]]
        elif tensor.storage is None or tensor.actual_layout != STRIDED:
            source = _tensor_source(tensor, is_moved)
        elif (key := (tensor.storage, tensor.dtype, is_moved)) in buffers:
            source = _view_of(buffers[key], tensor)
        else:
            views = (view for view in tensors.values() if view.storage == tensor.storage and view.layout == STRIDED)
            buffers[key] = f"buffer{len(buffers)}"
            buffer = _buffer(tensor, max(view.extent for view in views), is_moved)
            source = _view_of(f"({buffers[key]} := {buffer})", tensor)
        sources[path] = f"({variables[path]} := {source})" if path in variables else source
    return sources


@lru_cache(maxsize=1024)
def _tensor_source(tensor: TensorRecipe, is_moved: bool) -> str:
    if tensor.actual_layout == STRIDED:
        return _view_of(_buffer(tensor, tensor.extent, is_moved), tensor)
    # The view is taken on the device, as a move would make it dense.
    move = ".to(device)" if is_moved else ""
    stored, view = _storage(tensor.shape, tensor.actual_layout)
    exact = _pattern(tensor)
    if exact is None:
        return f"{_fill(tensor, stored)}{move}{view}"
    if not view:
        return f"{exact}{move}"
    # A kernel that ignores strides reads the gaps. With a valid index there, it gives a wrong result every time.
    # With an index out of range, it would crash only now and then.
    gaps = "zeros" if tensor.dtype in ("int32", "int64") and tensor.span[1] > 0 else "sentinel"
    return f"{_fill(tensor._replace(fill=gaps), stored)}{move}{view}.copy_({exact})"


def _buffer(tensor: TensorRecipe, size: int, is_moved: bool) -> str:
    return _fill(tensor._replace(fill="sentinel"), (size,)) + (".to(device)" if is_moved else "")


def _view_of(buffer: str, tensor: TensorRecipe) -> str:
    """A strided tensor in that buffer. An axis with stride 0 is expanded last, because it cannot be written."""
    shape = list(tensor.shape)
    stored = [size if step else 1 for size, step in zip(shape, tensor.strides, strict=True)]
    elements = _pattern(tensor) or _fill(tensor, tensor.shape)
    view = f"{buffer}.as_strided({stored}, {list(tensor.strides)}, {tensor.offset})"
    if stored == shape:
        return f"{view}.copy_({elements})"
    return f"{view}.copy_({elements}[{', '.join(f':{size}' for size in stored)}]).expand({shape})"


def _storage(shape: Shape, layout: str) -> tuple[Shape, str]:
    """The shape to allocate, and the view of it that has `shape` in that layout."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    match layout:
        case "transposed":
            first, second = long_axes[-2:]
            stored = resized(resized(shape, first, shape[second]), second, shape[first])
            return stored, f".transpose({first}, {second})"
        case "offset":
            return (2, *shape), "[1]"
        case "stepped":
            return resized(shape, -1, 2 * shape[-1]), "[..., ::2]"
        case "channels-last":
            return (shape[0], *shape[2:], shape[1]), ".movedim(-1, 1)"
        case "expanded":
            return resized(shape, long_axes[0], 1), f".expand({list(shape)})"
        case "padded":
            return resized(shape, -1, 2 * shape[-1]), f"[..., :{shape[-1]}]"
    return shape, ""


def _fill(tensor: TensorRecipe, shape: Shape) -> str:
    sizes, fill = list(shape), tensor.fill
    cast = "" if tensor.dtype == "float32" else f".to(torch.{tensor.dtype})"
    if fill in ("zeros", "ones"):
        return f"torch.{fill}({sizes}){cast}"
    if fill == "sentinel":
        return f"torch.full({sizes}, {SENTINEL}.0){cast}"
    if not tensor.is_inexact:
        lowest, highest = tensor.drawn_from
        cast = "" if tensor.dtype == "int64" else cast
        return f"torch.randint({lowest}, {highest + 1}, {sizes}){cast}"
    if "complex" in tensor.dtype:
        return f"torch.randn({sizes}, dtype=torch.{tensor.dtype})"
    scaling = {"large": ".mul(30)", "nan": ".log()", "infinite": ".div(0)"}.get(fill, "")
    return f"torch.{'rand' if fill == 'unit' else 'randn'}({sizes}){scaling}{cast}"


def _pattern(tensor: TensorRecipe) -> str | None:
    """The source of the elements, if each depends on its position."""
    shape, dtype = list(tensor.shape), f"torch.{tensor.dtype}"
    if tensor.elements and tensor.elements_shape:
        repeats = [-(-new // old) for new, old in zip(shape, tensor.elements_shape, strict=True)]
        cut = ", ".join(f":{size}" for size in shape)
        return f"{tensor.elements}.tile({repeats})[{cut}].clone(memory_format=torch.contiguous_format)"
    if tensor.elements:
        return f"{tensor.elements}.clone(memory_format=torch.contiguous_format)"
    if tensor.is_sorted and tensor.fill == "unit":
        return f"torch.linspace({tensor.span[0]}, {tensor.span[1]}, {tensor.size}).round().reshape({shape}).to({dtype})"
    if tensor.fill == "ramp":
        return f"torch.arange({tensor.size}).reshape({shape}).to({dtype})"
    if tensor.fill == "diagonal" and len(shape) > 1:
        return f"torch.eye({shape[-2]}, {shape[-1]}).mul(2).repeat({[*shape[:-2], 1, 1]}).to({dtype})"
    return None


def describe_arguments(arguments: ArgumentRecipes) -> str:
    """The arguments for a person to read, such as `x=float64[2, 3] transposed, dim=0`."""
    tensors = {path: _describe(tensor) for path, tensor in tensors_in(arguments).items()} | repeated_tensors(arguments)
    return ", ".join(f"{name}={_source(value, name, tensors)}" for name, value in arguments.items())


def _describe(tensor: TensorRecipe) -> str:
    fill = tensor.fill if tensor.fill in ("zeros", "ones", *NOT_FINITE) and not tensor.elements else ""
    strided = "" if tensor.has_plain_strides else f"strides {list(tensor.strides)}"
    layouts = {CONTIGUOUS: "", STRIDED: strided or (f"at offset {tensor.offset}" if tensor.offset else "")}
    layout = layouts.get(tensor.actual_layout, tensor.actual_layout)
    return " ".join(filter(None, (f"{tensor.dtype}{list(tensor.shape)}", layout, fill)))
