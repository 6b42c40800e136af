"""AOTInductor packages and bare libraries."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support import FIXTURES

SCALE = "demo::scale(Tensor x, float factor=2.0, *, bool clamp=False) -> Tensor"

# Each schema gets a process of its own, since a mismatch can crash.
RUN = """
import os, sys, torch
for schema in sys.argv[2:]:
    if os.fork() == 0:
        library = torch.library.Library("demo", "DEF")
        library.define(schema)
        kernel = lambda x, by=2.0, *, more=0, **_: x * by + more
        library.impl(schema[6:].partition("(")[0], kernel, "CompositeExplicitAutograd")
        model = torch._C._aoti.AOTIModelPackageLoader(sys.argv[1], "model", False, 1, -1)
        sys.exit(model.run([torch.ones(4)])[0].tolist() != [3, 6, 9, 12])
    print(os.wait()[1] == 0, flush=True)
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aoti")
    settings = {"TORCHINDUCTOR_CACHE_DIR": str(folder), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    command = [sys.executable, FIXTURES / "binaries/compile_model.py", folder / "model.pt2"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | settings)
    return folder / "model.pt2"


@pytest.fixture
def scale(write):
    return "--with", write("scale.txt", SCALE)


def members(package):
    with zipfile.ZipFile(package) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def test_inspect_names_shims_and_proxy_calls(package, cli):
    (model,) = cli("inspect", package, "--format", "json").json["models"]
    assert (model["format"], model["device"]) == ("aoti", "cpu")
    assert model["operators"] == [{"name": "aten::cumsum", "num_args": None}, {"name": "demo::scale", "num_args": 3}]


def test_proxy_calls_agree_with_running_the_model(package, installed, write, check):
    schemas = [
        SCALE,
        SCALE.replace("False)", "False, int more=0)"),
        SCALE.replace("False)", "False, Tensor more)"),
        SCALE.replace("factor", "by"),
        SCALE.replace("float factor=2.0", "int factor=2"),
        SCALE.replace("-> Tensor", "-> (Tensor, Tensor)"),
        SCALE.replace("scale", "scale.other"),
    ]
    runs = subprocess.run([sys.executable, "-c", RUN, package, *schemas], capture_output=True, text=True)
    really = [word == "True" for word in runs.stdout.split()]
    verdicts = [check(package, installed, "--with", write("ops.txt", schema))[0] for schema in schemas]
    assert verdicts == ["compatible" if ran else "incompatible" for ran in really]
    assert really[0] and not all(really)
    assert "has no `demo::` operators" in check(package, installed)[1]["missing-operator"]["message"]


def test_torch_2_6_fills_in_no_defaults(package, tmp_path, write, check):
    flat = repacked(tmp_path / "a.pt2", {name.partition("/")[2]: data for name, data in members(package).items()})
    longer = "--with", write("ops.txt", SCALE.replace("False)", "False, int more=0)"))
    assert ["too-few-args" in check(flat, f"torch@{v}", *longer)[1] for v in ("2.6", "2.7")] == [True, False]


def test_each_release_loads_its_layouts(package, scale, tmp_path, check):
    assert "package-layout" in check(package, "torch@2.7", *scale)[1]
    bare = repacked(tmp_path / "a.pt2", {name: data for name, data in members(package).items() if name[-4:] != ".cpp"})
    assert check(bare, "torch@2.13", *scale)[0] == "compatible"
    assert "package-layout" in check(bare, "torch@2.12", *scale)[1]


def test_a_cuda_model_needs_a_cuda_build(package, scale, installed, tmp_path, check):
    metadata = {name: json.dumps({"AOTI_DEVICE_KEY": "cuda"}) for name in members(package) if "_metadata" in name}
    model = repacked(tmp_path / "cuda.pt2", members(package) | metadata)
    assert list(check(model, installed, *scale)[1]) == ["device-unavailable"]
    verdict, findings = check(model, "torch@2.13", *scale)
    assert (verdict, findings["hardware-unchecked"]["severity"]) == ("compatible", "info")


def test_a_bare_library_takes_its_calls_from_the_file_beside_it(package, scale, write, check):
    by_suffix = {name.rpartition("wrapper")[2]: data for name, data in members(package).items()}
    library = write("model.so", by_suffix[".so"])
    assert check(library, "torch@2.13", *scale)[0] == "unknown"
    write("model.json", by_suffix[".json"])
    assert check(library, "torch@2.13", *scale) == ("compatible", {})
    assert check(library, "torch@2.13")[0] == "incompatible"


def test_a_package_of_source_alone_is_unknown(package, tmp_path, check):
    contents = {name: data for name, data in members(package).items() if not name.endswith(".so")}
    assert check(repacked(tmp_path / "a.pt2", contents), "torch@2.13")[0] == "unknown"


@pytest.mark.parametrize("suffix", ["wrapper.so", "wrapper.json", "_metadata.json"])
def test_a_damaged_member_is_refused(package, tmp_path, cli, suffix):
    cut = {name: data[: len(data) // 2] for name, data in members(package).items() if name.endswith(suffix)}
    assert "is damaged" in cli("check", repacked(tmp_path / "a.pt2", members(package) | cut)).refusal()


def test_a_package_that_was_zipped_again(package, check, scale, cli, tmp_path):
    """torch 2.13 loads it with `__MACOSX` at the end, and in none of the other ways."""
    own = members(package)
    shadows = {"__MACOSX/" + "/._".join(name.rsplit("/", 1)): b"\0\5\26\7" for name in own}
    folders = dict.fromkeys((name.rpartition("/")[0] + "/" for name in own), b"")
    unrooted = {name.partition("/")[2]: own[name] for name in sorted(own, key=lambda name: "/aotinductor/" not in name)}

    def verdict(contents):
        return check(repacked(tmp_path / "again.pt2", contents), "torch@2.13", *scale)[0]

    assert verdict(own | shadows) == verdict(own) == "compatible"
    assert verdict(folders | own) == verdict(unrooted) == "unknown"
    nested = repacked(tmp_path / "nested.pt2", {f"out/{name}": content for name, content in own.items()})
    assert "where torch looks for it" in cli("inspect", nested).refusal()
