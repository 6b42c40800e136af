"""Finds the Python bindings of the ExecuTorch runtime."""

from contextlib import suppress
from importlib import import_module
from typing import Any

from . import Refusal, describe_failure


def import_bindings() -> Any:
    try:
        return import_module("executorch.extension.pybindings.portable_lib")
    except ImportError as error:
        if error.name == "executorch":
            raise Refusal("executorch is not installed in this interpreter") from error
        raise Refusal(f"cannot import executorch's runtime: {describe_failure(error)}") from error


def import_native_bindings() -> Any:
    """Only the compiled module, if it can be imported alone. The exporter that comes with the rest slows each fork."""
    import torch  # noqa: F401  (it loads the libraries that the module needs)

    for name in ("_C", "_portable_lib"):  # it was renamed in 1.5
        with suppress(ImportError):
            return import_module(f"executorch.extension.pybindings.{name}")
    return import_bindings()
