"""What people read in the reports of `diff` and `lint`."""

import io
import re

import pytest

from schemachk.report.lines import line
from schemachk.report.screen import draw
from tests.binaries.building import compile_library
from tests.repositories import library
from tests.support import ROOT

FORMATS = ["text", "markdown", "github", "junit", "sarif"]
WIDE = ", ".join(f"int a{n}" for n in range(26))


@pytest.fixture
def diff(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(old, new, *options):
        for name, text in (("old.txt", old), ("new.txt", new)):
            write(name, "".join(f"demo::{schema}\n" for schema in text.split("; ")))
        return cli("diff", "old.txt", "new.txt", *options).out

    return run


def rows_with(start, text):
    return [row.strip() for row in text.splitlines() if row.strip().startswith(start)]


def test_the_example_fits_one_screen(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    text = re.sub(r"\x1b\[[\d;]*m", "", cli("diff", "example/before", "example/after").out)
    assert len(text.splitlines()) <= 20 and max(map(len, text.splitlines())) <= 80
    for part in ("`int offset` was added", "breaks: Python calls", "such as `int offset=0`", "fix: pass `offset`"):
        assert part in text
    assert "5 | return torch.ops.imageops.crop(image, 64)" in text and text.count("transforms.py:5") == 1


def test_an_operator_is_printed_once_without_its_unchanged_arguments(diff):
    sides = f"f(Tensor x, {WIDE}, int n=1) -> ()", f"f(Tensor y, {WIDE}, int n=2) -> ()"
    text = diff(*sides)
    assert rows_with("- ", text) == ["- demo::f(Tensor x, <26 unchanged>, int n=1) -> ()"]
    assert rows_with("+ ", text) == ["+ demo::f(Tensor y, <26 unchanged>, int n=2) -> ()"]
    assert len(rows_with("error ", text)) == 2 and "a13" not in text and len(text.splitlines()) < 18
    assert rows_with("+ ", diff(*sides, "--verbose")) == [f"+ demo::{sides[1]}"]


def test_only_the_changed_words_are_highlighted(diff, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    text = diff("f(Tensor x, int n=1) -> Tensor", "f(Tensor x, int n=2, bool b=True) -> Tensor")
    assert re.findall(r"\x1b\[1;7;3\dm([^\x1b]*)", text) == ["1", "2", "bool b=True"]


@pytest.mark.parametrize("format", FORMATS)
def test_only_the_chosen_consumers_and_directions_are_shown(diff, format):
    sides = "f(int a) -> ()", "f(int a, int b) -> ()", "--format", format
    text = diff(*sides, "--for", "lite")
    assert "breaks: lite (.ptl) models" in text
    assert not re.search(r"Python|\.pt2|\.pte|C\+\+|forward|silently", text.partition('"results"')[2] or text)
    forward = diff(*sides, "--for", "export", "--direction", "forward")
    assert "silently breaks forward: export (.pt2) models" in forward and "breaks backward" not in forward


def test_a_note_shows_no_call_that_works(diff):
    text = diff("f(int a) -> ()", "f(int a, int b=0) -> ()")
    assert "info argument-added" in text and "torch.ops" not in text


def test_each_call_is_true_for_the_consumer_that_it_names(diff):
    assert rows_with("call", diff("f(*, int a, int b) -> ()", "f(*, int b, int a) -> ()")) == [
        "call saved in lite (.ptl): torch.ops.demo.f(a=a, b=b) silently passes `a` as `b`"
    ]
    python, saved = rows_with("call", diff("f(int a, int b=0) -> ()", "f(int a) -> ()", "--for", "python,export"))
    assert python.startswith("call: torch.ops.demo.f(a, b) passes `b` by position") and "silently" not in python
    assert saved == "call saved in export (.pt2): torch.ops.demo.f(a, b) silently loses the value of `b`"


def test_a_call_names_its_overload_if_python_could_pick_another(diff):
    text = diff("f(int a) -> (); f.real(float a) -> ()", "f.real(float a) -> ()")
    assert rows_with("call", text) == ["call: torch.ops.demo.f.default(a) finds no operator"]


@pytest.mark.parametrize(
    "new", ["f(Tensor a, int b, *, int n=2) -> Tensor", "f(Tensor(a!) a, int b, *, int n=1) -> Tensor"]
)
def test_nothing_is_silent_if_another_change_makes_the_call_raise(diff, new):
    text = diff("f(Tensor a, *, int n=1) -> Tensor", new, "--for", "python")
    assert "silently breaks" not in text and "can silently" not in text
    assert all(row.endswith("updated for the other changes") for row in text.splitlines() if "silently" in row)


@pytest.mark.parametrize(("consumer", "steps"), [("python", ""), ("lite", ", then save the models again")])
def test_a_fix_has_only_the_steps_of_the_chosen_consumers(diff, consumer, steps):
    assert rows_with("fix", diff("f() -> ()", "f(Tensor t) -> ()", "--for", consumer)) == [
        f"fix: give it a default, such as `Tensor? t=None`; or pass it in every call{steps}"
    ]


@pytest.mark.parametrize(("consumer", "step"), [("cpp", "rebuild the compiled"), ("python,executorch", "export the")])
def test_a_default_is_not_advised_for_consumers_that_never_get_one(diff, consumer, step):
    (fix,) = rows_with("fix", diff("f() -> ()", "f(Tensor t) -> ()", "--for", consumer))
    assert fix.startswith(f"fix: add the new form as another overload; or pass it in every call, then {step}")


def test_a_silent_effect_is_blamed_only_on_its_own_change(diff):
    old = "f(Tensor x, *, int? width=None, str? device=None) -> ()"
    text = diff(old, 'f(Tensor x, *, str? device="cpu") -> ()', "--for", "lite")
    assert text.count("can silently change") == text.count('runs with device="cpu"') == 1
    assert "was removed; this can silently" not in text


def test_keyword_only_arguments_need_no_edit(diff):
    text = diff("f(*, int a, int b) -> ()", "f(*, int b, int a) -> ()")
    assert rows_with("fix", text) == ["fix: restore the order; or save the models again"]


def test_renames_are_linked_by_signature_and_then_by_name(diff):
    old, new = (
        "crop(int a) -> (); blur(int a) -> (); cut() -> ()",
        "blur2(int a) -> (); crop2(int a) -> (); trim() -> ()",
    )
    links = re.findall(r"demo::(\w+): was removed, and may be renamed to `demo::(\w+)`", diff(old, new))
    assert sorted(links) == [("blur", "blur2"), ("crop", "crop2"), ("cut", "trim")]
    assert "renamed" not in diff("crop(int a) -> ()", "crop2(float a) -> ()")


def test_source_against_a_build_says_to_rebuild(cli, write, tmp_path):
    source = write("csrc/ops.cpp", library("f(int a, int b=0) -> ()"))
    call = 'int define() { return aoti_torch_library_def("demo::f(int a) -> ()"); }'
    built = write("built.cpp", f'extern "C" int aoti_torch_library_def(const char*);\n{call}')
    compile_library(built, tmp_path / "libops.so")
    (stale,) = cli("diff", source, tmp_path / "libops.so", "--format", "json").json["findings"]
    assert stale["fix"].startswith(f"rebuild `{tmp_path / 'libops.so'}`")
    (newer,) = cli("diff", tmp_path / "libops.so", source, "--format", "json").json["findings"]
    assert "If the build should match this source, rebuild" in newer["fix"]
    assert "rebuild" not in cli("diff", source, write("list.txt", "demo::f(int a) -> ()")).out


def test_two_releases(cli):
    public, _, internal = cli("diff", "torch@2.5", "torch@2.13").out.partition("\nInternal operators")
    assert "aten::align_as" in public and not re.search(r"(c10d|symm_mem|aten)::_|c10d::", public)
    assert "symm_mem::multimem_all_reduce_" in internal and "--used-by" in internal
    assert "use torch 2.12, the last release that has it" in public and "keep it" not in public
    findings = cli("diff", "torch@2.5", "torch@2.3", "--format", "json").json["findings"]
    fixes = {finding["operator"]: finding["fix"] for finding in findings}
    assert fixes["aten::rms_norm"].startswith("use torch 2.4, the first release that has it")


def test_lint_groups_equal_findings_and_points_into_a_bad_schema(cli, write):
    source = write("ops.cpp", library(*(f"f{n}(Tensor x) -> ()" for n in range(4)), "g(int a int b) -> ()"))
    text = cli("lint", source).out
    assert text.count("has_side_effect") == 1 and all(f"ops.cpp:{n + 2}: demo::f{n}" in text for n in range(4))
    assert "  demo::g(int a int b) -> ()\n                ^^^" in text
    assert cli("lint", source, "--verbose").out.count("has_side_effect") == 4


def test_a_placeholder_and_a_command_are_not_split_between_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    command = "`schemachk history aten::pad_sequence.out`"
    assert draw([line(f"for more, see {command}")], io.StringIO()) == f"for more, see\n{command}\n"
    assert draw([line(f"{'x' * 44} <12 unchanged>")], io.StringIO()).endswith("\n<12 unchanged>\n")


def test_markdown_prints_an_operator_once(diff):
    text = diff("f(int a, int n=1) -> ()", "f(int b, int n=2) -> ()", "--format", "markdown")
    assert len(rows_with("- old:", text)) == text.count("demo::f`: 2 changes") == 1
    assert len(rows_with("- fix:", text)) == 2


@pytest.mark.parametrize("format", FORMATS)
def test_public_operators_come_first_in_every_format(cli, format):
    text = cli("diff", "torch@2.12", "torch@2.13", "--format", format).out
    assert text.index("aten::zeros.names") < text.index("aten::_sparse_softmax")


def test_operators_that_the_user_calls_are_not_set_apart_as_internal(cli, write):
    user = write("user.py", "import torch\ntorch.ops.prepacked.linear_clamp_run(x, w)\n")
    text = cli("diff", "torch@2.12", "torch@2.13", "--used-by", user).out
    assert "prepacked::linear_clamp_run" in text and "Internal" not in text


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("f(Tensor? w=None) -> ()", "f(Tensor? w) -> ()", "or pass `w=None`"),
        ("f(Tensor? w=None) -> ()", "f(Tensor w) -> ()", "or pass a value for `w`"),
        ("f(SymInt n) -> ()", "f(int n) -> ()", "or make that size static"),
    ],
)
def test_the_advice_for_callers_fits_the_new_type(diff, old, new, advice):
    assert rows_with("fix", diff(old, new, "--for", "python"))[-1].endswith(advice)


def test_what_a_rename_leaves_behind_is_told_the_new_name(cli, write, tmp_path):
    python = "import torch\n@torch.library.register_fake('demo::crop')\ndef _(x): ...\ntorch.ops.demo.crop(1)\n"
    kernel = 'TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("crop", crop); }\n'
    for side, name in (("old", "crop"), ("new", "crop_image")):
        write(f"{side}/ops.cpp", library(f"{name}(Tensor image, int size, bool pad) -> Tensor") + kernel)
        write(f"{side}/user.py", python)
    findings = cli("diff", tmp_path / "old", tmp_path / "new", "--format", "json").json["findings"]
    told = [each for each in findings if each["fix"].startswith("use `demo::crop_image`")]
    assert sorted((each["rule"], each["location"]["file"][-3:], each["severity"]) for each in told) == [
        ("call-operator-missing", ".py", "error"),
        ("kernel-without-operator", ".py", "error"),
        ("kernel-without-operator", "cpp", "warning"),
    ]


@pytest.mark.parametrize(
    ("argument", "target", "words"),
    [
        ("double a", "2.16", "torch 2.4 and newer refuse `double`"),
        ("int[] a=1", "2.5", "torch refuses the default"),
        ("SymBool a", "2.1", "torch 2.1 refuses the type"),
    ],
)
def test_a_refusal_says_which_releases_refuse(cli, write, argument, target, words):
    source = write("ops.txt", f"demo::f({argument}) -> Tensor")
    assert words in cli("lint", source, "--target", f"torch@{target}").out


def test_lint_names_the_operator_of_a_group_once(cli, write, tmp_path):
    write("ops.cpp", library("f(int a) -> int"))
    write("user.py", "import torch\n" + "torch.ops.demo.f()\n" * 4)
    text = cli("lint", tmp_path).out
    assert text.count("demo::f") == 1 and all(f"user.py:{number}\n" in text for number in range(2, 6))


def test_lint_shows_the_line_of_a_wrong_call(cli, write, tmp_path):
    write("ops.cpp", library("f(int a) -> int"))
    write("user.py", "import torch\nn = torch.ops.demo.f()\n")
    assert "  2 | n = torch.ops.demo.f()\n" in cli("lint", tmp_path).out


def test_short_code_is_not_split_between_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    assert draw([line("the argument `int offset` is new")], io.StringIO()) == "the argument\n`int offset` is new\n"
