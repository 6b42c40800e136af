"""What a saved model can hold besides operators, and only some loaders read. The probe tries each one by its `key`."""

from typing import Literal, NamedTuple


class Feature(NamedTuple):
    """`failure` says what a runtime without the feature does, and follows the words "this runtime"."""

    key: str
    failure: str
    fix: str
    fails_at: Literal["load", "call"] = "load"


_NEWER = "or use a newer runtime"
_FULL = "or save it with `torch.jit.save` for the full interpreter"

SPARSE_TENSOR = Feature("sparse-tensor", "cannot load the model's sparse tensor", f"save it as a dense one, {_NEWER}")
SPARSE_CSR_TENSOR = SPARSE_TENSOR._replace(key="sparse-csr-tensor", failure="cannot load the model's sparse CSR tensor")
META_TENSOR = Feature("meta-tensor", "cannot load the model's tensor on the meta device", f"remove it, {_NEWER}")
CONJUGATE_TENSOR = Feature(
    "conjugate-tensor",
    "ignores that a saved tensor is conjugated or negated, and silently computes with the wrong sign",
    f"call `resolve_conj()` and `resolve_neg()` on the tensor before saving, {_NEWER}",
    "call",
)
MKLDNN_CONSTANT = Feature(
    "script-mkldnn-constant",
    "cannot load the weights that `optimize_for_inference` converted: the file does not hold their values",
    "save the model before that step, and call `torch.jit.optimize_for_inference` after loading it",
)

ISNAN_OF_FLOAT = Feature(
    "isnan-of-float",
    "returns an int from `math.isnan`, which raises where it is used as a bool",
    f"write `x != x`, {_NEWER}",
    "call",
)

LITE_DEBUG_STRING_TABLE = Feature(
    "lite-debug-string-table",
    "cannot read the model's debug records, which only torch 1.12 and newer can",
    "rewrite it with `schemachk backport`, or delete every `.debug_pkl` member of the zip",
)
LITE_ENUM = Feature("lite-enum", "has a lite loader that cannot read an Enum", f"use plain values, {_FULL}")
LITE_NAMED_TUPLE = Feature(
    "lite-named-tuple", "has a lite loader that cannot read a NamedTuple", f"use a plain tuple, {_NEWER}"
)
LITE_TORCH_NAMED_TUPLE = Feature(
    "lite-torch-named-tuple",
    "has a lite loader that cannot read a NamedTuple of torch's own",
    f"use plain tensors, such as padded sequences in place of a PackedSequence, {_FULL}",
)
LITE_UNION = Feature(
    "lite-union", "has a lite loader that cannot read a Union in a signature", f"use one type, {_NEWER}"
)
LITE_NESTED_UNION = Feature("lite-nested-union", "has a lite loader that cannot read a Union", "use one type")
LITE_AUTOGRAD = Feature(
    "lite-autograd",
    "cannot run autograd in a lite model that is called from Python",
    f"write out the derivative, {_FULL}",
    "call",
)
LITE_DICT_FROM_LIST = Feature(
    "lite-dict-from-list",
    "has a lite interpreter that cannot build a dictionary from a list of pairs",
    "write `{key: value}` or a comprehension in place of `OrderedDict(pairs)`",
    "call",
)

LITE_DICT_IN_TUPLE = Feature(
    "lite-dict-in-tuple",
    "cannot return a tuple that holds a dictionary from a lite model to Python",
    f"return the dictionary's values, {_NEWER}",
    "call",
)

EXPORT_WHILE_LOOP = Feature(
    "export-while-loop",
    "cannot run a `while_loop` that was saved and loaded again",
    f"unroll the loop, {_NEWER}",
    "call",
)

# The operators that a runtime can have, and still not run.
_OPERATORS = {
    ISNAN_OF_FLOAT: ("aten::isnan.float",),
    LITE_AUTOGRAD: ("aten::grad", "aten::backward", "aten::backward.TensorList"),
    LITE_DICT_FROM_LIST: tuple(f"aten::dict.{key}" for key in ("str", "int", "bool", "float", "complex", "Tensor")),
}
_BY_OPERATOR = {operator: feature for feature, operators in _OPERATORS.items() for operator in operators}
_ONLY_IN_LITE_INTERPRETER = (LITE_AUTOGRAD, LITE_DICT_FROM_LIST)


def needed_by_operator(name: str, in_lite_interpreter: bool) -> Feature | None:
    """The feature without which a call of this operator fails, if there is one."""
    feature = _BY_OPERATOR.get(name)
    return feature if in_lite_interpreter or feature not in _ONLY_IN_LITE_INTERPRETER else None


def export_result(tag: str) -> Feature:
    """A constant among the results of a graph. `tag` is how the file marks its type, such as `as_string`."""
    failure = f"cannot load a program that returns a constant {tag.removeprefix('as_')}"
    return Feature(f"export-result {tag}", failure, "remove it from the results, or return it as a tensor")


def export_size_function(name: str) -> Feature:
    """One of torch's own functions in the dynamic size of a tensor."""
    failure = f"cannot load a program in which a dynamic size is computed with `{name}`"
    fix = "compute the size in another way, such as `n // 4 * 4` for `n & -4`, or make it static"
    return Feature(f"export-size {name}", failure, fix)


def unknown_global(name: str) -> Feature:
    """A function in a pickle that no bundled release writes. No probe tries it, so the verdict is unknown."""
    return Feature(f"global {name}", f"cannot load an object made by `{name}`", "remove that object from the model")
