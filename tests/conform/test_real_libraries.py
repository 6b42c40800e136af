"""Libraries that were not written for these tests, or that behave like one that was not."""

import shutil

import pytest

from tests.binaries.building import LINK_TORCH, compile_library
from tests.conform.running import KERNELS, Report, assert_scripts_fail
from tests.support import CASES, case_rows, needs_cases

COPIES_FIRST_INPUT = {"meta-shape", "meta-dtype", "meta-stride"}
AOTI = {
    **dict.fromkeys(("custom_add", "fn_with_tuple_output", "fn_out_variant_without_return", "fn_square"), frozenset()),
    **{f"fn_with_optional_tensor_{kind}": COPIES_FIRST_INPUT for kind in ("output", "output_2", "nullopt_output")},
    "fn_with_int_output": COPIES_FIRST_INPUT,
    **{f"fn_with_{kind}": {"meta-dtype"} for kind in ("default_input", "list_output", "mix_outputs", "input_mutation")},
    "fn_with_all_inputs": {"meta-dtype", "meta-stride", "undeclared-alias"},
}


def test_tile_crop_of_executorch():
    report = Report("preprocess::*", "--import", "executorch.extension.llm.custom_ops.preprocess_custom_ops")
    assert report.rules("preprocess::tile_crop") == {"meta-dtype", "undeclared-alias", "meta-error"}
    assert report.rules("preprocess::tile_crop.out") == {"out-not-written", "false-alias"}
    message = report.finding("preprocess::tile_crop", "meta-error")["message"]
    assert "lower bound of 2" in message and "upper bound of 4" in message


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no g++")
def test_compiled_operators(tmp_path):
    library = compile_library(KERNELS / "aoti_ops.cpp", tmp_path / "libaoti_ops.so", *LINK_TORCH)
    report = Report("--library", library, "--jobs", 1, "--calls", 120)
    assert {name.partition("::")[2]: report.rules(name) for name in report.operators} == AOTI


@needs_cases
def test_a_third_of_the_zoo():
    report = Report(
        "--import", CASES / "kernels" / "zoo.py", "--timeout", 4, "--calls", 100, "--jobs", 1, "--shard", "2/3"
    )
    rows = [row for row in case_rows("kernels/zoo.json") if row["op"] in report.operators]
    assert len(rows) == 27
    assert [row["op"] for row in rows if row["defect"] and row["defect"] not in report.rules(row["op"])] == []
    verdicts = {row["op"]: report.operators[row["op"]]["verdict"] for row in rows if not row["defect"]}
    only_allocate = {"zoo::workspace", "zoo::placeholders"}
    assert verdicts == {name: "unknown" if name in only_allocate else "passed" for name in verdicts}
    assert_scripts_fail([report.finding(row["op"], row["defect"]) for row in rows if row["defect"]])
