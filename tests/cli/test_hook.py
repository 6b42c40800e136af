import pytest

from tests.repositories import CHANGED, CROP, PAD, Checkout, library


def test_a_break_is_shown_with_its_location_and_nothing_is_written(project, cli):
    project.stage({"csrc/é.cpp": library(CHANGED, PAD)})
    before = {path: path.stat().st_mtime_ns for path in (project.path / ".git").rglob("*")}
    result = cli("hook")
    assert result.status == 1
    assert result.out.startswith("csrc/é.cpp:2: error default-changed demo::crop")
    assert "2 operators checked in the index against HEAD (" in result.out
    assert before == {path: path.stat().st_mtime_ns for path in (project.path / ".git").rglob("*")}


@pytest.mark.parametrize("name", ["README.md", "csrc/kernel.cu"])
def test_it_leaves_at_once_when_no_changed_file_can_matter(project, cli, name):
    project.commit({name: 'void f() { TORCH_CHECK(ok, "no"); run(1); }'})
    project.stage({name: 'void f() { TORCH_CHECK(ok, "no"); run(2); }'})
    result = cli("hook")
    assert (result.status, result.out.startswith("no change")) == (0, True)


@pytest.mark.parametrize(
    "change",
    [
        {"ops.h": '#define OP(n) TORCH_LIBRARY(other, m) { m.def(#n "(int a) -> ()"); }'},
        {"use.cpp": '#include "ops.h"\nOP(\ng)'},
    ],
)
def test_a_file_that_matters_only_through_a_macro(project, run, change):
    project.commit(
        {
            "ops.h": '#define OP(n) TORCH_LIBRARY(other, m) { m.def(#n "() -> ()"); }',
            "use.cpp": '#include "ops.h"\nOP(\nf)',
        }
    )
    project.stage(change)
    assert run("hook")[0] == 1


OPENS = '#define open(m) TORCH_LIBRARY(other, m)\n#define op(n) m.def(#n "() -> ()");\n#define all(n) open(m) {op(n)}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("use.cpp", '#include "ops.h"\nnamespace {\n  all(NAME)\n}'),
        ("use.cpp", '#include "ops.h"\nopen(m) {\n  op(NAME)\n}'),
        ("table.txt", "op(NAME)"),
        (".generated/table.cpp", "  op(NAME)"),
    ],
)
def test_no_edit_that_removes_an_operator_is_skipped(project, run, name, text):
    includer = f'#include "ops.h"\nopen(m) {{\n#include "{name}"\n}}' if "table" in name else ""
    project.commit({"ops.h": OPENS, "main.cpp": includer, name: text.replace("NAME", "blur")})
    project.stage({name: text.replace("NAME", "flip")})
    assert run("hook")[0] == run("diff", "git:HEAD", "git::")[0] == 1


def test_a_merge_of_three_reports_only_its_own_breaks(project, run):
    for branch, change in {"one": {"a.py": ""}, "two": {"csrc/é.cpp": library(CHANGED, PAD)}}.items():
        project.git("checkout", "-qb", branch, "main")
        project.commit(change)
    project.git("checkout", "-q", "main")
    project.git("merge", "--no-commit", "--no-ff", "one", "two")
    assert run("hook") == (0, [])
    project.stage({"csrc/é.cpp": library(CHANGED)})
    assert run("hook") == (1, ["operator-removed"])


def test_what_a_sparse_checkout_leaves_out_is_not_removed(project, run):
    project.commit({"more/ops.cpp": library("flip() -> ()")})
    project.git("sparse-checkout", "set", "--sparse-index", "csrc")
    assert run("diff", "git:HEAD", ".") == (3, ["operator-unresolved"])
    project.stage({"csrc/é.cpp": library(CHANGED, PAD)})
    assert run("hook") == (1, ["default-changed"])


def test_a_folder_is_scanned_alike_with_the_variables_of_a_hook(project, run, monkeypatch):
    project.write({".gitignore": "/csrc/build/", "csrc/build/copy.cpp": library(CHANGED)})
    monkeypatch.setenv("GIT_DIR", str(project.path / ".git"))
    assert run("diff", "git:HEAD", "csrc") == (0, [])


def test_sha256_and_entries_that_are_not_files(project, run, tmp_path, monkeypatch):
    other = Checkout(tmp_path / "other")
    project.git("init", "-q", "--object-format=sha256", str(other.path))
    monkeypatch.chdir(other.path)
    other.commit({"ops.cpp": library(CROP, PAD)})
    other.stage({"ops.cpp": library(CHANGED, PAD)})
    blob, commit = (other.git("rev-parse", name).strip() for name in ("HEAD:ops.cpp", "HEAD"))
    for entry in (f"120000,{blob},link.cpp", f"160000,{commit},module.cpp"):
        other.git("update-index", "--add", "--cacheinfo", entry)
    other.write({"later.cpp": library("bad(Tensor) -> ()")})
    other.git("add", "--intent-to-add", "later.cpp")
    assert run("hook") == (1, ["default-changed"])


def test_many_files_come_from_git_as_they_are_on_disk(project, run):
    project.commit({f"many/{n}.cpp": library(f"op{n}(int a={n}) -> ()") for n in range(301)})
    assert run("diff", "git:HEAD", ".") == run("diff", ".", "git:HEAD") == (0, [])


def test_only_new_lint_findings_count(project, run):
    old = ("bad(Tensor) -> ()", "twice(int a, int a) -> ()")
    project.commit({"old.cpp": library(*old)})
    project.git("mv", "old.cpp", "moved.cpp")
    assert run("hook") == (0, [])
    project.stage({"moved.cpp": library(*old, "scale(double by) -> ()")})
    assert run("hook") == (1, ["schema-refused"])


def test_an_operator_that_becomes_unreadable_exits_3_until_accepted(project, run):
    project.stage({"csrc/é.cpp": library(CROP).replace("}", "m.def(pad());}")})
    assert run("hook") == (3, ["operator-unresolved"])
    assert run("hook", "--accept", "generated now") == run("hook") == (0, [])


def test_deleting_every_operator_is_a_break_and_having_none_an_error(project, run, cli):
    project.stage({"csrc/é.cpp": ""})
    assert run("hook") == (1, ["operator-removed"] * 2)
    project.commit({})
    project.stage({"a.py": "x = 1"})
    assert "found no operators" in cli("hook").refusal()


def test_baselines(project, run, cli, monkeypatch):
    project.git("tag", "v1")
    assert cli("snapshot", ".", "-o", "v1.json").status == 0
    project.commit({"new.cpp": library("flip(int a) -> ()"), "csrc/é.cpp": library(CHANGED, PAD)})
    project.stage({"new.cpp": library("flip() -> ()")})
    for baseline in ("git:v1", "v1", "v1.json", "git:HEAD:v1.json", "git:v1:csrc"):
        assert run("hook", "--against", baseline) == (1, ["default-changed"])
    project.write({"schemachk.toml": 'against = "v1.json"'})
    monkeypatch.chdir("csrc")
    assert run("hook") == (1, ["default-changed"])


def test_a_branch_is_compared_with_its_merge_base(project, run, monkeypatch):
    project.git("branch", "side")
    project.commit({"new.cpp": library("flip() -> ()")})
    project.git("checkout", "-q", "side")
    project.commit({"csrc/é.cpp": library(CHANGED, PAD)})
    assert run("diff", "git:main...", ".") == (1, ["default-changed"])
    assert run("diff", "git:main", "git::") == (1, ["default-changed", "operator-removed"])
    project.git("checkout", "-q", "main")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "main")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "side")
    assert run("hook") == (1, ["default-changed"])


def test_sources_and_exclusions_apply_to_both_sides(project, run, cli):
    project.commit(
        {
            "csrc/tests/t.cpp": library("a() -> ()"),
            "other.cpp": library("b() -> ()"),
            "ops.txt": "x::f() -> ()\nx::g() -> ()",
        }
    )
    project.stage(
        {
            "csrc/tests/t.cpp": "",
            "other.cpp": "",
            "schemachk.toml": 'sources = ["csrc", "ops.txt"]\nexclude = ["csrc/tests/**"]',
        }
    )
    assert run("hook") == run("diff", "git:HEAD", ".") == (0, [])
    project.stage({"ops.txt": "x::f() -> ()"})
    assert run("hook") == (1, ["operator-removed"])
    project.stage({"schemachk.toml": 'sources = ["csrc", "scr"]'})
    assert "`scr`" in cli("hook").refusal()


def test_what_git_ignores_is_not_scanned(project, run):
    project.write({".gitignore": "build/", "build/copy.cpp": library(CHANGED)})
    assert run("diff", "git:HEAD", ".") == (0, [])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("git:nope", "not a revision"),
        ("git:--help", "not a revision"),
        ("git:^HEAD", "not a revision"),
        ("git:HEAD..HEAD", "is a range, not a revision"),
        ("git:HEAD:src", "is not in"),
        ("git:", "no revision"),
    ],
)
def test_a_bad_revision_exits_2(project, cli, source, cause):
    assert cause in cli("diff", source, ".").refusal()
    assert cause in cli("hook", "--against", source).refusal()


def test_outside_a_repository(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    assert "git rev-parse failed" in cli("hook").refusal()
