from pathlib import Path

import pytest

CROP = "demo::crop(Tensor x, int size={}) -> Tensor\n"
PAD = "demo::pad(Tensor x) -> Tensor\n"


@pytest.fixture
def diff(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("old.txt", CROP.format(224) + PAD)

    def run(*options, new=CROP.format(256) + PAD):  # noqa: B008
        return cli("diff", "old.txt", write("new.txt", new), *options)

    return run


def allow(**keys):
    return "[[allow]]\n" + "".join(f"{key} = {value}\n" for key, value in {"reason": '"why"', **keys}.items())


@pytest.mark.parametrize(
    ("entry", "status", "warning"),
    [
        (allow(operator='"demo::*"'), 0, ""),
        (allow(operator='"demo::crop"', rule='"default-changed"', until="9999-01-01"), 0, ""),
        (allow(operator='"demo::crop"', schema='"demo::crop( Tensor x,int size = 256 )->(Tensor)"'), 0, ""),
        (allow(operator='"demo::crop"', until="2001-01-01"), 1, "expired on 2001-01-01"),
        (allow(operator='"demo::crop"', rule='"operator-removed"'), 1, "stale"),
        (allow(operator='"demo::crop"', schema=f'"{CROP.format(1).strip()}"'), 1, "stale"),
        (allow(operator='"demo::pa*"'), 1, ""),
        (allow(operator='"demo::gone*"') + allow(operator='"*"'), 0, "schemachk.toml:1: warning"),
        (allow(operator='"demo::crop"', rule='"missing-operator"'), 1, ""),
    ],
)
def test_allow_entries(diff, write, entry, status, warning):
    write("schemachk.toml", entry)
    result = diff("--fail-on", "warning", "--format", "json")
    assert (result.status, len(result.json.get("allowed", ()))) == (status, 1 - status)
    assert warning in result.err and bool(warning) == bool(result.err)


def test_levels_and_flags(diff, write):
    write("pyproject.toml", '[tool.schemachk]\nrules = { default-changed = "warning", operator-removed = "off" }')
    assert [finding["severity"] for finding in diff("--format", "json", new=CROP.format(1)).json["findings"]] == [
        "warning"
    ]
    write("schemachk.toml", 'for = ["cpp"]')
    grown = CROP.format("224, int n=1") + PAD
    assert (diff(new=grown).status, diff("--for", "python", new=grown).status) == (1, 0)
    assert diff("--config", write("other.toml", ""), new=grown).status == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('# exclud\nexclud = ["a"]', ":2: error: unknown key `exclud`; did you mean `exclude`?"),
        ('sources = "csrc"', "`sources` must be a list of strings"),
        ('for = ["pyton"]', "`pyton` is not a consumer"),
        ('rules = { default-change = "off" }', "did you mean `default-changed`?"),
        ('rules = { default-changed = "warn" }', "`warn` is not a level"),
        ('[[allow]]\noperator = "a"', "needs `reason`"),
        (allow(operator='"a"', until='"2027-01-01"'), "a date without quotes"),
        (allow(operator='"a"', rul='"x"'), "did you mean `rule`?"),
        ("sources = [", "is not valid TOML"),
    ],
)
def test_mistakes_are_named(diff, write, text, message):
    write("schemachk.toml", text)
    assert message in diff().refusal()


@pytest.mark.parametrize(
    "before",
    [
        "# mine\n[project]\nname   = 'x'  # aligned",
        "[tool.schemachk]\r\nexclude = [ ]  # none\r\n\r\n[tool.other]\r\na = 1\r\n",
        '[[tool.schemachk.allow]]\noperator = "demo::*d"\nreason = "r"\n\n# next\n[tool.other]\n',
        '[tool.schemachk]\nallow = [{ operator = "demo::*d", reason = "r" }]  # inline\n',
        "[tool]\nschemachk = { exclude = [] }  # inline\n",
        None,
    ],
)
def test_accept_covers_this_break_and_not_the_next(diff, write, before):
    path = Path("schemachk.toml") if before is None else write("pyproject.toml", before)
    assert diff("--accept", 'says "why" \\ é').status == 0
    after = path.read_bytes().decode()
    assert "# inline" in after or after.startswith(before or "")
    result = diff("--format", "json")
    assert (result.status, result.err, result.json["allowed"][0]["reason"]) == (0, "", 'says "why" \\ é')
    assert diff("--accept", "again").status == 0 and path.read_bytes().decode() == after
    assert diff(new=CROP.format(512) + PAD).status == diff(new=PAD).status == 1
