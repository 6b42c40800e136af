"""Finds what `torch.export.load` accepts, by handing it a tiny program in each layout.

The program is written here, because tracing one takes seconds.
"""

from __future__ import annotations

import dataclasses
import enum
import io
import json
from functools import partial
from importlib import import_module
from typing import Any

import torch

from .describe import higher_order_operators, registered_schemas
from .trials import silenced, succeeds, version_ranges, zipped

# Module paths with commas inside 0, 1 and 2 levels of parentheses. The loaders of some releases split them wrongly.
_MODULE_PATHS = ("a", "getattr(a, '0')", "getattr(getattr(a, '0').b, '0')")
_LAYOUTS = ("export-flat", "export-pickled", "export-raw")


def export_loader() -> dict[str, Any]:
    """The snapshot's `export`, and the export layouts of its `loaders`. Importing the loader registers operators."""
    with silenced():
        before = registered_schemas()
        if not succeeds(lambda: import_module("torch.export").load):
            return {"loaders": dict.fromkeys(_LAYOUTS), "export": None}
        schema = import_module("torch._export.serde.schema")
        trial = _Trial(schema)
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
        trial = _Trial(import_module("torch._export.serde.schema"))
        if not succeeds(trial.load, "export-flat", **trial.usual):
            return None
        return not succeeds(trial.load, "export-flat", **trial.usual, with_sample_inputs=False)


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


class _Trial:
    """A trial program, `relu(x)`, written with the fields that this release's schema has."""

    def __init__(self, schema: Any) -> None:
        self._schema = schema
        self._has_minor = isinstance(schema.SCHEMA_VERSION, tuple)
        self.usual: dict[str, Any] = {
            "schema_version": schema.SCHEMA_VERSION[0] if self._has_minor else schema.SCHEMA_VERSION,
            "operator_version": torch._C._get_max_operator_version(),
            "archive_version": 0,
        }

    def load(
        self,
        layout: str,
        schema_version: int,
        operator_version: int,
        archive_version: int,
        target: str = "torch.ops.aten.relu.default",
        module_path: str | None = None,
        extra_fields: dict[str, int] | None = None,
        with_sample_inputs: bool = True,
    ) -> None:
        """Save the program in this layout, with these changes, and load it. Raises whatever the loader raises."""
        major = schema_version
        version = {"major": major, "minor": 1} if self._has_minor else major
        program = json.dumps({**self._program(target, version, operator_version, module_path), **(extra_fields or {})})
        empty, inputs = _pickled({}), _pickled(((torch.ones(1),), {}))
        if layout == "export-flat":
            members = {
                "version": f"{major}.1" if self._has_minor else str(major),
                "serialized_exported_program.json": program,
                **{f"serialized_{part}.{end}": empty for part in ("state_dict", "constants") for end in ("json", "pt")},
            }
            if with_sample_inputs:
                members["serialized_example_inputs.pt"] = inputs
            torch.export.load(zipped(members, root=""))
            return
        members = {"archive_format": "pt2", "archive_version": str(archive_version), ".data/version": "6\n"}
        members.update({"models/model.json": program, "data/sample_inputs/model.pt": inputs})
        for part in ("weights", "constants"):
            if layout == "export-pickled":
                members[f"data/{part}/model.pt"] = empty
            else:
                members[f"data/{part}/model_{part}_config.json"] = '{"config": {}}'
        torch.export.load(zipped(members))

    def _program(self, target: str, version: object, operator_version: int, module_path: str | None) -> dict[str, Any]:
        record = self._record
        x, y = (self._union("Argument", as_tensor={"name": name}) for name in "xy")
        tensor = record(
            "TensorMeta",
            dtype=7,
            requires_grad=False,
            device={"type": "cpu", "index": None},
            storage_offset={"as_int": 0} if self._has_minor else 0,
            layout=7,
        )
        value = {"meta": tensor} if hasattr(self._schema, "TensorValue") else tensor
        metadata = {"nn_module_stack": f"key,{module_path},Class"} if module_path else {}
        node = record("Node", target=target, inputs=[{"name": "self", "arg": x}], outputs=[y], metadata=metadata)
        graph = record("Graph", inputs=[x], outputs=[y], nodes=[node], tensor_values={"x": value, "y": value})
        signature = record(
            "GraphSignature",
            input_specs=[self._union("InputSpec", user_input={"arg": x})],
            output_specs=[self._union("OutputSpec", user_output={"arg": y})],
            user_inputs=["x"],
            user_outputs=["y"],
        )
        call = {"in_spec": "", "out_spec": ""}
        module = record("GraphModule", graph=graph, signature=signature, call_spec=call)
        opset = {"aten": operator_version}
        return record(
            "ExportedProgram", graph_module=module, opset_version=opset, schema_version=version, dialect="ATEN"
        )

    def _union(self, kind: str, **member: object) -> dict[str, Any]:
        # The oldest schemas want every member of a union, with null for the unused ones.
        unused = dataclasses.fields(getattr(self._schema, kind, self._schema.Argument)) if not self._has_minor else ()
        return {**{field.name: None for field in unused}, **member}

    def _record(self, kind: str, **given: object) -> dict[str, Any]:
        """The `given` fields that this release knows, and an empty value for every other field that it requires."""
        fields = {}
        for field in dataclasses.fields(getattr(self._schema, kind)):
            if field.name in given:
                fields[field.name] = given[field.name]
            elif field.default is field.default_factory is dataclasses.MISSING:
                annotation = str(field.type).lower().replace("typing.", "").replace("annotated[", "")
                fields[field.name] = {"list": [], "dict": {}}.get(annotation[:4])
        return fields


def _pickled(value: object) -> Any:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()
