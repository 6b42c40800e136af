"""Kernels and custom classes, which only a snapshot or a live runtime knows."""

import json

import pytest

import schemachk

SCHEMA = "demo::f(Tensor x) -> Tensor"
CACHE = "__torch__.torch.classes.demo.Cache"


@pytest.fixture
def snapshot(write):
    def make(name, kernels="CPU", classes=(), accelerator="CUDA 12.4"):
        build = {"package": "torch", "version": "2.5.1", "platform": "linux-x86_64", "imports": [], "libraries": []}
        document = {"kind": "snapshot", "format_version": 1, "build": {**build, "accelerator": accelerator}}
        facts = {"schemas": [SCHEMA], "kernels": {"demo::f": kernels}, "classes": classes}
        return write(name, json.dumps(document | facts))

    return make


@pytest.mark.parametrize(
    ("before", "after", "severity", "device"),
    [
        ("CPU CUDA", "CPU", "warning", "CUDA"),
        ("CPU Meta", "CPU", "warning", "Meta"),
        ("CompositeExplicitAutograd", "CPU Meta", "warning", "CUDA"),
        ("CPU SparseCPU", "CompositeExplicitAutogradNonFunctional", "warning", "SparseCPU"),
        ("CPU", "Autograd", "error", "CPU"),
    ],
)
def test_a_lost_kernel(snapshot, before, after, severity, device):
    (finding,) = schemachk.diff(snapshot("old.json", before), snapshot("new.json", after))
    assert (finding.rule, finding.severity) == ("kernel-removed", severity)
    assert finding.message.endswith(f"kernel for {device}")


@pytest.mark.parametrize(
    ("before", "after"), [("CPU CUDA", "CompositeImplicitAutograd"), ("CPU Autograd", "CPU"), ("CPU", "CPU CUDA")]
)
def test_no_device_lost_its_kernel(snapshot, before, after):
    assert not schemachk.diff(snapshot("old.json", before), snapshot("new.json", after))


def test_a_cpu_build_is_one_finding(snapshot):
    findings = schemachk.diff(snapshot("old.json", "CPU CUDA"), snapshot("new.json", "CPU", accelerator=None))
    assert [finding.rule for finding in findings] == ["backend-removed"]


def test_a_lost_class(snapshot):
    (finding,) = schemachk.diff(snapshot("old.json", classes=[CACHE]), snapshot("new.json"))
    assert (finding.rule, finding.severity, finding.operator) == ("class-removed", "error", "demo::Cache")


def test_a_bare_list_loses_neither_kernels_nor_classes(snapshot, write):
    assert not schemachk.diff(snapshot("old.json", classes=[CACHE]), write("new.txt", SCHEMA))
