"""Checks an AOTInductor model: its package, its device and its proxy calls, and then its libraries."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.aoti.requirements import AotiRequirements
from schemachk.formats.aoti.subjects import AotiModel, aoti_models
from schemachk.formats.extension.check import check_compiled_code
from schemachk.formats.extension.subjects import CompiledCode
from schemachk.results.check import ModelFinding
from schemachk.rules.models.subjects import NeededDevice, NotChecked, compiled_devices, unknown_loaders


def check_aoti_model(code: CompiledCode[AotiRequirements]) -> Iterator[ModelFinding]:
    return check_compiled_code(code, _check_all_but_libraries(code))


def _check_all_but_libraries(code: CompiledCode[AotiRequirements]) -> Iterator[ModelFinding]:
    requirements, build = code.requirements, code.runtime.build
    if requirements.proxy_calls:
        from schemachk.formats.aoti.check_calls import check_proxy_calls  # it imports the call checker

        yield from check_proxy_calls(code)
    if build is None or build.package != "torch":
        return
    model = AotiModel(requirements, build, code.history)
    if requirements.layout and model.loads_on(build.version) is None and not code.is_on_own_release:
        reason = f"which AOTInductor packages torch {build.version} loads was not measured"
        fix = "if this release compiled the model, say so with --built-with"
        yield from unknown_loaders.check(NotChecked(reason, fix))
    yield from aoti_models.check(model)
    yield from compiled_devices.check(NeededDevice(requirements.device, build))
