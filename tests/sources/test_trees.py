import pytest

from schemachk import parse_schema
from schemachk.api.sources import load_source
from tests.support import CASES, case_rows, needs_cases


def library(*lines):
    return "TORCH_LIBRARY_FRAGMENT(demo, m) {\n" + "\n".join(lines) + "\n}\n"


CROP, PAD = (f'm.def("{name}(Tensor x) -> Tensor");' for name in ("crop", "pad"))
COMPUTED = "m.def(schema());"


@needs_cases
def test_the_measured_library(monkeypatch):
    monkeypatch.chdir(CASES / "sources" / "sources")
    expected, operators = case_rows("sources/expected.json"), load_source(".").operators
    inferred = [row for row in expected["unresolved"] if "inferred from a C++ function" in row["why"]]
    schemas = [*expected["operators"], *(schema for row in inferred for schema in row["at_run_time"])]
    assert {operator.schema for operator in operators} == set(map(parse_schema, schemas))
    assert {gap.location[:2] for gap in operators.gaps} == {
        (row["file"], row["line"]) for row in expected["unresolved"] if row not in inferred
    }
    places = {(row["name"], row["file"], row["line"]) for row in expected["declared"]}
    places |= {(row["at_run_time"][0].partition("(")[0], row["file"], row["line"]) for row in inferred}
    assert {(operator.name, *operator.location[:2]) for operator in operators} <= places
    for row in expected["cpp_kernels"]:
        assert row["name"] not in operators or operators.kernels[row["name"]] == set(row["keys"])


@pytest.mark.parametrize("pattern", ["tests", "tests/", "tests/**", "**/t.cpp", "t.cpp", "./tests/*/*.cpp"])
def test_exclusions(scan, pattern):
    assert list(scan({"a.cpp": library(CROP), "tests/x/t.cpp": library(PAD)}, exclude=(pattern,)).definitions) == [
        "demo::crop"
    ]


def test_environments_and_other_repositories_are_not_searched(scan):
    others = {f"{folder}/b.cpp": library(PAD) for folder in (".cache", "env", "vendor")}
    assert len(scan({"a b/é.cpp": library(CROP), "env/pyvenv.cfg": "", "vendor/.git": "", **others})) == 1


@pytest.fixture
def diff(cli, write, tmp_path):
    def run(old, new):
        for side, files in (("old", old), ("new", new)):
            for name, text in files.items():
                write(f"{side}/{name}", text)
        result = cli("diff", tmp_path / "old", tmp_path / "new", "--format", "json")
        return result.status, [finding["rule"] for finding in result.json["findings"]]

    return run


PYTHON = 'import torch\ntorch.library.define("demo::pad", "( Tensor x )->(Tensor)")\n'
UNUSED_WRAPPER = "import torch\ndef add(name, schema):\n    torch.library.define(name, schema)"
BRANCHES = '#ifdef A\nm.def("f(int a) -> ()");\n#else\n{}\n#endif'
UNRESOLVED, REMOVED = (3, ["operator-unresolved"]), (1, ["operator-removed"])
REMOVED_AND_UNREAD = (1, ["operator-removed", "unread-code-changed"])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (library(CROP, PAD), {"a.cpp": library(CROP), "b.cu": library(PAD)}, (0, [])),
        (library(CROP, PAD), {"a.cpp": library(CROP), "b.py": PYTHON}, (0, [])),
        (library(CROP, PAD), {"a.cpp": library(CROP, COMPUTED)}, UNRESOLVED),
        (library(CROP), {"a.cpp": library(COMPUTED)}, UNRESOLVED),
        (library(CROP, PAD), {"a.cpp": library(CROP, 'm.def("pad", &pad);')}, UNRESOLVED),
        (library(CROP, PAD), {"a.cpp": library(CROP), "b.py": PYTHON + "def ("}, UNRESOLVED),
        (library(BRANCHES.format('m.def("f() -> ()");')), {"a.cpp": library(BRANCHES.format(COMPUTED))}, UNRESOLVED),
        (library(CROP, PAD, COMPUTED), {"a.cpp": library(COMPUTED, CROP)}, REMOVED),
        (library(CROP, PAD), {"a.cpp": library(CROP), "b.py": "import torch.library\ndef ("}, REMOVED_AND_UNREAD),
        (library(CROP, 'm.def("pad", &pad);'), {"a.cpp": library(CROP)}, REMOVED),
        (library(CROP, PAD), {"a.cpp": library(CROP), "b.py": UNUSED_WRAPPER}, REMOVED),
        (
            library(CROP, 'm.def("pad", &pad);'),
            {"a.cpp": library(CROP, 'm.def("pad", &pad2);')},
            (3, ["unread-code-changed"]),
        ),
        (
            "bool pad(double x);\n" + library('m.def("pad", &pad);'),
            {"a.cpp": "bool pad2(double y);\n" + library('m.def("pad", &pad2);')},
            (0, []),
        ),
        (
            library(CROP, 'm.impl("crop", c10::kCPU, f);', 'm.impl("crop", c10::kCUDA, f);'),
            {"a.cpp": library(CROP, 'm.impl("crop", c10::kCPU, f);')},
            (0, ["kernel-removed"]),
        ),
    ],
    ids=lambda _: "",
)
def test_moves_are_silent_and_gaps_are_not_removals(diff, old, new, expected):
    assert diff({"a.cpp": old}, new) == expected


def test_no_operators_is_an_error(cli, write, tmp_path):
    write("src/a.cpp", "int main() {}")
    assert "has no operators" in cli("diff", tmp_path / "src", tmp_path / "src").refusal()
    assert "has no operators" in cli("lint", tmp_path / "src").refusal()
    assert "no such file" in cli("lint", tmp_path / "absent.cpp").refusal()


def test_a_syntax_error_in_a_wrapper_does_not_remove_what_its_callers_define(diff):
    files = {
        "a.cpp": library(CROP),
        "kit.py": UNUSED_WRAPPER,
        "b.py": 'from kit import add\nadd("demo::pad", "() -> ()")',
    }
    assert diff(files, {**files, "kit.py": UNUSED_WRAPPER + "\ndef ("}) == UNRESOLVED


@pytest.mark.parametrize("format", ["json", "text"])
def test_a_source_equals_its_own_snapshot(cli, write, tmp_path, format):
    source = write("a.cpp", library(CROP, 'm.def("pad", &pad);', COMPUTED))
    cli("snapshot", source, "--format", format, "-o", tmp_path / "saved")
    for sides in ((source, tmp_path / "saved"), (tmp_path / "saved", source)):
        result = cli("diff", *sides, "--format", "json")
        assert (result.status, result.json["findings"]) == (0, [])
