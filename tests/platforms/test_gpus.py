"""GPU code is listed as cuobjdump lists it, and checked by the rules of NVIDIA's programming guide."""

import json
from collections import Counter

import pytest

from schemachk import InputError, ModelCompatibilityInfo
from schemachk.containers.fatbin import read_gpu_code
from schemachk.domain.gpus import parse_gpu, parse_targets
from schemachk.runtimes.symbol_store import bundled_symbols
from tests.binaries.in_memory import aoti_model
from tests.platforms.libraries import GPUS, MACOS, WINDOWS, checked, on_gpu, package_wheel, read, torch_files, wheel
from tests.saving import LITE

LISTED = json.loads((GPUS / "cuobjdump.json").read_text())


def gpu_findings(model, gpu, runtime="torch@2.13"):
    findings = on_gpu(model, gpu, runtime).findings
    return [f"{each.severity} {each.rule}: {each.message}" for each in findings if each.rule.startswith("gpu-")]


@pytest.mark.parametrize("name", LISTED)
def test_the_targets_are_those_that_cuobjdump_lists(cli, name):
    code = read_gpu_code(read(GPUS / name))
    found = Counter(str(target) for targets, files in code.groups for target in [*targets] * files)
    assert code.is_complete and found == Counter(LISTED[name])
    (model,) = cli("inspect", GPUS / name, "--format", "json").json["models"]
    assert set(model["gpu_architectures"]) == set(LISTED[name])


def test_gpu_code_in_a_dll():
    assert list(map(str, read_gpu_code(read(WINDOWS / "cuda.pyd")).targets)) == ["sm_86", "compute_86"]
    assert not read_gpu_code(read(WINDOWS / "cpp.pyd"))


@pytest.mark.parametrize(
    ("target", "yes", "no", "unsure"),
    [
        ("sm_80", [80, 86, 89], [75, 90, 120], [87]),
        ("sm_86", [86, 89], [80, 90], [87]),
        ("compute_86", [86, 87, 90, 120], [80], []),
        ("sm_90a", [90], [89, 100], []),
        ("compute_90a", [90], [100, 120], []),
        ("sm_100a", [100], [103], []),
        ("sm_100f", [100, 103], [110, 120], [101]),
        ("compute_120f", [120, 121], [100, 130], []),
        ("sm_101", [101], [100, 120], [110]),
    ],
)
def test_which_gpus_run_a_target(target, yes, no, unsure):
    (parsed,) = parse_targets(target)
    expected = dict.fromkeys(yes, "yes") | dict.fromkeys(no, "no") | dict.fromkeys(unsure, "unsure")
    assert {gpu: parsed.runs_on(gpu) for gpu in expected} == expected


def test_a_gpu_with_no_code_is_an_error(cli):
    status, _, messages = checked(cli, GPUS / "machine_code.so", "--runtime", "torch@2.13", "--gpu", "sm_120")
    assert status == 1
    assert "gpu-unsupported: it has no code for sm_120: it was compiled for sm_80 and sm_90" in messages


@pytest.mark.parametrize(
    ("name", "gpu"), [("machine_code.so", "8.9"), ("with_ptx.so", "sm_120"), ("mixed.so", "sm_86")]
)
def test_older_machine_code_and_ptx_count(name, gpu):
    assert gpu_findings(GPUS / name, gpu) == []


def test_code_for_only_some_kernels_is_unknown():
    (finding,) = gpu_findings(GPUS / "mixed.so", "sm_120")
    assert finding.startswith("warning gpu-unsupported: it has no code for sm_120 in 1 of its 2 CUDA source files")


def test_a_wheel_may_have_another_library_for_the_gpu():
    (finding,) = gpu_findings(package_wheel(GPUS / "specific.so", GPUS / "with_ptx.so"), "sm_120")
    assert finding.startswith("warning gpu-unsupported: demo/specific.so has no code for sm_120")
    failures = gpu_findings(package_wheel(GPUS / "specific.so", GPUS / "machine_code.so"), "sm_120")
    assert [finding.split()[0] for finding in failures] == ["error", "error"]


def test_a_copy_of_an_nvidia_library_is_neither_noise_nor_an_alternative(write):
    nvjpeg = write("libnvjpeg.02b6d700.so.12", (GPUS / "mixed.so").read_bytes())
    assert gpu_findings(package_wheel(GPUS / "with_ptx.so", nvjpeg), "sm_120") == []
    (finding,) = gpu_findings(package_wheel(GPUS / "machine_code.so", nvjpeg), "sm_120")
    assert finding.startswith("error gpu-unsupported: demo/machine_code.so")


def test_gpu_code_that_cannot_be_read_is_never_a_pass():
    unknown_layout = (GPUS / "with_ptx.so").read_bytes().replace(b"\x50\xed\x55\xba", b"\x51\xed\x55\xba")
    for model in (unknown_layout, ModelCompatibilityInfo("<value>", aoti_model(device="cuda"))):
        (finding,) = gpu_findings(model, "sm_120")
        assert finding.startswith("warning gpu-unchecked")


def test_torch_itself_needs_code_for_the_gpu():
    (finding,) = gpu_findings(LITE / "attention.ptl", "sm_120", "torch@2.7")
    assert finding.startswith("error gpu-unsupported: this torch has no code for sm_120: it was compiled for sm_50,")
    assert gpu_findings(LITE / "attention.ptl", "sm_120", "torch@2.8") == []


def test_every_bundled_cuda_build_lists_its_gpus():
    store = bundled_symbols()
    listed = sum(bits for _, bits in store.search("#gpus\t"))
    assert listed == sum(store.bit(build) for build in store.builds if build.accelerator)


def test_a_torch_that_lists_no_gpus(write):
    (note,) = gpu_findings(MACOS / "stable.so", "sm_120")
    assert note.startswith("info gpu-unused: this build of torch (CPU only)")
    silent = write("torch.whl", wheel(torch_files(WINDOWS, cuda="12.8")))
    (finding,) = gpu_findings(WINDOWS / "stable.pyd", "sm_120", silent)
    assert finding.startswith("warning gpu-unchecked: this runtime does not say")


def test_how_a_gpu_is_written(cli):
    assert {parse_gpu(text) for text in ("sm_120", "12.0", "120", "SM120", "sm_120a")} == {120}
    for text in ("rtx5090", "12", "9", "compute_90", "sm_", "sm_1200"):
        with pytest.raises(InputError, match="is not a GPU architecture"):
            parse_gpu(text)
    result = cli("check", GPUS / "mixed.so", "--gpu", "rtx5090")
    assert result.status == 2 and "write it as sm_120 or 12.0" in result.err
