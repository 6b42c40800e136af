"""A tiny exported program in each layout. It is written here, because tracing one takes seconds."""

from __future__ import annotations

import dataclasses
import io
import json
from typing import Any

import torch

from .trials import zipped


class TrialProgram:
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
        extra_fields: dict[str, int] | None = None,
        with_sample_inputs: bool = True,
        **changes: Any,
    ) -> None:
        """Save the program in this layout, with these changes, and load it. Raises whatever the loader raises."""
        major = schema_version
        version = {"major": major, "minor": 1} if self._has_minor else major
        program = json.dumps({**self._program(version, operator_version, **changes), **(extra_fields or {})})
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

    def _program(
        self,
        version: object,
        operator_version: int,
        target: str = "torch.ops.aten.relu.default",
        module_path: str | None = None,
        second_result: dict[str, object] | None = None,
        size: str | None = None,
    ) -> dict[str, Any]:
        """`size` is the dynamic size of the result, in terms of s0, which is that of the input."""
        record = self._record
        x, y = (self._union("Argument", as_tensor={"name": name}) for name in "xy")
        results = [y, self._union("Argument", **second_result)] if second_result else [y]
        tensors = {"x": self._tensor(size and "s0"), "y": self._tensor(size)}
        metadata = {"nn_module_stack": f"key,{module_path},Class"} if module_path else {}
        node = record("Node", target=target, inputs=[{"name": "self", "arg": x}], outputs=[y], metadata=metadata)
        graph = record("Graph", inputs=[x], outputs=results, nodes=[node], tensor_values=tensors)
        signature = record(
            "GraphSignature",
            input_specs=[self._union("InputSpec", user_input={"arg": x})],
            output_specs=[self._union("OutputSpec", user_output={"arg": result}) for result in results],
            user_inputs=["x"],
            user_outputs=["y"],
        )
        call = {"in_spec": "", "out_spec": ""}
        module = record("GraphModule", graph=graph, signature=signature, call_spec=call)
        opset = {"aten": operator_version}
        ranges = {"s0": {"min_val": 2, "max_val": 1000}} if size else {}
        return record(
            "ExportedProgram",
            graph_module=module,
            opset_version=opset,
            schema_version=version,
            dialect="ATEN",
            range_constraints=ranges,
        )

    def _tensor(self, size: str | None) -> dict[str, Any]:
        """With no size, it has no dimensions."""
        sizes, strides = [], []
        if size:
            hint = {"as_int": 6} if self._has_minor and size == "s0" else None
            sizes = [self._union("SymInt", as_expr={"expr_str": size, "hint": hint})]
            strides = [self._union("SymInt", as_int=1)]
        tensor = self._record(
            "TensorMeta",
            dtype=7,
            sizes=sizes,
            strides=strides,
            requires_grad=False,
            device={"type": "cpu", "index": None},
            storage_offset={"as_int": 0} if self._has_minor else 0,
            layout=7,
        )
        return {"meta": tensor} if hasattr(self._schema, "TensorValue") else tensor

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
