"""With real kernels: each rule finds its defect, and none fires on a correct operator."""

import re

import pytest

from schemachk.api.explain import all_rules
from tests.conform.running import KERNELS, Report, assert_scripts_fail, endings

RULES = {rule.id: rule for rule in all_rules() if rule.command == "conform"}
# The correct functional operators of the out variants and in-place operators in defects.py.
FUNCTIONAL = {
    "inplace_mismatch_default",
    "out_mismatch_long_tail",
    "out_mismatch_positional",
    "out_not_written_when_resized",
}
# test_isolation.py has the defects for these.
NEED_ISOLATION = {"crash", "hang"}
# test_devices.py and test_cuda_stub.py have the defects and the near misses for these.
NEEDS_SECOND_DEVICE = {"device-mismatch", "launch-unchecked"}
# test_values.py has both for these.
NEED_A_FILE = {"reference-mismatch", "behaviour-changed"}


@pytest.fixture(scope="module")
def defects():
    return Report("--import", KERNELS / "defects.py", "--calls", 80, "--jobs", 1)


@pytest.fixture(scope="module")
def near_misses():
    return Report("--import", KERNELS / "near_misses.py", "--calls", 40, "--jobs", 1)


def rule_in_name(operator):
    name = operator.partition("::")[2]
    return max((rule for rule in RULES if name.startswith(rule.replace("-", "_"))), key=len)


def test_each_defect_gets_its_rule(defects):
    assert defects.status == 1
    for name, operator in defects.operators.items():
        if name.removeprefix("defects::") in FUNCTIONAL:
            assert operator["verdict"] == "passed", name
        else:
            finding = defects.finding(name, rule_in_name(name))
            assert operator["verdict"] == "failed" or finding["severity"] == "info", name


def test_every_rule_has_a_near_miss(near_misses):
    assert set(map(rule_in_name, near_misses.operators)) == RULES.keys() - NEEDS_SECOND_DEVICE - NEED_A_FILE


def test_no_near_miss_is_reported(near_misses):
    assert [
        f for f in near_misses.findings if f["severity"] != "info" or f["rule"] == rule_in_name(f["operator"])
    ] == []
    assert {operator["verdict"] for operator in near_misses.operators.values()} == {"passed"}


def test_every_rule_has_a_defect_and_is_reported_once_for_an_operator(defects):
    pairs = [(finding["operator"], finding["rule"]) for finding in defects.findings]
    assert len(pairs) == len(set(pairs))
    assert {rule for _, rule in pairs} == RULES.keys() - NEED_ISOLATION - NEEDS_SECOND_DEVICE - NEED_A_FILE
    assert all(rule.documentation.reason and rule.documentation.example for rule in RULES.values())


def test_the_script_of_every_rule_fails(defects):
    assert_scripts_fail(list({(f["rule"], f["fix"], f["repro"][-40:]): f for f in defects.findings}.values()))


def test_scripts_pass_once_the_defect_is_fixed(defects, write):
    fixes = {
        ("meta_stride_kept", "meta-stride"): ("return x.clone()\n", "return copied(x)\n"),
        ("meta_dtype_half", "meta-dtype"): ("x.float() if", "x if"),
        ("meta_shape_list_length", "meta-shape"): ("range(2)", "range(parts)"),
        ("meta_error_both_bounds", "meta-error"): ("min=1, max=40", ""),
        ("undeclared_mutation_unversioned", "undeclared-mutation"): ("scratch.data.zero_()", "pass"),
        ("false_alias_always_copied", "false-alias"): (
            "always_copied(x):\n    return copied(x)",
            "always_copied(x):\n    return x",
        ),
        ("out_mismatch_long_tail.out", "out-mismatch"): ("values.view(-1)[32:] = 0", "pass"),
        ("out_not_written_when_resized.out", "out-not-written"): (
            "out.copy_(x) if out.shape == x.shape else out",
            "resized(x, out=out).copy_(x)",
        ),
        ("inplace_mismatch_default_", "inplace-mismatch"): ("x.sub_(1)", "x.sub_(by)"),
        ("layout_dependent_second_argument", "layout-dependent"): (".as_strided(weight.shape, (1,))", ""),
        ("gradient_wrong_constant", "gradient-wrong"): (".cos(), None", ".cos() * ctx.rest[0], None"),
        ("aot_mismatch_when_traced", "aot-mismatch"): ("else 2", "else 1"),
        ("out_of_bounds_store_in_result", "out-of-bounds"): ("pointer(result)[len(x)] = 0", "pass"),
        ("out_of_bounds_load_before_start", "out-of-bounds"): ("pointer(x)[-1]", "pointer(x)[0]"),
        ("out_of_bounds_unused_load", "out-of-bounds"): ("_ = pointer(x)[len(x)]", "pass"),
        ("uninitialised_result_tail", "uninitialised-result"): ("[:done] = x[:done]", "[:] = x"),
        ("out_not_written_last_block", "out-not-written"): ("target[:256] = x[:256]", "target[:] = x"),
        ("thread_dependent_scan", "thread-dependent"): ("torch.get_num_threads()", "1"),
        ("dtype_mismatch_half", "dtype-mismatch"): ("x + 1 if x.dtype", "x + x if x.dtype"),
        ("overlap_dependent_clears_first", "overlap-dependent"): ("out.zero_().add_(x)", "out.copy_(x)"),
        ("state_kept_result", "state-kept"): (".detach()", ".clone()"),
        ("state_kept_packed_argument", "state-kept"): ('kept.get("source") is not x', "True"),
        ("state_kept_incomplete_key", "state-kept"): ('("ramp", len(x))', '("ramp", len(x), falling)'),
        ("missing_input_check_short_weight", "missing-input-check"): (
            "    x, weight = vector(x), vector(weight)\n",
            "    assert x.shape == weight.shape\n",
        ),
    }
    source = (KERNELS / "defects.py").read_text()
    for old, new in fixes.values():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    folder = write("defects.py", source).parent
    scripts = [
        defects.finding(f"defects::{name}", rule)["repro"].replace(str(KERNELS), str(folder)) for name, rule in fixes
    ]
    assert dict(zip(fixes, endings(scripts), strict=True)) == dict.fromkeys(fixes)


def test_inputs_are_shrunk(defects):
    assert defects.finding("defects::meta_dtype_half", "meta-dtype")["call"] == "meta_dtype_half(x=bfloat16[1])"
    assert (
        defects.finding("defects::meta_stride_kept", "meta-stride")["call"]
        == "meta_stride_kept(x=float32[2, 2] transposed)"
    )


def test_one_finding_covers_both_ends_of_a_bound(defects):
    message = defects.finding("defects::meta_error_both_bounds", "meta-error")["message"]
    assert sorted(re.findall(r"(\w+) bound of (\d+)", message)) == [("lower", "1"), ("upper", "40")]


def test_a_missing_fake_did_not_run(defects):
    operator = defects.operators["defects::meta_missing_custom_op"]
    assert "meta" not in operator["devices"] and operator["calls"] >= 80


def test_correct_operators_pass_and_leave_nothing_behind(tmp_path):
    patterns = ("sound::*", "aten::bernoulli", "aten::nonzero")
    report = Report(*patterns, "--import", KERNELS / "sound.py", "--jobs", 1, "--calls", 50, cwd=tmp_path)
    assert {name: report.rules(name) for name in report.operators if report.rules(name)} == {}
    assert {operator["verdict"] for operator in report.operators.values()} == {"passed"}
    assert report.status == 0 and list(tmp_path.iterdir()) == []
