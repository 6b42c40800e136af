"""A flag that is given twice never loses a value silently."""

import pytest

from schemachk.cli.main import build_parser
from schemachk.errors import Error


def parse(line):
    words = line.split()
    return build_parser(words).parse_args(words)


@pytest.mark.parametrize(
    ("command", "flag", "first", "second"),
    [
        ("check m.pt", "--built-with", "a", "b"),
        ("check m.pt", "--config", "a", "b"),
        ("hook", "--against", "a", "b"),
        ("hook", "--accept", "a", "b"),
        ("diff a b", "--direction", "backward", "forward"),
        ("conform", "--python", "a", "b"),
        ("conform", "--shard", "1/1", "2/2"),
        ("backport m.ptl -o out.ptl", "--runtime", "a", "b"),
        ("snapshot ops.txt", "--output", "a", "b"),
    ],
)
def test_two_different_values_are_an_error(command, flag, first, second):
    with pytest.raises(Error, match=f"{flag}: takes one value"):
        parse(f"{command} {flag} {first} {flag}={second}")
    parse(f"{command} {flag} {first} {flag} {first}")


def test_two_directions_suggest_both():
    with pytest.raises(Error, match="write `both`"):
        parse("diff a b --direction backward --direction forward")


def test_consumers_add_up(cli, write):
    old, new = write("old.txt", "demo::f(int a) -> ()"), write("new.txt", "demo::f(int b) -> ()")
    assert cli("diff", old, new, "--for", "cpp").status == 0
    repeated = cli("diff", old, new, "--for", "python", "--for", "cpp")
    assert repeated.status == 1 and repeated == cli("diff", old, new, "--for", "python,cpp")


def test_the_last_value_of_a_tuning_flag_wins():
    flags = "--format {} --fail-on {} --seed {n} --jobs {n} --timeout {n} --calls {n}"
    given = parse(f"conform {flags.format('json', 'info', n=1)} {flags.format('text', 'warning', n=2)}")
    assert (given.format, given.fail_on) == ("text", "warning")
    assert (given.seed, given.jobs, given.timeout, given.calls) == (2, 2, 2, 2)
