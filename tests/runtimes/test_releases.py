"""The bundled tables."""

import json

import pytest

import schemachk
from schemachk.runtimes import releases
from schemachk.runtimes.history import TORCH_HISTORY
from schemachk.runtimes.tables import Tables, write_tables
from schemachk.schema.parser import parse_schema
from schemachk.worker import start_worker
from tests.support import FIXTURES


def test_every_minor_is_bundled_with_its_build():
    assert releases.minors("torch")[:22] == [
        *(f"1.{minor}" for minor in range(9, 14)),
        *(f"2.{minor}" for minor in range(17)),
    ]
    assert {f"1.{minor}" for minor in range(7)} <= set(releases.minors("executorch"))
    for package in ("torch", "executorch"):
        for release in releases.tables(package).releases:
            build = releases.load_release(package, release).build
            assert (build.package, build.version.partition("+")[0], build.platform) == (
                package,
                release,
                "linux-x86_64",
            )


@pytest.mark.parametrize("package", ["torch", "executorch"])
def test_every_bundled_schema_parses_and_prints_back(package):
    for _, _, text in releases.tables(package).rows("schemas"):
        assert parse_schema(str(parse_schema(text))) == parse_schema(text)


@pytest.mark.parametrize("table", ["schemas", "kernels"])
def test_tables_are_sorted_as_their_search_needs(table):
    facts = [fact for _, _, fact in releases.tables("torch").rows(table)]
    assert facts == sorted(facts)


def test_tables_give_back_what_was_written(tmp_path):
    def document(*names):
        schemas = [f"{name}() -> ()" for name in names]
        return {"schemas": schemas, "kernels": dict.fromkeys(names, "CPU"), "classes": [*names]}

    documents = {"2.10.0": document("a", "b"), "2.2.1": document("a", "b", "c"), "2.9.0": document("a")}
    write_tables(tmp_path, documents)
    tables = Tables(tmp_path)
    assert tables.releases == ["2.2.1", "2.9.0", "2.10.0"]
    assert {release: tables.document(release) for release in tables.releases} == documents
    assert [row[:2] for row in tables.search("schemas", "b(")] == [["2.2.1", "2.2.1"], ["2.10.0", ""]]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("prefix", ["", "0", "a(", "a", "b.", "z", "é", "éé", "\ud800", "a() -> ()\n"])
def test_a_search_finds_the_same_rows_as_reading_them_all(tmp_path, newline, prefix):
    schemas = [f"{name}() -> ()" for name in ("a", "a.out", "ab", "b", "b.x", "b.y", "é")]
    write_tables(tmp_path, {"2.0.0": {"schemas": schemas, "kernels": {}}})
    (tmp_path / "schemas.tsv").write_bytes((tmp_path / "schemas.tsv").read_bytes().replace(b"\n", newline))
    tables = Tables(tmp_path)
    assert list(tables.search("schemas", prefix)) == [
        ["2.0.0", "", text] for text in schemas if text.startswith(prefix)
    ]
    assert list(tables.search("kernels", prefix)) == []


def test_the_bundled_release_agrees_with_the_installed_torch():
    """A CPU build has no more than the bundled one. torch numbers its `_native::` operators by what is installed."""
    findings = schemachk.diff("torch@installed", "torch@2.13")
    assert {finding.rule for finding in findings if not finding.operator.startswith("_native::")} <= {"operator-added"}


def test_moving_from_2_5_to_2_13_breaks_named_tensors(cli):
    result = cli("diff", "torch@2.5", "torch@2.13")
    assert result.status == 1 and "aten::align_to" in result.out.partition("\nwarning")[0]
    assert cli("diff", "torch@2.5.1", "torch@2.13", "--exit-zero").status == 0


def test_an_unknown_release_lists_the_known_ones(cli):
    message = cli("diff", "torch@1.4", "torch@2.13").refusal()
    assert "1.13, 2.0, 2.1" in message and "schemachk snapshot torch@path/to/python" in message
    assert "2.5.1 is the patch that was measured" in cli("diff", "torch@2.5.0", "torch@2.13").refusal()


@pytest.mark.parametrize(
    ("version", "requires_sample_inputs", "proxy_fills_defaults"),
    [
        ("2.1.0", False, None),
        ("2.3.1", False, None),
        ("2.4.0", True, None),
        ("2.5.1+cpu", True, False),
        ("2.6.0", True, False),
        ("2.7.1", True, True),
        ("9.0.0", None, None),
    ],
)
def test_release_facts_are_found_by_minor_release(version, requires_sample_inputs, proxy_fills_defaults):
    facts = TORCH_HISTORY.facts(version)
    assert (facts.requires_sample_inputs, facts.proxy_fills_defaults) == (requires_sample_inputs, proxy_fills_defaults)


def test_the_probe_measures_the_facts_that_are_bundled():
    facts = TORCH_HISTORY.facts("2.13")
    with start_worker() as worker:
        assert worker.call("exported.requires_sample_inputs") == facts.requires_sample_inputs


@pytest.mark.parametrize(("version", "is_refused"), [("2.3.0", False), ("2.4.0", True), ("9.0.0", True)])
def test_a_snapshot_takes_its_facts_from_its_release(version, is_refused):
    snapshot = json.loads(schemachk.RuntimeCompatibilityInfo.get("torch@2.3").to_json())
    snapshot["build"]["version"] = version
    saved_without_inputs = schemachk.ModelCompatibilityInfo.get(FIXTURES / "models/net_2.3.pt2")
    result = schemachk.is_compatible(schemachk.RuntimeCompatibilityInfo.from_json(snapshot), saved_without_inputs)
    assert any("no example inputs" in finding.message for finding in result.findings) == is_refused
