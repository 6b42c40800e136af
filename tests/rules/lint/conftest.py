import itertools

import pytest

from schemachk.api import lint as api
from schemachk.config.settings import NO_SETTINGS
from schemachk.loading.parse import parse_source, parse_target
from schemachk.loading.targets import load_targets


@pytest.fixture
def lint(write, tmp_path):
    """Writes a project into a new folder, and returns the findings for that folder or for one path in it."""
    folders = (f"project{number}" for number in itertools.count())

    def run(files, path="", target="2.13"):
        folder = next(folders)
        for name, text in files.items():
            write(f"{folder}/{name}", text)
        targets = load_targets([parse_target(f"torch@{target}")])
        return api.lint([parse_source(tmp_path / folder / path)], targets, NO_SETTINGS).findings

    return run
