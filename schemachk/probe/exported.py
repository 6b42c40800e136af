"""Finds what `torch.export.load` accepts, by handing it a tiny program in each layout."""

from __future__ import annotations

import dataclasses
import enum
import io
from functools import partial
from importlib import import_module
from typing import Any, Callable

import torch

from .describe import higher_order_operators, registered_schemas
from .export_trial import TrialProgram
from .trials import silenced, succeeds, version_ranges

# Module paths with commas inside 0, 1 and 2 levels of parentheses. The loaders of some releases split them wrongly.
_MODULE_PATHS = ("a", "getattr(a, '0')", "getattr(getattr(a, '0').b, '0')")
_LAYOUTS = ("export-flat", "export-pickled", "export-raw")
_RESULTS = {"as_none": [], "as_int": 1, "as_float": 0.5, "as_bool": True, "as_string": "a"}
# A dynamic size for each of torch's own functions. s0 is the size of an input.
_SIZES = {
    **{name: f"{name}(s0, 3)" for name in ("FloorDiv", "CleanDiv", "PythonMod", "PowByNatural")},
    **{f"BitwiseFn_bitwise_{name}": f"BitwiseFn_bitwise_{name}(s0, 7)" for name in ("and", "or", "xor")},
    **{name: f"{name}(ToFloat(s0) * 1.5)" for name in ("TruncToInt", "FloorToInt", "CeilToInt", "RoundToInt")},
    "ToFloat": "TruncToInt(ToFloat(s0))",
    "IntTrueDiv": "TruncToInt(IntTrueDiv(s0, 2))",
    **{name: f"TruncToInt({name}(ToFloat(s0), 2.0))" for name in ("FloatTrueDiv", "FloatPow")},
    **{f"OpaqueUnaryFn_{name}": f"TruncToInt(OpaqueUnaryFn_{name}(ToFloat(s0)))" for name in ("sqrt", "log2")},
}


def export_loader() -> dict[str, Any]:
    """The snapshot's `export`, and the export layouts of its `loaders`. Importing the loader registers operators."""
    with silenced():
        before = registered_schemas()
        if not succeeds(lambda: import_module("torch.export").load):
            return {"loaders": dict.fromkeys(_LAYOUTS), "export": None}
        schema = import_module("torch._export.serde.schema")
        trial = TrialProgram(schema)
        # We need what a fresh process has registered when it reads the first node, so these loads fail at that node.
        for layout in _LAYOUTS:
            succeeds(trial.load, layout, **trial.usual, target="torch.ops.higher_order.absent")
        higher_order = higher_order_operators()
        verifiers = getattr(import_module("torch._export.verifier"), "_VerifierMeta", None)
        dialects = sorted(getattr(verifiers, "_registry", ["ATEN"]))
        schemas = sorted(text for name, text in registered_schemas().items() if name not in before)
        ranges = {layout: version_ranges(partial(trial.load, layout), trial.usual, near=True) for layout in _LAYOUTS}
        working = [layout for layout, versions in ranges.items() if versions]
        if not working:  # the format has changed too much for the trial program, so nothing is known
            return {"loaders": {}, "export": None}
        # Not even the plain path loads on the oldest loader, which has another syntax and counts parentheses.
        depths = [
            depth
            for depth, path in enumerate(_MODULE_PATHS)
            if succeeds(trial.load, working[-1], **trial.usual, module_path=path)
        ]
        records = {name: kind for name, kind in vars(schema).items() if dataclasses.is_dataclass(kind)}
        return {
            "loaders": ranges,
            "export_features": _features(partial(trial.load, working[-1], **trial.usual)),
            "export": {
                "higher_order": higher_order,
                "schemas": schemas,
                "functions": _functions(),
                "dialects": dialects,
                "fields": sorted([*_fields(records), *_enumerators(schema)]),
                "required_fields": sorted(_required_fields(records, schema._Union)),
                "ignores_unknown_fields": succeeds(trial.load, working[-1], **trial.usual, extra_fields={"absent": 1}),
                "module_path_nesting": max(depths, default=len(_MODULE_PATHS) - 1),
            },
        }


def requires_sample_inputs() -> bool | None:
    """Whether a file in the flat layout must have example inputs. None if this torch does not load that layout."""
    with silenced():
        if not succeeds(lambda: import_module("torch.export").load):
            return None
        trial = TrialProgram(import_module("torch._export.serde.schema"))
        if not succeeds(trial.load, "export-flat", **trial.usual):
            return None
        return not succeeds(trial.load, "export-flat", **trial.usual, with_sample_inputs=False)


def saved_while_loop() -> dict[str, bool]:
    """Really exports, saves, loads and runs a loop. That takes seconds, so only `scripts/add_release.py` does it."""
    buffer, x = io.BytesIO(), torch.ones(1)
    succeeds(import_module, "torch._higher_order_ops.while_loop")
    with silenced():
        if not succeeds(lambda: torch.export.save(torch.export.export(_Loop(), (x,)), buffer)):
            return {}
        buffer.seek(0)
        return {"export-while-loop": succeeds(lambda: torch.export.load(buffer).module()(x))}


class _Loop(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> Any:
        return torch._higher_order_ops.while_loop(lambda a: a.sum() < 3, lambda a: (a + 1,), (x,))[0]


def _features(load: Callable[..., None]) -> dict[str, bool]:
    """See `schemachk.domain.features`. A kind of trial is left out if even its plainest form fails."""
    features = {}
    if succeeds(load, second_result={"as_tensor": {"name": "x"}}):
        for tag, value in _RESULTS.items():
            features[f"export-result {tag}"] = succeeds(load, second_result={tag: value})
    if succeeds(load, size="s0 + 1"):
        for name, size in _SIZES.items():
            features[f"export-size {name}"] = succeeds(load, size=size)
    return features


def _functions() -> list[str]:
    """The Python functions that a node may call, as a file names them."""
    serialize = import_module("torch._export.serde.serialize")
    groups = (getattr(serialize, f"_SYM{kind}_OPS", ()) for kind in ("", "_INT", "_BOOL", "_FLOAT"))
    names = {f"{function.__module__}.{function.__name__}" for group in groups for function in group}
    return sorted(name for name in names if not name.startswith("torch._ops."))


def _fields(records: dict[str, Any]) -> list[str]:
    return [f"{name}.{field.name}" for name, kind in records.items() for field in dataclasses.fields(kind)]


def _required_fields(records: dict[str, Any], union: type) -> list[str]:
    return [
        f"{name}.{field.name}"
        for name, kind in records.items()
        for field in dataclasses.fields(kind)
        if not issubclass(kind, union) and field.default is field.default_factory is dataclasses.MISSING
    ]


def _enumerators(schema: Any) -> list[str]:
    kinds: dict[str, Any] = {name: kind for name, kind in vars(schema).items() if isinstance(kind, enum.EnumMeta)}
    return [f"{name}.{member.value}" for name, kind in kinds.items() for member in kind.__members__.values()]
