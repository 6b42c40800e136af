"""`Library.define` of the installed torch is the oracle."""

import itertools
import runpy

import pytest
import torch
from hypothesis import given, settings

from schemachk import parse_schema
from schemachk.api.lint import lint_scan
from schemachk.loading.parse import parse_target
from schemachk.loading.targets import load_targets
from schemachk.location import Location
from schemachk.rules.lint.features import features_of
from schemachk.runtimes.releases import minor
from schemachk.sources.scan_result import ScanResult
from tests.schema.strategies import schemas
from tests.support import ROOT, case_rows, needs_cases

TARGETS = load_targets([parse_target(f"torch@{minor(torch.__version__)}")])
SAMPLES = runpy.run_path(str(ROOT / "scripts" / "measure_syntax.py"))["SAMPLES"]
NUMBERS = itertools.count()


def has_error(text, namespace):
    found = ScanResult()
    found.define(namespace, text, Location("ops.py", 1), "Python")
    return any(finding.severity == "error" for finding in lint_scan(found, TARGETS))


def assert_agrees(text):
    namespace = f"lint{next(NUMBERS)}"
    if text.startswith("m"):
        text = namespace + text[1:]
    library = torch.library.Library(namespace, "FRAGMENT")
    try:
        library.define(text)
        refusal = None
    except (RuntimeError, IndexError, ValueError) as error:
        refusal = error
    library._op_defs.clear()  # torch cannot clean up a name that was given with its namespace
    assert has_error(text, namespace) == (refusal is not None), (text, refusal)


@settings(max_examples=1000)
@given(schemas())
def test_an_error_is_exactly_what_torch_refuses(text):
    assert_agrees(text)


@pytest.mark.parametrize("feature", sorted(SAMPLES))
def test_each_measured_feature_is_recognised_and_true_of_this_torch(feature):
    text = f"m::f({SAMPLES[feature]}) -> ()"
    assert feature in {use.feature for use in features_of(parse_schema(text), text)}
    assert_agrees(text)


@needs_cases
def test_measured_edge_cases():
    rows = [row for row in case_rows("schemas/edge-cases.jsonl") if "__torch__" not in row["text"]]
    wrong = [row["text"] for row in rows if has_error(row["text"], "m") == row.get("definable", False)]
    assert not wrong
