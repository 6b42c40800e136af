"""What people read in the reports of `check` and `history`."""

import re

import pytest

from tests.binaries.in_memory import bundled, checked, extension, library
from tests.support import FIXTURES

LITE = FIXTURES / "lite"


def fixes(cli, model, runtime):
    (result,) = cli("check", FIXTURES / model, "--runtime", runtime, "--format", "json").json["results"]
    return {finding["rule"]: finding["fix"] for finding in result["findings"]}


@pytest.mark.parametrize(
    ("model", "runtime", "rule", "advice"),
    [
        ("lite/grouped_attention.ptl", "torch@2.3", "too-many-args", "use torch 2.5 or newer; or leave"),
        ("lite/attention.ptl", "torch@1.10", "bytecode-version", "use torch 1.11 or newer; or save"),
        ("models/net.pt", "torch@2.16", "missing-loader", "use torch 2.15 or older; or save"),
        ("models/net_2.9.pt2", "torch@2.5", "missing-loader", "use torch 2.9 or newer; or export"),
        ("models/clone.pte", "executorch@0.7", "missing-operator", "use executorch 1.0 or newer; or"),
    ],
)
def test_a_fix_names_the_releases_that_help(cli, model, runtime, rule, advice):
    assert fixes(cli, model, runtime)[rule].startswith(advice)


def test_a_missing_symbol_names_the_releases_that_have_it():
    removed_in_2_13 = "_ZN2at4_ops8align_to4callERKNS_6TensorEN3c108ArrayRefINS_7DimnameEEE"
    (finding,) = checked(extension(library(removed_in_2_13)), bundled()).findings
    assert re.match(r"use torch 1\.\d+ to 2\.12, or rebuild", finding.fix)
    (finding,) = checked(extension(library("_ZN3c106absentEv")), bundled()).findings
    assert finding.fix.startswith("rebuild it")


@pytest.mark.parametrize("format", ["text", "markdown", "github", "junit", "sarif"])
def test_every_format_has_the_model_the_range_and_the_causes(cli, format):
    text = cli("check", LITE / "removed.ptl", "--format", format).out
    for part in ("removed.ptl", "runs on torch 1.11 to 1.13", "bytecode-version", "use torch 1.13 or older"):
        assert part in text


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_two_causes_on_one_release_get_two_fixes(cli, format):
    text = cli("check", FIXTURES / "models/nested_2.7.pt2", "--format", format).out
    assert text.count("fix: ") == 2 and "nn_module_stack" in text


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_model_that_runs_nowhere_is_explained_on_the_closest_release(cli, format):
    text = cli("check", FIXTURES / "models/net_2.3.pt2", "--format", format).out
    assert "unsupported-field" in text and "schema-version" not in text


def test_markdown_gives_a_finding_once_for_all_runtimes_that_have_it(cli):
    text = cli("check", LITE / "attention.ptl", "--runtime", "torch@1.12..2.0", "--format", "markdown").out
    assert text.count("this operator is missing") == 1 and "on torch@1.12 and torch@1.13`" in text


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("torch.relu(x)", "aten::relu\n"),
        ("x.view", "aten::view\n"),
        ("aten.relu.default", "kernels only for other overloads: aten::relu.out"),
        ("torch.nn.RMSNorm", "did you mean `aten::rms_norm`?"),
        ("torch.ops.mylib.crop", "knows only those of torch and ExecuTorch"),
    ],
)
def test_history_helps_with_what_users_type(cli, spelling, words):
    result = cli("history", spelling)
    assert words in result.out + result.err
