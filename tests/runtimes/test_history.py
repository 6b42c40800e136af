import pytest


def spans(result):
    return [(entry["operator"], entry["first"], entry["last"]) for entry in result.json["history"]]


def test_each_schema_has_its_releases(cli):
    result = cli("history", "aten::scaled_dot_product_attention", "--format", "json")
    assert [span[1:] for span in spans(result)] == [("2.0", "2.0"), ("2.1", "2.4"), ("2.5", None)]
    assert "enable_gqa" in result.json["history"][-1]["schema"]


def test_text_says_when_it_came_changed_and_went(cli):
    assert "2.4   added" in cli("history", "aten::rms_norm").out
    assert "2.5   changed" in cli("history", "aten::scaled_dot_product_attention").out
    assert "2.13  removed" in cli("history", "aten::align_to").out


@pytest.mark.parametrize("name", ["aten::add.out", "add.out", "aten.add.out", "torch.ops.aten.add.out"])
def test_one_overload_in_any_spelling(cli, name):
    result = cli("history", name, "--format", "json")
    assert spans(result) == [("aten::add.out", "1.9", None)]
    assert result.json["executorch"][-1]["last"] is None


def test_a_name_without_an_overload_covers_all_and_no_longer_name(cli):
    names = {span[0] for span in spans(cli("history", "aten::add", "--format", "json"))}
    assert {"aten::add.Tensor", "aten::add.out"} <= names and {name.partition(".")[0] for name in names} == {
        "aten::add"
    }
    assert {span[0] for span in spans(cli("history", "aten::sum.default", "--format", "json"))} == {"aten::sum"}


@pytest.mark.parametrize(
    ("typo", "meant"), [("aten::rms_nrom", "aten::rms_norm"), ("aten::add.Tensr", "aten::add.Tensor")]
)
def test_a_typo_gets_near_names(cli, typo, meant):
    assert f"did you mean `{meant}`" in cli("history", typo).refusal()


@pytest.mark.parametrize("name", ["", "::", "(", "zzzzzzzz::qqqqqqq"])
def test_nonsense_is_refused(cli, name):
    assert "no bundled release has" in cli("history", name).refusal()
