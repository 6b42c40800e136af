"""Measures how many small changes to the code the tests notice, with the mutation operators of cosmic-ray.

    python -m venv /tmp/mutate && /tmp/mutate/bin/pip install cosmic-ray
    /tmp/mutate/bin/python scripts/mutate.py --python .venv/bin/python -n 200 [--seed 1] [PATH]...

It works on a temporary copy of the checkout, so no measured cases are beside it. It prints each mutant that survives
as a diff, and then the share that was killed. Without PATH, it samples all rule code and `schemachk/schema/`.
"""

from __future__ import annotations

import argparse
import ast
import difflib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names

ROOT = Path(__file__).resolve().parent.parent

# Besides the tests in the folder that mirrors a module's own, these are run for it.
FURTHER_TESTS = {
    "schemachk/schema": ("tests/rules/changes", "tests/rules/lint"),
    "schemachk/rules/kernels": ("tests/conform",),
    "schemachk/formats/aoti": ("tests/binaries",),
    "schemachk/formats/extension": ("tests/binaries",),
    "schemachk/rules/models": ("tests/binaries/test_aoti_rules.py",),
    "schemachk/formats": ("tests/rules/models",),
    "schemachk/rules/built_with": ("tests/rules/models",),
}


class Mutant(NamedTuple):
    """The change that a cosmic-ray operator makes at the `occurrence`-th position where it applies in a module."""

    module: str
    operator: str
    occurrence: int


class TestRun(NamedTuple):
    """`seconds` has the time of each test file that passed. The run stops at the first file that fails."""

    passed: bool
    seconds: list[float]
    output: str


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders, from the top of the checkout")
    parser.add_argument("-n", type=int, default=200, help="how many mutants to try (default: 200)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the test dependencies")
    parser.add_argument("--tests", action="append", metavar="PATH", help="run these tests in place of the usual ones")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="mutate-") as folder:
        checkout = Checkout(Path(folder).resolve(), os.path.abspath(shutil.which(arguments.python) or arguments.python))
        os.chdir(checkout.root)
        modules = python_files(arguments.paths) if arguments.paths else rule_modules()
        mutants = [mutant for module in modules for mutant in mutants_of(module)]
        random.Random(arguments.seed).shuffle(mutants)
        sample = list(valid_mutants(mutants, arguments.n))
        if not sample:
            sys.exit("there is nothing to mutate")
        tests = {mutant.module: test_files(mutant.module, arguments.tests) for mutant, _ in sample}
        checkout.run_baseline(sorted({file for files in tests.values() for file in files}))

        killed = 0
        for number, (mutant, code) in enumerate(sample, start=1):
            if checkout.kills(mutant.module, code, tests[mutant.module]):
                killed += 1
            else:
                print(as_diff(mutant.module, code), flush=True)
            print(f"{number} tried, {killed} killed", end="\r", file=sys.stderr)
    print(f"killed {killed} of {len(sample)} ({killed / len(sample):.1%}), from {len(mutants):,} possible mutants")


def python_files(paths: Sequence[str], pattern: str = "*.py") -> list[str]:
    files = [file for path in map(Path, paths) for file in ([path] if path.is_file() else path.rglob(pattern))]
    return sorted(set(map(str, files)))


def rule_modules() -> list[str]:
    """A format's package also holds its reader, which is not rule code."""
    in_formats = [module for module in python_files(["schemachk/formats"]) if "rules" in module]
    return [*python_files(["schemachk/rules", "schemachk/schema"]), *in_formats]


def test_files(module: str, chosen: Sequence[str] | None) -> list[str]:
    if chosen is None:
        mirror = Path("tests", *Path(module).parts[1:-1])
        while not mirror.is_dir():
            mirror = mirror.parent
        further = [path for prefix, paths in FURTHER_TESTS.items() if module.startswith(prefix) for path in paths]
        chosen = [str(mirror), *further]
    files = python_files(chosen, "test_*.py")
    if not files:
        sys.exit(f"found no tests for {module}")
    return files


def mutants_of(module: str) -> Iterator[Mutant]:
    """Those inside type annotations are left out, because annotations never run."""
    source = Path(module).read_text(encoding="utf-8")
    annotations = [
        ((annotation.lineno, annotation.col_offset), (annotation.end_lineno, annotation.end_col_offset))
        for node in ast.walk(ast.parse(source))
        for annotation in (getattr(node, "annotation", None), getattr(node, "returns", None))
        if annotation is not None
    ]
    nodes = list(ast_nodes(get_ast(source)))
    for name in sorted(operator_names()):
        operator_class = get_operator(name)
        if operator_class.arguments():  # these need to be told which variable to change
            continue
        operator = operator_class()
        starts = [start for node in nodes for start, _ in operator.mutation_positions(node)]
        for occurrence, start in enumerate(starts):
            if not any(first <= start < last for first, last in annotations):
                yield Mutant(module, name, occurrence)


def valid_mutants(mutants: Sequence[Mutant], limit: int) -> Iterator[tuple[Mutant, str]]:
    """The first mutants with their code, apart from those that change nothing or are not valid Python."""
    for mutant in mutants:
        if limit == 0:
            return
        source = Path(mutant.module).read_text(encoding="utf-8")
        code = mutate_code(source, get_operator(mutant.operator)(), mutant.occurrence) or source
        try:
            is_changed = ast.dump(ast.parse(code)) != ast.dump(ast.parse(source))
        except SyntaxError:
            continue
        if is_changed:
            limit -= 1
            yield mutant, code


def as_diff(module: str, code: str) -> str:
    source = Path(module).read_text(encoding="utf-8")
    return "".join(difflib.unified_diff(source.splitlines(True), code.splitlines(True), module, "survived", n=0))


class Checkout:
    """A copy of the checkout, in which tests run against one mutant at a time."""

    def __init__(self, folder: Path, python: str) -> None:
        self.root = folder / "schemachk"
        self._cache = folder / "cache"
        self._seconds: dict[str, float] = {}
        self._killers: dict[str, set[str]] = {}
        listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, text=True)
        for name in listed.split("\0"):
            if (ROOT / name).is_file():
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(ROOT / name, self.root / name)
        environment = {**os.environ, "PYTHONPATH": str(self.root), "XDG_CACHE_HOME": str(self._cache)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling every module again would take most of the time
        environment["PATH"] = os.pathsep.join([os.path.dirname(python), os.environ["PATH"]])
        # The runner ends when its input is closed, which happens when this process ends.
        self._runner = subprocess.Popen(
            [python, ROOT / "scripts" / "mutate_runner.py"],
            cwd=self.root,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run_baseline(self, files: Sequence[str]) -> None:
        """A test that fails without any mutant would count every mutant as killed."""
        run = self._run(files, timeout=3600)
        if not run.passed:
            sys.exit(f"{run.output}\nthe tests fail without any mutant")
        self._seconds = dict(zip(files, run.seconds, strict=True))

    def kills(self, module: str, code: str, files: Sequence[str]) -> bool:
        """Whether a test fails, or the tests hang. Files that have killed a mutant of this module run first."""
        killers = self._killers.setdefault(module, set())
        files = sorted(files, key=lambda file: (file not in killers, self._seconds[file]))
        source = Path(module).read_text(encoding="utf-8")
        _replace(Path(module), code)
        try:
            run = self._run(files, timeout=30 + round(4 * sum(self._seconds[file] for file in files)))
        finally:
            _replace(Path(module), source)
        if not run.passed:
            killers.update(files[len(run.seconds) :][:1])
        return not run.passed

    def _run(self, files: Sequence[str], timeout: int) -> TestRun:
        shutil.rmtree(self._cache, ignore_errors=True)
        assert self._runner.stdin and self._runner.stdout
        print(json.dumps([files, timeout]), file=self._runner.stdin, flush=True)
        answer = self._runner.stdout.readline()
        if not answer:
            sys.exit("the test runner stopped")
        return TestRun(**json.loads(answer))


def _replace(module: Path, code: str) -> None:
    """Python would take its compiled file for current if the size and the second of the change were the same."""
    module.write_text(code, encoding="utf-8")
    for compiled in module.parent.glob(f"__pycache__/{module.stem}.*.pyc"):
        compiled.unlink()


if __name__ == "__main__":
    main()
