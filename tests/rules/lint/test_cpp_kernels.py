# ruff: noqa: E501  (each sample of source reads best on one line)
import json

import pytest

from schemachk.config.settings import NO_SETTINGS
from schemachk.loading.declarations import load_declarations
from schemachk.loading.source import CodeOnDisk
from schemachk.rules.lint.cpp_kernels import cpp_kernel_mismatch, cpp_kernels_differ
from schemachk.schema.parser import parse_schema
from tests.support import CASES, ROOT, needs_cases

FIXTURE = ROOT / "fixtures" / "cpp_kernels"
MEASURED = json.loads((FIXTURE / "measured.json").read_text())
SCHEMA = "f(Tensor x, int n) -> Tensor"
GOOD = "at::Tensor f(at::Tensor x, int64_t n)"
BAD = "at::Tensor f(at::Tensor x)"


def source(before, kernel="&f", schema=SCHEMA):
    return f'{before}\nTORCH_LIBRARY(demo, m) {{\nm.def("{schema}");\nm.impl("f", c10::kCPU, {kernel});\n}}\n'


@pytest.fixture
def problems(lint):
    def run(files, rule=cpp_kernel_mismatch):
        return [each for each in lint(files if isinstance(files, dict) else {"a.cpp": files}) if rule.made(each)]

    return run


def declared(path):
    scan = load_declarations([CodeOnDisk(str(path))], NO_SETTINGS)
    return sorted(str(parse_schema(each.text)) for each in scan.declarations), scan.sorted_gaps()


def test_each_way_to_name_a_function_gives_the_schema_that_torch_infers():
    assert declared(FIXTURE) == (sorted(str(parse_schema(text)) for text in MEASURED["forms"]), [])


def known_kernels(group):
    return [kernel for kernel in group["kernels"] if "SymFloat" not in kernel["parameters"]]


@pytest.mark.parametrize("group", MEASURED["groups"], ids=["parameters", "results", "several"])
def test_a_kernel_is_refused_exactly_when_torch_refuses_it(problems, group):
    lines, refused = [], set()
    for number, kernel in enumerate(known_kernels(group)):
        lines.append(f"{kernel['result']} k{number}({kernel['parameters']});\nTORCH_LIBRARY(n{number}, m) {{")
        for index, schema in enumerate(group["schemas"]):
            lines.append(f'm.def("f{index}{schema}", k{number});')
            if schema not in kernel["accepted"]:
                refused.add(f"n{number}::f{index}")
        lines.append("}")
    assert {finding.operator for finding in problems("\n".join(lines))} == refused


@pytest.mark.parametrize("group", MEASURED["groups"], ids=["parameters", "results", "several"])
def test_each_type_is_inferred_as_torch_infers_it(write, group):
    kernels = [kernel for kernel in known_kernels(group) if kernel["inferred"]]
    code = "".join(
        f'{each["result"]} k{n}({each["parameters"]});\nTORCH_LIBRARY(n{n}, m) {{ m.def("f", k{n}); }}\n'
        for n, each in enumerate(kernels)
    )
    expected = sorted(str(parse_schema(f"n{n}::f{each['inferred']}")) for n, each in enumerate(kernels))
    assert declared(write("a.cpp", code)) == (expected, [])


def test_two_kernels_clash_exactly_when_torch_says_so(problems):
    pairs = [pair for group in MEASURED["groups"] for pair in group["pairs"]]
    code = "".join(
        f"{pair['first'][0]} a{n}({pair['first'][1]});\n{pair['second'][0]} b{n}({pair['second'][1]});\n"
        f'TORCH_LIBRARY(n{n}, m) {{ m.def("f{pair["schema"]}"); m.impl("f", c10::kCPU, a{n}); m.impl("f", c10::kMeta, b{n}); }}\n'
        for n, pair in enumerate(pairs)
    )
    found = {(finding.operator, finding.severity) for finding in problems(code, cpp_kernels_differ)}
    assert found == {(f"n{n}::f", "error") for n, pair in enumerate(pairs) if not pair["loads"]}


@needs_cases
def test_the_shared_cases(problems):
    cases = [json.loads(line) for line in (CASES / "agreement" / "cpp.jsonl").read_text().splitlines()]
    calls = (f'm.def("{each["schema"]}"); m.impl("{each["name"]}", {each["registered_as"]});' for each in cases)
    code = ['#include "prelude.h"', *(each["code"] for each in cases), "TORCH_LIBRARY(demo, m) {", *calls, "}"]
    found = problems({"a.cpp": "\n".join(code), "prelude.h": (CASES / "agreement" / "prelude.h").read_text()})
    assert {finding.operator for finding in found} == {each["name"] for each in cases if each["error"]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_finding_is_at_the_function(problems, newline):
    header = "\ufeff#pragma once\n/* a\nb */\nnamespace k {\nAPI_MACRO at::Tensor\nf(at::Tensor x);\n}"
    (finding,) = problems({"a.cpp": source('#include "k.h"', "k::f"), "include/k.h": header.replace("\n", newline)})
    assert (finding.operator, finding.severity, finding.location.line) == ("demo::f", "error", 6)
    assert finding.location.file.endswith("include/k.h")
    assert finding.message == "its CPU kernel `f` takes 1 parameter, but the schema has 2"


WRONG = {
    "one branch": f"#if V >= 12\n{GOOD} {{}}\n#else\n{BAD} {{}}\n#endif",
    "two heads for one body": f"#ifdef A\n{GOOD} {{\n#else\n{BAD} {{\n#endif\n}}",
    "a parameter in a branch": "at::Tensor f(at::Tensor x\n#ifdef A\n, int64_t n\n#endif\n);",
    "an alias in a branch": "#ifdef A\nusing N = int64_t;\n#else\ntypedef double N;\n#endif\nat::Tensor f(at::Tensor, N);",
    "a macro in a branch": "#ifdef A\n#define N int64_t\n#else\n#define N bool\n#endif\nat::Tensor f(at::Tensor, N n);",
    "beside an unknown type": "at::Tensor f(other::Tensor x, double n);",
    "a type that torch lacks": "at::Tensor f(at::Tensor x, int n);",
    "a template": "template <class T> at::Tensor f(at::Tensor x, T n, T m);",
    "after braces in branches": f"namespace {{ void g() {{\n#if A\n for (;;) {{\n#else\n x();\n#endif\n y();\n#if A\n }}\n#endif\n }}\n{BAD};\n}}",
}


@pytest.mark.parametrize("name", WRONG)
def test_a_mismatch_is_reported_once(problems, name):
    assert [finding.severity for finding in problems(source(WRONG[name]))] == ["error"]


SKIPPED = {
    "no declaration": source(""),
    "boxed": source(f"{BAD};", "TORCH_BOX(&f)"),
    "a wrapper": source(f"{BAD};", "make_shim(&f)"),
    "a boxed function": source("void f(StableIValue* stack, uint64_t a, uint64_t b);"),
    "a fallthrough": source(f"{BAD};", "torch::CppFunction::makeFallthrough()"),
    "an unknown type": source("at::Tensor f(at::Tensor x, other::Size n);"),
    "an unknown result": source("other::Pair f(at::Tensor x, int64_t n);"),
    "a class with a name of torch": source(
        "using namespace at;\nnamespace k { struct Device {};\nTensor f(Tensor x, Device n); }", "k::f"
    ),
    "parameters from a macro": source("at::Tensor f(ALL_PARAMETERS);"),
    "more parameters from a macro": source("at::Tensor f(at::Tensor x MORE);"),
    "a parameter pack": source("template <class... T> at::Tensor f(T... all);", "&f<at::Tensor, int64_t>"),
    "perhaps a key set": source("at::Tensor f(other::Keys keys, at::Tensor x, int64_t n);"),
    "overloads": source(f"{BAD};\nat::Tensor f(double x);"),
    "another namespace": source(f"namespace other {{ {BAD}; }}"),
    "a method": source(f"struct S {{ {BAD}; }};"),
    "a later declaration": source("") + f"{BAD};",
    "a variable": source(f"{BAD};\nnamespace k {{ auto f = make(); }}", "k::f"),
    "a local variable": source(f"{BAD};").replace("m.def", "auto f = make();\nm.def"),
    "a name from another project": f"{BAD};\nnamespace k {{\n" + source("using other::f;") + "}",
    "a dead branch": source(f"#if 0\n{BAD};\n#else\n{GOOD};\n#endif"),
    "a loop of aliases": source(
        "using A = B; using B = A; using A = std::tuple<A, A, A>;\nat::Tensor f(at::Tensor x, A n);"
    ),
    "a loop of namespaces": source(
        f"namespace a {{}} namespace b {{ using namespace a; }} namespace a {{ using namespace b; }}\nusing namespace a;\n{GOOD};"
    ),
    "a type that doubles": source(
        "template <class T> using P0 = std::tuple<T, T>;\n"
        + "".join(f"template <class T> using P{n + 1} = P{n}<P{n}<T>>;\n" for n in range(8))
        + "at::Tensor f(at::Tensor x, P8<bool> n);"
    ),
    "a long chain of namespaces": source(
        "".join(f"namespace n{n + 1} {{ using namespace n{n}; }}\n" for n in range(2000))
        + "using namespace n2000;\nat::Tensor f(at::Tensor x, Size n);"
    ),
    "a template file": "{% if a %}\n" + source(f"{BAD};") + "{% endif %}",
}


@pytest.mark.parametrize("name", SKIPPED)
def test_what_cannot_be_resolved_is_skipped(problems, name):
    assert problems(SKIPPED[name]) == []


@pytest.mark.parametrize(
    ("around_function", "around_schema", "severities"),
    [("A", "A", []), ("A", "!A", ["error", "error"]), ("V >= 12", "V > 11", []), ("A", "B", ["warning", "warning"])],
)
def test_branches_of_the_schema_and_of_the_function(problems, around_function, around_schema, severities):
    functions = f"#if {around_function}\n{GOOD};\n#else\n{BAD};\n#endif\n"
    schemas = f'#if {around_schema}\nm.def("{SCHEMA}");\n#else\nm.def("f(Tensor x) -> Tensor");\n#endif\n'
    found = problems(f'{functions}TORCH_LIBRARY(demo, m) {{\n{schemas}m.impl("f", f);\n}}')
    assert [finding.severity for finding in found] == severities


def test_each_file_s_kernel_is_for_its_own_schema(problems):
    files = {"cpu.cpp": source(f"{GOOD};"), "gpu.cpp": source(f"{BAD};", schema="f(Tensor x) -> Tensor")}
    assert problems(files) == problems(files, cpp_kernels_differ) == []


@pytest.mark.parametrize(("key", "severities"), [("CUDA", ["warning"]), ("CPU", [])])
def test_kernels_in_two_files_may_be_in_different_builds(problems, key, severities):
    other = f'at::Tensor g(const at::Tensor& x, int64_t n);\nTORCH_LIBRARY_IMPL(demo, {key}, m) {{ m.impl("f", g); }}'
    found = problems({"a.cpp": source(f"{GOOD};"), "b.cpp": other}, cpp_kernels_differ)
    assert [finding.severity for finding in found] == severities


def test_an_inferred_schema_can_differ_by_build(write):
    code = f'#ifdef A\n{GOOD};\n#else\n{BAD};\n#endif\nTORCH_LIBRARY(demo, m) {{ m.def("f", f); }}'
    schemas = ["demo::f(Tensor _0) -> Tensor _0", "demo::f(Tensor _0, int _1) -> Tensor _0"]
    assert declared(write("a.cpp", code)) == (schemas, [])


@pytest.mark.parametrize("function", ["at::Tensor f(Own x);", f"#ifdef A\n{GOOD};\n#else\nOwn f();\n#endif", ""])
def test_a_schema_that_cannot_be_inferred_in_full_is_unresolved(write, function):
    schemas, (gap,) = declared(write("a.cpp", f'{function}\nTORCH_LIBRARY(demo, m) {{ m.def("f", f); }}'))
    assert schemas == []
    assert "`demo::f` cannot be read: it is inferred from a C++ function" in gap.reason
