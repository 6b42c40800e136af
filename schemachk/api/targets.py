"""A SOURCE as something that models run on, which needs more of it than its operators."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from schemachk.api.runtimes import is_runtime, load_runtime
from schemachk.api.sources import Source, load_source
from schemachk.config.settings import NO_SETTINGS, Settings
from schemachk.domain.runtime import Runtime
from schemachk.files import read_text


def load_target(
    source: Source,
    imports: Sequence[str] = (),
    libraries: Sequence[str] = (),
    settings: Settings = NO_SETTINGS,
    with_export: bool = True,
) -> Runtime:
    name = os.fspath(source)
    if is_runtime(name):
        return load_runtime(name, imports, libraries, with_export)
    described = None if imports or libraries else executorch_build(name)
    return described or load_source(name, imports, libraries, settings)


def executorch_build(path: str) -> Runtime | None:
    """The ExecuTorch runtime that the file describes, if it is one of ExecuTorch's YAML files."""
    if not (path.lower().endswith((".yaml", ".yml")) and os.path.isfile(path)):
        return None
    text = read_text(path)
    is_named = os.path.basename(path).lower() in ("functions.yaml", "custom_ops.yaml")
    if not (is_named or re.search(r"""\b(op|kernels|\w*operators|et_kernel_metadata)["']?\s*:""", text)):
        return None
    from schemachk.runtimes.kernel_yaml import read_build
    from schemachk.sources.yaml_data import load_yaml

    return read_build(load_yaml(text, path), path, is_named)
