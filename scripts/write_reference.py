"""Write the parts of the manual that come from the code: the rule reference and the JSON Schemas."""

import json
import sys
from itertools import groupby
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from schemachk.api.explain import all_rules
from schemachk.results.diff import CONSUMERS
from schemachk.results.finding import SEVERITIES
from schemachk.runtimes import snapshot

DOCS = Path(__file__).parent.parent / "docs"

# The notation of schemachk/json_validation.py, and two more forms: a set of values, and `key?` for an optional key.
TEXT, NUMBER = (str, None), (int, None)
LOCATION = ({"file": str, "line": NUMBER, "column": NUMBER}, None)
GAPS = [{"location": LOCATION, "reason": str}]
BREAKS = {"backward": [set(CONSUMERS)], "forward": [set(CONSUMERS)]}
FINDING = {"rule": str, "severity": set(SEVERITIES), "operator": TEXT, "message": str, "fix": str, "location": LOCATION}
LINT = {**FINDING, "schema": TEXT}
CHANGE = {
    **FINDING,
    **dict.fromkeys(("breaks", "silently", "may_break"), BREAKS),
    **dict.fromkeys(("witness", "effect", "old_schema", "new_schema"), TEXT),
    "callers": [LOCATION],
}
MODEL = {**FINDING, "methods": [str], "fails_at": ({"load", "call"}, None), "symbols?": [str]}
KERNEL = {**FINDING, **dict.fromkeys(("schema", "device", "call", "repro"), str)}
VALUE = {"name": str, "type": str, "alias": ({"before": [str], "after": [str]}, None), "is_write": bool}
ARGUMENT = {**VALUE, "has_default": bool, "default": TEXT, "kwarg_only": bool, "is_out": bool}
SCHEMA = {"name": str, "text": str, "arguments": [ARGUMENT], "returns": [VALUE], "is_vararg": bool, "is_varret": bool}
PERIODS = [{"operator": str, "schema": str, "first": str, "last": TEXT}]
INSPECTED = {
    "file": str,
    "format": {"lite-zip", "lite-flatbuffer", "torchscript", "export", "aoti", "executorch", "extension"},
    "bytecode_version": NUMBER,
    "operator_version": NUMBER,
    "operators": [{"name": str, "num_args": NUMBER}],
    "versions": {str: int},
    "unresolved": GAPS,
    **{key: [str] for key in ("delegates", "classes", "higher_order?", "methods?", "unstable_imports?", "schemas?")},
    **dict.fromkeys(("layout?", "saved_by?", "platform?", "device?", "instruction_set?"), TEXT),
    "inputs": [
        {
            **dict.fromkeys(("method", "name", "type"), str),
            **dict.fromkeys(("dtype", "device"), TEXT),
            "shape": ([(int, str)], None),
            "dim_order": ([int], None),
        }
    ],
    **{key: [str] for key in ("dtypes", "devices", "external_data?")},
    "stable_abi?": bool,
    "shims?": [str],
    "system_versions?": [str],
    "gpu_architectures?": [str],
}
RESULT = {"model": str, "runtime": str, "verdict": {"compatible", "incompatible", "unknown"}, "findings": [MODEL]}
EXAMINED = {
    "name": str,
    "verdict": {"passed", "failed", "unknown"},
    "calls": int,
    "devices": [str],
    "not_run": [str],
    "reason": TEXT,
    "help": TEXT,
}
BUILD = {
    **dict.fromkeys(("package", "version", "platform"), str),
    "accelerator": TEXT,
    "cxx11_abi": (bool, None),
    **{key: [str] for key in ("imports", "libraries")},
}
PACKAGE = {
    "name": str,
    "version": TEXT,
    "verdict": RESULT["verdict"],
    "findings": [{**MODEL, "libraries?": [str]}],
    "libraries": [{"path": str, "loads": (bool, None)}],
    "releases": ([str], None),
}
DIAGNOSIS = {"environment": str, "python": TEXT, "torch": BUILD, "packages": [PACKAGE], "fixes": [str]}
ALLOWED = {"allowed?": [{"finding": FINDING, "reason": str}]}
REPORTS = {
    "parse": {"schemas": [SCHEMA]},
    "lint": {"findings": [LINT], "checked": int, "unresolved": GAPS, **ALLOWED},
    "diff": {"findings": [(CHANGE, LINT)], "checked": int, "unresolved": GAPS, "unreached?": int, **ALLOWED},
    "hook": {"findings": [(CHANGE, LINT)], "checked": int, "unresolved": GAPS, **ALLOWED},
    "inspect": {"models": [INSPECTED], "skipped": [str]},
    "check": {"results": [RESULT], "skipped": [str], **ALLOWED},
    "history": {"history": PERIODS, "executorch": PERIODS},
    "backport": {"output": TEXT, "bytecode_version": NUMBER, "findings": [MODEL], **ALLOWED},
    "conform": {"findings": [KERNEL], "operators": [EXAMINED], "seed": int, **ALLOWED},
    "record": {"output": str, "operators": [{"name": str, "calls": int}], "skipped": [{"name": str, "reason": str}]},
    "doctor": {**DIAGNOSIS, "releases": ([str], None), "conflict": ([str], None), **ALLOWED},
    "prune": {"file": str, "stale": [{"operator": str, "rule": TEXT, "cause": str}], "kept": int},
    "completion": {"script": str},
    "explain": {"rules": [dict.fromkeys(("id", "command", "summary", "reason", "example"), str)]},
}
SHARED = {"location": LOCATION, "breaks": BREAKS, "change": CHANGE, "lint-finding": LINT, "model-finding": MODEL}
TYPES = {str: "string", int: "integer", bool: "boolean", None: "null"}


def json_schema(shape, is_required, named=()):
    """Objects stay open, since a later release may add keys."""

    def inner(part):
        name = next((name for name, known in dict(named).items() if known is part), None)
        return {"$ref": f"#/$defs/{name}"} if name else json_schema(part, is_required, named)

    if isinstance(shape, tuple):
        is_plain = all(part is None or isinstance(part, type) for part in shape)
        return {"type": [TYPES[part] for part in shape]} if is_plain else {"anyOf": [*map(inner, shape)]}
    if isinstance(shape, set):
        return {"enum": sorted(shape)}
    if isinstance(shape, list):
        return {"type": "array", "items": inner(shape[0])}
    if not isinstance(shape, dict):
        return {"type": TYPES[shape]}
    if str in shape:
        return {"type": "object", "additionalProperties": inner(shape[str])}
    return {
        "type": "object",
        "required": [key for key, part in shape.items() if is_required(key, part)],
        "properties": {key.removesuffix("?"): inner(part) for key, part in shape.items()},
    }


def published(title, schema):
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title, **schema}, indent=1)


def report_schema():
    shapes = {**{command: {"format_version": {1}, **shape} for command, shape in REPORTS.items()}, **SHARED}
    definitions = {name: json_schema(shape, lambda key, _: key[-1] != "?", SHARED) for name, shape in shapes.items()}
    choices = [{"$ref": f"#/$defs/{command}"} for command in REPORTS]
    return published("What a schemachk command prints with --format json", {"anyOf": choices, "$defs": definitions})


def snapshot_schema():
    shape = {"kind": {"snapshot"}, "format_version": {snapshot.FORMAT_VERSION}, **snapshot.codec().shape}
    return published(
        "A schemachk snapshot", json_schema(shape, lambda _, part: not (type(part) is tuple and None in part))
    )


def rule_reference():
    parts = ["# Rules", "`schemachk explain RULE` prints the same. `scripts/write_reference.py` makes this page."]
    for command, rules in groupby((rule.documentation for rule in all_rules()), key=lambda rule: rule.command):
        parts.append(f"## {command}")
        for rule in rules:
            parts += [f"### `{rule.id}`", f"{rule.summary} {rule.reason}", f"```text\n{rule.example}\n```"]
    return "\n\n".join(parts)


PAGES = {
    "rules.md": rule_reference,
    "json-schemas/report.json": report_schema,
    "json-schemas/snapshot.json": snapshot_schema,
}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (DOCS / name).write_text(make() + "\n", encoding="utf-8")
