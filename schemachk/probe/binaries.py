"""Finds the shared libraries of this torch."""

from __future__ import annotations

import os
from glob import escape, glob

import torch


def library_paths() -> dict[str, list[str]] | None:
    """The parent process reads their symbols if it needs them. None if they are not where wheels have them."""
    folder = escape(os.path.join(os.path.dirname(torch.__file__), "lib"))
    names = ("c10*", "torch*", "caffe2*", "shm")
    patterns = [spelling.format(name) for name in names for spelling in ("lib{}.so", "lib{}.dylib", "{}.dll")]
    own = [path for pattern in (*patterns, "libomp.dylib", "libiomp5.dylib") for path in glob(f"{folder}/{pattern}")]
    if not any("torch_cpu." in os.path.basename(path) for path in own):
        return None
    return {
        "torch_libraries": [path for path in own if os.path.isfile(path)],
        "user_libraries": [path for path in torch.ops.loaded_libraries if os.path.isfile(path)],
    }
