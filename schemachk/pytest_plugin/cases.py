"""What a test with the `conform` mark is given."""

from __future__ import annotations

import warnings
from contextlib import ExitStack
from typing import Any, NamedTuple

import pytest

from schemachk.api.configuration import load_policy
from schemachk.api.conform import ConformRun, as_list, describe_library, start_conform
from schemachk.config.policy import Policy
from schemachk.conform.run.library import LibraryUnderTest
from schemachk.errors import Error
from schemachk.report.kernels import defect_lines
from schemachk.results.conform import OperatorResult
from schemachk.results.finding import reaches

_LIST_OPTIONS = ("imports", "libraries", "examples", "devices")
_LIBRARY_OPTIONS = ("imports", "libraries", "examples", "reference", "against", "python")
_RUN_OPTIONS = ("devices", "calls", "seed", "timeout")


class Conformance(NamedTuple):
    """The `conformance` argument of a test: one operator, ready to be checked."""

    name: str
    pool: ConformRun
    policy: Policy

    def check(self) -> OperatorResult:
        """Fails the test on an error that the configuration does not allow. Skips it if nothing could be checked."""
        result = self.pool.check(self.name)
        result = result._replace(findings=self.policy.apply(result.findings))
        if reaches(result.findings, "error"):
            pytest.fail("\n".join(map(str, defect_lines(result.findings))), pytrace=False)
        if result.unknown_reason is not None:
            pytest.skip(f"{self.name} is unknown: {result.unknown_reason.reason}; {result.unknown_reason.help}")
        return result


def operator_cases(config: pytest.Config, mark: pytest.Mark) -> list[Conformance]:
    """One case for each operator. Their worker lives until pytest ends. Under xdist, each process has its own."""
    options, policy = _read_options(mark), load_policy()
    run_options = {name: options[name] for name in _RUN_OPTIONS if name in options}
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    pool = cleanup.enter_context(start_conform(_library(config, options), mark.args, **run_options))
    for notice in pool.notices:
        warnings.warn(pytest.PytestWarning(f"schemachk: {notice}"), stacklevel=1)
    return [Conformance(name, pool, policy) for name in pool.names]


def _read_options(mark: pytest.Mark) -> dict[str, Any]:
    options, known = dict(mark.kwargs), (*_LIBRARY_OPTIONS, *_RUN_OPTIONS)
    for name in options:
        if name not in known:
            raise Error(f"the `conform` mark has no option `{name}`; it has {', '.join(known)}")
    for name in _LIST_OPTIONS:
        options[name] = as_list(options.get(name) or ())
    return options


def _library(config: pytest.Config, options: dict[str, Any]) -> LibraryUnderTest:
    def from_root(path: object) -> str:
        return str(config.rootpath / str(path))

    library = describe_library(
        imports=[from_root(module) if module.endswith(".py") else module for module in options["imports"]],
        libraries=[from_root(path) for path in options["libraries"]],
        examples=[from_root(path) for path in options["examples"]],
        reference=from_root(options["reference"]) if options.get("reference") else None,
        save=None,
        against=from_root(options["against"]) if options.get("against") else None,
        python=str(options["python"]) if options.get("python") else None,
    )
    return library._replace(folders=[from_root(folder) for folder in config.getini("pythonpath")])
