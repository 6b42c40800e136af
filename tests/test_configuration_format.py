import datetime

from schemachk.config.settings import read_settings
from tests.support import FIXTURES

STORED = FIXTURES / "formats/configuration-1.toml"


def test_format_1_opens_whole():
    settings = read_settings(str(STORED))
    assert (settings.sources, settings.exclude) == (("csrc", "mylib"), ("tests/**",))
    assert (settings.consumers, settings.direction) == (("python", "export"), "both")
    assert (settings.against, settings.targets) == ("git:v1.2.0", ("torch@2.5",))
    assert settings.defines == {"TORCH_EXTENSION_NAME": "_C", "WITH_CUDA": "1"}
    assert settings.levels == {"default-changed": "warning", "operator-added": "off"}
    assert [wrapper["function"] for wrapper in settings.wrappers] == ["toolkit.add_operator"]
    assert [(entry.operator, entry.until) for entry in settings.allow] == [("demo::requi*", datetime.date(2999, 3, 1))]


def test_its_allow_entry_still_covers_its_break(cli):
    pair = (FIXTURES / "rules/argument-added" / name for name in ("old.txt", "new.txt"))
    (allowed,) = cli("diff", *pair, "--config", STORED, "--format", "json").json["allowed"]
    assert (allowed["finding"]["operator"], allowed["reason"]) == ("demo::required", "no caller is left")
