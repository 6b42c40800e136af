"""Try a sample of each feature of `custom_op` on the torch of this interpreter, and print the answers as JSON.

`measure_custom_op.py` runs this under each release, so it needs only torch. The names of the features are those that
`schemachk/sources/python/` reports.
"""

import contextlib
import json
import logging

IMPORTS = """
import collections.abc, typing
from typing import *
import torch
from torch import Tensor, device, dtype, types
from torch.types import Number
Alias = Tensor
"""
FUNCTIONS = ("custom_op", "triton_op")
BASE_TYPES = ("Tensor", "int", "float", "bool", "str", "Number", "dtype", "device")
LISTS = ("List", "Sequence", "list", "collections.abc.Sequence")
TORCH_TYPES = ("Size", "layout", "memory_format", "Generator", "SymInt", "SymFloat", "SymBool", "nn.Parameter")
TENSOR_TYPES = ("FloatTensor", "HalfTensor", "BFloat16Tensor", "LongTensor", "IntTensor", "ByteTensor", "BoolTensor")
# Each of these represents a whole family of annotations.
OTHER_TYPES = {
    **{f"torch.{name}": f"torch.{name}" for name in (*TORCH_TYPES, *TENSOR_TYPES)},
    **{name: name for name in ("Any", "object", "bytes", "complex", "Callable")},
    "Literal": "Literal['a', 'b']",
    "bare list": "list",
    "dict": "Dict[str, int]",
    "set": "Set[int]",
    "nested list": "List[List[int]]",
    "optional list of optionals": "Optional[List[Optional[Tensor]]]",
    "union": "Union[Tensor, float]",
}
# For each name, a string annotation that uses it. Early releases look the names up in a module of their own.
QUOTED_NAMES = {
    "torch": "torch.Tensor",
    "typing": "typing.List[int]",
    "types": "types.Number",
    "Union": "Union[int, None]",
    **{name: name for name in ("Tensor", "device", "dtype")},
    **{name: f"{name}[int]" for name in ("List", "Optional", "Sequence")},
    "other": "Alias",
}


def sample(parameters="x: Tensor", result=" -> Tensor", options="mutates_args=()"):
    return f"@torch.library.custom_op(NAME, {options})\ndef f({parameters}){result}: ..."


def annotations():
    for base in BASE_TYPES:
        yield from (base, f"Optional[{base}]")
        for name in LISTS:
            yield from (f"{name}[{base}]", f"{name}[Optional[{base}]]", f"Optional[{name}[{base}]]")


TYPES = {annotation: annotation for annotation in annotations()} | OTHER_TYPES
SAMPLES = {
    **{f"parameter {name}": sample(f"x: Tensor, y: {type_}") for name, type_ in TYPES.items()},
    **{f"result {name}": sample(result=f" -> {type_}") for name, type_ in TYPES.items()},
    **{f"quoted {name}": sample(f"x: Tensor, y: {type_!r}") for name, type_ in QUOTED_NAMES.items()},
    "quoted": sample("x: Tensor, y: 'int'"),
    "quoted inside": sample("x: Tensor, y: List['int']"),
    "quoted and not global": sample("x: Tensor, y: 'NotImported'"),
    "parameter tuple": sample("x: Tensor, y: Tuple[int, int]"),
    "parameter None": sample("x: Tensor, y: None"),
    "result tuple": sample(result=" -> Tuple[Tuple[Tensor, Tensor], Tensor]"),
    "result None": sample(result=" -> Tuple[Tensor, None]"),
    "result ellipsis": sample(result=" -> Tuple[Tensor, ...]"),
    "parameter not annotated": sample("x"),
    "result not annotated": sample(result=""),
    "positional-only": sample("x: Tensor, /"),
    "variadic": sample("x: Tensor, *rest: int"),
    "default str": sample("x: Tensor, y: str = 'a'"),
    "default dtype": sample("x: Tensor, y: dtype = torch.long"),
    "default device": sample("x: Tensor, y: device = torch.device('cpu')"),
    "default list": sample("x: Tensor, y: Sequence[int] = (1, 2)"),
    "keyword-only tensor": sample("x: Tensor, *, y: Tensor"),
    "mutates_args missing": sample(options=""),
    "mutates_args misspelt": sample(options="mutates_args=['y']"),
    "mutates_args not a tensor": sample("x: Tensor, y: int", options="mutates_args=['y']"),
    "mutates_args string": sample(result=" -> None", options="mutates_args='x'"),
    "mutates_args unknown": sample(result=" -> None", options="mutates_args='unknown'"),
    "mutates_args against schema": sample(options="mutates_args=(), schema='(Tensor(a!) x) -> ()'"),
    "result bare tuple": sample(result=" -> tuple"),
    "tags": sample(options="mutates_args=(), tags=()"),
    "no tensor or device": sample("n: int", options="mutates_args=(), device_types='cpu'"),
}


def accepts(code, name):
    with contextlib.suppress(Exception):
        exec(IMPORTS + code, {"NAME": name, "__name__": "sample"})
        return True
    return False


def answers():
    """Whether each feature is accepted. A release without `custom_op` gives no answer about annotations."""
    found = {f"function {name}": accepts(f"torch.library.{name}", "") for name in FUNCTIONS}
    if found["function custom_op"]:
        assert accepts(sample(), "samples::plain")
        # The reader takes these spellings to be the same type as those that are measured.
        assert accepts(sample("x: Tensor | None, y: int | None", " -> tuple[Tensor, int]"), "samples::spelling")
        assert accepts(sample(), "samples::plain"), "a second `custom_op` no longer replaces the first"
        found |= {name: accepts(code, f"samples::f{index}") for index, (name, code) in enumerate(SAMPLES.items())}
    return found


if __name__ == "__main__":
    import torch

    logging.disable(logging.WARNING)  # torch logs each refused type

    print(json.dumps({"version": torch.__version__, "accepted": answers()}))
