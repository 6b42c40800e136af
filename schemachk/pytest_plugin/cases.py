"""What a test with the `conform` mark is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pytest

from schemachk.api.configuration import load_policy
from schemachk.api.conform import make_plan, select_operators
from schemachk.config.policy import Policy
from schemachk.conform.bench import Bench, Library
from schemachk.conform.examine import Examiner
from schemachk.errors import Error
from schemachk.report.kernels import defect_lines
from schemachk.results.conform import OperatorResult
from schemachk.results.finding import reaches

_LISTS = ("imports", "libraries", "devices")
_OPTIONS = (*_LISTS, "examples", "python", "calls", "seed", "timeout")


class Conformance(NamedTuple):
    name: str
    examiner: Examiner
    policy: Policy

    def check(self) -> OperatorResult:
        """Fails the test on an error that the configuration does not allow. Skips it if nothing could be checked."""
        result = self.examiner.examine(self.name)
        result = result._replace(findings=self.policy.apply(result.findings))
        if reaches(result.findings, "error"):
            pytest.fail("\n".join(map(str, defect_lines(result.findings))), pytrace=False)
        if result.doubt is not None:
            pytest.skip(f"{self.name} is unknown: {result.doubt.reason}; {result.doubt.help}")
        return result


def operator_cases(config: pytest.Config, mark: pytest.Mark) -> list[Conformance]:
    """Their worker lives until pytest ends. Under xdist, each of its processes has one."""
    try:
        return _cases(config, mark.args, _options(mark))
    except Error as error:
        raise pytest.fail.Exception(f"schemachk: {error}", pytrace=False) from None


def _options(mark: pytest.Mark) -> dict[str, Any]:
    options = dict(mark.kwargs)
    for name in options:
        if name not in _OPTIONS:
            raise Error(f"the `conform` mark has no option `{name}`; it has {', '.join(_OPTIONS)}")
    for name in _LISTS:
        given = options.get(name, ())
        options[name] = [str(item) for item in (given if isinstance(given, list | tuple) else [given])]
    return options


def _cases(config: pytest.Config, patterns: Sequence[str], options: dict[str, Any]) -> list[Conformance]:
    def rooted(path: object) -> str:
        return str(config.rootpath / str(path))

    examples, python = options.pop("examples", None), options.pop("python", None)
    library = Library(
        [rooted(module) if module.endswith(".py") else module for module in options.pop("imports")],
        [rooted(path) for path in options.pop("libraries")],
        examples and rooted(examples),
        python and str(python),
        [rooted(folder) for folder in config.getini("pythonpath")],
    )
    bench = Bench(library)
    config.add_cleanup(bench.close)
    names = select_operators(bench, patterns)
    examiner = Examiner(make_plan(bench, library, names, **options), bench)
    config.add_cleanup(examiner.close)
    policy = load_policy()
    return [Conformance(name, examiner, policy) for name in names]
