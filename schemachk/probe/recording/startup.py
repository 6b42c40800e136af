"""Starts recording in any Python process as soon as it has imported torch.

`schemachk record` puts this file on PYTHONPATH as `sitecustomize.py`, beside a copy of the probe. So the program runs
as it always does, and the processes that it starts are recorded too.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

PACKAGE = "_schemachk_recorder"


class _TorchFinder:
    """Lets the other finders find torch, and adds a step to its loader."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        try:
            spec = find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_record(module: ModuleType) -> None:
                execute(module)
                _start_recording()

            spec.loader.exec_module = execute_and_record  # type: ignore[method-assign]
        return spec


def _start_recording() -> None:
    # The calls that a worker of `conform` makes up are not the program's.
    # The folder is gone if this process has outlived the recording.
    if "_schemachk_probe" not in sys.modules and os.path.isdir(folder := os.path.dirname(__file__)):
        import_module(f"{PACKAGE}.recording.hooks").record_process(folder)


def _run_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    import_module(PACKAGE)  # now, because a program may replace `sys.path`, as the workers of pytest-xdist do
    if "torch" in sys.modules:  # a `.pth` file has imported it
        _start_recording()
    else:
        sys.meta_path.insert(0, _TorchFinder())
    _run_hidden_sitecustomize()
