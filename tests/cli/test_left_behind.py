"""`diff` and `hook` name the callers and kernels that a change leaves behind, and `--used-by` those of other code."""

import shutil

import pytest

from tests.repositories import CHANGED, CROP, PAD, library
from tests.support import FIXTURES

SOURCE = "csrc/é.cpp"
CALLS = "import torch\ntorch.ops.demo.crop(x)\ntorch.ops.demo.crop(x, size=8)\n"
FAKE = 'import torch\n@torch.library.register_fake("demo::crop")\ndef _(x, size=224): ...\n'
RENAMED = CROP.replace("size", "side")


def located(result, *severities):
    return [
        (each["rule"], f"{each['location']['file']}:{each['location']['line']}")
        for each in result.json["findings"]
        if each["severity"] in (severities or ["error"])
    ]


@pytest.mark.parametrize(
    ("schemas", "left"),
    [
        ([RENAMED, PAD], [("call-arguments-mismatch", "use.py:3")]),
        ([CHANGED, PAD], [("python-kernel-default-differs", "fake.py:3")]),
        ([CROP.replace(")", ", int more=0)"), PAD], [("python-kernel-mismatch", "fake.py:3")]),
        (
            [PAD],
            [
                ("call-operator-missing", "use.py:2"),
                ("call-operator-missing", "use.py:3"),
                ("kernel-without-operator", "fake.py:2"),
            ],
        ),
    ],
)
@pytest.mark.parametrize("command", [["hook"], ["diff", "git:HEAD", "."]])
def test_accept_does_not_cover_what_is_left_behind(project, cli, command, schemas, left):
    project.commit({"use.py": CALLS, "fake.py": FAKE})
    project.stage({SOURCE: library(*schemas)})
    assert cli(*command, "--accept", "intended").status == 1
    project.stage({})
    result = cli(*command, "--format", "json")
    assert (result.status, located(result)) == (1, left)


def test_accept_does_not_cover_a_cpp_kernel(project, cli):
    code = 'TORCH_LIBRARY_FRAGMENT(demo, m) {{ m.def("f({} a) -> bool"); m.impl("f", [](int64_t a) -> bool {{}}); }}'
    project.commit({"f.cpp": code.format("int")})
    project.stage({"f.cpp": code.format("float")})
    for command in (["hook"], ["diff", "git:HEAD", "."]):
        assert located(cli(*command, "--accept", "intended", "--format", "json")) == [
            ("cpp-kernel-mismatch", "f.cpp:1")
        ]


def test_a_silent_break_lists_the_calls_that_it_reaches(project, cli):
    project.commit({"use.py": CALLS})
    project.stage({SOURCE: library(CHANGED, PAD)})
    assert "  callers: use.py:2\n" in cli("hook").out
    assert "  callers: use.py:2\n" in cli("diff", "git:HEAD", ".").out


def test_only_a_new_bad_call_blocks(project, cli):
    bad = "torch.ops.demo.pad()\n"
    project.commit({"use.py": CALLS + bad, "alias.py": "import torch\nop = torch.ops.demo.crop\n"})
    project.commit({"far.py": "from alias import op\nop(x, 8)\n"})
    project.stage({"use.py": "\n" + CALLS + bad})
    assert cli("hook").status == 0
    project.git("mv", "use.py", "moved.py")
    assert cli("hook").status == 0
    project.stage({"new.py": "import torch\n" + bad, "alias.py": "import torch\nop = torch.ops.demo.pad\n"})
    assert [place for _, place in located(cli("hook", "--format", "json"))] == ["far.py:2", "new.py:2"]


def test_declaring_a_forgotten_write_does_not_block(project, run):
    project.stage({"fill.cpp": library("fill(Tensor out) -> ()")})
    assert run("hook") == (0, ["no-result-no-write"])
    project.commit({})
    project.stage({"fill.cpp": library("fill(Tensor(a!) out) -> ()")})
    assert run("hook") == (0, [])


@pytest.fixture
def used_by(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(old, new, code):
        write("app/use.py", f"import torch\nops = torch.ops.m\n{code}\n")
        sides = (
            write(name, "\n".join(f"m::{each}" for each in text.split("; "))) for name, text in (("a", old), ("b", new))
        )
        return cli("diff", *sides, "--used-by", "app", "--format", "json")

    return run


@pytest.mark.parametrize(
    ("old", "new", "broken", "unharmed"),
    [
        ("f(int a=1) -> int", "f(int a=2) -> int", "ops.f()", "ops.f(3)"),
        ("f(int a) -> int", "f(int b) -> int", "ops.f(a=1)", "ops.f(1)"),
        ("f(int a, int b=0) -> int", "f(int a) -> int", "ops.f(1, 2)", "ops.f(1)"),
        ("f(int a, int b) -> int", "f(int b, int a) -> int", "ops.f(x, y)", "ops.f(a=x, b=y)"),
        ("f(float a) -> int", "f(int a) -> int", "ops.f(0.5)", "ops.f(1)"),
        ("f(int a) -> int", "f(int a) -> (int, int)", "y = ops.f(1)", "ops.f(1)"),
        ("f() -> int[]", "f() -> (int, int)", None, "a, b = ops.f()"),
        ("f() -> int; g() -> int", "g() -> int", "table = [ops.f]", "ops.g()"),
        ("f.a() -> int", "f.b() -> int", "ops.f.a()", "ops.f()"),
        ("f(int a) -> int; f.s(str a) -> int", "f(int a) -> int", "ops.f('x')", "ops.f(1)"),
        ("f(int a) -> int", "f(int a, int b) -> int", "ops.f(*rest)", "op = ops.f; op(1, 2)"),
    ],
)
def test_used_by_reports_only_what_reaches_a_call(used_by, old, new, broken, unharmed):
    if broken:
        result = used_by(old, new, broken)
        assert (result.status, [place for _, place in located(result)]) == (1, ["app/use.py:3"])
    result = used_by(old, new, unharmed)
    assert (result.status, result.json["findings"], result.json["unreached"]) == (0, [], 1)


@pytest.mark.parametrize(("code", "status"), [("getattr(ops, name)()", 3), ("torch.ops.m.f(", 3), ("pass", 0)])
def test_used_by_does_not_pass_what_it_cannot_read(used_by, code, status):
    assert used_by("f() -> int; g() -> int", "g() -> int", code).status == status


@pytest.mark.parametrize("code", ["ops.f(**options)", "register(ops.f)", "hasattr(ops, 'f') and ops.f(a=1)"])
def test_used_by_warns_where_it_depends_on_more_than_the_call_shows(used_by, code):
    result = used_by("f(int a) -> int", "f(int b) -> int", code)
    assert (result.status, located(result, "warning")) == (0, [("argument-renamed", "app/use.py:3")])


def test_used_by_reads_the_models_of_a_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("removed.pt", "net.pt", "net_2.13.pt2"):
        shutil.copy(FIXTURES / "models" / name, tmp_path)
    result = cli("diff", "torch@1.13", "torch@2.13", "--used-by", ".", "--format", "json")
    assert (result.status, set(located(result))) == (1, {("operator-removed", "removed.pt:None")})
    text = cli("diff", "torch@1.13", "torch@2.13", "--used-by", "removed.pt").out
    assert "removed.pt" in text and "other changes did not affect" in text


def test_used_by_refuses_a_path_with_nothing_to_check(cli, tmp_path):
    assert "no Python files" in cli("diff", "torch@2.5", "torch@2.6", "--used-by", tmp_path).refusal()
    assert "absent" in cli("diff", "torch@2.5", "torch@2.6", "--used-by", tmp_path / "absent").refusal()
