"""What programs rely on. `fixtures/formats/surface.txt` may gain lines, and never lose one.

To add what is new: python -m tests.test_public_surface
"""

import dataclasses
import inspect
import json
import typing
from argparse import ArgumentParser

import jsonschema
import pytest

import schemachk
from schemachk.api.explain import all_rules
from schemachk.cli import outcome
from schemachk.cli.main import build_parser
from tests.support import FIXTURES, ROOT

PINNED = FIXTURES / "formats/surface.txt"


def published(name):
    return json.loads((ROOT / f"docs/json-schemas/{name}.json").read_text())


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        yield f"python {name}({place}: {parameter.name}{'' if parameter.default is parameter.empty else '=...'})"


def python_names():
    for name in schemachk.__all__:
        value = getattr(schemachk, name)
        yield f"python {name}"
        if not inspect.isclass(value):
            yield from parameters(name, value)
            continue
        yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:-1])
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from (f"python {name}.{field.name}" for field in fields if field.repr)
        for member, attribute in vars(value).items():
            if not member.startswith("_") and isinstance(attribute, property | classmethod | typing.Callable):
                yield f"python {name}.{member}"
                if not isinstance(attribute, property):
                    yield from parameters(f"{name}.{member}", getattr(value, member))


def flags(command, parser):
    for action in parser._actions:
        for word in action.option_strings:
            yield f"flag {command} {word}"
            yield from (f"flag {command} {word} {choice}" for choice in action.choices or ())
        for name, inner in action.choices.items() if isinstance(action.choices, dict) else ():
            assert isinstance(inner, ArgumentParser)
            yield from flags(name, inner)


def json_keys(path, schema):
    for key, inner in schema.get("properties", {}).items():
        yield f"json {path}.{key}"
        yield from json_keys(f"{path}.{key}", inner)
    yield from (f"json {path} = {value}" for value in schema.get("enum", ()))
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        yield from json_keys(path, inner) if inner else ()


def surface():
    return {
        *python_names(),
        *flags("schemachk", build_parser([])),
        *(f"rule {rule.id}" for rule in all_rules()),
        *(f"exit {name} {getattr(outcome, name)}" for name in ("CLEAN", "FINDINGS", "NOT_DONE", "UNKNOWN")),
        *(key for name, schema in published("report")["$defs"].items() for key in json_keys(name, schema)),
        *json_keys("snapshot", published("snapshot")),
    }


def test_nothing_that_was_released_is_gone():
    assert set(PINNED.read_text().splitlines()) - surface() == set()


def test_all_that_is_public_is_pinned():
    assert surface() - set(PINNED.read_text().splitlines()) == set()


def test_no_two_rules_share_an_id():
    ids = [rule.id for rule in all_rules()]
    assert len(ids) == len(set(ids))


def closed(schema):
    """The published schemas allow further keys. Real output must have none that they do not name."""
    if isinstance(schema, list):
        return [*map(closed, schema)]
    if not isinstance(schema, dict):
        return schema
    is_open = "rule" in schema.get("required", ()) and len(schema["required"]) == 6  # any command's finding
    is_record = isinstance(schema.get("required"), list) and not is_open
    return {key: closed(part) for key, part in schema.items()} | ({"additionalProperties": False} if is_record else {})


MODELS = [FIXTURES / "lite", FIXTURES / "models"]
RULES = FIXTURES / "rules/argument-added"


@pytest.mark.parametrize(
    "words",
    [
        ("parse", "f.out(Tensor(a -> *) x, int n=1, *, Tensor(b!) out) -> (Tensor(b!) y)"),
        ("lint", FIXTURES / "sources"),
        ("diff", RULES / "old.txt", RULES / "new.txt", "--config", FIXTURES / "formats/configuration-1.toml"),
        ("inspect", *MODELS),
        ("check", *MODELS, "--runtime", "torch@1.13", "--runtime", "executorch@1.4"),
        ("history", "aten::add"),
        ("backport", FIXTURES / "lite/removed.ptl", "--runtime", "torch@2.13", "-o", "unwritten.ptl"),
        ("conform", "--import", FIXTURES / "kernels/defects.py", "--shard", "1/20", "--calls", "20"),
        ("explain",),
    ],
    ids=lambda words: words[0],
)
def test_real_reports_fit_the_published_schema(cli, words):
    schema, report = published("report"), cli(*words, "--format", "json").json
    jsonschema.validate(report, closed({"$ref": f"#/$defs/{words[0]}", "$defs": schema["$defs"]}))
    assert any(isinstance(part, list) and part for part in report.values())


@pytest.mark.parametrize("source", ["torch@2.13", "executorch@1.4", FIXTURES / "sources"], ids=str)
def test_real_snapshots_fit_the_published_schema(cli, source):
    jsonschema.validate(cli("snapshot", source).json, closed(published("snapshot")))


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(surface() | set(PINNED.read_text().splitlines()))))
