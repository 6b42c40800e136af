"""Programs whose weights are in a .ptd file."""

import faulthandler
import os
import shutil

import pytest
import torch

from schemachk import RuntimeCompatibilityInfo
from tests.edge.programs import EDGE, beside, checked
from tests.editing import ADD, EXECUTORCH
from tests.saving import causes, edited, judged, runtime

WEIGHTS = (EDGE / "external" / "weights.ptd").read_bytes()


def really_runs(folder):
    """In a child, since XNNPACK crashes without its weights."""
    from executorch.extension.pybindings.portable_lib import _load_for_executorch

    data = folder / "weights.ptd"
    child = os.fork()
    if child == 0:
        try:
            faulthandler.disable()
            module = _load_for_executorch(str(folder / "model.pte"), str(data) if data.exists() else None)
            module.forward([torch.ones(1, 4)])
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("program", "data", "verdict"),
    [
        ("external", "external", "compatible"),
        ("external", "external_wider", "incompatible"),
        ("external", None, "unknown"),
        ("external", "external_xnnpack", "unknown"),
        ("external_xnnpack", "external_xnnpack", "compatible"),
        ("external_xnnpack", None, "unknown"),
    ],
)
def test_agrees_with_the_runtime(tmp_path, program, data, verdict):
    assert judged(beside(tmp_path, program, data), EXECUTORCH).verdict == verdict
    assert really_runs(tmp_path) == (verdict == "compatible")


def test_bytes_have_no_folder():
    result = judged((EDGE / "external" / "model.pte").read_bytes(), EXECUTORCH)
    assert causes(result) == [("external-data-missing", None)] and "`weight`" in result.findings[0].message


@pytest.mark.parametrize("length", [0, 6, 40, 100, len(WEIGHTS) - 130])
def test_file_that_is_cut_short(tmp_path, length):
    (tmp_path / "weights.ptd").write_bytes(WEIGHTS[:length])
    result = judged(beside(tmp_path), EXECUTORCH)
    assert result.verdict == "incompatible" and "`weights.ptd` cannot be read" in result.findings[0].message


def test_files_of_other_programs_do_not_matter(tmp_path):
    shutil.copy(EDGE / "external_wider" / "weights.ptd", tmp_path / "another.ptd")
    (tmp_path / "broken.ptd").write_bytes(b"no")
    result = judged(beside(tmp_path, data="external"), EXECUTORCH)
    assert result and "are in `weights.ptd`," in result.findings[0].message


def test_old_runtime_gives_no_error():
    assert "returns wrong values, with no error" in checked("external/model", "executorch@0.5").findings[0].message


def test_snapshot_without_the_fact_is_unknown_only_for_such_a_program():
    old = edited(EXECUTORCH, loaders={"executorch": {"program_version": {"lowest": 12, "highest": 12}}})
    assert (checked("external/model", old).verdict, judged(ADD, old).verdict) == ("unknown", "compatible")


def test_live_runtime_agrees_with_the_bundled_one():
    assert runtime("executorch@installed").runtime.loaders == RuntimeCompatibilityInfo.get(EXECUTORCH).runtime.loaders


def test_inspect_names_the_weights(cli):
    assert "external data: bias, weight\n" in cli("inspect", EDGE / "external" / "model.pte").out
