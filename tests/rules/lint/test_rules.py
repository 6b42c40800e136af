"""Every rule of `lint` has a case that fires it and a near miss."""

import pytest

from schemachk.api.explain import rules_of
from tests.repositories import library

FAKE = 'TORCH_LIBRARY_IMPL(demo, Meta, m) { m.impl("f", f); }\n'
LIB = 'import torch\nlib = torch.library.Library("demo", "FRAGMENT")\n'
CUSTOM = 'import torch\n@torch.library.{}("demo::f", mutates_args=())\ndef f() -> torch.Tensor: ...\n'
OUT = "f.out(Tensor x{}, *, Tensor(a!) out) -> Tensor(a!)"


def cpp(*schemas):
    return {"a.cpp": library(*schemas)}


def kernels(*types):
    impls = (
        f'm.impl("f", c10::{key}, []({each} a) -> bool {{}});'
        for key, each in zip(("kCPU", "kCUDA"), types, strict=False)
    )
    return {"a.cpp": f'TORCH_LIBRARY(demo, m) {{ m.def("f(int a) -> bool"); {" ".join(impls)} }}'}


def calling(code):
    return {**cpp("f(Tensor x, int n=1) -> (int, int)"), "a.py": f"import torch\n{code}\n"}


def with_fake(parameters):
    return calling(f'@torch.library.register_fake("demo::f")\ndef _({parameters}): ...')


# Each has the rule, its severity, a project that breaks it, and a near miss.
CASES = [
    ("call-operator-missing", "error", calling("torch.ops.aten.rilu(x)"), calling("torch.ops.aten.relu(x)")),
    ("call-operator-missing", "warning", calling("torch.ops.demo.g(x)"), calling("torch.ops.other.g(x)")),
    ("call-arguments-mismatch", "error", calling("torch.ops.demo.f(x, m=2)"), calling("torch.ops.demo.f(x, n=2)")),
    ("call-results-mismatch", "error", calling("a, b, c = torch.ops.demo.f(x)"), calling("a, b = torch.ops.demo.f(x)")),
    ("python-kernel-mismatch", "error", with_fake("x, n"), with_fake("x, n=1")),
    ("python-kernel-default-differs", "warning", with_fake("x, n=2"), with_fake("x, n=1.0")),
    (
        "custom-op-refused",
        "error",
        {"a.py": CUSTOM.format("custom_op").replace("f()", "f(x)")},
        {"a.py": CUSTOM.format("custom_op").replace("f()", "f(x: int)")},
    ),
    ("no-result-no-write", "warning", cpp("f(Tensor x) -> ()"), cpp("f(Tensor(a!) x) -> ()")),
    ("cpp-kernel-mismatch", "error", kernels("bool"), kernels("int64_t")),
    ("cpp-kernels-differ", "error", kernels("int64_t", "const int64_t&"), kernels("int64_t", "const long")),
    (
        "namespace-defined-twice",
        "error",
        {"a.cpp": 'TORCH_LIBRARY(demo, m) { m.def("f(Tensor! x) -> ()"); }\nTORCH_LIBRARY(demo, m) {}'},
        {"a.cpp": 'TORCH_LIBRARY(demo, m) { m.def("f(Tensor! x) -> ()"); }\nTORCH_LIBRARY_FRAGMENT(demo, m) {}'},
    ),
    ("schema-invalid", "error", cpp("f(const Tensor& x) -> int"), cpp("f(Tensor x) -> int")),
    ("schema-refused", "error", cpp("f(double x) -> ()"), cpp("f(float x) -> ()")),
    ("namespace-mismatch", "error", cpp("other::f() -> ()"), cpp("demo::f() -> ()")),
    ("default-misread", "warning", cpp("f(int a=0x10) -> ()"), cpp("f(float a=1E3) -> ()")),
    ("default-wrong-type", "warning", cpp("f(int a=None) -> ()"), cpp("f(int? a=None) -> ()")),
    ("default-wrong-type", "warning", cpp("f(int a=1.5) -> ()"), cpp("f(float? a=1) -> ()")),
    ("argument-duplicated", "warning", cpp("f(int a, int a) -> ()"), cpp("f(int a) -> int a")),
    ("alias-unbound", "warning", cpp("f(Tensor x) -> Tensor(a)"), cpp("f(Tensor(a -> *) x) -> Tensor(a)[]")),
    ("alias-write-mismatch", "warning", cpp("f(Tensor(a) x) -> Tensor(a!)"), cpp("f(Tensor(a!) x) -> Tensor(a!)")),
    ("write-undeclared", "warning", cpp("f.out(*, Tensor out) -> ()"), cpp("f.layout(Tensor x) -> int")),
    ("write-undeclared", "warning", cpp("f_(Tensor x) -> ()"), cpp("__and__(Tensor x) -> int")),
    (
        "out-variant-mismatch",
        "warning",
        cpp("f(Tensor x, int n) -> Tensor", OUT.format("")),
        cpp("f(Tensor x, int n) -> Tensor", OUT.format(", int n")),
    ),
    ("out-variant-mismatch", "warning", cpp("f(Tensor x) -> (Tensor, Tensor)", OUT.format("")), cpp(OUT.format(""))),
    (
        "defined-twice",
        "error",
        {**cpp("f() -> ()"), "a.py": LIB + 'lib.define("f() -> ()")'},
        {**cpp("f() -> ()"), "a.py": LIB + 'lib.define("f.x() -> ()")'},
    ),
    (
        "defined-twice",
        "info",
        {**cpp("f() -> ()"), "a.py": LIB + 'if absent():\n  lib.define("f() -> ()")'},
        {"a.py": LIB + 'if a():\n  lib.define("f() -> ()")\nelse:\n  lib.define("f() -> ()")'},
    ),
    (
        "schema-conflict",
        "warning",
        {**cpp("f() -> ()"), "b.cpp": library("f(int a) -> ()")},
        {
            "a.cpp": f"#ifdef A\n{library('f() -> ()')}#endif",
            "b.cpp": f"#if !defined A\n{library('f(int a) -> ()')}#endif",
        },
    ),
    (
        "kernel-without-operator",
        "warning",
        {**cpp("g() -> ()"), "b.cpp": FAKE},
        {**cpp("g() -> ()", "f"), "b.cpp": FAKE + FAKE.replace("demo", "aten")},
    ),
    ("fake-kernel-missing", "info", cpp("f() -> Tensor"), {**cpp("f() -> Tensor"), "b.cpp": FAKE}),
    ("fake-kernel-missing", "info", {"a.py": CUSTOM.format("custom_op")}, {"a.py": CUSTOM.format("triton_op")}),
]


@pytest.mark.parametrize(("rule", "severity", "wrong", "right"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_fires_and_its_near_miss_does_not(lint, rule, severity, wrong, right):
    findings = lint(wrong)
    assert (rule, severity) in [(finding.rule, finding.severity) for finding in findings]
    assert {finding.rule for finding in findings} <= {rule, "fake-kernel-missing"}
    assert {finding.rule for finding in lint(right)} <= {"fake-kernel-missing"} - {rule}


def test_only_an_error_fails_the_run(cli, write):
    schemas = "a::f(int a, int a) -> ()", "a::f(double a) -> ()"
    assert [cli("lint", write("ops.txt", schema)).status for schema in schemas] == [0, 1]


@pytest.mark.parametrize("rule", rules_of("lint"), ids=lambda rule: rule.id)
def test_every_rule_has_a_case_at_its_level_and_an_example(rule):
    assert (rule.id, rule.level) in [case[:2] for case in CASES]
    assert rule.documentation.example and rule.documentation.reason


@pytest.mark.parametrize(
    ("schema", "takes", "refuses"),
    [("f(Dimname d) -> ()", "2.12", "2.13"), ("f(SymBool b) -> ()", "2.9.0", "2.5"), ("f(t x) -> ()", "2.3", "2.4")],
)
def test_the_target_decides(lint, schema, takes, refuses):
    assert "error" not in [finding.severity for finding in lint(cpp(schema), target=takes)]
    assert [finding.severity for finding in lint(cpp(schema), target=refuses)] == ["error"]


def test_a_list_gets_a_finding_for_every_bad_line(cli, write):
    result = cli("lint", write("ops.txt", "a::f(\n# note\na::g() -> ()\na::h(int) -> ()"), "--format", "json")
    assert [finding["location"]["line"] for finding in result.json["findings"]] == [1, 4]


@pytest.mark.parametrize("target", ["torch@1.2", "executorch@1.4"])
def test_a_bad_target(cli, write, target):
    assert "bundled release" in cli("lint", write("ops.txt", "a::f() -> ()"), "--target", target).refusal()
