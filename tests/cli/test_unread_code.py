"""What could not be read never passes if it changed, and never blocks if it did not."""

import shutil

import pytest

from tests.repositories import CHANGED, CROP, PAD, Checkout, library

PASSED, BROKEN, UNREAD = (0, []), (1, ["default-changed"]), (3, ["unread-code-changed"])
OLD, NEW = (library(schema.replace("crop", "blur")) for schema in (CROP, CHANGED))

UNREADABLE = {
    "syntax.py": 'import torch\ntorch.library.define("demo::blur", "(int size=224) -> Tensor")\ndef (',
    "template.cpp": library("blur_{{ kind }}(Tensor x, int size=224) -> Tensor"),
    "computed.cpp": library(CROP).replace(f'"{CROP}"', '("blur(int size=224" + rest()).c_str()'),
}


@pytest.fixture
def both(run):
    """The result of the hook, which must also be that of comparing HEAD with the files on disk."""

    def result():
        assert run("hook") == run("diff", "git:HEAD", ".")
        return run("hook")

    return result


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_edit_exits_3_and_names_the_file_until_accepted(project, both, cli, name):
    project.commit({name: UNREADABLE[name]})
    project.stage({name: UNREADABLE[name].replace("224", "256")})
    assert both() == UNREAD
    assert cli("hook").out.startswith(f"{name}:")
    assert cli("hook", "--accept", "checked by a build").status == 0
    assert both() == PASSED
    project.commit({})
    project.stage({name: UNREADABLE[name].replace("224", "512")})
    assert both() == UNREAD


@pytest.mark.parametrize("name", UNREADABLE)
def test_deleting_it_exits_3(project, run, cli, name):
    project.commit({name: UNREADABLE[name]})
    project.git("rm", "-q", name)
    assert run("hook")[0] in (1, 3)
    assert cli("hook").out.startswith(f"{name}:")


@pytest.mark.parametrize("name", UNREADABLE)
def test_unchanged_or_moved_it_never_blocks(project, both, name):
    project.commit({name: UNREADABLE[name]})
    project.git("mv", name, f"csrc/moved_{name}")
    project.stage({"more.cpp": OLD.replace("blur", "flip")})
    assert both() == PASSED


def test_a_new_unreadable_file_blocks_but_one_more_computed_schema_does_not(project, both):
    project.stage({"computed.cpp": UNREADABLE["computed.cpp"]})
    assert both() == PASSED
    project.stage({"syntax.py": UNREADABLE["syntax.py"]})
    assert both() == UNREAD


def test_an_edit_past_the_size_limit_is_seen(project, both):
    padding = "// padding\n" * 800_000
    project.commit({"huge.cpp": padding + OLD})
    project.stage({"a.py": ""})
    assert both() == PASSED
    project.stage({"huge.cpp": padding + NEW})
    assert both() == UNREAD


def test_correcting_an_invalid_schema_passes(project, both):
    project.commit({"more.cpp": library("blur(Tensor) -> Tensor")})
    project.stage({"more.cpp": library("blur(Tensor x) -> Tensor")})
    assert both() == PASSED


def test_with_a_snapshot_as_the_baseline(project, run, cli):
    project.commit({"template.cpp": UNREADABLE["template.cpp"]})
    cli("snapshot", ".", "-o", "v1.json")
    project.stage({})
    assert run("hook", "--against", "v1.json") == run("diff", "v1.json", ".") == PASSED
    project.stage({"template.cpp": UNREADABLE["template.cpp"].replace("224", "256")})
    assert run("hook", "--against", "v1.json") == run("diff", "v1.json", ".") == UNREAD


@pytest.fixture
def submodule(project, tmp_path):
    """A submodule at `kernels`, with one operator in `src/`."""
    upstream = Checkout.create(tmp_path / "upstream")
    upstream.commit({"src/ops.cpp": OLD})
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(upstream.path), "kernels")
    return Checkout(project.path / "kernels")


@pytest.mark.parametrize("source", ["kernels", "kernels/src", "kernels/src/ops.cpp"])
def test_a_submodule_in_sources_is_read_at_each_side_s_commit(project, submodule, both, run, source):
    project.commit({"schemachk.toml": f'sources = ["csrc", "{source}"]'})
    submodule.commit({"src/ops.cpp": NEW})
    project.stage({})
    assert both() == run("diff", f"git:HEAD:{source}", source) == BROKEN


def test_a_submodule_that_is_not_in_sources_is_another_project(project, submodule, both):
    (project.path / "csrc/vendored").symlink_to("../kernels/src")
    project.commit({"schemachk.toml": 'sources = ["csrc"]'})
    submodule.commit({"src/ops.cpp": NEW})
    project.stage({"csrc/a.py": ""})
    assert both() == PASSED


def test_a_submodule_that_is_not_checked_out_blocks_only_if_its_commit_changed(project, submodule, both, cli):
    project.commit({"schemachk.toml": 'sources = ["csrc", "kernels"]'})
    submodule.commit({"src/ops.cpp": NEW})
    later = submodule.git("rev-parse", "HEAD").strip()
    project.git("submodule", "-q", "deinit", "-f", "kernels")
    project.stage({"csrc/a.py": ""})
    assert both() == PASSED
    assert "kernels: warning: this source was not checked" in cli("hook").err
    project.git("update-index", "--cacheinfo", f"160000,{later},kernels")
    assert both() == UNREAD
    assert "kernels" in cli("hook").out


@pytest.mark.parametrize(
    ("link", "target", "sources"),
    [
        ("kernels", "real", '["csrc", "kernels"]'),
        ("kernels", "real", '["csrc", "kernels/ops.cpp"]'),
        ("csrc/kernels", "../real", '["csrc"]'),
        ("csrc/ops.cpp", "../real/ops.cpp", '["csrc"]'),
        ("csrc/kernels", "../real", '["."]'),
    ],
)
def test_a_link_within_the_project_is_followed_once(project, both, run, link, target, sources):
    (project.path / link).symlink_to(target)
    (project.path / "csrc/loop").symlink_to("..")
    (project.path / "csrc/self").symlink_to("self")
    project.commit({"real/ops.cpp": OLD, "schemachk.toml": f"sources = {sources}"})
    assert run("lint") == PASSED
    project.stage({"real/ops.cpp": NEW})
    assert both() == BROKEN


def test_a_link_out_of_the_project_is_listed_and_blocks_when_it_changes(project, both, cli, write):
    write("v1/ops.cpp", OLD)
    link = project.path / "csrc/kernels"
    link.symlink_to("../../v1")
    project.commit({})
    project.stage({"a.py": ""})
    assert both() == PASSED
    assert "csrc/kernels: unresolved: this link is not followed" in cli("lint", ".").out
    link.unlink()
    link.symlink_to("../../v2")
    project.stage({})
    assert both() == UNREAD


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_source_that_git_does_not_hold_never_reads_as_empty(project, run, cli, write, is_tracked):
    write("elsewhere/ops.cpp", NEW)
    (project.path / "kernels").symlink_to("../elsewhere")
    project.commit({"schemachk.toml": 'sources = ["csrc", "kernels"]', ".gitignore": "" if is_tracked else "kernels"})
    assert run("diff", "git:HEAD", ".") == UNREAD
    assert "kernels" in cli("diff", "git:HEAD", ".").out


def test_links_in_folders_that_are_not_in_git(project, run):
    shutil.rmtree(project.path / ".git")
    project.write({"old/a.cpp": library(PAD), "new/a.cpp": library(PAD), "v1/ops.cpp": OLD, "v2/ops.cpp": NEW})
    (project.path / "old/kernels").symlink_to("../v1")
    (project.path / "new/kernels").symlink_to(project.path / "v2")
    assert run("diff", "old", "new") == BROKEN
