"""`diff` and `lint` do about four times the work on four times the input. Work is counted in function calls."""

import cProfile
import itertools
import pstats

import pytest

# No run repeats a name, so none finds its work in a cache.
NUMBERS = itertools.count(100_000)

REMOVED = "demo::op{n}(Tensor x) -> Tensor"
KEPT = "demo::kept(Tensor x) -> Tensor"
OVERLOAD = "demo::f.v{n}(Tensor x, int a{n}) -> Tensor"


def allow(operator, *fields):
    return "\n".join(["[[allow]]", f'operator = "{operator}"', 'reason = "r"', *fields])


# The lines of OLD, of NEW and of the configuration, each repeated for every `n`, and the exit status.
DIFFS = {
    "names": (REMOVED, KEPT, allow("demo::op{n}"), 0),
    "prefixes": (REMOVED, KEPT, allow("demo::op{n}*"), 0),
    "suffixes": (REMOVED, KEPT, allow("demo::*p{n}"), 0),
    "equal entries": (REMOVED, KEPT, allow("*"), 0),
    "expired entries": (REMOVED, KEPT, allow("*", "until = 2001-01-01"), 1),
    "stale patterns": (REMOVED, REMOVED, allow("*gone{n}*"), 0),
    "schemas": (REMOVED, "demo::op{n}(int x) -> Tensor", allow("*", 'schema = "demo::op{n}(int x)->Tensor"'), 0),
    "overloads removed": (OVERLOAD, "demo::f.w{n}(str x, int b{n}) -> Tensor", "", 1),
    "overloads renamed": (OVERLOAD, OVERLOAD.replace(".v", ".w"), "", 1),
    "overloads changed": (OVERLOAD, OVERLOAD.replace("int", "str"), "", 1),
    "definitions changed": ("demo::f(int a{n}) -> ()", "demo::f(int b{n}) -> ()", "", 1),
    "definitions removed": ("demo::f(int a{n}) -> ()\ndemo::f(int b{n}) -> ()", "demo::f(int b{n}) -> ()", "", 1),
}


@pytest.fixture
def growth(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def calls(size, files, command, status):
        numbers = list(itertools.islice(NUMBERS, size))
        for name, line in files.items():
            write(name, "\n".join(line.format(n=n) for n in numbers))
        with cProfile.Profile() as profile:
            assert cli(*command).status == status
        return pstats.Stats(profile).total_calls

    def measure(files, command, status):
        calls(2, files, command, status)  # imports the modules
        return calls(320, files, command, status) / calls(80, files, command, status)

    return measure


def assert_linear(growth):
    """Quadratic work would grow 16 times."""
    assert growth < 5


@pytest.mark.parametrize("case", DIFFS)
def test_diff(growth, case):
    *lines, status = DIFFS[case]
    files = dict(zip(("old.txt", "new.txt", "schemachk.toml"), lines, strict=True))
    assert_linear(growth(files, ["diff", "old.txt", "new.txt"], status))


def test_accept(growth):
    files = {"old.txt": REMOVED, "new.txt": KEPT, "schemachk.toml": allow("demo::other{n}")}
    assert_linear(growth(files, ["diff", "old.txt", "new.txt", "--accept", "r"], 0))


@pytest.mark.parametrize(
    "line", [OVERLOAD + "\ndemo::f.v{n}_out(Tensor x, *, Tensor(a!) out) -> ()", "demo::f(int a{n}) -> ()"]
)
def test_lint(growth, line):
    assert_linear(growth({"ops.txt": line}, ["lint", "ops.txt"], 0))
