"""Reads the parts of an exported program that describe values: its inputs, its sizes, and its nested containers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from schemachk.domain.requirements import ModelInput
from schemachk.formats.argument_tags import TAG_TYPES
from schemachk.formats.debug_records import users_frame
from schemachk.location import Location

# The Python name of each member of the schema's `ScalarType`. These are not torch's own numbers.
_FIRST_DTYPES = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
_LATER_DTYPES = "uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64"
_DTYPE_NAMES = dict([*enumerate(_FIRST_DTYPES.split(), start=1), *enumerate(_LATER_DTYPES.split(), start=28)])

# A container of the user's own is named in one of these ways. The context of a dictionary is JSON within JSON.
_USER_TYPES = (
    re.compile(r'"type":\s*"(?!builtins\.|collections\.|torch\.)([^"]+)"'),
    re.compile(r'"type":\s*"collections\.namedtuple",\s*"context":\s*"([^"]+)"'),
    re.compile(r'"default_factory_module":\s*"(?!builtins"|collections"|torch\b)([^"]+)",\s*"\w+":\s*"([^"]+)"'),
    re.compile(r'"__enum__\\":\s*true,\s*\\"fqn\\":\s*\\"([^":]+):([^"\\]+)'),
)
_FUNCTION = re.compile(r"\b([A-Z]\w{0,99})\(")
# sympy's own functions, which every loader knows.
_SYMPY = {"Symbol", "Integer", "Rational", "Float", "Add", "Mul", "Pow", "Mod", "Max", "Min", "Abs", "Piecewise"}
_SYMPY |= {"ExprCondPair", "Equality", "Unequality", "Eq", "Ne", "And", "Or", "Not"}
_SYMPY |= {"LessThan", "StrictLessThan", "GreaterThan", "StrictGreaterThan"}
_SYMBOL = re.compile(r"Symbol\('(\w+)'[^()]*\)")
_FRAME = re.compile(r'File "(.{1,1000}?)", line (\d{1,9})')


def dtype_name(number: int) -> str:
    return _DTYPE_NAMES.get(number, f"number {number}")


def user_types(tree: str) -> Iterator[str]:
    """The types in a saved pytree that only the user's own code defines."""
    return (".".join(match.groups()) for pattern in _USER_TYPES for match in pattern.finditer(tree))


def size_functions(tensors: list[Any]) -> set[str]:
    """torch's own functions in the dynamic sizes of these tensors, such as `FloorDiv`."""
    expressions = {
        size["as_expr"]["expr_str"] for tensor in tensors for size in tensor.get("sizes", ()) if size.get("as_expr")
    }
    return {name for expression in expressions for name in _FUNCTION.findall(expression)} - _SYMPY


def user_inputs(method: str, module: Any) -> Iterator[ModelInput]:
    signature, tensors = module["signature"], module["graph"]["tensor_values"]
    for name in signature.get("user_inputs", ()):  # torch 2.1
        if name in tensors:
            yield _tensor_input(method, name, tensors[name])
    for spec in signature.get("input_specs", ()):
        if given := spec.get("user_input"):
            tag, value = union_member(given["arg"])
            name = str(value.get("name") or value.get("as_name") or "") if isinstance(value, dict) else ""
            if tag == "as_tensor" and name in tensors:
                yield _tensor_input(method, name, tensors[name])
            else:
                yield ModelInput(method, name, str(TAG_TYPES.get(tag, tag)))
        elif given := spec.get("constant_input"):
            tag, _ = union_member(given["value"])
            yield ModelInput(method, str(given["name"]), str(TAG_TYPES.get(tag, tag)))


def union_member(union: Any) -> tuple[str, Any]:
    """The member that is set. The oldest schemas write the others too, as null."""
    (member,) = union.items() if len(union) == 1 else (item for item in union.items() if item[1] is not None)
    return member[0], member[1]


def _tensor_input(method: str, name: str, value: Any) -> ModelInput:
    tensor = value.get("meta", value)
    shape = tuple(map(_size, tensor["sizes"])) if "sizes" in tensor else None
    return ModelInput(method, name, "Tensor", dtype_name(tensor["dtype"]), shape, str(tensor["device"]["type"]))


def _size(size: Any) -> int | str:
    if size.get("as_expr"):
        return _SYMBOL.sub(r"\1", size["as_expr"]["expr_str"])
    return int(size["as_int"])


def source_line(stack_trace: str) -> Location | None:
    """A stack trace has its outermost frame first."""
    return users_frame(Location(file, int(line)) for file, line in reversed(_FRAME.findall(stack_trace)))
