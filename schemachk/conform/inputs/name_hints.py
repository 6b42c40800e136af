"""What the name of an argument suggests. These are common conventions, and none is specific to one operator."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from schemachk.domain.kernels.recipes import Shape, TensorRecipe

_KINDS = {
    "offsets": r"offsets?$|ptr$|splits$|cu_seq|cum_seq|c(row|col)_ind|compressed_ind|start_loc",
    "pivots": r"pivots|^info$",
    "index": r"ind(ex|ices)|(^|_)(inds?|idx|ids?|pos|perm|slots?|lens?)(_|$)|lengths|positions|block_table|labels"
    r"|sorter|^(rows|cols|columns)$|page_table|repeats|counts|sizes?$|strides$|2bag|seed",
    "target": r"^targets?$",
    "mask": r"mask|^cond",
    "vector": r"bias|mean|var|std$|^vec|scale|^tau$|gamma|beta|zero_point|^b_|running_",
    "weight": r"weights?$",
    "scalar": r"^(lr|value|found_inf|total_weight|start|end|.*steps?|.*tracker)$",
    "out": r"^out(put)?\d*$|^result",
}
_NUMBER_KINDS = {
    "axis": r"^(.*_)?(dims?|axis|axes)(\d|_self|_other)?$|^source$|^destination$",
    "zero": r"pad|offset|^start|^low$|min$|zero_point|dropout|^level$",
    "one": r"stride|dilation|groups?$|kernel|^step|layers",
    "shape": r"sizes?$|shape$",
}
_WORDS = {
    r"reduc|mode|op$|aggr|pool": ("sum", "mean", "max", "none", "amax", "prod", "add", "min"),
    r"round": ("floor", "trunc"),
    r"pad|mode": ("constant", "reflect", "same", "valid", "replicate", "reduced"),
    r"interp|mode|method": ("linear", "nearest", "bilinear"),
    r"side": ("left", "right"),
    r"approx": ("none", "tanh"),
    r"act": ("relu", "gelu", "silu", "none"),
    r"norm": ("ortho", "forward", "backward"),
    r"^(ord|p)$": ("fro", "nuc"),
    r"uplo": ("L", "U"),
    r"indexing": ("ij", "xy"),
    r"equation": ("...", "ij,jk->ik"),
    r"dtype": ("auto", "float32"),
}


@cache
def tensor_kind(name: str) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, name.lower())), None)


@cache
def number_kind(name: str) -> str | None:
    return next((kind for kind, pattern in _NUMBER_KINDS.items() if re.search(pattern, name.lower())), None)


def alters_gradient(name: str) -> bool:
    """Whether an option of that name makes the gradient differ from the true derivative on purpose."""
    return re.search(r"grad|padding_idx", name) is not None


@cache
def likely_words(name: str) -> Sequence[str]:
    words = (word for pattern, words in _WORDS.items() if re.search(pattern, name.lower()) for word in words)
    return (*dict.fromkeys(words), "a")


def likely_tensor(name: str, usual: TensorRecipe, random: Random) -> TensorRecipe:
    """What a tensor of that name may be in a call whose other tensors are like `usual`."""
    shape = usual.shape
    integer = random.choice(("int64", "int64", "int64", "int32"))
    match tensor_kind(name):
        case "offsets":
            return TensorRecipe((random.choice((2, 3)),), integer, "ramp")
        case "pivots":
            return TensorRecipe(shape[:-1], "int32", "ones")
        case "target" if random.random() < 0.6:
            return TensorRecipe(random.choice((shape[:1] + shape[2:], shape)), "int64", "unit")
        case "index":
            return TensorRecipe(
                random.choice((shape, shape[:1], shape[:1])), integer, random.choice(("unit", "unit", "ones"))
            )
        case "mask":
            return TensorRecipe(shape, "bool")
        case "vector":
            return TensorRecipe(random.choice((shape[1:2], shape[-1:], shape[-1:], (1,))), usual.dtype, "unit")
        case "weight":
            return usual.shaped(random.choice((shape, shape, shape[1:2], shape[-1:], shape[-1:] * 2)))
        case "scalar" if random.random() < 0.5:
            return TensorRecipe((), usual.dtype, "unit")
        case "out" if random.random() < 0.5:
            return usual.shaped((0,))
    return usual


def likely_integers(name: str, shape: Shape, length: int | None, random: Random) -> list[int] | None:
    """What a list of integers of that name may be, in a call with tensors of `shape`."""
    spatial = length or max(1, len(shape) - 2)
    match number_kind(name):
        case "axis":
            axes = list(range(len(shape)))
            return random.choice(([0], [-1], axes, axes[::-1], axes[-2:]))
        case "zero":
            return [random.choice((0, 0, 1))] * random.choice((spatial, spatial, 2))
        case "one":
            return [1] * random.choice((spatial, spatial, spatial, len(shape)))
        case "shape":
            return list(shape[-length:] if length else random.choice((shape, shape, shape[2:], shape[-1:])))
    return None
