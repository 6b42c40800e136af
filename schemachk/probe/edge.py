"""Describes the ExecuTorch runtime of this process as a snapshot. See docs/runtimes.md for the fields."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import torch

from .describe import describe_build, registered_schemas
from .edge_bindings import import_bindings, import_native_bindings
from .edge_programs import external_weight_program, sine_program
from .libraries import load
from .trials import silenced, succeeds, version_range

# Importing these defines the schemas of ExecuTorch's own operators.
_MODULES_WITH_SCHEMAS = ("executorch.exir", "executorch.exir.passes.dim_order_ops_registry")


def executorch_runtime(imports: Sequence[str] = (), libraries: Sequence[str] = ()) -> dict[str, Any]:
    with silenced():
        bindings = import_bindings()
        for module in _MODULES_WITH_SCHEMAS:
            succeeds(import_module, module)
        load(list(imports), list(libraries))
        names = sorted(set(bindings._get_operator_names()))
        schemas = registered_schemas()
        # A primitive works on sizes and views, and writes to no tensor.
        primitives = [
            name for name in names if name.startswith("executorch_prim::") or "!" not in schemas.get(name, "!")
        ]

        run = partial(_run, bindings)
        versions = version_range(lambda version: run(sine_program(version)))
        return {
            "build": {
                **describe_build(imports, libraries),
                "package": "executorch",
                "version": version(),
                "accelerator": None,
            },
            "schemas": [schemas.get(name, f"{name}(...) -> ...") for name in names if name not in primitives],
            # A build without a kernel for `sin` runs no version of the trial program, so its loader is unknown.
            "loaders": {"executorch": {"program_version": versions}, **data_loader()} if versions else {},
            "executorch": {
                "primitives": primitives,
                "backends": _backends(bindings),
                "xnnpack_nodes": _xnnpack_nodes(bindings),
                "torch": _pinned_torch(),
                "checks_argument_counts": not succeeds(run, sine_program(surplus_arguments=1)) if versions else None,
            },
        }


def data_loader() -> dict[str, Any]:
    """The entry of `loaders` for `.ptd` files. A runtime that runs a program without its file ignores such files."""
    bindings = import_native_bindings()
    if _runs_in_child(bindings, external_weight_program()):
        return {"executorch-data": None}
    schema = Path(bindings.__file__).parents[1] / "flat_tensor" / "serialize" / "flat_tensor.fbs"
    if not schema.exists():
        return {}
    # Both layouts have the same identifier and version number in the file.
    layout = 1 if "TensorMetadata" in schema.read_text() else 2
    return {"executorch-data": {"layout_version": {"lowest": layout, "highest": layout}}}


def _run(bindings: Any, program: bytes) -> None:
    bindings._load_for_executorch_from_buffer(program).forward([torch.ones(1)])


def _runs_in_child(bindings: Any, program: bytes) -> bool:
    """For a program that crashes some releases. None of those has a wheel for Windows, which cannot fork."""
    if not hasattr(os, "fork"):
        return succeeds(_run, bindings, program)
    child = os.fork()
    if child == 0:
        try:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _run(bindings, program)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def installed_torch() -> str:
    return str(torch.__version__)


def version() -> str:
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
