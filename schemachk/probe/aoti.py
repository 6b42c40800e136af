"""Measures what this torch does with AOTInductor models.

These trials are slow, need a compiler or leave temporary folders behind, so only `scripts/add_release.py` runs them.
"""

from __future__ import annotations

import os
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import torch


def package_layouts() -> dict[str, bool]:
    """Whether the package loader finds the model's library in each layout."""
    layouts = {}
    for layout, root in (("flat", ""), ("rooted", "model/")):
        layouts[layout] = _finds_library(root, has_source=True)
        layouts[f"{layout}-without-source"] = _finds_library(root, has_source=False)
    return layouts


def _finds_library(root: str, has_source: bool) -> bool:
    """The library is empty, so a loader that gets as far as opening it says that it is too short."""
    stem = f"{root}data/aotinductor/model/m.wrapper"
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.pt2")
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(f"{root}archive_format", "pt2")
            archive.writestr(f"{root}archive_version" if root else "version", "0")
            archive.writestr(f"{stem}_metadata.json", '{"AOTI_DEVICE_KEY": "cpu"}')
            archive.writestr(f"{stem}.so", "")
            if has_source:
                archive.writestr(f"{stem}.cpp", "")
        # Later releases add arguments to the loader, so each number of them is tried.
        arguments = (path, "model", False, 1, -1)
        return any("file too short" in _loader_error(*arguments[:count]) for count in range(2, len(arguments) + 1))


def _loader_error(*arguments: object) -> str:
    try:
        torch._C._aoti.AOTIModelPackageLoader(*arguments)
    except Exception as error:
        return str(error)
    return ""


def compile_proxy_call(folder: str) -> str | None:
    """Compile a model that calls `trial::scale(Tensor x, int by)` through the proxy executor.

    Returns the path of its library, or None if this release has no proxy executor.
    """
    header = "torch/csrc/inductor/aoti_torch/oss_proxy_executor.h"
    if not any(Path(root, header).exists() for root in import_module("torch.utils.cpp_extension").include_paths()):
        return None
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    library = _define_scale("")
    inputs = (torch.ones(1),)
    module = torch.export.export(_Scale(), inputs).module()
    # In torch 2.5 the proxy executor is used only with this option, which later releases removed.
    options = {"abi_compatible": True} if hasattr(import_module("torch._inductor.config"), "abi_compatible") else {}
    path = import_module("torch._inductor").aot_compile(module, inputs, options=options)
    del library
    return str(path)


class _Scale(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> Any:
        return torch.ops.trial.scale(x, 3)


def run_proxy_call(path: str, added_arguments: str) -> bool:
    """Whether that model gives the right result once the operator has gained these arguments. It may crash."""
    library = _define_scale(added_arguments)
    (result,) = torch._C._aoti.AOTIModelContainerRunnerCpu(path, 1).run([torch.ones(1)])
    del library
    return bool(result.item() == 3)


def _define_scale(added_arguments: str) -> Any:
    """The operator exists for as long as the caller keeps the result."""
    library = torch.library.Library("trial", "DEF")
    library.define(f"scale(Tensor x, int by{added_arguments}) -> Tensor")
    library.impl("scale", lambda x, by, offset=0: x * by + offset, "CompositeExplicitAutograd")
    return library
