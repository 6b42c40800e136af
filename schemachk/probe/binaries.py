"""What this torch offers to compiled code."""

from __future__ import annotations

import os
import tempfile
import zipfile
from glob import escape, glob

import torch


def library_paths() -> dict[str, list[str]] | None:
    """The parent reads their symbols if it needs them. None where they are not ELF files, as on macOS and Windows."""
    folder = escape(os.path.join(os.path.dirname(torch.__file__), "lib"))
    own = [path for name in ("c10*", "torch*", "caffe2*", "shm") for path in glob(f"{folder}/lib{name}.so")]
    if not any(path.endswith("libtorch_cpu.so") for path in own):
        return None
    return {
        "torch_libraries": [path for path in own if os.path.isfile(path)],
        "user_libraries": [path for path in torch.ops.loaded_libraries if os.path.isfile(path)],
    }


def package_layouts() -> dict[str, bool]:
    """Whether the loader of AOTInductor packages finds the library in each layout.

    A loader that fails leaves a temporary folder behind, so only `scripts/add_release.py` asks this.
    """
    roots = {"flat": "", "rooted": "model/"}
    return {
        layout + "-without-source" * (not has_source): _finds_library(root, has_source)
        for layout, root in roots.items()
        for has_source in (True, False)
    }


def _finds_library(root: str, has_source: bool) -> bool:
    """The library is empty, so a loader that gets as far as opening it says that it is too short."""
    stem = f"{root}data/aotinductor/model/m.wrapper"
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.pt2")
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(f"{root}archive_format", "pt2")
            archive.writestr(f"{root}archive_version" if root else "version", "0")
            archive.writestr(f"{stem}_metadata.json", '{"AOTI_DEVICE_KEY": "cpu"}')
            for suffix in (".so", ".cpp") if has_source else (".so",):
                archive.writestr(stem + suffix, "")
        # Releases add arguments to the loader.
        return any("file too short" in _refusal(path, "model", *(False, 1, -1)[:count]) for count in range(4))


def _refusal(*arguments: object) -> str:
    try:
        torch._C._aoti.AOTIModelPackageLoader(*arguments)
    except Exception as error:
        return str(error)
    return ""
