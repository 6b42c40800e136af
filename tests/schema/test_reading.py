"""What the parser makes of the corners of the language. test_against_torch.py checks the same on random schemas."""

import dataclasses

import pytest

from schemachk import SchemaError, parse_schema
from schemachk.schema.types import holds_tensors, walk

CACHE = "__torch__.torch.classes.demo.Cache"


def argument(text):
    return parse_schema(f"f({text}) -> ()").arguments[0]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("int a=9223372036854775807", 2**63 - 1),
        ("int a=-9223372036854775808", -(2**63)),
        ("int a=010", 10),
        ("int a=0x10", 0),
        ("int a=1E3", 1),
        ("int a=.5", 0.5),
        ("int a=1e3", 1000.0),
        ("int a=Mean", 1),
        ("int a=float", 6),
        ("int a=complex", 9),
        ("int a=long", 4),
        ("Layout a=strided", 0),
        ("MemoryFormat a=contiguous_format", 0),
        ("ScalarType? a=half", 5),
        ("float a=0", 0.0),
        ("float a=0x10", 16.0),
        ("float a=1.7976931348623157e308", 1.7976931348623157e308),
        ("float a=-2.2250738585072014e-308", -2.2250738585072014e-308),
        ("float? a=1", 1),
        ("complex a=12", 1j),
        ("Scalar a=2j", 2j),
        ("Scalar a=0.+2.j", 2j),
        ("bool a=True", True),
        ("bool a=False", False),
        ("Tensor a=None", None),
        ("Device a=cuda:0", "cuda:0"),
        ('Device a="cpu"', "cpu"),
        (r'str a="\101\n\\"', "A\n\\"),
        ('str a="""x"y"""', 'x"y'),
        ("int[3] a=2", (2, 2, 2)),
        ("int[4096] a=0", (0,) * 4096),
        ("int[0] a=2", ()),
        ("int[] a=2", 2),
        ("bool[2] a=True", (True, True)),
        ("float[] a=[1, 2.5]", (1.0, 2.5)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_value_of_a_default(text, value):
    assert repr(argument(text).default.value) == repr(value)


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("int a=^9223372036854775808", "64 bits"),
        ("int a=-^9223372036854775809", "64 bits"),
        ("float a=^1e999", "range of a double"),
        ("float a=^1e-320", "range of a double"),
        ("float a=^0x" + "f" * 300, "not a number"),
        ("complex a=^1", "not a number"),
        ("int[4097] a=^0", "limit of 4,096"),
        ("int[]? a=^[1]", "an optional list"),
        ("int a=^[1]", "is not a list"),
        ("int[] a=^None", "cannot have this default"),
        ("str[] a=^[]", "cannot have this default"),
        ("int[2] a=^Mean", "square brackets"),
        ("float[] a=^1.0", "needs a list"),
        ("int[] a=[1, ^1.5]", "does not belong"),
        ("int a=^half", "write a number"),
        ("int? a=^half", "write a number"),
        ("str a=^edge", "put it in quotes"),
        ("Device a=^gpu", "not a device"),
        ('Device a=^"gpu"', "not a device"),
        ("Device a=^1", "not a device"),
        ("Tensor a=^1", "the only default"),
        ("Tensor a=^True", "the only default"),
        ("Storage a=^None", "write `Storage? x=None`"),
        ("t a=^None", "write `t? x=None`"),
        (r'str a=^"\q"', "an escape"),
        (r'str a=^"\377"', "not UTF-8"),
        *((f"int ^{word}", "reserved") for word in ("None", "del", "with")),
        ("..., int ^a", "nothing can follow"),
        ("int a=1, ^...", "cannot have defaults"),
        ("^__torch__.demo.Cache a", "not a custom class"),
        ("^__torch__.torch.classes.Cache a", "not a custom class"),
        (f"^{CACHE}.Entry a", "not a custom class"),
        (f"{CACHE}^(a) a", "cannot have an alias"),
        ("^Tensor.x a", "not a schema type"),
        ("^Cache a", "not a schema type"),
        ("^Dict(str) a", "a key type and a value type"),
        ("^Dict(str, int, int) a", "a key type and a value type"),
        ("^Future(int, int) a", "takes one type"),
        ("Future(int)^(a) a", "cannot have an alias"),
        ("Dict(^int[], int) a", "dictionary's key"),
        ("int^[2][] a", "outermost list"),
        ("int[]^[2][] a", "outermost list"),
        ("int^[2]?[] a", "outermost list"),
        ("(int^[2], int) a", "outermost list"),
        ("Tensor?^(a) a", "annotation first"),
        ("Tensor^() a", "name of a set"),
        ("Tensor[]^(!) a", "name of a set"),
        ("Tensor^(-> a) a", "name of a set"),
        ("Tensor^(a ->) a", "name of a set"),
        ("Tensor^($0) a", "cannot start with `$`"),
        ("Tensor^($0!) a", "cannot start with `$`"),
        ("Tensor^($0|a! -> ) a", "cannot start with `$`"),
        ("Tensor^(a! -> $0) a", "cannot start with `$`"),
        ("^int" + "[]" * 32 + " a", "limit of 32"),
        ("int a, ^=", "expected a type, but found `=`"),
        ("int a=^*", "expected a value"),
        ("int a ^3", "expected `,` or `)`, but found `3`"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refused_argument(marked, words):
    with pytest.raises(SchemaError) as caught:
        argument(marked.replace("^", ""))
    assert words in f"{caught.value} {caught.value.help}"
    assert caught.value.column == len("f(") + marked.index("^") + 1


@pytest.mark.parametrize("text", ["f() -> (..., int)", "f() -> (int, ..., int)", "f.__x() -> ()", "if::f() -> ()"])
def test_a_refused_schema(text):
    with pytest.raises(SchemaError):
        parse_schema(text)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("f(Tensor?(a!)[] a) -> ()", "f(Tensor(a!)?[] a) -> ()"),
        ("f(int[](!)[] a, int[]()[] b) -> ()", "f(int[]![] a, int[][] b) -> ()"),
        ("f(Tensor(*|b|a! -> *) a) -> ()", "f(Tensor(a|b|*! -> *) a) -> ()"),
        ("f(int?? a, Union(int?, None) b) -> ()", "f(int? a, int? b) -> ()"),
        ("f((Tensor(a!), Tensor(b)[]) a) -> ()", "f((Tensor, Tensor[]) a) -> ()"),
        ("f(ScalarType a=half, bool b=True) -> (int)", "f(ScalarType a=half, bool b=True) -> int"),
        ("f(str a='\\001\\037\\177 \"\\t') -> ()", 'f(str a="\\001\\037\\177 \\"\\t") -> ()'),
        *(
            (text, text)
            for text in (
                "f(Union(NoneType, int, str) a, Union(NoneType, int)(a) b, Union(int) c) -> ()",
                "f(Dict(str, int)(a) a, int[2]? b, m.Opaque c, M.Opaque d, tVal e) -> ((int, int))",
                "f(int a=1, int[] b, *, int c) -> (int, int, ...)",
                "f(int a, ...) -> ...",
                "f(int?[2] a, int[][2]? b) -> ()",
                "f(int" + "[]" * 31 + " a) -> ()",
            )
        ),
    ],
)
def test_printing(text, printed):
    assert str(parse_schema(text)) == printed


@pytest.mark.parametrize(
    ("type_", "is_write", "has_tensors"),
    [
        ("Tensor(a)", False, True),
        ("Tensor(a!)?[]?", True, True),
        ("int[](a!)", True, False),
        ("Tensor[][]", False, False),
    ],
)
def test_properties_of_a_type(type_, is_write, has_tensors):
    schema = parse_schema(f"f({type_} a) -> {type_}")
    assert schema.arguments[0].is_write == schema.returns[0].is_write == is_write
    assert holds_tensors(schema.returns[0].type) == has_tensors


def test_every_part_of_a_schema_is_immutable_and_small():
    schema = parse_schema("f(Dict(str, int)? a, int(a)[] b=[1]) -> int")
    types = [part for each in schema.arguments for part in walk(each.type)]
    last = schema.arguments[-1]
    for part in (schema, last, last.default, last.alias, *schema.returns, *types):
        assert not hasattr(part, "__dict__")
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(part, dataclasses.fields(part)[0].name, None)


@pytest.mark.parametrize("text", ["m::f.x(int a, *, int[2] b=[1, 2]) -> (int, int)", "f( int a ) # note\n->()"])
def test_a_valid_schema_does_not_need_lark(text, monkeypatch):
    """Importing Lark takes longer than a whole run."""
    expected = parse_schema(text)
    monkeypatch.delattr("schemachk.schema.grammar.parse_with_lark")
    assert parse_schema.__wrapped__(text) == expected


def test_the_longest_schema():
    text = "f() -> ()".ljust(100_000)
    assert parse_schema(text).name == "f"
    with pytest.raises(SchemaError, match="limit"):
        parse_schema(f"{text} ")
