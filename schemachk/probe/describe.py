"""Describes the torch of this process as a snapshot. See docs/runtimes.md for the fields."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Sequence
from typing import Any

import torch

from .binaries import library_paths
from .features import count_dtypes, measure_features
from .libraries import load, operator_name
from .loaders import measure_lite_types, measure_loaders, measure_script_types

_KERNEL = re.compile(r"^(?!name:|schema:|debug:)(\w+)(?:\[alias\])?: ", re.MULTILINE)
_REPEATED_DEFAULT = re.compile(r"\b(?P<argument>int\[(?P<size>\d+)\] \w+)=\[(?P<item>-?\d+)(, (?P=item))+\]")
_CLASS = re.compile(r"__torch__\.torch\.classes\.\w+\.\w+")


def torch_runtime(imports: Sequence[str] = (), libraries: Sequence[str] = ()) -> dict[str, Any]:
    load(list(imports), list(libraries))
    schemas = registered_schemas()
    tables = {name: kernels(name) for name in sorted(schemas)}
    # Classes cannot be listed, but one that a model can hold has methods, or an operator that takes it.
    methods = torch._C._jit_get_custom_class_schemas()
    return {
        "build": describe_build(imports, libraries),
        "schemas": sorted(schemas.values()),
        "kernels": {name: " ".join(keys) for name, keys in tables.items() if keys is not None},
        "classes": sorted(set(_CLASS.findall(" ".join([*map(str, methods), *schemas.values()])))),
        "methods": sorted({f"{method.arguments[0].type}.{method.name}" for method in methods if method.arguments}),
        "upgraders": _upgraders(),
        "loaders": measure_loaders(),
        "lite_types": measure_lite_types(),
        "script_types": measure_script_types(),
        "dtype_count": count_dtypes(),
        "features": measure_features(),
        "library_paths": library_paths(),
    }


def registered_schemas() -> dict[str, str]:
    return {operator_name(schema): exact_text(schema) for schema in torch._C._jit_get_all_schemas()}


def higher_order_operators() -> list[str]:
    return sorted(getattr(torch._ops, "_higher_order_ops", ()))


def exact_text(schema: torch.FunctionSchema) -> str:
    """`str(schema)`, corrected where torch prints a default wrongly."""
    text = str(schema)
    # Before 1.13, torch puts even a single result in parentheses, and spells out a repeated default. Those would look
    # like changes.
    text = _REPEATED_DEFAULT.sub(_shortened_default, text)
    call, _, result = text.rpartition(") -> (")
    if call and len(schema.returns) == 1 and not result.startswith("(") and not result.endswith("...)"):
        text = f"{call}) -> {result[:-1]}"
    if "=" not in text:
        return text
    for argument in schema.arguments:
        default = argument.default_value if argument.has_default_value() else None
        if isinstance(default, list) and len(default) != argument.N:  # `[1, 1]` is printed as `1`
            text = _replace_default(text, argument.name, r"-?\d+", str(default))
        elif isinstance(default, str) and not default.isascii():
            escaped = re.sub(r'[\x00-\x1f"\\]', lambda special: f"\\{ord(special[0]):03o}", default)
            text = _replace_default(text, argument.name, r'"(\\.|[^"\\])*"', f'"{escaped}"')
    return text


def _shortened_default(match: re.Match[str]) -> str:
    return f"{match['argument']}={match['item']}" if match[0].count(",") + 1 == int(match["size"]) else match[0]


def _replace_default(text: str, argument: str, printed: str, exact: str) -> str:
    return re.sub(rf" {argument}={printed}(?=[,)])", lambda _: f" {argument}={exact}", text, count=1)


def kernels(name: str) -> list[str] | None:
    """The dispatch keys that have a kernel, or None for an operator of the interpreter, which has no such table."""
    dump = torch._C._dispatch_dump(name)
    return sorted(set(_KERNEL.findall(dump))) if dump and "schema: (none)" not in dump else None


def describe_build(imports: Sequence[str], libraries: Sequence[str]) -> dict[str, Any]:
    toolkits = {"CUDA": "cuda", "ROCm": "hip", "XPU": "xpu"}
    versions = {name: getattr(torch.version, attribute, None) for name, attribute in toolkits.items()}
    return {
        "package": "torch",
        "version": str(torch.__version__),
        "platform": f"{sys.platform}-{platform.machine()}",
        "accelerator": next((f"{name} {version}" for name, version in versions.items() if version), None),
        "cxx11_abi": bool(torch._C._GLIBCXX_USE_CXX11_ABI),
        "imports": [os.path.basename(module) for module in imports],
        "libraries": [os.path.basename(library) for library in libraries],
    }


def _upgraders() -> list[dict[str, Any]]:
    return [
        {
            # The map's key is the name that the loader looks up; the old schema may lack the overload.
            "old_schema": name + entry.old_schema[entry.old_schema.index("(") :],
            "below_version": entry.bumped_at_version,
            # The generator of the lite interpreter's upgraders leaves out those of `aten::full`.
            "serves_lite": name.partition(".")[0] != "aten::full",
        }
        for name, entries in sorted(getattr(torch._C, "_get_operator_version_map", dict)().items())
        for entry in entries
    ]
