import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemachk import Error, SchemaError, parse_schema
from schemachk.runtimes.releases import bundled_schemas
from schemachk.schema.grammar import compile_tables, parse_with_lark
from schemachk.schema.table_parser import Declined, TableParser, checksum, grammar_file
from tests.schema.strategies import schemas


def test_structure():
    schema = parse_schema("demo::crop.out(Tensor x, int n=2, *, Tensor(a!) out) -> Tensor(a!)")
    assert (schema.name, schema.namespace, schema.overload) == ("demo::crop.out", "demo", "out")
    x, n, out = schema.arguments
    assert (x.name, str(x.type), x.default, x.kwarg_only) == ("x", "Tensor", None, False)
    assert n.default.value == 2
    assert out.is_out and out.is_write and schema.returns[0].is_write
    with pytest.raises(dataclasses.FrozenInstanceError):
        schema.name = "other"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("float e=1e-5", "float  e = 0.00001"),
        ("ScalarType d=bfloat16", "ScalarType d=15"),
        ("int[2] p=0", "int[2] p=[0,0]"),
        ("str s='a'", 'str s="a"'),
        ("Tensor(a|b) x", "Tensor(b|a -> a|b) x"),
        ("Tensor! x", "Tensor($3! -> ) x"),
        ("Dimname[] n", "str[] n"),
        ("Union(int, str) u", "Union(str, int, int) u"),
        ("Union(int, NoneType) u", "int? u"),
    ],
)
def test_spelling_is_no_difference(one, other):
    assert len({parse_schema(f"f({one}) -> ()"), parse_schema(f"f({other})->()")}) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Scalar a=1", "Scalar a=1.0"),
        ("Scalar a=1", "Scalar a=True"),
        ("int? a", "int? a=None"),
        ("Tensor! x", "Tensor(a!) x"),
        ("Tensor(a!)[] x", "Tensor[](a!) x"),
    ],
)
def test_meaning_is_a_difference(one, other):
    assert parse_schema(f"f({one}) -> ()") != parse_schema(f"f({other}) -> ()")


@pytest.mark.parametrize(
    ("marked", "said"),
    [
        ("f(^Tensr x) -> ()", "write `Tensor`"),
        ("f(const Tensor^& x) -> ()", "C++ type"),
        ("f(at^::Tensor x) -> ()", "C++ type"),
        ("f(x^: Tensor) -> ()", "type first"),
        ("f(^Optional[Tensor] x) -> ()", "`Tensor?`"),
        ("f(Tensor x,^) -> ()", "comma"),
        ("f(Tensor x ^Tensor y) -> ()", "comma is missing"),
        ("f(Tensor^) -> ()", "a type and a name"),
        ("f(Tensor x)^", "return type is missing"),
        ("f(Tensor x) -> Tensor^, Tensor", "parentheses"),
        ("f(Tensor x) ^=> Tensor", "expected `->`"),
        ("f(int a=1, int ^b) -> ()", "no default"),
        ("f(int ^in) -> ()", "reserved"),
        ("f(bool a=^true) -> ()", "write `True`"),
        ("f(double a=^1.0) -> ()", "write `float`"),
        ('f(str a=^"open) -> ()', "never closed"),
        ("f(int[2] a=^(1, 1)) -> ()", "square brackets"),
        ("f() -> NoneType(a)^?", "cannot be optional"),
        ("f.^default() -> ()", "overload name"),
        ("^", "empty"),
    ],
)
def test_an_error_points_at_the_mistake_and_names_it(marked, said):
    with pytest.raises(SchemaError) as caught:
        parse_schema(marked.replace("^", ""))
    assert caught.value.column == marked.index("^") + 1
    assert said in f"{caught.value} {caught.value.help}"


@pytest.mark.parametrize(
    "arguments",
    ["int" + "[]" * 9000 + " x", "(" * 9000 + "int" + ")" * 9000 + " x", "int[999999999] x=1", "int x, " * 20_000],
    ids=["lists", "tuples", "repeat", "length"],
)
def test_limits(arguments):
    with pytest.raises(Error, match="limit"):
        parse_schema(f"f({arguments}) -> ()")


@given(schemas(), st.integers(0, 120), st.integers(0, 3), st.text("()[],*\"'#=!?-> .:\\\n$a1é", max_size=3))
def test_a_damaged_schema_is_read_alike_in_pieces_and_whole(text, start, length, inserted):
    def outcome(parse):
        try:
            return parse(text[:start] + inserted + text[start + length :])
        except SchemaError as error:
            return str(error)

    assert outcome(parse_schema) == outcome(parse_with_lark)


def test_the_stored_tables_are_those_of_the_grammar():
    """After a change to the grammar, run scripts/compile_grammar.py."""
    assert json.loads(grammar_file("schema.tables.json"))["checksum"] == checksum()


def test_freshly_compiled_tables_parse_as_lark_does():
    fresh = TableParser(compile_tables())
    for text in sorted(bundled_schemas())[::10]:
        assert fresh.parse(text, "schema") == parse_with_lark(text)


def test_tables_that_are_out_of_date_are_not_used():
    with pytest.raises(Declined):
        TableParser(compile_tables() | {"checksum": 0}).parse("f() -> ()", "schema")
