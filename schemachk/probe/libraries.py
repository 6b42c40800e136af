"""Loads the user's own operators into torch."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any, Callable

import torch

from . import Refusal, describe_failure


def load(imports: list[str], libraries: list[str]) -> list[str]:
    """Load compiled libraries, then modules, which may register fake kernels for them. Returns the new operators."""
    before = _operator_names()
    for library in libraries:
        _attempt(f"load {library}", _load_library, library)
    for module in imports:
        _allow_current_folder_for(module)
        _attempt(f"import {module}", _import_file if module.endswith(".py") else import_module, module)
    return sorted(_operator_names() - before)


def import_file(path: str) -> Any:
    return _attempt(f"import {path}", _import_file, path)


def operator_name(schema: torch.FunctionSchema) -> str:
    return f"{schema.name}.{schema.overload_name}" if schema.overload_name else str(schema.name)


def _operator_names() -> set[str]:
    return {operator_name(schema) for schema in torch._C._jit_get_all_schemas()}


def _allow_current_folder_for(module: str) -> None:
    """Put the current folder on `sys.path` only if `--import` needs it. The files there may be untrusted."""
    here = os.getcwd()
    if not module.endswith(".py"):
        if PathFinder.find_spec(module.partition(".")[0], [here]) is not None:
            sys.path.insert(0, here)
    elif os.path.realpath(module).startswith(os.path.join(here, "")):
        sys.path.insert(0, here)
    else:
        # A file elsewhere may import a package from here, but nothing here may replace an installed module.
        sys.path.append(here)


def _attempt(action: str, step: Callable[[str], object], subject: str) -> Any:
    """Return `step(subject)`. Any failure becomes "cannot `action`" with its cause."""
    try:
        return step(subject)
    except (Exception, SystemExit) as error:
        raise Refusal(f"cannot {action}: {describe_failure(error.__cause__ or error)}") from error


def _load_library(path: str) -> None:
    torch.ops.load_library(_existing_path(path))


def _import_file(path: str) -> object:
    path = _existing_path(path)
    folder, file = os.path.split(path)
    name = file[: -len(".py")]
    # Running a file twice would define its operators twice.
    for module in list(sys.modules.values()):
        if type(module) is type(os) and vars(module).get("__file__") == path:
            return module
    while name in sys.modules:
        name += "_"
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.path.insert(0, folder)
    # Keep the module alive: when a `torch.library.Library` is garbage collected, its operators are removed.
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _existing_path(path: str) -> str:
    if not os.path.isfile(path):
        raise Refusal("no such file")
    return os.path.abspath(path)
