"""A model that went through another zip tool is compatible only if torch still loads it."""

import io
import os
import pickle
import zipfile

import pytest
import torch

from schemachk import InputError
from tests.saving import LITE, MODELS, judged, load_lite

pytestmark = pytest.mark.filterwarnings("ignore")

LOADERS = {
    LITE / "control_flow_v8.ptl": load_lite,
    MODELS / "net.pt": lambda data: torch.jit.load(io.BytesIO(data)),
    MODELS / "net_2.13.pt2": lambda data: torch.export.load(io.BytesIO(data)),
}
each_model = pytest.mark.parametrize("path", LOADERS, ids=lambda path: path.name)
JUNK = b"\0\5\26\7\xff"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return [(f"m/{name.partition('/')[2]}", archive.read(name)) for name in archive.namelist()]


def zipped(entries):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for entry in entries:
            archive.writestr(*entry)
    return buffer.getvalue()


def folders(entries):
    return [(name, b"") for name in sorted({name.rpartition("/")[0] + "/" for name, _ in entries} | {"m/"})]


def shadows(entries, prefix=""):
    return [(prefix + "/._".join(name.rsplit("/", 1)), JUNK) for name, _ in entries]


WAYS = {
    "deflated": lambda own: own,
    "reversed": lambda own: own[::-1],
    "folder entries": lambda own: folders(own) + own,
    "renamed folder": lambda own: [(f"mödel {name}", data) for name, data in own],
    "in a second folder": lambda own: [(f"out/{name}", data) for name, data in own],
    "in no folder": lambda own: [(name[2:], data) for name, data in own],
    "__MACOSX last": lambda own: own + shadows(own, "__MACOSX/"),
    "__MACOSX first": lambda own: shadows(own, "__MACOSX/") + own,
    "._ files": lambda own: own + shadows(own),
    ".DS_Store": lambda own: [*own, ("m/.DS_Store", JUNK)],
    ".DS_Store in models": lambda own: [*own, ("m/models/.DS_Store", JUNK)],
    ".DS_Store in extra": lambda own: [*own, ("m/extra/.DS_Store", JUNK)],
    "a wheel in extra": lambda own: [*own, ("m/extra/a.dist-info/WHEEL", b"")],
    "a loose file": lambda own: [*own, ("README", b"x")],
    "names twice": lambda own: [(name, JUNK) for name, _ in own] + own,
    "bzip2": lambda own: [(*entry, zipfile.ZIP_BZIP2 if entry[0].endswith(("0", "l")) else None) for entry in own],
}


@each_model
@pytest.mark.parametrize("way", WAYS)
def test_compatible_only_if_torch_loads_it(path, way):
    data = zipped(WAYS[way](members(path)))
    try:
        LOADERS[path](data)
    except Exception:
        with pytest.raises(InputError, match="is damaged"):
            judged(data)
    else:
        assert judged(data).verdict == "compatible"


@each_model
def test_the_name_of_the_file_does_not_matter(path, write):
    assert judged(write("my mödel.pte", path.read_bytes())) == judged(path)


@each_model
def test_nothing_is_unpacked_or_run(path, tmp_path, monkeypatch, cli):
    class Trap:
        def __reduce__(self):
            return os.system, ("echo > sprung",)

    trap = pickle.dumps(Trap(), protocol=2)
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    own = members(path)
    for entries in (
        [(name, trap if name.endswith((".pkl", ".pt")) else data) for name, data in own],
        [(name, trap if name.endswith("data.pkl") else data) for name, data in own],
        [*own, ("../x", JUNK), ("m/../../x", JUNK), (f"{tmp_path}/x", JUNK)],
        [(f"../{name[2:]}", data) for name, data in own],
    ):
        (work / "model").write_bytes(zipped(entries))
        cli("check", "model", "--runtime", "torch@2.13")
        cli("inspect", "model")
    assert sorted(tmp_path.rglob("*")) == [work, work / "model"]
