"""Collects what the JSON of an exported program needs. Record names are those of torch's `_export/serde/schema.py`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from schemachk.containers import require_within
from schemachk.domain.features import Feature, export_result, export_size_function
from schemachk.domain.requirements import ModelInput
from schemachk.formats.argument_tags import TAG_TYPES
from schemachk.formats.export.reader_values import dtype_name, size_functions, union_member, user_inputs, user_types
from schemachk.formats.export.requirements import ExportCall, ExportInput
from schemachk.schema.script_types import to_script
from schemachk.schema.types import CLASS_PREFIX

MAX_KINDS = 20_000

_OPERATORS, _HIGHER_ORDER = "torch.ops.", "torch.ops.higher_order."
_IS_KEYWORD_KIND = {1: False, 2: True}
# The type of each tag, as Python passes it. The other types, such as layouts, are not checked.
_CHECKED_TYPES = {"NoneType", "str", "Tensor", "int", "float", "bool", "Device"}
_CHECKED_TYPES |= {"List[Tensor]", "List[int]", "List[float]", "List[bool]", "List[str]"}
_TYPES = {tag: to_script(type_) for tag, type_ in TAG_TYPES.items() if to_script(type_) in _CHECKED_TYPES}
_TYPES |= {"as_scalar_type": "ScalarType", "as_layout": "", "as_memory_format": ""}  # TorchScript calls these `int`
# These are saved as Python calls on sizes, and their inputs are passed in order, whatever their names.
_SIZE_OPERATORS = re.compile(r"aten::(item|sym_(size|stride|numel|storage_offset))\b")
# `auto_functionalized_v2` replaces a mutated argument `x` with `_x_base_index`, `_x_size` and more.
_MUTATED = re.compile(r"_(.+)_(base_index|length)")
_VIEW_PART = re.compile(r"_all_bases|_.+_(size|stride|storage_offset|alias|slice_dim|slice_start|slice_end)")
_MANY_COMMAS = re.compile(r"(?<![^;])(?:[^;,]*,){3}[^;]*")
_PARENTHESES = re.compile(r"\([^)]*\)?")
_CONSTANT_RESULTS = ("as_none", "as_int", "as_float", "as_bool", "as_string")


class ProgramReader:
    """Collects the calls, fields and types of programs. JSON of the wrong structure raises errors such as KeyError."""

    def __init__(self) -> None:
        self.calls: dict[ExportCall, str] = {}  # with the stack trace of its first node
        self.higher_order: set[str] = set()
        self.functions: set[str] = set()
        self.dialects: set[str] = set()
        self.classes: set[str] = set()
        self.python_types: set[str] = set()
        self.devices: set[str] = set()
        self.dtypes: set[str] = set()
        self.inputs: list[ModelInput] = []
        self.features: set[Feature] = set()
        self._shapes: set[tuple[Any, ...]] = set()  # a record's name, then its keys
        self._module_stacks: set[str] = set()
        self._graphs: list[Any] = []

    def fields(self) -> frozenset[str]:
        return frozenset(f"{record}.{key}" for record, *keys in self._shapes for key in keys)

    def module_path_nesting(self) -> int:
        """Each module is saved as `key,path,class`, and a path such as `getattr(a, '0')` has commas of its own."""
        modules = {module[0] for stack in self._module_stacks for module in _MANY_COMMAS.finditer(stack)}
        if not modules:
            return 0
        # If extra commas remain when the first level of parentheses is removed, there is a second level.
        return 2 if any(_PARENTHESES.sub("", module).count(",") > 2 for module in modules) else 1

    def read(self, program: Any, method: str) -> None:
        self._record("ExportedProgram", program)
        self.dialects.update(map(str, filter(None, program.get("verifiers") or [program.get("dialect")])))
        module = self._record("GraphModule", program["graph_module"])
        signature = self._record("GraphSignature", module["signature"])
        for record, key in (("InputSpec", "input_specs"), ("OutputSpec", "output_specs")):
            for spec in signature.get(key, ()):
                self._union(record, spec)
        for entry in module.get("module_call_graph", ()):
            if call := entry.get("signature"):
                self._record("ModuleCallSignature", call)
                self.python_types.update(user_types(call["in_spec"] + call["out_spec"]))
        self.inputs += user_inputs(method, module)
        self._graphs.append(module["graph"])
        while self._graphs:
            self._graph(self._record("Graph", self._graphs.pop()))
        self._require_within_limit()

    def _require_within_limit(self) -> None:
        kinds = self.calls, self.higher_order, self.functions, self.dialects, self.python_types, self._shapes
        require_within(
            sum(map(len, kinds)) + len(self.features) + len(self.inputs), MAX_KINDS, "different calls and records"
        )

    def _record(self, name: str, value: Any) -> Any:
        self._shapes.add((name, *value.keys()))
        return value

    def _union(self, name: str, value: Any) -> tuple[str, Any]:
        tag, member = union_member(value)
        self._shapes.add((name, tag))
        return tag, member

    def _graph(self, graph: Any) -> None:
        for value in graph["inputs"]:
            self._union("Argument", value)
        results = {self._union("Argument", value)[0] for value in graph["outputs"]}
        self.features.update(export_result(tag) for tag in results if tag in _CONSTANT_RESULTS)
        tensors = [value.get("meta", value) for value in graph["tensor_values"].values()]
        dtypes = {tensor["dtype"] for tensor in tensors}
        self._shapes.update(("ScalarType", dtype) for dtype in dtypes)
        self.dtypes.update(map(dtype_name, dtypes))
        self.features.update(map(export_size_function, size_functions(tensors)))
        self.devices.update(str(tensor["device"]["type"]) for tensor in tensors)
        for name in (str(value["class_fqn"]) for value in graph.get("custom_obj_values", {}).values()):
            (self.classes if name.startswith(CLASS_PREFIX) else self.python_types).add(name)
        for node in graph["nodes"]:
            self._node(self._record("Node", node))
            self._require_within_limit()

    def _node(self, node: Any) -> None:
        inputs: list[ExportInput] = []
        wrapped: list[tuple[str, int]] = []
        for given in node["inputs"]:
            tag, value = self._union("Argument", self._record("NamedArgument", given)["arg"])
            type_ = "" if value == [] and tag != "as_none" else _TYPES.get(tag, "")
            inputs.append(ExportInput(_text(given["name"]), _IS_KEYWORD_KIND.get(given.get("kind")), type_))
            if tag == "as_graph":
                self._graphs.append(value["graph"])
            elif tag == "as_scalar_type":
                self._shapes.add(("ScalarType", value))
            elif tag == "as_operator":
                wrapped.append((value, len(inputs)))
        outputs = [self._union("Argument", value)[0] for value in node["outputs"]]
        self._module_stacks.add(_text(node["metadata"].get("nn_module_stack", "")))
        target, trace = node["target"], _text(node["metadata"].get("stack_trace") or "")
        if operator := self._target(target):
            passed = None if _SIZE_OPERATORS.match(operator) else tuple(inputs)
            self.calls.setdefault(ExportCall(operator, passed, 0 if outputs == ["as_none"] else len(outputs)), trace)
        for position, (name, end) in enumerate(wrapped):
            if operator := self._target(name):
                wrapper = target.removeprefix(_HIGHER_ORDER)
                passed = None if position else _forwarded(wrapper, inputs[end:])  # only the first is given the rest
                self.calls.setdefault(ExportCall(operator, passed, wrapper=wrapper), trace)

    def _target(self, target: str) -> str | None:
        """The name of the operator that a node calls. A higher-order operator or a function is only recorded."""
        if target.startswith(_HIGHER_ORDER):
            self.higher_order.add(target.removeprefix(_HIGHER_ORDER))
        elif target.startswith(_OPERATORS):
            return target.removeprefix(_OPERATORS).removesuffix(".default").replace(".", "::", 1)
        else:
            self.functions.add(target)
        return None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def _forwarded(wrapper: str, inputs: list[ExportInput]) -> tuple[ExportInput, ...] | None:
    """What a higher-order operator passes on to the operator that it is given, where that is known."""
    if wrapper == "auto_functionalized_v2":
        inputs = list(_without_views(inputs))
    elif wrapper not in ("auto_functionalized", "with_effects"):
        return None
    return tuple(given._replace(by_keyword=bool(given.name)) for given in inputs)


def _without_views(inputs: Iterable[ExportInput]) -> Iterator[ExportInput]:
    lists: set[str] = set()
    for given in inputs:
        if mutated := _MUTATED.fullmatch(given.name):
            name, part = mutated.groups()
            if part == "length":
                lists.add(name)
            if name.rpartition("_")[0] not in lists or not name.rpartition("_")[2].isdigit():  # not an item of a list
                yield ExportInput(name, True, "")
        elif not _VIEW_PART.fullmatch(given.name):
            yield given
