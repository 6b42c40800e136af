import shutil

import pytest

from tests.doctor.environments import Venv, build_torch


@pytest.fixture(scope="session")
def small_torch(tmp_path_factory):
    return build_torch(tmp_path_factory.mktemp("small") / "torch")


@pytest.fixture
def venv(tmp_path, small_torch, monkeypatch):
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    venv = Venv(tmp_path / "venv")
    shutil.copytree(small_torch, venv.torch)
    venv.set_torch("2.13.0+cpu")
    return venv


@pytest.fixture
def examine(venv, cli):
    """The verdict on one package, and the message of each rule."""

    def run(name="demo"):
        packages = cli("doctor", venv.folder, "--format", "json").json["packages"]
        (package,) = (package for package in packages if package["name"] == name)
        return package["verdict"], {finding["rule"]: finding["message"] for finding in package["findings"]}

    return run
