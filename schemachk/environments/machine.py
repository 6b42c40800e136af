"""Where the dynamic linker of this machine looks for a library, besides the paths in the libraries themselves."""

from __future__ import annotations

import os
import platform as host
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from schemachk.domain.platforms import LINUX, WINDOWS, Platform
from schemachk.environments.locate import Environment

LINKER_CACHE = "/etc/ld.so.cache"

_DEFAULT_FOLDERS = ("/lib/{}-linux-gnu", "/usr/lib/{}-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib")


class Machine:
    """The machine that runs an environment. `is_known` only if that is this one, and it runs Linux.

    macOS keeps its own libraries in a cache and not in files, and Windows redirects their names.
    """

    def __init__(self, environment: Environment, torch_folder: str, platform: Platform) -> None:
        self._platform = platform
        self.is_known = platform.system is LINUX and platform == Platform.parse(f"{sys.platform}-{host.machine()}")
        # The folders that are searched before a library's own RUNPATH.
        self.first_folders: list[str] = []
        # The libraries that are loaded into every process.
        self.preloaded: list[str] = []
        if self.is_known:
            if folders := os.environ.get("LD_LIBRARY_PATH"):
                self.first_folders = [folder or os.curdir for folder in re.split("[:;]", folders)]
            self.preloaded = re.findall(r"[^ :]+", os.environ.get("LD_PRELOAD", ""))
        elif platform.system is WINDOWS:  # `import torch` adds these
            self.first_folders = [os.path.join(torch_folder, "lib")]
            if prefix := environment.prefix:
                self.first_folders += [os.path.join(prefix, "Library", "bin"), os.path.join(prefix, "bin")]

    def system_paths(self, name: str) -> Iterator[str]:
        """The paths that are tried last."""
        if self.is_known:
            yield from self._cache.get(name, ())
            yield from (os.path.join(folder.format(self._platform.processor), name) for folder in _DEFAULT_FOLDERS)
        elif sys.platform == "win32":
            yield os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", name)

    @cached_property
    def _cache(self) -> dict[str, list[str]]:
        """What `ldconfig` found. Its file has the path of each library as a string."""
        paths: dict[str, list[str]] = {}
        with suppress(OSError), open(LINKER_CACHE, "rb") as file:
            for path in map(os.fsdecode, re.findall(rb"(?<=\0)/[^\0]+", file.read())):
                paths.setdefault(os.path.basename(path), []).append(path)
        return paths
