"""The SOURCEs of the form PACKAGE@WHICH."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.runtimes.releases import load_release

PACKAGES = ("torch", "executorch")


def is_runtime(source: str) -> bool:
    package, at, _ = source.partition("@")
    return bool(at) and package in PACKAGES and not os.path.exists(source)


def load_runtime(
    source: str, imports: Sequence[str] = (), libraries: Sequence[str] = (), with_export: bool = True
) -> Runtime:
    """Without `with_export`, a live torch is not asked about `torch.export`, which saves seconds."""
    package, _, which = source.partition("@")
    if which == "installed" or re.search(r"[/\\]|^python", which) or os.path.isfile(which):
        from schemachk.runtimes import live

        python = None if which == "installed" else os.path.expanduser(which)
        if package == "executorch":
            return live.probe_executorch(python, imports, libraries)
        return live.probe_torch(python, imports, libraries, with_export)
    if imports or libraries:
        raise InputError(f"--import and --library need a live {package}, such as {package}@installed, not {source}")
    return load_release(package, which)
