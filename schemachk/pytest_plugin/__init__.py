"""Makes each operator of a library a pytest test.

    @pytest.mark.conform("mylib::*", imports=["mylib"])
    def test_operator(conformance):
        conformance.check()

pytest loads this module in every run, so the rest of schemachk is imported only for a test that has the mark,
or for `--schemachk-record`.
"""

from __future__ import annotations

import pytest

_MARK = (
    "conform(*patterns, imports, libraries, examples, reference, against, python, devices, calls, seed, timeout): "
    "run the test once for each operator, whose kernels `conformance.check()` checks as `schemachk conform` does"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "write a few calls of each custom operator to FILE, for `schemachk conform --examples`"
    parser.getgroup("schemachk").addoption("--schemachk-record", metavar="FILE", help=help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARK)
    path = config.getoption("schemachk_record")
    # A worker of pytest-xdist is recorded by the process that started it.
    if path and not hasattr(config, "workerinput"):
        from schemachk.pytest_plugin.recording import RecordingPlugin

        config.pluginmanager.register(RecordingPlugin(config, path))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker("conform")
    if mark is None or "conformance" not in metafunc.fixturenames:
        return
    try:
        from schemachk.pytest_plugin.cases import operator_cases

        cases = operator_cases(metafunc.config, mark)
    except Exception as error:
        # An error during collection would stop every test. So it is kept until this test runs, if it is not skipped.
        metafunc.parametrize("conformance", [error], ids=["error"])
    else:
        metafunc.parametrize("conformance", cases, ids=[case.name for case in cases])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Fail a test whose operators could not be listed."""
    if not hasattr(item, "callspec") or item.get_closest_marker("conform") is None:
        return
    error = item.callspec.params.get("conformance")
    if isinstance(error, Exception):
        from schemachk.errors import Error

        if isinstance(error, Error):
            pytest.fail(f"schemachk: {error}", pytrace=False)
        raise error
