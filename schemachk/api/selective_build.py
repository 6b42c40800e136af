"""Writes the operators that a set of models needs, in the forms that the selective builds read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import yaml

from schemachk.domain.requirements import Requirements, short_class_name
from schemachk.errors import InputError
from schemachk.formats.executorch.requirements import ExecuTorchRequirements
from schemachk.location import Location

_LITE_FORMATS = ("lite-zip", "lite-flatbuffer")


def operator_names(models: Mapping[str, Requirements]) -> str:
    """A YAML list, for PyTorch Mobile's `SELECTED_OP_LIST`."""
    return _as_yaml(sorted(_needs_all_overloads(models)))


def selected_operators(models: Mapping[str, Requirements]) -> str:
    """`selected_operators.yaml`, which torchgen's and ExecuTorch's code generators read."""
    operators = {
        name: {"is_used_for_training": False, "is_root_operator": True, "include_all_overloads": needs_all}
        for name, needs_all in sorted(_needs_all_overloads(models).items())
    }
    keys = defaultdict(set)
    for model in models.values():
        for method in model.methods if isinstance(model, ExecuTorchRequirements) else ():
            for call in method.calls:
                keys[call.operator].add(call.selection_key if call.forms else "default")
    classes = {short_class_name(name).rpartition("::")[2] for model in models.values() for name in model.classes}
    document = {
        "include_all_operators": False,
        # Only a run of the models shows which dtypes and features torch's kernels use, so all of them are kept.
        "include_all_non_op_selectives": not keys,
        "operators": operators,
        "custom_classes": sorted(classes),
        "et_kernel_metadata": {name: sorted(keys[name]) for name in sorted(keys)},
    }
    return _as_yaml(document)


def _needs_all_overloads(models: Mapping[str, Requirements]) -> dict[str, bool]:
    """For each operator. TorchScript code names no overloads: the loader picks them."""
    needs: dict[str, bool] = {}
    first = next(iter(models), "")
    for path, model in models.items():
        if model.format not in (*_LITE_FORMATS, "torchscript", "executorch"):
            raise InputError(f"is of the format {model.format}, which has no selective build", Location(path))
        if model.package != models[first].package:
            message = f"is for {model.package}, and {first} is for {models[first].package}; write a list for each"
            raise InputError(message, Location(path))
        for name, _ in model.operators:
            needs[name] = needs.get(name, False) or (model.format == "torchscript" and "." not in name)
    return needs


def _as_yaml(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, width=1000)
