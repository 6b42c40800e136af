"""The hook and `diff` on changes to C++ functions and to `setup.py`, and `git:@tag`."""

import pytest

from tests.repositories import library

FILES = {
    "types.h": "using Size = int64_t;",
    "kernels.h": '#include "types.h"\nat::Tensor scale(at::Tensor x, Size n);',
    "define.cpp": library("scale(Tensor x, int n) -> Tensor", "shift(Tensor x) -> Tensor"),
    "cpu.cpp": """#include "kernels.h"
at::Tensor shift(at::Tensor x) { return x; }
TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("scale", scale); m.impl("shift", shift); }""",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "finding"),
    [
        ("define.cpp", "int n", "int n, bool b=False", "kernels.h:2: error cpp-kernel-mismatch demo::scale"),
        ("kernels.h", "Size n", "Size n, bool b", "kernels.h:2: error cpp-kernel-mismatch demo::scale"),
        ("types.h", "int64_t", "double", "kernels.h:2: error cpp-kernel-mismatch demo::scale"),
        ("cpu.cpp", "at::Tensor shift", "void shift", "cpu.cpp:2: error cpp-kernel-mismatch demo::shift"),
        ("cpu.cpp", '"scale", scale', '"scale", shift', "cpu.cpp:2: error cpp-kernel-mismatch demo::scale"),
    ],
)
def test_a_commit_that_changes_only_one_side(project, cli, name, old, new, finding):
    project.commit(FILES)
    project.stage({name: FILES[name].replace(old, new)})
    result = cli("hook")
    assert result.status == 1
    assert finding in result.out


def test_an_old_mismatch_does_not_block_other_work(project, cli):
    project.commit({**FILES, "types.h": "using Size = double;"})
    project.stage({"kernels.h": "\n" + FILES["kernels.h"] + "\nusing Other = bool;"})
    assert cli("hook").status == 0


def test_renaming_an_extension_removes_its_operators(project, cli):
    script = "CppExtension('pkg.{}', ['ext.cpp'])"
    code = 'TORCH_LIBRARY(TORCH_EXTENSION_NAME, m) { m.def("f() -> bool"); }'
    project.commit({"ext.cpp": code, "setup.py": script.format("_old")})
    project.stage({"setup.py": script.format("_new")})
    result = cli("hook")
    assert result.status == 1
    assert "operator-removed _old::f" in result.out


def test_the_latest_tag(project, cli):
    assert "`@tag` means the latest tag in the history of HEAD, which has none" in cli("diff", "git:@tag", ".").err
    project.commit({"ops.cpp": library("old(Tensor x) -> Tensor")})
    project.git("tag", "first")
    assert "demo::old" in cli("snapshot", "git:@tag:ops.cpp").out
    project.commit({"ops.cpp": library("released(Tensor x) -> Tensor")})
    project.git("tag", "v1.0")
    project.git("checkout", "-q", "-b", "other")
    project.commit({"ops.cpp": library("elsewhere(Tensor x) -> Tensor")})
    project.git("tag", "-a", "-m", "not in main", "v2.0")
    project.git("checkout", "-q", "main")
    project.commit({"new.cpp": library("unreleased(Tensor x) -> Tensor")})
    project.git("tag", "nightly")
    project.stage({"new.cpp": ""})
    assert cli("hook").status == 1
    for spelling in ("git:@tag", "@tag", "git:@tag...", "git:@tag~0"):
        assert cli("hook", "--against", spelling).status == 0
    assert cli("diff", "@tag..HEAD").status == 0
    project.stage({"ops.cpp": ""})
    assert "operator-removed demo::released" in cli("hook", "--against", "git:@tag").out
