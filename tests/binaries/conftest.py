import pytest

from schemachk import RuntimeCompatibilityInfo


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A snapshot of the torch that the tests run beside."""
    path = tmp_path_factory.mktemp("runtime") / "installed.json"
    path.write_text(RuntimeCompatibilityInfo.get("torch@installed").to_json())
    return path


@pytest.fixture
def check(cli):
    """The verdict on one file and runtime, and its findings by rule."""

    def run(file, runtime, *options):
        (result,) = cli("check", file, "--runtime", runtime, "--format", "json", *options).json["results"]
        return result["verdict"], {finding["rule"]: finding for finding in result["findings"]}

    return run
