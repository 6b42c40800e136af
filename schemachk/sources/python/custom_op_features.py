"""Lists what a `custom_op` uses that some release of torch refuses.

Each feature has a sample in `scripts/custom_op_samples.py`, under the same name. An annotation that is not known, such
as a class of the project, gives no feature: it may be registered as an opaque type.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterator

from schemachk.domain.usage import CustomOpFeature
from schemachk.errors import SchemaError
from schemachk.schema.dtypes import DTYPE_NUMBERS
from schemachk.schema.parser import parse_schema
from schemachk.schema.types import holds_tensors
from schemachk.sources.python.inference import Evaluate, union_members, unquoted
from schemachk.sources.python.values import UNBOUND, External, ProjectFunction, Value, force, is_constant

_BASE_TYPES = {
    **{f"builtins.{name}": name for name in ("int", "float", "bool", "str")},
    **{f"torch.{name}": name for name in ("Tensor", "dtype", "device")},
    "torch._tensor.Tensor": "Tensor",
    "torch.types.Number": "Number",
}
_LISTS = {
    "typing.List": "List",
    "typing.Sequence": "Sequence",
    "builtins.list": "list",
    "collections.abc.Sequence": "collections.abc.Sequence",
}
_TORCH_TYPES = ("Size", "layout", "memory_format", "Generator", "SymInt", "SymFloat", "SymBool", "nn.Parameter")
_TENSOR_TYPES = ("Float", "Half", "BFloat16", "Long", "Int", "Byte", "Bool")
# One sample represents every annotation that has one of these in it.
_FAMILIES = {
    **{f"torch.{name}": f"torch.{name}" for name in (*_TORCH_TYPES, *(f"{each}Tensor" for each in _TENSOR_TYPES))},
    **{f"builtins.{name}": name for name in ("object", "bytes", "complex", "dict", "set", "tuple")},
    **{f"typing.{name}": name for name in ("Any", "Callable", "Literal")},
    **{f"typing.{name}": name.lower() for name in ("Dict", "Set", "Tuple")},
    "collections.abc.Callable": "Callable",
}
_FAMILY_NAMES = {*_FAMILIES.values(), "None", "bare list", "nested list", "optional list of optionals", "union"}
_TUPLES = ("builtins.tuple", "typing.Tuple")
# The names that early releases know in a string annotation.
_QUOTED_NAMES = ("torch", "typing", "types", "Union", "Tensor", "device", "dtype", "List", "Optional", "Sequence")

_PARAMETER_ADVICE = (
    "use Tensor, int, float, bool, str, dtype or device, or `Optional` or `typing.List` of one that allows it"
)
_RESULT_ADVICE = "return None, a Tensor, int, float or bool, a `typing.List[Tensor]`, or a tuple of these"
_FORWARD_REFERENCE = re.compile(r"""\b(?:List|Optional)\[['"]""")
_NEWER_SPELLING = re.compile(r"\blist\[(?:Optional\[)?(?:Tensor|int|float|bool)\]|abc\.Sequence")


def signature_features(function: ProjectFunction, mutates: Value, evaluate: Evaluate) -> Iterator[CustomOpFeature]:
    """What `infer_schema` looks at."""
    arguments, spelling = function.node.args, _Spelling(function, evaluate)
    if arguments.posonlyargs:
        yield CustomOpFeature("positional-only", "a positional-only parameter", "remove the `/`")
    if rest := arguments.vararg or arguments.kwarg:
        yield CustomOpFeature("variadic", f"the variadic parameter `{rest.arg}`", "name each parameter", rest.arg)
    types = {}
    for parameter in (*arguments.args, *arguments.kwonlyargs):
        name, annotation = parameter.arg, parameter.annotation
        if annotation is None:
            yield CustomOpFeature("parameter not annotated", f"`{name}` with no annotation", "annotate it", name)
            continue
        types[name] = kind = spelling.of(evaluate(annotation, function.scope))
        if kind:
            advice = _advice(kind, _PARAMETER_ADVICE)
            yield CustomOpFeature(f"parameter {kind}", f"the annotation `{name}: {_shown(annotation)}`", advice, name)
        yield from _quoting_features(function, annotation, name)
        yield from _default_features(name, force(function.defaults.get(name)))
    yield from _result_features(function, spelling, evaluate)
    yield from _mutation_features(function, mutates, types)


def schema_features(text: str, mutates: Value, is_written_out: bool, has_devices: bool) -> Iterator[CustomOpFeature]:
    """What `custom_op` checks once it has a schema, whether the user wrote it out or torch inferred it."""
    try:
        arguments = parse_schema(text).arguments if is_written_out or has_devices or "*" in text else None
    except SchemaError:  # another rule reports it
        return
    if arguments is None:
        return
    for argument in arguments:
        if argument.kwarg_only and holds_tensors(argument.type):
            description = f"the keyword-only tensor `{argument.name}`"
            yield CustomOpFeature("keyword-only tensor", description, "put it before the `*`", argument.name)
    if has_devices and not any(holds_tensors(each.type) or each.name == "device" for each in arguments):
        description = "`device_types` for an operator that takes no tensor"
        yield CustomOpFeature("no tensor or device", description, "add a parameter `device: torch.device`")
    written = {argument.name for argument in arguments if argument.is_write}
    if is_written_out and (names := _names_in(mutates)) is not None and names != written:
        description = "`mutates_args` that are not the arguments which its schema writes"
        yield CustomOpFeature("mutates_args against schema", description, f"write `mutates_args={sorted(written)}`")


def _result_features(function: ProjectFunction, spelling: _Spelling, evaluate: Evaluate) -> Iterator[CustomOpFeature]:
    annotation = function.node.returns
    if annotation is None:
        yield CustomOpFeature("result not annotated", "a result with no annotation", "annotate it, if only `-> None`")
        return
    value = spelling.unquoted(evaluate(annotation, function.scope))
    kinds = [] if value is None else [spelling.of(value)]
    if isinstance(value, External) and value.name in _TUPLES:
        kinds = [spelling.of(part) for part in value.parameters]
        if _shown(annotation) == "tuple":
            kinds = ["bare tuple"]
        if _shown(annotation).endswith(", ...]"):
            kinds = ["ellipsis"]
    for kind in dict.fromkeys(filter(None, kinds)):
        advice = _advice(kind, _RESULT_ADVICE) if kind == "list[Tensor]" else _RESULT_ADVICE
        yield CustomOpFeature(f"result {kind}", f"the result annotation `{_shown(annotation)}`", advice)
    yield from _quoting_features(function, annotation, "")


def _quoting_features(function: ProjectFunction, annotation: ast.expr, subject: str) -> Iterator[CustomOpFeature]:
    """torch evaluates a string annotation itself. Under `from __future__ import annotations` they are all strings."""
    if _FORWARD_REFERENCE.search(_shown(annotation)):
        yield CustomOpFeature("quoted inside", f"the quotes in `{_shown(annotation)}`", "remove them", subject)
    if not isinstance(annotation, ast.Constant) and not function.scope.module.has_string_annotations:
        return
    module = function.scope
    while module.parent is not None:
        module = module.parent
    text = _shown(annotation)
    description = f"the annotation `{text}` as a string"
    advice = "write it without quotes, and without `from __future__ import annotations`"
    if text != "None" or function.scope.module.has_string_annotations:
        yield CustomOpFeature("quoted", description, advice, subject)
    for name in dict.fromkeys(re.findall(r"(?<![\w.'\"])[A-Za-z_]\w*", text)):
        if name in _QUOTED_NAMES:
            yield CustomOpFeature(f"quoted {name}", description, advice, subject)
        elif name in module.names:
            yield CustomOpFeature("quoted other", description, advice, subject)
        elif not hasattr(builtins, name) and function.scope.find(name, UNBOUND) is not UNBOUND:
            yield CustomOpFeature("quoted and not global", description, f"make `{name}` a global name", subject)


def _default_features(name: str, default: Value) -> Iterator[CustomOpFeature]:
    kind = "list" if isinstance(default, tuple | list) else "str" if isinstance(default, str) else None
    if isinstance(default, External) and default.name.startswith("torch."):
        member = default.name.removeprefix("torch.")
        kind = "device" if member == "device" else "dtype" if member in DTYPE_NUMBERS else None
    if kind:
        advice = "make it `Optional`, with the default None"
        yield CustomOpFeature(f"default {kind}", f"a {kind} as the default of `{name}`", advice, name)


def _mutation_features(
    function: ProjectFunction, mutates: Value, types: dict[str, str | None]
) -> Iterator[CustomOpFeature]:
    if mutates == "unknown":
        yield CustomOpFeature("mutates_args unknown", '`mutates_args="unknown"`', "name the arguments that it writes")
    elif isinstance(mutates, str) and is_constant(mutates):
        description = f'the string `"{mutates}"` as `mutates_args`'
        yield CustomOpFeature("mutates_args string", description, f'write `mutates_args=("{mutates}",)`')
    parameters = {part.arg for part in ast.iter_child_nodes(function.node.args) if isinstance(part, ast.arg)}
    for name in sorted(_names_in(mutates) or ()):
        description = f"`{name}` in `mutates_args`, which is not a"
        if name not in parameters:
            yield CustomOpFeature("mutates_args misspelt", f"{description} parameter", "correct the name", name)
        elif "Tensor" not in (types.get(name) or "Tensor"):
            yield CustomOpFeature("mutates_args not a tensor", f"{description} tensor", "leave it out", name)


def _names_in(mutates: Value) -> set[str] | None:
    is_known = isinstance(mutates, tuple | list) and is_constant(mutates, depth=1)
    return {str(force(name)) for name in mutates} if is_known else None


def _advice(kind: str, otherwise: str) -> str:
    return "write `typing.List` or `typing.Sequence`" if _NEWER_SPELLING.search(kind) else otherwise


def _shown(annotation: ast.expr) -> str:
    is_quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    return str(ast.literal_eval(annotation)) if is_quoted else ast.unparse(annotation)


class _Spelling:
    """Gives an annotation the name that the measured table has for it."""

    def __init__(self, function: ProjectFunction, evaluate: Evaluate) -> None:
        self._scope = function.scope
        self._evaluate = evaluate

    def unquoted(self, value: Value) -> Value:
        return unquoted(value, self._scope, self._evaluate)

    def of(self, value: Value) -> str | None:
        value = self.unquoted(value)
        if not isinstance(value, External):
            return "None" if value is None else None
        if value.name in ("typing.Union", "typing.Optional"):
            return self._union({self.of(member) for member in union_members(value, self.unquoted)})
        if value.name not in _LISTS:
            return _BASE_TYPES.get(value.name) or _FAMILIES.get(value.name)
        item = self.of(value.parameters[0]) if value.parameters else "bare list"
        if item is None or item in _FAMILY_NAMES:
            return "nested list" if item == "torch.Generator" else item  # it is accepted only on its own
        return "nested list" if re.search(r"ist\[|Sequence\[", item) else f"{_LISTS[value.name]}[{item}]"

    def _union(self, members: set[str | None]) -> str | None:
        if None in members:
            return None
        present = {member for member in members if member and member != "None"}
        if "Number" in present or present == {"int", "float", "bool"}:
            present = present - {"int", "float", "bool"} | {"Number"}
        if len(present) != 1:
            return "union"
        (inner,) = present
        if "None" not in members or inner in _FAMILY_NAMES:
            return inner
        return "optional list of optionals" if "[Optional[" in inner else f"Optional[{inner}]"
