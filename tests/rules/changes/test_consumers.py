"""Who a change breaks."""

import json
from collections import Counter

import pytest

from tests.support import FIXTURES, case_rows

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


OWN_PAIRS = json.loads((FIXTURES / "rules/measured.json").read_text())["pairs"]
# measure.py saves only unchanged calls. `diff` also counts calls that are edited to suit the new schema.
ONLY_EDITED_CALLS_BREAK = [
    (f"demo::f(Tensor x, {old}) -> Tensor", f"demo::f(Tensor x, {new}) -> Tensor")
    for old, new in [
        ("int a=1, int b=2", "int b=2"),
        ("int a=1, *, int b=2", "*, int b=2"),
        ("*, int a=1", "*, int a_2=1"),
        ("int a", "int a=1"),
    ]
]


@pytest.mark.parametrize("pair", OWN_PAIRS, ids=lambda pair: f"{pair['old']} => {pair['new']}")
def test_own_measured_pairs(pair, changes):
    """fixtures/rules/measure.py saved and ran these on real torch."""
    findings = changes(pair["old"], pair["new"])
    said = dict.fromkeys(MEASURED, "works")
    said |= dict.fromkeys(broken(findings, "backward") & set(MEASURED), "raises")
    said |= dict.fromkeys(broken(findings, "backward", "silently") & set(MEASURED), "silently")
    assert {consumer: outcome or said[consumer] for consumer, outcome in pair["backward"].items()} == said

    for consumer, outcome in pair["forward"].items():
        if outcome in ("raises", "silently"):
            assert consumer in broken(findings, "forward")
        elif outcome == "works" and (pair["old"], pair["new"]) not in ONLY_EDITED_CALLS_BREAK:
            assert consumer not in broken(findings, "forward")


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


def test_a_changed_annotation_says_that_the_kernel_decides(changes):
    (finding,) = changes("m::f(Tensor x) -> int", "m::f(Tensor(a!) x) -> int")
    assert "only if the kernel changed" in finding.message


def test_very_many_changes_keep_their_own_consumers(changes):
    def schema(default, count):
        return f"m::f({', '.join(f'int a{n}={default}' for n in range(count))}) -> ()"

    findings = changes(schema(1, 200), schema(2, 300))
    assert Counter((finding.rule, finding.severity) for finding in findings) == {
        ("default-changed", "error"): 200,
        ("argument-added", "info"): 100,
    }


@pytest.mark.parametrize(("count", "effects"), [(32, 32), (33, 1)])
def test_only_very_many_similar_changes_share_one_replay(changes, count, effects):
    old, new = (f"m::f({', '.join(f'int a{n}={default}' for n in range(count))}) -> ()" for default in (1, 2))
    findings = changes(old, new)
    assert len({finding.effect for finding in findings}) == effects
    assert {finding.detail for finding in findings} == {f"a{n}" for n in range(count)}


def test_one_change_among_hundreds_of_arguments(changes):
    arguments = ", ".join(f"int a{n}" for n in range(300))
    (retyped,) = changes(f"m::f({arguments}, int last) -> ()", f"m::f({arguments}, str last) -> ()")
    assert retyped.witness.endswith("a299, 2)")
    removed = changes(f"m::f({arguments}, int last, str s) -> ()", f"m::f({arguments}, str s, *, bool b=True) -> ()")
    assert [finding.detail for finding in removed if "python" in finding.breaks.backward] == ["last"]


def test_very_many_changes_of_different_types_are_replayed_apart(changes):
    old = ", ".join(f"int a{n}" for n in range(40))
    new = ", ".join(f"{'int?' if n % 2 else 'str'} a{n}" for n in range(40))
    findings = changes(f"m::f({old}) -> ()", f"m::f({new}) -> ()")
    assert {finding.detail for finding in findings if finding.severity == "error"} == {f"a{n}" for n in range(0, 40, 2)}


@pytest.mark.parametrize(
    ("others", "signature", "is_spared"),
    [
        (0, "(Tensor x, Scalar k) -> Tensor", True),
        (0, "(Tensor x, int k, int more=1) -> Tensor", True),
        (0, "(Tensor x, str k) -> Tensor", False),
        (0, "(Tensor x) -> Tensor", False),
        (0, "(Tensor x, int k) -> ()", False),
        (0, "(Tensor x, int k) -> int", False),
        (63, "(Tensor x, Scalar k) -> Tensor", True),
        # Among more than 64 overloads, only one with the same types is looked for.
        (64, "(Tensor x, Scalar k) -> Tensor", False),
        (64, "(Tensor x, int n) -> Tensor", True),
    ],
)
def test_which_overload_can_run_a_torchscript_call(changes, others, signature, is_spared):
    kept = "".join(f"m::f.v{n}(str s) -> ()\n" for n in range(others)) + f"m::f.kept{signature}\n"
    (finding,) = changes(kept + "m::f.gone(Tensor x, int k) -> Tensor", kept)
    assert ("torchscript" not in finding.breaks.backward) == is_spared


@pytest.mark.parametrize(
    ("new", "is_spared"), [("(str k) -> Tensor", True), ("(int k=2) -> Tensor", False), ("(int k=1) -> int", False)]
)
def test_only_a_refused_torchscript_call_goes_to_another_overload(changes, new, is_spared):
    kept = "m::f.kept(int k=1) -> Tensor\n"
    findings = changes(kept + "m::f(int k=1) -> Tensor", f"{kept}m::f{new}")
    assert ("torchscript" not in broken(findings, "backward")) == is_spared


def test_a_default_that_the_model_saved_is_not_affected_by_its_change(changes):
    """Bytecode has a value for every argument before the last one that was passed."""
    (finding,) = changes("demo::f(int a=1, *, int b) -> ()", "demo::f(int a=2, *, int b) -> ()")
    assert "python" in finding.breaks.backward and "lite" not in finding.breaks.backward
