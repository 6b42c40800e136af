import textwrap

import pytest

from schemachk.config.settings import NO_SETTINGS
from schemachk.loading.load import load_together
from schemachk.loading.source import CodeOnDisk


@pytest.fixture
def scan(write, tmp_path, monkeypatch):
    """Writes files, given by name, and returns the operators of their folder."""
    monkeypatch.chdir(tmp_path)

    def run(files, **settings):
        for name, content in files.items():
            write(name, textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else content)
        return load_together([CodeOnDisk(".")], NO_SETTINGS._replace(**settings))[0].runtime.operators

    return run
