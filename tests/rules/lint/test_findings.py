"""Exactly what `lint` reports for small projects, each close to the line between a finding and none."""

import pytest

from schemachk import parse_schema
from schemachk.domain.declarations import Declaration, Target
from schemachk.location import Location
from schemachk.rules.lint.apply import lint_project
from schemachk.rules.lint.features import features_of
from tests.repositories import library

LIB = 'import torch\nlib = torch.library.Library("{}", "FRAGMENT")\n'
CUSTOM = '@torch.library.custom_op("demo::f", mutates_args=())\ndef f() -> None: ...\n'
DEFINE = LIB.format("demo") + 'lib.define("f() -> ()")\n'
GUARDED = LIB.format("demo") + 'if absent():\n  lib.define("f() -> ()")\n'
CPP = library("f() -> ()")
YAML = "- func: demo::f() -> ()\n"
OUT = "*, Tensor(a!) out"


def kernel(name, key="CPU", namespace="demo"):
    return f"TORCH_LIBRARY_IMPL({namespace}, {key}, m) {{ m.impl({name}, f); }}\n"


@pytest.mark.parametrize(
    ("schemas", "expected"),
    [
        ("f(int a=1, int b, int c)", ["schema-invalid"]),
        (
            "f(double a, long b, double c)",
            ["schema-refused type variable: double", "schema-refused type variable: long"],
        ),
        ("f(int[] a=1, int[] b=[1])", ["schema-refused printed list default: a"]),
        ('f(Device a=cpu, Device b="cpu", Device? c=None)', ["schema-refused printed device: a"]),
        ("f(int a, int b=1E3, int[] c=[1, 0x10], int d=10)", ["default-misread b", "default-misread c"]),
        ('f(str a="0x10", float b=0x10)', []),
        ("f(int a, int[] b=[1], bool c=1, str d=None)", ["default-wrong-type c", "default-wrong-type d"]),
        ("f(Scalar a=True, Device? b=None, Generator? c=1)", []),
        ("f(int a, int b, int a, int a)", ["argument-duplicated a"]),
        ("f(Tensor(a) x) -> (Tensor(a), Tensor(b), Tensor(*))", ["alias-unbound b"]),
        ("f(Tensor(a -> b) x, Tensor(c)? y) -> (Tensor(a), Tensor(b), Tensor(c))", []),
        ("f(Tensor(b!) w, Tensor(a) x, Tensor(a) y) -> Tensor(a!)", ["alias-write-mismatch x"]),
        ("f(Tensor(a) x, Tensor(a!) y) -> Tensor(a!)", []),
        ("f(Tensor(*) x, Tensor y) -> Tensor(*!)", []),
        ("f(Tensor(a) x) -> Tensor(a)", []),
        ("f.Scalar_out(Tensor x, *, Tensor out)", ["write-undeclared"]),
        ("f_(Tensor?[] x)", ["write-undeclared"]),
        ("f_(int x); g_(str x); h_(Tensor(a!) x); i.out(int x)", []),
        (f"f.Scalar(int a) -> Tensor; f.Scalar_out({OUT})", ["out-variant-mismatch"]),
        (f"f.Scalar(int a) -> Tensor; f.other() -> Tensor; f.Scalar_out({OUT})", []),
        (f"f(int a) -> Tensor; f.Scalar_out({OUT}); f.out({OUT})", ["out-variant-mismatch"]),
        (f"f(int a) -> Tensor; f.into({OUT}); f.out(Tensor(a!) out)", []),
        (f"f() -> (Tensor, int); f.out({OUT}) -> (Tensor(a!), int)", []),
        (f"f() -> (Tensor, Tensor, int); f.out({OUT}) -> (Tensor(a!), int)", ["out-variant-mismatch"]),
        (f"f() -> (Tensor, Tensor); f.one() -> Tensor; f.out({OUT})", []),
        (f"f() -> Tensor; f.out({OUT}, Tensor(b!) more)", []),
        ("f(); f()", ["defined-twice ops.txt"]),
        ("f(); f(int a)", ["schema-conflict m::f(int a) -> ()"]),
    ],
)
def test_rule_and_detail(lint, schemas, expected):
    lines = [
        f"m::{schema}" if " -> " in schema[schema.find(")") :] else f"m::{schema} -> ()"
        for schema in schemas.split("; ")
    ]
    findings = lint({"ops.txt": "\n".join(lines)}, "ops.txt")
    assert [f"{finding.rule} {finding.detail or ''}".strip() for finding in findings] == expected


@pytest.mark.parametrize(
    ("schema", "target", "advice"),
    [
        ("f.out(Tensor x, *, Tensor output, Tensor y) -> ()", "2.13", "write `*, Tensor(a!) output`"),
        ("f.out(Tensor x, Tensor y, Tensor z, Tensor w) -> ()", "2.13", "write `*, Tensor(a!) w`"),
        ("f_(int n, Tensor x, Tensor y) -> ()", "2.13", "write `Tensor(a!) x`"),
        ("f(torch.dtype d) -> ()", "2.13", "write `ScalarType`"),
        ("f(double d) -> ()", "2.3", "write `float`; the kernel still receives a C++ double"),
        ("f(zzz d) -> ()", "2.3", "name the type"),
        ("f(Tensr x) -> ()", "2.13", "write `Tensor`"),
        ("f(ScalarType d=bfloat16) -> ()", "2.1", "write its number, 15"),
        ("f(SymBool b) -> ()", "2.1", "avoid it, or choose another --target"),
    ],
)
def test_the_fix(lint, schema, target, advice):
    assert [finding.fix for finding in lint({"a.cpp": library(schema)}, target=target)] == [advice]


@pytest.mark.parametrize(
    ("schema", "is_used"),
    [
        ("f(Tensor! x) -> ()", True),
        ("f() -> Tensor!", True),
        ("f(Tensor(a!) x) -> ()", False),
        ('f(str s="a!b") -> ()', False),
    ],
)
def test_the_shorthand_for_a_write_is_recognised(schema, is_used):
    assert ("anonymous write" in [use.feature for use in features_of(parse_schema(schema), schema)]) == is_used


def test_a_type_variable_that_the_target_accepts_is_a_warning(lint):
    assert [finding.severity for finding in lint({"a.cpp": library("f(t x) -> ()")}, target="2.3")] == ["warning"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.cpp": CPP + CPP}, ["error"]),
        ({"a.cpp": CPP, "b.cpp": CPP}, ["warning"]),
        ({"a.cpp": library('f() -> ()"); m.def("f()->()')}, []),
        ({"a.cpp": CPP, "b.cpp": CPP + CPP}, ["error", "warning"]),
        ({"a.cpp": f"{CPP}#ifdef A\n{CPP}#endif\n"}, ["warning"]),
        ({"a.cpp": f"#ifdef A\n{CPP}{CPP}#endif\n"}, ["error"]),
        ({"a.cpp": f"#ifdef A\n{CPP}#else\n{CPP}#endif\n"}, []),
        ({"a.cpp": f"#ifdef A\n{CPP}#endif\n", "b.py": DEFINE}, ["warning"]),
        ({"a.cpp": CPP, "b.py": DEFINE}, ["error"]),
        ({"a.py": DEFINE, "b.cpp": CPP}, ["error"]),
        ({"a.cpp": CPP, "b.py": GUARDED}, ["info"]),
        ({"a.py": "import torch\n" + CUSTOM + CUSTOM}, []),
        ({"a.py": DEFINE + CUSTOM}, ["error"]),
        ({"a.cpp": CPP, "custom_ops.yaml": YAML}, []),
        ({"a.py": DEFINE, "b/custom_ops.yaml": YAML}, []),
        ({"z.py": DEFINE, "b/custom_ops.yaml": YAML}, []),
        ({"custom_ops.yaml": YAML + YAML}, ["warning"]),
        ({"a/custom_ops.yaml": YAML, "b/custom_ops.yaml": YAML}, ["info"]),
    ],
)
def test_how_certain_a_second_definition_is(lint, files, expected):
    findings = lint(files)
    assert [(finding.rule, finding.severity) for finding in findings] == [("defined-twice", each) for each in expected]


def test_a_schema_in_code_needs_a_namespace(lint):
    (finding,) = lint({"a.py": 'import torch\ntorch.library.define("f", "() -> ()")'})
    assert (finding.rule, finding.message) == ("namespace-mismatch", "this operator has no namespace")
    assert not lint({"ops.txt": "f() -> ()"}, "ops.txt")


@pytest.mark.parametrize(
    ("kernels", "is_reported"),
    [
        (kernel('"f"'), True),
        (kernel('"f"', "Meta"), False),
        (kernel('"f"', "CompositeExplicitAutograd"), False),
        (kernel('"f"') + kernel("name()", "Meta"), False),
        (kernel('"f"') + kernel("name()", "CUDA"), True),
    ],
)
def test_what_counts_as_a_fake_kernel(lint, kernels, is_reported):
    findings = lint({"a.cpp": library("f() -> (int, Tensor[])") + kernels})
    assert [finding.rule for finding in findings] == (["fake-kernel-missing"] if is_reported else [])


def python_project(namespace, kernel_name, imports=""):
    return imports + LIB.format(namespace) + f'lib.define("crop_v1() -> ()")\nlib.impl("{kernel_name}", f, "CPU")\n'


COMPUTED = "TORCH_LIBRARY_FRAGMENT(demo, m) { m.def(schema()); }\n"


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"a.cpp": library("g() -> ()").replace("demo", "vllm") + kernel('"f"', namespace="vllm")}, ["vllm::f"]),
        ({"a.py": python_project("host", "pad")}, ["host::pad"]),
        # A plugin gives kernels to the operators of the package that it imports.
        ({"a.py": python_project("host", "pad_v1", "from host.utils import x\n")}, []),
        ({"a.py": python_project("host", "crop_v2", "\ufeffimport host\r\n")}, []),
        ({"a.py": python_project("host", "corp_v1", "import host\n")}, ["host::corp_v1"]),
        ({"a.py": python_project("host", "crops_v1", "import host\n")}, ["host::crops_v1"]),
        # These import their own code.
        ({"host/a.py": python_project("host", "pad", "import host\n")}, ["host::pad"]),
        ({"a.py": python_project("host", "pad", "import host\n"), "host/__init__.py": ""}, ["host::pad"]),
        ({"a.py": python_project("demo", "pad", "import demo\n"), "a.cpp": CPP}, ["demo::pad"]),
        ({"a.py": python_project("aten", "pad")}, []),
        ({"a.cpp": CPP + kernel('"g"', namespace="other")}, []),
        # A schema that could have any name explains a kernel only in a file that also computes names.
        ({"a.cpp": CPP + COMPUTED + kernel('"g"')}, ["demo::g"]),
        ({"a.cpp": CPP + COMPUTED + kernel('"g"') + kernel("name()")}, []),
        ({"a.cpp": CPP + kernel('"g"') + kernel("name()")}, ["demo::g"]),
    ],
)
def test_whose_operator_a_kernel_is_for(lint, files, names):
    assert [(finding.rule, finding.operator) for finding in lint(files)] == [
        ("kernel-without-operator", name) for name in names
    ]


def test_a_kernel_without_an_operator_is_reported_at_its_first_registration(lint):
    (finding,) = lint({"a.cpp": CPP, "b.cpp": kernel('"g"') + kernel('"g"', "CUDA")})
    assert (finding.location.line, finding.schema) == (1, None)


def test_only_the_chosen_operators_are_checked():
    declarations = [
        Declaration(name, f"{name}(int a, int a) -> ()", Location("ops.txt"), "list") for name in ("m::f", "m::g.x")
    ]
    findings = lint_project(declarations, [], [], (), Target("torch", frozenset()), only={"m::g"})
    assert [finding.operator for finding in findings] == ["m::g.x"]


def test_an_invalid_schema_does_not_hide_the_next(lint):
    findings = lint({"a.cpp": library("f(", "g(double x) -> ()") + kernel('"f"')})
    assert [(finding.operator, finding.schema) for finding in findings] == [
        ("demo::f", "demo::f("),
        ("demo::g", "demo::g(double x) -> ()"),
    ]
