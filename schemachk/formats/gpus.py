"""`check --gpu`, for a model of any format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from schemachk.domain.gpus import GpuCode, parse_gpu
from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime
from schemachk.formats.aoti.requirements import AotiRequirements
from schemachk.formats.extension.alternatives import release_builds
from schemachk.formats.extension.gpus import check_gpu_code, check_torch_gpus
from schemachk.formats.extension.requirements import CompiledRequirements
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import merged
from schemachk.runtimes.platform_builds import runtime_for_platform

_NOT_READ = GpuCode(is_complete=False)


def with_gpu_findings(
    findings: Sequence[ModelFinding], requirements: Requirements, runtime: Runtime, names: Sequence[str | int]
) -> tuple[ModelFinding, ...]:
    """A GPU is `sm_120`, `12.0` or the number 120."""
    if isinstance(names, str):
        raise TypeError(f"gpus takes a list, such as [{names!r}]")
    gpus = [parse_gpu(str(name)) for name in names]
    return merged([*findings, *_check_gpus(requirements, runtime, gpus)])


def _check_gpus(requirements: Requirements, runtime: Runtime, gpus: Sequence[int]) -> Iterator[ModelFinding]:
    """Checks the model's own GPU code, and then torch's."""
    if isinstance(requirements, CompiledRequirements):
        runtime = runtime_for_platform(runtime, requirements.platform)
    yield from check_gpu_code(_own_gpu_code(requirements, runtime), gpus)
    if runtime.package != "executorch":
        yield from check_torch_gpus(runtime.build, runtime.exports.gpu_targets if runtime.exports else None, gpus)


def _own_gpu_code(requirements: Requirements, runtime: Runtime) -> dict[str, GpuCode]:
    if isinstance(requirements, AotiRequirements) and requirements.device == "cuda":
        return {"the model": _NOT_READ}  # Triton compiled its kernels, which are not in a library's GPU section
    if not isinstance(requirements, CompiledRequirements):
        for_cuda = (name for name in requirements.delegates if "cuda" in name.lower() or "tensorrt" in name.lower())
        return {f"the delegate {name}": _NOT_READ for name in for_cuda}
    members = [library.member for library in requirements.libraries]
    unused = release_builds(members, runtime.build.version).unused if runtime.build else ()
    return {each.member or "it": each.gpu_code for each in requirements.libraries if each.member not in unused}
