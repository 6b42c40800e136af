"""Kernels and custom classes, which only a snapshot or a live runtime knows."""

import json

import pytest

import schemachk
from tests.repositories import library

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
        ("Meta", "Autograd", "warning", "Meta"),
        ("CPU Meta", "Autograd", "error", "CPU or Meta"),
        ("CPU", "CUDA", "warning", "CPU"),
        ("CUDA", "Autograd", "error", "CUDA"),
        ("SparseCPU", "CompositeExplicitAutogradNonFunctional", "warning", "SparseCPU"),
        ("CPU NestedTensorCPU", "CompositeExplicitAutograd", "warning", "NestedTensorCPU"),
    ],
)
def test_a_lost_kernel(snapshot, before, after, severity, device):
    (finding,) = schemachk.diff(snapshot("old.json", before), snapshot("new.json", after))
    assert (finding.rule, finding.severity) == ("kernel-removed", severity)
    assert finding.message.endswith(f"kernel for {device}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("SparseCPU", "CompositeExplicitAutograd"),
        ("CPU", "CompositeExplicitAutogradNonFunctional"),
        ("NestedTensorCPU", "CompositeImplicitAutogradNestedTensor"),
        ("CPU CUDA", "CompositeImplicitAutograd"),
        ("CPU Autograd", "CPU"),
        ("CPU", "CPU CUDA"),
    ],
)
def test_no_device_lost_its_kernel(snapshot, before, after):
    assert not schemachk.diff(snapshot("old.json", before), snapshot("new.json", after))


def test_a_cpu_build_is_one_finding(snapshot):
    findings = schemachk.diff(snapshot("old.json", "CPU CUDA"), snapshot("new.json", "CPU", accelerator=None))
    assert [finding.rule for finding in findings] == ["backend-removed"]


def test_a_lost_class(snapshot):
    (finding,) = schemachk.diff(snapshot("old.json", classes=[CACHE]), snapshot("new.json"))
    assert (finding.rule, finding.severity, finding.operator) == ("class-removed", "error", "demo::Cache")
    assert finding.breaks == (("python", "torchscript", "lite", "export", "cpp"), ())


def test_a_nested_class_keeps_its_dots(snapshot):
    (finding,) = schemachk.diff(snapshot("old.json", classes=[f"{CACHE}.Entry"]), snapshot("new.json"))
    assert finding.operator == "demo::Cache.Entry"


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [("XPU 2025", "CUDA 12.4", ["XPU"]), ("CUDA 12.4", "XPU 2025", ["CUDA"]), (None, "CUDA 12.4", [])],
)
def test_another_accelerator(snapshot, old, new, lost):
    findings = schemachk.diff(snapshot("old.json", accelerator=old), snapshot("new.json", accelerator=new))
    assert [finding.detail for finding in findings] == lost


def test_source_code_never_proves_that_no_kernel_is_left(write):
    def source(name, key):
        return write(name, library("f(Tensor x) -> ()") + f'TORCH_LIBRARY_IMPL(demo, {key}, m) {{ m.impl("f", f); }}')

    (finding,) = schemachk.diff(source("old.cpp", "CPU"), source("new.cpp", "Autograd"))
    assert (finding.rule, finding.severity, finding.breaks) == ("kernel-removed", "warning", ((), ()))


def test_a_bare_list_loses_neither_kernels_nor_classes(snapshot, write):
    assert not schemachk.diff(snapshot("old.json", classes=[CACHE]), write("new.txt", SCHEMA))
