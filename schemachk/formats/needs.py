"""Presents the dtypes, devices and features that a model needs to the rules.

An older snapshot lacks these facts. Every build of a release shares them, so those of the bundled release are used.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from schemachk.domain.features import LITE_DEBUG_STRING_TABLE, Feature
from schemachk.domain.runtime import Runtime
from schemachk.formats.constants import FIRST_NEWER_DTYPE
from schemachk.formats.saved_values import SavedValues
from schemachk.results.check import ModelFinding
from schemachk.rules.models.subjects import (
    NeededDevice,
    NeededDtype,
    NeededFeature,
    needed_dtypes,
    needed_features,
    tensor_devices,
)
from schemachk.runtimes import releases
from schemachk.schema.dtypes import DTYPE_NUMBERS

# Not a nightly or a source build, such as `2.1.0a0`, which can be from before a feature came.
_FINAL_RELEASE = re.compile(r"\d+\.\d+\.\d+(\.post\d+)?(\+.*)?")


def has_feature(runtime: Runtime, feature: Feature) -> bool | None:
    """None if it was not measured."""
    measured = _measured(runtime, feature)
    if measured is None and (bundled := bundled_release(runtime)):
        measured = _measured(bundled, feature)
    if measured is None and feature == LITE_DEBUG_STRING_TABLE:
        # Nearly every model has these records. They are older than bytecode 9, so a loader of that version reads them.
        loaded = (runtime.loaders.get("lite-zip") or {}).get("bytecode_version")
        return True if loaded and loaded.admits(9) else None
    return measured


def dtype_count(runtime: Runtime) -> int | None:
    if runtime.dtype_count is None and (bundled := bundled_release(runtime)):
        return bundled.dtype_count
    return runtime.dtype_count


def check_feature(
    runtime: Runtime, feature: Feature, shown: str | None = None, method: str | None = None
) -> Iterator[ModelFinding]:
    if runtime.loaders:  # if nothing is known of the loaders, one finding says that
        yield from needed_features.check(NeededFeature(feature, has_feature(runtime, feature), shown, method))


def check_saved_values(values: SavedValues, runtime: Runtime) -> Iterator[ModelFinding]:
    yield from _check_saved_dtypes(runtime, values.dtypes)
    for feature in values.features:
        yield from check_feature(runtime, feature)
    if runtime.build is not None:
        for device in values.devices:
            yield from tensor_devices.check(NeededDevice(device, runtime.build, can_be_mapped=True))


def _check_saved_dtypes(runtime: Runtime, names: Iterable[str]) -> Iterator[ModelFinding]:
    """The dtypes of the tensors in a file."""
    for name in names:
        number = DTYPE_NUMBERS.get(name)
        if number is None or number >= FIRST_NEWER_DTYPE:
            yield from needed_dtypes.check(NeededDtype(name, number, dtype_count(runtime)))


def bundled_release(runtime: Runtime) -> Runtime | None:
    """The bundled torch with the same minor release as this runtime."""
    build = runtime.build
    if build is None or build.package != "torch" or not _FINAL_RELEASE.fullmatch(build.version):
        return None
    release = releases.measured_patch("torch", build.version)
    return releases.load_release("torch", release) if release else None


def _measured(runtime: Runtime, feature: Feature) -> bool | None:
    return runtime.features.get(feature.key, runtime.export_features.get(feature.key))
