"""Chooses the folder of the cache."""

from __future__ import annotations

import os
import sys

from schemachk.sources.git.checkout import checkouts_around, find_top

# The standard mark of a cache, which backup programs skip.
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def open_folder() -> str | None:
    """The folder, which is made if need be. None if there is none that is safe to use.

    A repository or another user could put entries there that hide a break.
    """
    folder = _chosen_folder()
    try:
        if not os.path.isabs(folder) or find_top(os.curdir) in set(checkouts_around(folder)):
            return None
        if not os.path.isdir(folder):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            with open(os.path.join(folder, "CACHEDIR.TAG"), "w", encoding="ascii") as tag:
                tag.write(_TAG)
        status = os.stat(folder)
    except OSError:
        return None
    is_shared = hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o002)
    return None if is_shared else folder


def _chosen_folder() -> str:
    if folder := os.environ.get("SCHEMACHK_CACHE_DIR"):
        return folder
    caches = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(caches):
        if sys.platform == "win32":
            caches = os.environ.get("LOCALAPPDATA", "")
        else:
            caches = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    return os.path.join(caches, "schemachk")
