"""Function bodies that are parsed late give the same tree, and their errors are still reported."""

import ast

import pytest

from schemachk.sources.python.file_calls import read_calls, relevant_lines
from schemachk.sources.python.lazy_bodies import FunctionDef, parse_lazily

BODY = "    value = compute(value, 1, 2, 3)\n" * 8
FILLER = f"\ndef filler(\n    value: int = 1,\n) -> int:\n{BODY}" * 20


def outline(tree):
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.expr))
    return ast.unparse(tree), [(node.lineno, node.col_offset, node.end_lineno) for node in nodes]


@pytest.mark.parametrize(
    ("code", "is_lazy"),
    [
        ("class A:\n    def f(self):\n" + BODY.replace("    v", "        v") + "    x = 1\n", True),
        (f'TEXT = """\ndef f():\n{BODY}"""\n', True),
        (f'def f():\n{BODY}    text = """\nat the margin\n"""\n', True),
        (f"def f():\n{BODY}# at the margin\n    return 1\n", True),
        (f'def f():\n{BODY}    return "one \\\nline"\n', True),
        (f"def f():\n{BODY}    # not continued \\\nx = 1\n", True),
        (f"def f():\n{BODY}    return [\n1]\n", False),
    ],
)
@pytest.mark.parametrize("is_needed", [None, lambda first, last: first <= 20 <= last])
def test_the_tree_is_the_same(code, is_lazy, is_needed):
    errors = []
    tree = parse_lazily(FILLER + code, errors, is_needed)
    assert isinstance(tree.body[0], FunctionDef) == is_lazy
    assert (outline(tree), errors) == (outline(ast.parse(FILLER + code)), [])


def test_an_error_in_a_body_that_registers_is_a_gap(scan):
    code = f'import torch\n{FILLER}\ndef register():\n{BODY}    torch.library.define("demo::f", "() -> int"\n'
    (gap,) = scan({"a.py": code}).gaps
    assert (gap.location.line, "not valid Python" in gap.reason) == (code.count("\n"), True)


def test_a_body_is_not_parsed_for_an_operator_in_its_decorator():
    text = f"import torch\n{FILLER}\n@register(torch.ops.demo.crop)\ndef crop(value):\n{BODY}"
    relevant = relevant_lines(text, ["ops"])
    tree = parse_lazily(text, [], relevant.has_one)
    (use,) = read_calls(tree, text, relevant).uses
    assert use.reference.names == ("torch", "ops", "demo", "crop")
    assert "body" not in vars(tree.body[-1])
