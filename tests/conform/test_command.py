"""The options of `conform`, and its reports."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.conform.running import KERNELS, Report, assert_scripts_fail, conform

PICKY = ("--import", KERNELS / "picky.py")


def test_without_a_valid_call_the_verdict_is_unknown():
    result = conform(*PICKY, "--calls", 5)
    assert result.status == 3
    assert "no valid call was found; the search did not get past RuntimeError: not in the packed format" in result.out
    assert "unknown picky::weigh: no value can be made up for `Dict(str, float) weights`" in result.out
    assert "--examples" in result.out
    assert ["picky::unpack", "unknown", "0", "not", "run", "-", "not", "run"] in map(str.split, result.out.splitlines())


def test_examples_are_varied_and_the_script_runs_anywhere(tmp_path):
    folder = tmp_path / "kernels ä"
    folder.mkdir()
    for name in ("picky.py", "picky_examples.py"):
        (folder / name).write_bytes(b"\xef\xbb\xbf" + (KERNELS / name).read_bytes().replace(b"\n", b"\r\n"))
    report = Report("--import", "picky", "--examples", "picky_examples.py", "--calls", 20, cwd=folder)
    assert report.operators["picky::weigh"]["verdict"] == "passed"
    assert report.rules("picky::unpack") == {"meta-dtype"}
    script = report.finding("picky::unpack", "meta-dtype")["repro"]
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].startswith("AssertionError: (torch.")


def test_shards_and_jobs_divide_the_work_and_change_no_result():
    words = ("defects::meta_s*", "--import", KERNELS / "defects.py", "--calls", 30, "--seed", 7)
    whole, part = Report(*words, "--jobs", 2), Report(*words, "--shard", "2/2")
    assert list(part.operators.items()) == list(whole.operators.items())[1::2]
    assert part.findings == [finding for finding in whole.findings if finding["operator"] in part.operators]


def test_the_configuration_decides_verdicts_and_every_report(write, tmp_path):
    write("defects.py", (KERNELS / "defects.py").read_text())
    write(
        "schemachk.toml",
        'rules = { meta-stride = "warning", meta-device = "off" }\n'
        '[[allow]]\noperator = "defects::meta_dtype_*"\nrule = "meta-dtype"\nreason = "known"\n',
    )
    reports = [f"--report={format}={format}" for format in ("sarif", "junit", "github", "markdown", "text")]
    report = Report(
        "defects::meta_[d]*",
        "defects::meta_stride_kept",
        "--import",
        "defects.py",
        "--calls",
        60,
        *reports,
        cwd=tmp_path,
    )
    verdicts = {name.removeprefix("defects::meta_"): operator["verdict"] for name, operator in report.operators.items()}
    assert verdicts == {"device_forgotten": "passed", "dtype_half": "passed", "stride_kept": "failed"}
    assert report.status == 0 and len(report.document["allowed"]) == 1
    (run,) = json.loads((tmp_path / "sarif").read_text())["runs"]
    (stride,) = (result for result in run["results"] if result["ruleId"] == "meta-stride")
    assert stride["level"] == "warning"
    assert stride["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "defects.py"
    assert len(list(ElementTree.parse(tmp_path / "junit").iter("testcase"))) >= 3
    assert all("meta-stride" in (tmp_path / format).read_text() for format in ("github", "markdown", "text"))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("raise ImportError('libcudart.so.12: not found')", "ImportError: libcudart.so.12: not found"),
        ("import os; os.abort()", "SIGABRT"),
        ("import torch.ao.quantization.fx._decomposed", "defines no operator"),
    ],
)
def test_a_library_that_gives_no_operators_is_an_error(write, source, words):
    library = write("library.py", source)
    assert words in conform("--import", library, cwd=library.parent).refusal()
    assert not list(library.parent.glob("core*"))


def test_a_pattern_that_matches_nothing_is_an_error():
    assert "did you mean `aten::relu`?" in conform("aten::rellu").refusal()


@pytest.mark.parametrize(
    "words", [(), ("x", "--shard", "0/2"), ("x", "--shard", "3/2"), ("x", "--calls", "0"), ("x", "--timeout", "nan")]
)
def test_bad_usage(cli, words):
    assert "--help" in cli("conform", *words).refusal()


RECORDED_VALUES = """
import torch
library = torch.library.Library("kept", "DEF")
for name, is_wrong in {"always": lambda x: True, "by_value": lambda x: 7.25 in x}.items():
    library.define(f"{name}(Tensor x) -> Tensor")
    library.impl(name, lambda x, is_wrong=is_wrong: x.double() * 2 if is_wrong(x) else x * 2, "CPU")
    torch.library.register_fake(f"kept::{name}", lambda x: x * 2, lib=library)
"""


def test_a_script_has_long_recorded_values_only_if_the_defect_needs_them(write):
    x = {"dtype": "float32", "shape": [3, 20], "values": [number / 4 for number in range(60)]}
    calls = [{"operator": f"kept::{name}", "arguments": {"x": x}} for name in ("always", "by_value")]
    examples = write("kept.calls", json.dumps({"kind": "calls", "format_version": 1, "calls": calls}))
    report = Report("--import", write("kept.py", RECORDED_VALUES), "--examples", examples, "--calls", 10)
    always, by_value = (report.finding(call["operator"], "meta-dtype") for call in calls)
    assert (always["call"], by_value["call"]) == ("always(x=float32[3, 20])", "by_value(x=float32[3, 20])")
    assert "7.25" not in always["repro"] and "7.25" in by_value["repro"]
    assert_scripts_fail([always, by_value])
