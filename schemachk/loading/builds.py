"""Reads the SOURCEs that describe a build without Python: its operator list, its kernel YAML, or its libraries."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.loading.load import read_document
from schemachk.loading.source import CodeOnDisk, DocumentFile, LibraryFile, Source
from schemachk.location import Location
from schemachk.sources.trees import YAML

if TYPE_CHECKING:
    from schemachk.runtimes.selections import Selection

ANDROID_SUFFIXES = (".aar", ".apk", ".aab")

# A key of kernel YAML or of a selection, or an operator's name as an item of a list.
_BUILD_FILE_WORDS = r"""(?m)\b(op|kernels|\w*operators|et_kernel_metadata)["']?\s*:|\w::\w[\w.]*["']?\s*(,|]|#|$)"""


def load_build(source: Source) -> Runtime | None:
    """The runtime that `source` describes. None if it is of a kind that is read only for its operators."""
    build = _read(source)
    if build is None or isinstance(build, Runtime):
        return build
    from schemachk.runtimes.selections import runtime_of

    return runtime_of(build)


def load_selection(source: Source) -> Selection:
    """The operators that a selective build keeps."""
    build = _read(source)
    if build is None or isinstance(build, Runtime):
        if not os.path.exists(source.label):
            raise InputError("no such file or directory", Location(source.label))
        kinds = "selected_operators.yaml, a list of operator names, or an ExecuTorch library, AAR or APK"
        raise InputError(f"does not select operators; name {kinds}", Location(source.label))
    return build


def _read(source: Source) -> Runtime | Selection | None:
    path = source.label
    if isinstance(source, LibraryFile):
        from schemachk.runtimes.linked_kernels import kernels_in_library

        return kernels_in_library(path)
    if isinstance(source, DocumentFile) and path.lower().endswith(ANDROID_SUFFIXES):
        from schemachk.runtimes.linked_kernels import kernels_in_android_package

        return kernels_in_android_package(path)
    if isinstance(source, DocumentFile):
        return _read_document(read_text(path), path)
    if isinstance(source, CodeOnDisk) and path.endswith(YAML) and os.path.isfile(path):
        return _read_yaml(read_text(path), path)
    return None


def _read_document(text: str, path: str) -> Runtime | Selection:
    """It may be a pipe, so a snapshot or a list of schemas is read here too."""
    if not text.lstrip().startswith("{") and "(" not in re.sub(r"#.*", "", text[:4096]):
        from schemachk.runtimes.selections import selection_in_text

        if selection := selection_in_text(text, path):
            return selection
    return read_document(text, path)


def _read_yaml(text: str, path: str) -> Runtime | Selection | None:
    has_known_name = os.path.basename(path).lower() in ("functions.yaml", "custom_ops.yaml")
    if not (has_known_name or re.search(_BUILD_FILE_WORDS, text)):
        return None
    from schemachk.runtimes.kernel_yaml import read_kernel_yaml
    from schemachk.runtimes.selections import selection_in_yaml
    from schemachk.sources.yaml_data import load_yaml

    data = load_yaml(text, path)
    return selection_in_yaml(data, path) or read_kernel_yaml(data, path, has_known_name)
