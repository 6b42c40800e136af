"""Runs the examples of the README and the manual, in a small project that has the files which they name."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from schemachk.config.settings import read_settings
from tests.binaries.building import LINK_TORCH, compile_library
from tests.pages import arguments, code_blocks, commands, starts_as_shown
from tests.platforms.libraries import WINDOWS, torch_files, wheel
from tests.support import FIXTURES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each tutorial makes its own files, and test_tutorials.py follows it.
REFERENCE_PAGES = [page for page in PAGES if not page.name.startswith("tutorial-")]
FILES = {
    "model.ptl": "lite/attention.ptl",
    "new.ptl": "lite/default_added.ptl",
    "old.ptl": "lite/control_flow_v5.ptl",
    "model.pt": "models/net.pt",
    "model.pt2": "models/net_2.9.pt2",
    "_C.pyd": "platforms/windows/stable.pyd",
}
WHEEL = "mylib-1.0-cp311-cp311-manylinux_2_28_x86_64.whl"
# What an example that calls `model(batch)` takes for granted: those names, and the calls of an earlier version.
EARLIER_RUN = """
import schemachk
from train import batch, model
with schemachk.record("v1.calls"):
    model(batch)
"""


def blocks(page, wanted):
    return [block for language, block in code_blocks(page) if language == wanted]


def schemachk_commands(page):
    examples = (example for block in code_blocks(page) for example in commands(*block))
    return [(command, shown) for command, shown in examples if command.startswith("schemachk ")]


def git(folder, *words):
    identity = ("-c", "user.name=demo", "-c", "user.email=demo@example.invalid")
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = tmp_path_factory.mktemp("manual") / "project"
    shutil.copytree(FIXTURES / "demo", root)
    git(root, "init", "--initial-branch=main")
    git(root, "add", "csrc", "mylib")
    git(root, "commit", "--message=Start")
    git(root, "tag", "v1.2.0")
    for name, fixture in FILES.items():
        shutil.copy(FIXTURES / fixture, root / name)
    for name in ("path/to/python", ".venv/bin/python"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        (root / name).chmod(0o755)
    (root / "build").mkdir()
    target = "-DTORCH_TARGET_VERSION=0x020a000000000000"
    compile_library(root / "csrc/ops.cpp", root / "build/libops.so", target, *LINK_TORCH)
    (root / "dist").mkdir()
    for folder in (root, root / "dist"):
        members = {"mylib/libops.so": root / "build/libops.so", "mylib-1.0.dist-info/WHEEL": ""}
        (folder / WHEEL).write_bytes(wheel(members))
    (root / "torch-2.9.1+cu128-cp311-cp311-win_amd64.whl").write_bytes(wheel(torch_files(WINDOWS, cuda="12.8")))
    (root / "path/to/venv").symlink_to(sys.prefix)
    return root


@pytest.mark.parametrize(
    "page",
    [page for page in REFERENCE_PAGES if schemachk_commands(page) or blocks(page, "python")],
    ids=lambda p: p.name,
)
def test_examples(page, template, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "project", symlinks=True))
    scripts = []
    for number, block in enumerate(blocks(page, "python")):
        named = re.match(r"# (\w+\.py)\n", block)
        name = named[1] if named else f"test_{number}.py" if "import pytest" in block else None
        if name:
            (tmp_path / "project" / name).write_text(block)
        else:
            scripts.append(EARLIER_RUN + block if "model(batch)" in block else block)
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r})\n" + "".join(scripts)], check=True
    )
    for command, shown in schemachk_commands(page):
        words = arguments(command)
        if words[0] == "conform":
            words += ["--calls", "10"]
        result = cli(*words)
        assert result.status in (0, 1, 3) and starts_as_shown(result.out, shown), (command, result)
    for test in (tmp_path / "project").glob("test_*.py"):
        plugin = ["-p", "schemachk.pytest_plugin", "-o", "pythonpath=."]
        alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)}
        run = subprocess.run([sys.executable, "-m", "pytest", *plugin, test], env=alone, capture_output=True, text=True)
        assert re.search(r"\d passed", run.stdout), run.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_configurations_open(page, write):
    for block in blocks(page, "toml"):
        settings = read_settings(str(write("pyproject.toml", block)))
        assert any((settings.sources, settings.allow, settings.wrappers, settings.extensions))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([\w./-]+\.(?:md|json|svg))(?:#([\w-]+))?\)", page.read_text()):
        text = (page.parent / target[0]).read_text()
        headings = {
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)
        }
        assert target[1] in ("", *headings), target


def test_error_messages_lead_to_real_rules(cli):
    last_cells = re.findall(r"(?m)^\|.*\| (`.*`) \|$", (ROOT / "docs/errors.md").read_text())
    named = set(re.findall(r"`([\w-]+)`", " ".join(last_cells)))
    assert named and named <= set(cli("explain").out.split())


def test_generated_pages_are_current():
    """If not, run scripts/write_reference.py."""
    for name, make in runpy.run_path(str(ROOT / "scripts/write_reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == make() + "\n", name


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1].strip() in (ROOT / ".ci/run").read_text()
