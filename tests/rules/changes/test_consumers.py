"""Who a change breaks."""

from collections import Counter

import pytest

from tests.support import case_rows

MEASURED = ("python", "torchscript", "lite", "export")


def broken(findings, direction, field="breaks"):
    return {consumer for finding in findings for consumer in getattr(getattr(finding, field), direction)}


@pytest.mark.parametrize("case", case_rows("changes/changes.jsonl"), ids=lambda case: case["about"])
def test_measured_cases(case, changes):
    findings = changes(case["old"], case["new"])
    # A caller that tests its result for None survives a result that became optional, and others do not.
    guards_itself = case["old"].endswith("-> Tensor?") and case["new"].endswith("-> Tensor")
    for direction in ("backward",) if guards_itself else ("backward", "forward"):
        measured = case[direction]
        assert broken(findings, direction) & set(measured) == {who for who, why in measured.items() if why}


# Each row was measured on torch 2.13. The last two columns are who breaks backward, and who of them silently.
@pytest.mark.parametrize(
    ("old", "new", "who", "silently"),
    [
        ("(Tensor x, int k=1)", "(Tensor x, int k=2)", MEASURED, MEASURED),
        ("(Tensor x, int k=1)", "(Tensor x, int k=1, int n=2)", (), ()),
        ("(Tensor x, int k)", "(Tensor x, int n)", ("python", "export"), ()),
        ("(Tensor x, int k=1)", "(Tensor x, int n=1)", ("python", "export"), ("export",)),
        ("(Tensor x, int k)", "(Tensor x, float k)", ("torchscript", "lite"), ()),
        ("(Tensor x, int k)", "(Tensor x, int? k)", (), ()),
        ("(Tensor x, int k=1)", "(Tensor x, *, int k=1)", ("python", "torchscript", "export"), ()),
        ("(Tensor x, *, int a=1, int b=2)", "(Tensor x, *, int b=2, int a=1)", ("lite",), ("lite",)),
    ],
)
def test_who_breaks_backward(old, new, who, silently, changes):
    (finding,) = changes(f"m::f{old} -> Tensor", f"m::f{new} -> Tensor")
    assert broken([finding], "backward") & set(MEASURED) == set(who)
    assert broken([finding], "backward", "silently") & set(MEASURED) == set(silently)
    assert ("silently" in finding.message) == bool(silently)
    assert finding.severity == ("error" if who else "info")


def test_severity_follows_the_chosen_consumers_and_direction(changes):
    appended = "m::f(Tensor x) -> Tensor", "m::f(Tensor x, int n=1) -> Tensor"
    assert [changes(*appended, consumers=[who])[0].severity for who in ("lite", "executorch", "cpp")] == [
        *("info", "error", "error")
    ]
    defaulted = "m::f(Tensor x, int n) -> Tensor", "m::f(Tensor x, int n=1) -> Tensor"
    assert [changes(*defaulted, direction=way)[0].severity for way in ("backward", "forward", "both")] == [
        *("info", "error", "error")
    ]
    assert changes(*appended, consumers=["lite"])[0].breaks == changes(*appended, consumers=["cpp"])[0].breaks


def test_losing_a_dynamic_size_is_a_warning(changes):
    (finding,) = changes("m::f(Tensor x, SymInt n) -> Tensor", "m::f(Tensor x, int n) -> Tensor")
    assert finding.severity == "warning" and "export" in finding.may_break.backward


def test_torchscript_survives_through_another_overload(changes):
    kept = "m::f.any(Tensor x, Scalar k) -> Tensor\n"
    (finding,) = changes(kept + "m::f.int(Tensor x, int k) -> Tensor", kept)
    assert "torchscript" not in finding.breaks.backward and "lite" in finding.breaks.backward


def test_a_renamed_operator_is_one_finding(changes):
    (finding,) = changes("m::rms_norm(Tensor x, float e) -> Tensor", "m::rmsnorm(Tensor x, float e) -> Tensor")
    assert finding.rule == "operator-removed" and "`m::rmsnorm`" in finding.message


def test_a_changed_mark_says_that_the_kernel_decides(changes):
    (finding,) = changes("m::f(Tensor x) -> ()", "m::f(Tensor(a!) x) -> ()")
    assert "only if the kernel changed" in finding.message


def test_very_many_changes_keep_their_own_consumers(changes):
    def schema(default, count):
        return f"m::f({', '.join(f'int a{n}={default}' for n in range(count))}) -> ()"

    findings = changes(schema(1, 200), schema(2, 300))
    assert Counter((finding.rule, finding.severity) for finding in findings) == {
        ("default-changed", "error"): 200,
        ("argument-added", "info"): 100,
    }
