import textwrap

import pytest

from schemachk.api.sources import load_sources
from schemachk.config.settings import NO_SETTINGS


@pytest.fixture
def scan(write, tmp_path, monkeypatch):
    """Writes files, given by name, and returns the operators of their folder."""
    monkeypatch.chdir(tmp_path)

    def run(files, **settings):
        for name, content in files.items():
            write(name, textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else content)
        return load_sources(["."], NO_SETTINGS._replace(**settings))[0].runtime.operators

    return run
