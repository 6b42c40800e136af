"""Calls of `torch.ops`: how they are found, when they fail, and when the code is prepared for that."""

import textwrap

import pytest

from tests.repositories import library
from tests.support import case_rows, needs_cases

OPS = library("f(Tensor x, int n=1, *, str mode='a') -> (Tensor, Tensor)", "g.fused(Tensor x) -> Tensor")
WRONG = "torch.ops.demo.f()"


@pytest.fixture
def check(lint):
    """The errors and warnings for some Python files beside the operators, as `file:line rule`."""

    def run(code="", files=None, target="2.13"):
        files = {"ops.cpp": OPS, "a.py": f"import torch\n{textwrap.dedent(code).strip()}\n", **(files or {})}
        found = [each for each in lint(files, target=target) if each.severity != "info"]
        return [f"{each.location.file.rpartition('/')[2]}:{each.location.line} {each.rule}" for each in found]

    return run


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("f(x, 1, 'a')", "passes 3 arguments by position, where the schema takes 2"),
        ("f(n=1)", "gives no value for `x`"),
        ("f(x, m=1)", "passes the unknown keyword `m`"),
        ("f(x, 1, n=1)", "passes `n` twice"),
        ("f(x, -1.5)", "passes a literal `float` for `int n`"),
        ("f(x, None)", "passes None for `int n`"),
        ("f(x, [a, b])", "passes a list for `int n`"),
        ("f(1)", "passes a literal `int` for `Tensor x`"),
        ("f(x, f'{x}')", "passes a literal `str` for `int n`"),
        ("g.default(x)", "its `.default` is used here, but no such definition was found"),
    ],
)
def test_the_message(lint, call, message):
    findings = lint({"ops.cpp": OPS, "a.py": f"import torch\ntorch.ops.demo.{call}\n"})
    assert [each.message.removeprefix("this call ") for each in findings if each.severity != "info"] == [message]


@pytest.mark.parametrize(
    "code",
    [
        "import torch as th\nth.ops.demo.f()",
        "from torch import nn, ops\nops.demo.f()",
        "from torch import ops as o\no.demo.f()",
        "ops = torch.ops.demo\ndef run():\n    ops.f()",
        "a = torch.ops\nb = a.demo\nc = b.f.default\nc()",
        "op: Callable = (\n    torch.ops.demo.f\n)\nop()",
        "op = torch._dynamo.disallow_in_graph(torch.ops.demo.f)\nop()",
        "def run():\n    op = torch.ops.demo.g\n    op(x)\n    op = torch.ops.demo.f\n    op()",
        "class A:\n    def __init__(self):\n        self.op = torch.ops.demo.f\n    def run(self):\n        self.op()",
        "class A:\n    op = torch.ops.demo.f\nA.op()",
        "getattr(torch.ops.demo, 'f')()",
        "if x.is_cuda:\n    torch.ops.demo.f()",
        "def run(has_bias):\n    if has_bias:\n        torch.ops.demo.f()",
        "try:\n    pass\nexcept ValueError:\n    pass\ntorch.ops.demo.f()",
        "print([g(torch.ops.demo.f()[0].sum()) for x in xs])",
        "match x:\n    case 1:\n        torch.ops.demo.f()",
    ],
)
def test_a_call_is_found(check, code):
    assert check(code) == [f"a.py:{code.count(chr(10)) + 2} call-arguments-mismatch"]


@pytest.mark.parametrize(
    "code",
    [
        "torch.ops.demo.f(*xs)",
        "torch.ops.demo.f(x, 1, 2, **options)",
        "torch.ops.other.f()",
        "torch.ops.load_library('x.so')\ntorch.ops.demo.f.overloads()\ntorch.ops.demo.f.default._schema",
        "torch.ops.demo.added = print",
        "# torch.ops.demo.f()\n'torch.ops.demo.f()'",
        "op = torch.ops.demo.f\nif fast:\n    op = print\nop()",
        "op = torch.ops.demo.f\ndef run(op):\n    op()",
        "op = torch.ops.demo.f\n[op() for op in others]\nlambda op: op()",
        "op = torch.ops.demo.f\ndef swap():\n    global op\n    op = print\ndef run():\n    op()",
        "op = functools.partial(torch.ops.demo.f, x)\nop()",
        "class A:\n    op = torch.ops.demo.f\n    def run(self):\n        self.op()\nclass B(A):\n    op = print",
        "import tensorflow as tf\ntf.ops.demo.f()",
        "a, *rest = torch.ops.demo.f(x)\na, b, c = torch.ops.demo.g(x)",
        f"if hasattr(torch.ops.demo, 'new'):\n    pass\nelse:\n    {WRONG}",
        f"HAS_NEW = hasattr(torch.ops.demo, 'new')\ndef run():\n    return HAS_NEW and {WRONG}",
        f"def is_new():\n    return torch.__version__ >= '2.5'\nx = {WRONG} if is_new() else None",
        f"from compat import TORCH_2_7\nif TORCH_2_7:\n    {WRONG}",
        f"def run():\n    if not hasattr(torch.ops.demo, 'new'):\n        return\n    {WRONG}",
        f"try:\n    {WRONG}\nexcept RuntimeError:\n    {WRONG}",
        f"with pytest.raises(RuntimeError):\n    {WRONG}",
        f"self.assertRaises(RuntimeError, lambda: {WRONG})",
        f"@unittest.skipIf(not torch_version_at_least('2.9'), '')\nclass A:\n    def test(self):\n        {WRONG}",
    ],
)
def test_nothing_is_reported(check, code):
    assert check(code) == []


@pytest.mark.parametrize(
    "use",
    [
        "from lib.impl import ns; ns.f()",
        "from lib import crop; crop()",
        "from lib import crop as c; c()",
        "import lib; lib.crop()",
        "from lib import *; crop()",
        "from lib import impl; impl.crop()",
    ],
)
def test_an_alias_from_another_file(check, use):
    impl = "import torch\nns = torch.ops.demo\ncrop = torch.ops.demo.f.default\n"
    files = {"lib/impl.py": impl, "lib/__init__.py": "from .impl import *\n", "use.py": use}
    assert check(files=files) == ["use.py:1 call-arguments-mismatch"]
    assert check(files={**files, "lib/impl.py": "def crop(): ...\nns = None\n", "other.py": impl}) == []


def test_a_missing_operator_is_reported_where_it_is_looked_up(check):
    assert check("op = torch.ops.demo.h\nop(x)\nop(x)") == ["a.py:2 call-operator-missing"]


@pytest.mark.parametrize(
    ("definition", "call"),
    [
        ("m.def(name());", "h(x)"),
        ('m.def("f." + name() + "() -> int");', "f()"),
        ('\n#ifdef A\nm.def("h() -> int");\n#else\nm.def("h(int n) -> int");\n#endif\n', "h(1)"),
        ('m.def("f.empty() -> int");', "f()"),
    ],
)
def test_another_declaration_can_explain_a_call(check, definition, call):
    assert check(f"torch.ops.demo.{call}") != []
    assert check(f"torch.ops.demo.{call}", {"more.cpp": f"TORCH_LIBRARY_FRAGMENT(demo, m) {{ {definition} }}"}) == []


@pytest.mark.parametrize(
    ("code", "works", "fails", "rule"),
    [
        ("torch.ops.aten.rms_norm(x, [1])", "2.5", "2.1", "call-operator-missing"),
        ("torch.ops.aten.qr.default", "2.13", "2.16", "call-operator-missing"),
        (
            "torch.ops.aten.scaled_dot_product_attention(q, k, v, enable_gqa=True)",
            "2.5",
            "2.4",
            "call-arguments-mismatch",
        ),
    ],
)
def test_the_target_decides_about_torch(check, code, works, fails, rule):
    assert (check(code, target=works), check(code, target=fails)) == ([], [f"a.py:2 {rule}"])


def test_an_out_variant_of_an_operator_from_elsewhere(check):
    ops = library("q.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
    assert check("torch.ops.demo.q(x)", {"ops.cpp": ops}) == ["a.py:2 call-arguments-mismatch"]
    files = {"ops.cpp": ops.replace("demo", "quantized_decomposed")}
    assert check("torch.ops.quantized_decomposed.q(x)", files) == []


def test_an_operator_with_a_fake_and_no_source_is_in_a_compiled_library(check):
    code = """
        torch.library.define("demo::own", "() -> int")
        torch.library.register_fake("demo::built", lambda: 1)
        torch.ops.demo.built()
        torch.ops.demo.absent()
    """
    assert check(code, {"ops.cpp": ""}) == ["a.py:3 kernel-without-operator", "a.py:5 call-operator-missing"]


def test_a_project_that_only_calls_torch_is_checked(cli, write):
    result = cli("lint", write("a.py", "import torch\ntorch.ops.aten.add(x, 1)\n"))
    assert (result.status, "0 operators and 1 call site checked" in result.out) == (0, True)


@pytest.mark.parametrize("save", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text])
def test_line_endings_and_a_byte_order_mark(check, save):
    files = {"b.py": save("import torch\nop = torch.ops.demo.f\n"), "c.py": save("from b import (\n  op,\n)\nop()\n")}
    assert check(files=files) == ["c.py:4 call-arguments-mismatch"]


def test_a_file_with_calls_that_cannot_be_parsed_is_unresolved(cli, write, tmp_path):
    write("ops.cpp", OPS)
    write("a.py", "torch.ops.demo.f(x\n")
    (gap,) = cli("lint", tmp_path, "--format", "json").json["unresolved"]
    assert gap["location"]["file"].endswith("a.py") and "calls in this file were not checked" in gap["reason"]


@needs_cases
def test_the_measured_cases(check):
    def is_reported(row):
        schema = row["schema"].replace('"', '\\"')
        return bool(check(files={"ops.cpp": library(schema), "a.py": row["code"]}))

    rows = case_rows("agreement/python.jsonl")
    assert [row["name"] for row in rows if is_reported(row) != bool(row["error"])] == []
