"""The call checker."""

import pytest

from schemachk import parse_schema
from schemachk.schema import callers
from schemachk.schema.binding import Convention, Slot, bind, trailing_outs
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.conversions import UNKNOWN, Fit, Typing, takes
from schemachk.schema.script_types import from_script, to_script

FITS, UNDECIDED, FAILS = Fit.FITS, Fit.UNDECIDED, Fit.FAILS
CACHE = "__torch__.torch.classes.demo.Cache"


def check(arguments, values, caller):
    """Each value is a type as TorchScript spells it, after `name=` if it is passed by keyword."""
    parts = [value.rpartition("=") for value in values]
    call = [CallValue(from_script(type_), name, bool(name)) for name, _, type_ in parts]
    return check_call(parse_schema(f"f({arguments}) -> ()"), call, caller)


def declared(text):
    return parse_schema(f"f({text} a) -> ()").arguments[0].type


# For each caller and argument: the types that fit, those that are undecided, and those that fail.
VALUE_FITS = [
    ("PYTHON", "int a", "int;bool", "Tensor;number;Optional[int];?", "float;str;NoneType;List[int]"),
    ("PYTHON", "float a", "int;float;bool;number", "Tensor", "str;complex"),
    ("PYTHON", "complex a", "int;float;complex", "", ""),
    ("PYTHON", "bool a", "bool;int;float;NoneType", "Tensor", "str"),
    ("PYTHON", "str a", "str", "", "Tensor;int"),
    ("PYTHON", "Tensor a", "Tensor", "int;NoneType", "str;List[Tensor]"),
    ("PYTHON", "int[2] a", "int;List[int]", "float;List[?]", "str;List[float]"),
    ("PYTHON", "SymInt[2] a", "List[int]", "int", ""),
    ("PYTHON", "float[]? a", "List[int];NoneType", "", "float"),
    ("PYTHON", "Device a", "Device", "str;int", ""),
    ("PYTHON", "Dict(str, float) a", "Dict[str, int]", "Dict[int, int]", ""),
    ("LITE", "float a", "float", "number;?", "int;bool;Tensor"),
    ("LITE", "Scalar a", "int;float;bool;number", "Optional[int]", "Tensor"),
    ("LITE", "int[1]? a=0", "List[int];NoneType", "int", "float"),
    ("LITE", "Tensor a=None", "Tensor", "NoneType", "int"),
    ("LITE", "Tensor?[] a", "List[Tensor]", "", "List[int]"),
    ("LITE", "(int, int) a", "Tuple[int, int]", "str", ""),
    ("TORCHSCRIPT_EXACT", "SymInt a", "int", "?", "bool;float;number;Tensor;Optional[int]"),
    ("TORCHSCRIPT_EXACT", "Scalar a", "int;complex;number;Union[int, float]", "", "bool;Union[int, str]"),
    ("TORCHSCRIPT_EXACT", "int? a", "int;NoneType;Optional[int]", "Optional[?]", "Optional[float]"),
    (
        "TORCHSCRIPT_EXACT",
        "int[2] a",
        "int;List[int];Tuple[int, int];Tuple[]",
        "Tuple[int, ?]",
        "float;Tuple[int, str]",
    ),
    ("TORCHSCRIPT_EXACT", "float[2] a", "float", "", "int"),
    ("TORCHSCRIPT_EXACT", "bool[2] a", "List[bool]", "", "bool"),
    ("TORCHSCRIPT_EXACT", "int[] a", "List[int]", "List[?]", "int;List[bool];Future[int]"),
    ("TORCHSCRIPT_EXACT", "Tensor?[] a", "List[Optional[Tensor]]", "List[Optional[?]]", "List[Tensor]"),
    ("TORCHSCRIPT_EXACT", "Any[] a", "List[Any]", "", "List[int]"),
    (
        "TORCHSCRIPT_EXACT",
        "(int?, Scalar) a",
        "Tuple[int, float]",
        "",
        "Tuple[int];Tuple[int, int, int];Dict[int, int]",
    ),
    ("TORCHSCRIPT_EXACT", "() a", "Tuple[]", "", "Tuple[int]"),
    ("TORCHSCRIPT_EXACT", "()[] a", "List[Tuple[]]", "", "List[Tuple[int]]"),
    (
        "TORCHSCRIPT_EXACT",
        "Dict(str, int?) a",
        "Dict[str, Optional[int]]",
        "",
        "Dict[str, int];Tuple[str, Optional[int]]",
    ),
    ("TORCHSCRIPT_EXACT", "Union(int, str) a", "int;str", "", "float;number"),
    ("TORCHSCRIPT_EXACT", "Union(int, float) a", "number", "Union[]", "str"),
    ("TORCHSCRIPT_EXACT", "Any a", "int;?", "", ""),
    ("TORCHSCRIPT_EXACT", "AnyEnumType a", "Enum[m.Colour]", "", "int"),
    ("TORCHSCRIPT_EXACT", "AnyClassType a", CACHE, "", "int"),
    ("TORCHSCRIPT", "int a", "bool;number;Tensor", "", "float;str"),
    ("TORCHSCRIPT", "Device? a", "str;Device", "", "int"),
    ("TORCHSCRIPT", "int[] a", "int;Tensor;List[int]", "?", "str"),
    ("TORCHSCRIPT", "int[]? a", "List[int]", "", "int"),
    ("TORCHSCRIPT", "int[2] a", "int", "", "Tensor"),
    ("TORCHSCRIPT", "t[] a", "List[int]", "", "int"),
    ("CPP", "int a", "int", "?", "SymInt;bool;Optional[int]"),
    ("PROXY_EXECUTOR", "int a", "int;SymInt", "NoneType;?", "float;ScalarType;List[int]"),
    ("PROXY_EXECUTOR", "Scalar? a", "int;float;bool;NoneType", "", "Tensor"),
    ("PROXY_EXECUTOR", "Tensor?[] a", "List[Tensor];List[Optional[Tensor]]", "", "Tensor;List[List[Tensor]]"),
    ("PROXY_EXECUTOR", "int a", "", "", "List[List[int]]"),
    ("PROXY_EXECUTOR", "Generator a", "", "int", ""),
]


@pytest.mark.parametrize("row", VALUE_FITS, ids=lambda row: f"{row[0]} {row[1]}")
def test_the_fit_of_one_value(row):
    caller, argument, *columns = row
    expected = {
        type_: fit for fit, column in zip((FITS, UNDECIDED, FAILS), columns, strict=True) for type_ in column.split(";")
    }
    expected.pop("", None)
    name = "a=" if caller == "PROXY_EXECUTOR" else ""
    assert {type_: check(argument, [name + type_], getattr(callers, caller)).fit for type_ in expected} == expected


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("int[2]", "int[]", True),
        ("bool[2]", "bool[3]", False),
        ("Tensor(a!)", "Tensor", True),
        ("int?", "float?", False),
        ("Dict(str, int)", "Dict(str, SymInt)", False),
    ],
)
def test_compiled_callers_need_the_same_cpp_type(one, other, is_same):
    one, other = declared(one), declared(other)
    assert takes(one, other, Typing.COMPILED) == takes(other, one, Typing.COMPILED) == is_same


def test_the_result_names_each_value_and_argument():
    values = ["str", "?", "int", "nonsense=int"]
    result = check("int a, int b, *, int c, int d=1", values, callers.PYTHON)
    assert result.targets == {0: 0, 1: 1}
    assert (result.wrong_type, result.undecided, result.refused, result.missing) == ((0,), (1,), (2, 3), (2,))


@pytest.mark.parametrize(
    ("caller", "arguments", "values", "fit"),
    [
        ("PYTHON", "int a", [], FAILS),
        ("PYTHON", "int a", ["int", "int"], FAILS),
        ("PYTHON", "int a", ["int", "a=int"], FAILS),
        ("PYTHON", "int a, ...", ["int", "str"], FITS),
        ("PYTHON", "int a, ...", ["int", "b=str"], FAILS),
        ("PYTHON", "int[] a", ["int", "int"], FAILS),
        ("EXPORT", "int a", ["a=int", "b=int"], FITS),
        ("LITE", "int a, int b=1", ["int"], FITS),
        ("EXECUTORCH", "int a, int b=1", ["int"], FAILS),
        ("EXECUTORCH", "int a", ["int", "int"], FAILS),
        ("POSITIONAL_PROXY_EXECUTOR", "int a, str b", ["b=int", "a=str"], FITS),
        ("TORCHSCRIPT", "", [], FITS),
        ("TORCHSCRIPT", "int[] a", ["int", "str"], FAILS),
    ],
)
def test_the_fit_of_a_call(caller, arguments, values, fit):
    assert check(arguments, values, getattr(callers, caller)).fit == fit


def test_torchscript_gathers_trailing_values():
    result = check("str s, str t, int[] size, *, bool b", ["str", "str", "int", "?", "b=bool"], callers.TORCHSCRIPT)
    assert (result.gathered, result.undecided, result.targets) == ((2, 3), (3,), {0: 0, 1: 1, 2: 2, 3: 2, 4: 3})


def test_type_variables_give_the_type_of_a_result():
    result = check(
        "t[] a, u? b, t c, (int, v)[] d", ["List[m.M]", "number", "int", "Tuple[int, str]"], callers.TORCHSCRIPT
    )
    returned = declared("(t, u?, v[], w, SymInt)")
    assert to_script(returned, result.type_variables) == "Tuple[m.M, Optional[number], List[str], ?, int]"


@pytest.mark.parametrize(
    ("arguments", "count", "targets", "dropped"),
    [
        ("int a, int b=1, int c=2, *, Tensor(a!) o, Tensor(b!) p", 3, {0: 0, 1: 3, 2: 4}, ()),
        ("int a, *, Tensor(a!) o, Tensor(b!) p", 1, {0: 2}, ()),
        ("int a, int b", 2, {0: 0, 1: 1}, ()),
        ("int a, int b", 5, {3: 0, 4: 1}, (0, 1, 2)),
        ("int a, int b", 0, {}, ()),
        ("int a, ...", 3, {0: 0}, (1, 2)),
    ],
)
def test_the_stack_of_the_lite_interpreter(arguments, count, targets, dropped):
    binding = bind(parse_schema(f"f({arguments}) -> ()"), [Slot()] * count, Convention.STACK)
    assert (binding.targets, binding.dropped, binding.refused) == (targets, dropped, ())


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("", 0),
        ("*, Tensor(a!) o", 0),
        ("*, Tensor(a!) o, Tensor(b!) p, Tensor(c!) q", 2),
        ("int a, *, Tensor(a!) o, int b", 0),
        ("int a, int b, *, Tensor(a!) o, int c, Tensor(b!) p", 1),
    ],
)
def test_trailing_outs(arguments, count):
    assert trailing_outs(parse_schema(f"f({arguments}) -> ()")) == count


@pytest.mark.parametrize("text", ["number", "Tuple[]", "Dict[str, Optional[List[m.M]]]", "Function[Tuple[int, ?]]"])
def test_script_types_round_trip(text):
    assert to_script(from_script(text)) == text


@pytest.mark.parametrize("text", ["", "List[int", "int]", "int, int", "int, List["])
def test_a_damaged_script_type_is_unknown(text):
    assert from_script(text) == UNKNOWN


def test_a_deep_script_type_is_cut_off():
    assert to_script(from_script("List[" * 2000 + "int" + "]" * 2000)) == "List[" * 32 + "?" + "]" * 32
