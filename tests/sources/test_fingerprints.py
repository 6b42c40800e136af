# ruff: noqa: E501  (each sample of source reads best on one line)
"""A gap's fingerprint changes when the code that could not be read changes, and only then."""

import pytest

from schemachk.sources.cpp.inert_edits import is_inert_edit, may_be_included
from schemachk.sources.trees import MAX_SOURCE_BYTES

HEAD = 'import torch\nlib = torch.library.Library("demo", "FRAGMENT")\n'
WRAPPER = HEAD + "def op(f):\n    lib.define(f.__name__ + build(f))\n    return f\n"
BROKEN = "def broken(:\n"


def block(body, before=""):
    return f'{before}\nTORCH_LIBRARY(demo, m) {{\n{body}\nm.def("other(int HARMLESS) -> ()");\n}}\n'


# In each project, renaming MATTERS can change an operator that cannot be read. Renaming HARMLESS cannot.
PROJECTS = {
    "template text": {"a.cpp": block('m.def("f_{{ x }}({{ y | join(", ") }}, int MATTERS) -> ()");')},
    "template test": {"a.cpp": block('m.def("f("\n{%- if MATTERS %}\n"int a"\n{%- endif %}\n") -> ()");')},
    "template variable": {"a.cpp": block('{% set b = "(" + a %}\nm.def("f{{ b }}) -> ()");', '{% if MATTERS %}{% set a = "int a" %}{% endif %}\n{% set c = HARMLESS %}')},
    "template loop": {"a.cpp": '{% for ns in ["MATTERS"] %}\nTORCH_LIBRARY_FRAGMENT({{ ns }}, m) {\n{# HARMLESS #}m.def("f() -> ()");\n}\n{% endfor %}'},
    "template macro": {"a.cpp": block('m.def("f({{ args() }}) -> ()");', "{% macro args() %}int MATTERS{% endmacro %}")},
    "template import": {"a.cpp": block('m.def("f({{ args() }}) -> ()");', '{% from "m.jinja" import args %}'), "m.jinja": "{% macro args() %}int MATTERS{% endmacro %}"},
    "template include": {"a.cpp": block('{% include "defs.txt" %}'), "defs.txt": 'm.def("MATTERS() -> ()");'},
    "template statement": {"a.cpp.j2": block("{{ MATTERS }}")},
    "cmake template": {"a.cpp.in": block('m.def("f_@KIND@(int MATTERS) -> ()");')},
    "python template": {"a.py.jinja": HEAD + '{% if x %}\nlib.define("f(int MATTERS) -> ()")\n{% endif %}'},
    "yaml template": {"functions.yaml.j2": "{% if x %}\n- func: f(int MATTERS) -> ()\n{% endif %}"},
    "inferred": {"a.cpp": block('m.def("f", &f);', "int f(MATTERS x) { return HARMLESS; }")},
    "inferred from a header": {"a.cpp": block('m.def("f", &ns::f);', '#include "a.h"'), "a.h": "namespace ns {\nint f(MATTERS x = {});\nint g(HARMLESS x);\n}"},
    "inferred from a lambda": {"a.cpp": block('m.def("f", [](MATTERS x) { return HARMLESS; });')},
    "local variable": {"a.cpp": block('std::string s = "f(";\ns += "int MATTERS) -> ()";\nm.def(s.c_str(), &HARMLESS);')},
    "loop": {"a.cpp": block('for (auto n : {"a", "MATTERS"}) { m.def((n + tail).c_str()); }')},
    "function in another file": {"a.cpp": block("m.def(make());", "const char* make();"), "b.cpp": 'const char* make() { return "MATTERS"; }\nint g() { return HARMLESS; }'},
    "argument of a helper": {"a.cpp": block('add(m, "MATTERS");', "void add(torch::Library& l, const char* s) { l.def(s); }")},
    "generic helper": {"a.cpp": block("add(m);", 'void add(auto& l) { l.def("f(int MATTERS) -> ()"); }')},
    "alias": {"a.cpp": block("auto& l = m;\nl.def(MATTERS);")},
    "unknown macro": {"a.cpp": block("ADD(MATTERS);")},
    "unknown namespace": {"a.cpp": 'TORCH_LIBRARY(TORCH_EXTENSION_NAME, m) { m.def("f(int MATTERS) -> ()", &HARMLESS); }'},
    "invalid schema": {"a.cpp": block('m.def("f(MATTERS) -> ()");')},
    "two on one line": {"a.cpp": block('m.def(f("MATTERS")); m.def(f("b"));')},
    "unmarked UTF-16": {"a.cpp": block('m.def("f(int MATTERS) -> ()");').replace("HARMLESS", "a").replace("", "\0")[1:]},
    "f-string": {"a.py": HEAD + 's = "HARMLESS"\ns = "MATTERS"\nlib.define(f"f({g(s)}) -> ()")\ns = "HARMLESS"'},
    "appended list": {"a.py": HEAD + 'names = []\nif x:\n    names.append("MATTERS")\nfor n in names:\n    lib.define(n)\nlib.define("HARMLESS() -> ()")'},
    "comprehension": {"a.py": HEAD + '[lib.define(n) for n in g("MATTERS")]'},
    "called function": {"a.py": HEAD + "from b import make\nlib.define(make())", "b.py": 'def make():\n    """HARMLESS"""\n    return g("MATTERS")\ndef other(): HARMLESS'},
    "attribute": {"a.py": HEAD + 'class A:\n    def __init__(self):\n        self.s = g("MATTERS")\n    def add(self):\n        lib.define(self.s)\n    def run(self): HARMLESS'},
    "signature": {"w.py": WRAPPER, "a.py": "from w import op\n@op\ndef f(x: MATTERS):\n    return HARMLESS"},
    "passed function": {"w.py": WRAPPER, "a.py": "from w import op\ndef f(x=MATTERS):\n    return HARMLESS\nop(f)"},
    "type alias": {"a.py": HEAD + 'from b import T\n@torch.library.custom_op("demo::f", mutates_args=())\ndef f(x: T) -> None: HARMLESS', "b.py": "T = MATTERS\nU = HARMLESS"},
    "uncalled wrapper": {"a.py": HEAD + 'def add(s):\n    lib.define(s)\nrun(add, "MATTERS")\nHARMLESS()'},
    "exec": {"a.py": HEAD + 'code = """\nlib.define("MATTERS() -> ()")\n"""\nexec(code)\nexec("HARMLESS")'},
    "list of another module": {"a.py": HEAD + "from b import ALL\nfor s in ALL:\n    lib.define(s)", "b.py": "ALL = []", "c.py": 'from b import ALL\nALL.append("MATTERS")\nHARMLESS()'},
    "ambiguous wrapper": {"x/w.py": WRAPPER, "y/w.py": WRAPPER, "a.py": "from w import op\n@op\ndef f(x: MATTERS): HARMLESS"},
    "newer syntax": {"a.py": HEAD + BROKEN + "MATTERS"},
    "unparsed constants": {"a.py": HEAD + "from b import S\nlib.define(S)", "b.py": BROKEN + 'S = "MATTERS"'},
    "unparsed caller": {"w.py": WRAPPER, "a.py": BROKEN + "from w import op\n@op\ndef f(MATTERS): ..."},
    "caller of an unparsed wrapper": {"w.py": WRAPPER + BROKEN, "a.py": "from w import op\n@op\ndef f(MATTERS): HARMLESS"},
}  # fmt: skip


@pytest.fixture
def fingerprints(scan):
    def run(files, old="", new=""):
        # A file in UTF-16 has a zero byte after each letter.
        wide = "\0".join(old), "\0".join(new)
        edited = {name: text.replace(old, new).replace(*wide).encode() for name, text in files.items()}
        return sorted(spot.fingerprint for spot in scan(edited).blind_spots.values() if spot.fingerprint)

    return run


@pytest.mark.parametrize("name", PROJECTS)
def test_only_an_edit_that_can_change_an_operator_changes_the_fingerprints(fingerprints, name):
    before = fingerprints(PROJECTS[name])
    assert before != fingerprints(PROJECTS[name], "MATTERS", "changed")
    assert before == fingerprints(PROJECTS[name], "HARMLESS", "changed")


@pytest.mark.parametrize(
    ("suffix", "before", "after"),
    [
        ("cpp", block('m.def("f_{{ x }}(int a, int b) -> ()");'), "\n\n" + block('m.def( // why\n"f_{{x}}(int a,"\n"  int b) -> ()");')),
        ("py", HEAD + 'lib.define(g("a", b))', "\n\n" + HEAD + "lib.define(  # why\n    g('a', b,)\n)"),
        ("py", HEAD + BROKEN, "\ufeff" + (HEAD + BROKEN).replace("\n", "\r\n")),
    ],
    ids=["C++", "Python", "whole file"],
)  # fmt: skip
def test_path_line_and_layout_do_not_count(fingerprints, tmp_path, suffix, before, after):
    first = fingerprints({f"a.{suffix}": before})
    (tmp_path / f"a.{suffix}").unlink()
    assert len(first) == 1
    assert fingerprints({f"moved/b.{suffix}": after}) == first


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("old.py", b'import options\noptions.define("port")\nprint "ready"\n'),
        ("chart.yaml", b"{{- if .Values.dispatch }}\n- op: replace\n  path: {{ .Values.path }}\n{{- end }}: ["),
        ("kernel.cpp", b"// caf\xe9\nint f();\n"),
        ("version.h", "int version = 3;\n".encode("utf-16-le")),
    ],
    ids=["Python 2", "Helm", "Latin-1 comment", "UTF-16"],
)
def test_an_unreadable_file_that_cannot_declare_operators_has_no_fingerprint(scan, name, content):
    assert [spot.fingerprint for spot in scan({name: content}).blind_spots.values()] == [None]


def test_the_end_of_a_file_over_the_size_limit_counts(fingerprints):
    files = {"big.cpp": " " * (MAX_SOURCE_BYTES + 10) + "MATTERS"}
    assert fingerprints(files) != fingerprints(files, "MATTERS", "changed")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_an_edit_in_utf16_needs_a_scan(encoding):
    old, new = (f'void f() {{ DEF("f(int {name}) -> ()"); x = {name}; }}\nDEF(g)'.encode(encoding) for name in "ab")
    assert not is_inert_edit(old, new)
    assert may_be_included(old)
