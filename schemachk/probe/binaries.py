"""Finds the shared libraries of this torch."""

from __future__ import annotations

import os
from glob import escape, glob

import torch


def library_paths() -> dict[str, list[str]] | None:
    """The parent process reads their symbols if it needs them. None on macOS and Windows, where it cannot."""
    folder = escape(os.path.join(os.path.dirname(torch.__file__), "lib"))
    own = [path for name in ("c10*", "torch*", "caffe2*", "shm") for path in glob(f"{folder}/lib{name}.so")]
    if not any(path.endswith("libtorch_cpu.so") for path in own):
        return None
    return {
        "torch_libraries": [path for path in own if os.path.isfile(path)],
        "user_libraries": [path for path in torch.ops.loaded_libraries if os.path.isfile(path)],
    }
