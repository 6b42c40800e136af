from pathlib import Path

import pytest
import torchgen

from schemachk import parse_schema
from schemachk.api.sources import load_source

FUNCTIONS = """\
- op: add.out
  kernels: &portable
    - {arg_meta: null, kernel_name: demo::add_out}
- func: demo::crop.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  kernels: *portable
"""


def test_native_functions_agree_with_the_code_generator():
    from torchgen.gen import parse_native_yaml

    folder = Path(torchgen.__file__).parent / "packaged" / "ATen" / "native"
    theirs = parse_native_yaml(str(folder / "native_functions.yaml"), str(folder / "tags.yaml")).native_functions
    ours = load_source(folder / "native_functions.yaml").operators
    assert ours.gaps == ()
    assert {operator.schema for operator in ours} == {parse_schema(f"aten::{function.func}") for function in theirs}


def test_an_op_entry_takes_the_schema_of_aten(write):
    operators = load_source(write("functions.yaml", FUNCTIONS)).operators
    assert [(operator.text, operator.location.line) for operator in operators] == [
        ("aten::add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)", 1),
        ("demo::crop.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)", 4),
    ]


@pytest.mark.parametrize("source", ["{}", "{}/functions.yaml"])
@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [("Tensor x,", "Tensor x, int n=1,", "argument-added"), ("add.out", "mul.out", "operator-removed")],
)
def test_executorch_counts_for_its_own_operators(cli, write, tmp_path, source, old, new, rule):
    write("old/functions.yaml", FUNCTIONS)
    write("new/functions.yaml", FUNCTIONS.replace(old, new))
    result = cli("diff", source.format(tmp_path / "old"), source.format(tmp_path / "new"), "--format", "json")
    first = result.json["findings"][0]
    assert (result.status, first["severity"], "executorch" in first["breaks"]["backward"]) == (1, "error", True)
    assert first["rule"].startswith(rule)


def test_other_yaml_is_skipped(scan):
    operators = scan(
        {"a.yaml": "- func: shade\n  kernels: 3", "b.yml": "{{ broken", "c.yaml": "- op: replace\n  path: /a"}
    )
    assert (len(operators), operators.gaps) == (0, ())


BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("- func: [", "not valid YAML"),
        ("- *a", "no anchor"),
        ("[" * 100 + "]" * 100, "limit of 64"),
        (BOMB, "limit of 1,000,000"),
    ],
    ids=range(4),
)
def test_bad_yaml_is_named(cli, write, text, reason):
    assert reason in cli("snapshot", write("native_functions.yaml", text), "--format", "text").refusal()


def test_an_alias_counts_as_the_length_of_its_text(scan):
    operators = scan({"functions.yaml": f"- func: &a {'a' * 90_000}() -> ()\n" + "- func: *a\n" * 1000})
    assert "limit of 1,000,000" in operators.gaps[0].reason
