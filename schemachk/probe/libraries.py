"""Loads the user's own operators into torch."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any, Callable

import torch

from . import Refusal, describe_failure


def load(imports: list[str], libraries: list[str]) -> list[str]:
    """Load compiled libraries, then modules, which may register fake kernels for them. Returns the new operators."""
    before = _operator_names()
    for library in libraries:
        _attempt(f"load {library}", _load_library, library)
    if imports:
        sys.path.insert(0, os.getcwd())
    for module in imports:
        _attempt(f"import {module}", _import_file if module.endswith(".py") else import_module, module)
    return sorted(_operator_names() - before)


def import_file(path: str) -> Any:
    return _attempt(f"import {path}", _import_file, path)


def operator_name(schema: torch.FunctionSchema) -> str:
    return f"{schema.name}.{schema.overload_name}" if schema.overload_name else str(schema.name)


def _operator_names() -> set[str]:
    return {operator_name(schema) for schema in torch._C._jit_get_all_schemas()}


def _attempt(action: str, step: Callable[[str], object], subject: str) -> Any:
    try:
        return step(subject)
    except (Exception, SystemExit) as error:
        raise Refusal(f"cannot {action}: {describe_failure(error.__cause__ or error)}") from error


def _load_library(path: str) -> None:
    torch.ops.load_library(_existing(path))


def _import_file(path: str) -> object:
    path = _existing(path)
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
    # Kept in sys.modules, because a `Library` that is collected takes its operators with it.
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _existing(path: str) -> str:
    if not os.path.isfile(path):
        raise Refusal("no such file")
    return os.path.abspath(path)
