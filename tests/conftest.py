import os

import pytest
from hypothesis import HealthCheck, settings

from schemachk.cli.main import main
from tests.support import Result

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# No test may use the real cache. Fixtures that outlive one test get none.
os.environ["SCHEMACHK_NO_CACHE"] = "1"


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache of its own."""
    folder = tmp_path_factory.getbasetemp() / "caches" / os.urandom(8).hex()
    monkeypatch.setenv("SCHEMACHK_CACHE_DIR", str(folder))
    monkeypatch.setenv("SCHEMACHK_NO_CACHE", "0")
    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process."""
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*words):
        status = main([str(word) for word in words])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a file in a temporary folder, and returns its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
