"""Describes the ExecuTorch runtime of this process as a snapshot. See docs/runtimes.md for the fields."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import torch

from . import Refusal, describe_failure
from .describe import describe_build, registered_schemas
from .libraries import load
from .trials import hushed, succeeds, version_range

# A program whose `forward` calls aten::sin.out on one float, with the values 0, 1, 1, 1: one more than it takes.
_SURPLUS_CALL = bytes.fromhex(
    "1c0000004554313200000000100018000000140010000c000800040010000000140000002800000034000000340000003400000004ffffff"
    "0400000001000000000000000000000000000000010000000800000004000400040000000000000000000000010000001c00000000001600"
    "2800240020001c001800140010000c0008000400160000002400000034000000340000005c000000c4000000c8000000cc0000007c010000"
    "940100000200000000000000000000002000000000000000000000000100000004000000b4feffff080000000c000000030000006f757400"
    "090000006174656e3a3a73696e000000010000001000000000000a0010000c00080004000a0000000c000000480000004800000001000000"
    "0c00000008000c000b0004000800000010000000000000010800080000000400080000000400000004000000000000000100000001000000"
    "01000000000000000000000001000000010000000100000000000000020000005c00000004000000b4ffffff180000000005120012001100"
    "00000c0008000000000004001200000014000000180000001c00000000060600080004000600000001000000010000000000000001000000"
    "0100000008000a00090004000800000018000000000512001400130000000c0008000000000004001200000010000000180000001c000000"
    "00000006e4ffffff10000000010000000100000000000000010000000100000008000c000800040008000000080000000c00000000000000"
    "00000000000000000000000007000000666f727761726400"
)
_EXACT_CALL = _SURPLUS_CALL.replace(struct.pack("<5i", 4, 0, 1, 1, 1), struct.pack("<5i", 3, 0, 1, 1, 1))

# Importing these defines the schemas of ExecuTorch's own operators.
_DEFINERS = ("executorch.exir", "executorch.exir.passes.dim_order_ops_registry")


def executorch_runtime(imports: Sequence[str] = (), libraries: Sequence[str] = ()) -> dict[str, Any]:
    with hushed():
        bindings = _bindings()
        for module in _DEFINERS:
            succeeds(import_module, module)
        load(list(imports), list(libraries))
        names = sorted(set(bindings._get_operator_names()))
        schemas = registered_schemas()
        # A primitive works on sizes and views, and writes to no tensor.
        primitives = [
            name for name in names if name.startswith("executorch_prim::") or "!" not in schemas.get(name, "!")
        ]

        def run(program: bytes) -> None:
            bindings._load_for_executorch_from_buffer(program).forward([torch.ones(1)])

        versions = version_range(lambda version: run(_EXACT_CALL.replace(b"ET12", b"ET%02d" % version)))
        return {
            "build": {
                **describe_build(imports, libraries),
                "package": "executorch",
                "version": _version(),
                "accelerator": None,
            },
            "schemas": [schemas.get(name, f"{name}(...) -> ...") for name in names if name not in primitives],
            # A build without the kernel that is tried loads nothing here, and so says nothing.
            "loaders": {"executorch": {"program_version": versions}} if versions else {},
            "executorch": {
                "primitives": primitives,
                "backends": _backends(bindings),
                "xnnpack_nodes": _xnnpack_nodes(bindings),
                "torch": _pinned_torch(),
                "checks_argument_counts": not succeeds(run, _SURPLUS_CALL) if versions else None,
            },
        }


def installed_torch() -> str:
    return str(torch.__version__)


def _bindings() -> Any:
    try:
        return import_module("executorch.extension.pybindings.portable_lib")
    except ImportError as error:
        if error.name == "executorch":
            raise Refusal("executorch is not installed in this interpreter") from error
        raise Refusal(f"cannot import executorch's runtime: {describe_failure(error)}") from error


def _version() -> str:
    return metadata.version("executorch")


def _backends(bindings: Any) -> dict[str, bool] | None:
    """Whether each registered backend is available. Old releases cannot list them."""
    if not hasattr(bindings, "_get_registered_backend_names"):
        return None
    is_available = getattr(bindings, "_is_available", lambda name: True)
    return {name: bool(is_available(name)) for name in sorted(bindings._get_registered_backend_names())}


def _xnnpack_nodes(bindings: Any) -> int | None:
    """How many kinds of node the XNNPACK backend's graphs can have. Each release only adds to the end of the list."""
    schema = Path(bindings.__file__).parents[2] / "backends" / "xnnpack" / "serialization" / "schema.fbs"
    union = re.search(r"union XNodeUnion\s*\{(.*?)\}", schema.read_text(), re.DOTALL) if schema.exists() else None
    return len(re.findall(r"^\s*XNN", union[1], re.MULTILINE)) if union else None


def _pinned_torch() -> str:
    """The minor release whose schemas the kernels were generated from: the lowest that the package allows."""
    pins = (re.match(r"torch\b(?!-)[^;]*?[=>~]=\s*(\d+\.\d+)", line) for line in metadata.requires("executorch") or ())
    return next((pin[1] for pin in pins if pin), ".".join(installed_torch().split(".")[:2]))
