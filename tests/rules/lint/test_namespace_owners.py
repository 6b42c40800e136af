import pytest

from schemachk.rules.lint.namespace_owners import namespace_defined_twice


def block(name, macro="TORCH_LIBRARY", namespace="demo"):
    return f'{macro}({namespace}, m) {{ m.def("{name}(Tensor! x) -> ()"); }}\n'


def setup(*extensions):
    return "\n".join(f"CppExtension({name!r}, {sources!r})" for name, *sources in extensions)


TWO_FILES = {"a.cpp": block("f"), "b.cpp": block("g")}
PYTHON = 'import torch\n{}lib = torch.library.Library("demo", "{}")\n'
CASES = {
    "one file": ({"a.cpp": block("f") + block("g")}, "error"),
    "the stable ABI": ({"a.cpp": block("f") + block("g", "STABLE_TORCH_LIBRARY")}, "error"),
    "a fragment": ({"a.cpp": block("f") + block("g", "TORCH_LIBRARY_FRAGMENT")}, None),
    "two namespaces": ({"a.cpp": block("f") + block("g", namespace="other")}, None),
    "two branches": ({"a.cpp": f"#ifdef A\n{block('f')}#else\n{block('g')}#endif"}, None),
    "two tests": ({"a.cpp": f"#ifdef A\n{block('f')}#endif\n#ifdef B\n{block('g')}#endif"}, "warning"),
    "two files": (TWO_FILES, "warning"),
    "files for two builds": ({"cpu.cpp": block("f"), "gpu.cpp": block("f")}, "info"),
    "one extension": ({**TWO_FILES, "setup.py": setup(("_C", "a.cpp", "b.cpp"))}, "error"),
    "a choice of files": ({**TWO_FILES, "setup.py": "CppExtension('_C', ['a.cpp'] if x else ['b.cpp'])"}, "warning"),
    "two extensions": ({**TWO_FILES, "setup.py": setup(("_A", "a.cpp"), ("_B", "b.cpp"))}, "warning"),
    "two builds of an extension": ({**TWO_FILES, "setup.py": setup(("_C", "a.cpp"), ("_C", "b.cpp"))}, None),
    "C++ and Python": ({"a.cpp": block("f"), "a.py": PYTHON.format("", "DEF")}, "error"),
    "a guard in Python": ({"a.cpp": block("f"), "a.py": PYTHON.format("if absent(): ", "DEF")}, "info"),
    "a fragment in Python": ({"a.cpp": block("f"), "a.py": PYTHON.format("", "FRAGMENT")}, None),
}


@pytest.mark.parametrize("name", CASES)
def test_two_owners(lint, name):
    files, severity = CASES[name]
    found = [(each.operator, each.severity) for each in lint(files) if namespace_defined_twice.made(each)]
    assert found == ([("demo::*", severity)] if severity else [])


def test_unrelated_projects_do_not_conflict(lint):
    files = {}
    for folder, result in (("one", "bool"), ("two", "float")):
        files[f"{folder}/setup.py"] = setup((f"{folder}._C", "ops.cpp"))
        files[f"{folder}/ops.cpp"] = f'TORCH_LIBRARY(TORCH_EXTENSION_NAME, m) {{ m.def("f() -> {result}"); }}'
    files["one/ops.cpp"] += '\nbool f();\nTORCH_LIBRARY_IMPL(_C, CPU, m) { m.impl("f", f); }'
    assert lint(files) == []
