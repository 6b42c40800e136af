"""The runtime compatibility API: a client describes its runtime, and a server with no torch picks a model for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

from schemachk.api.sources import SourceText, load_runtime
from schemachk.domain.requirements import OperatorUse, Requirements
from schemachk.domain.runtime import Build, Runtime
from schemachk.errors import InputError
from schemachk.formats.base import check_model
from schemachk.formats.recognise import Model, model_name, read_model
from schemachk.results.check import ModelFinding, Verdict, verdict_of
from schemachk.runtimes import snapshot


@dataclass(frozen=True, eq=False)
class RuntimeCompatibilityInfo:
    """What a runtime offers. It is immutable, so one can serve many threads. Equal ones give the same verdicts."""

    runtime: Runtime = field(repr=False)

    @classmethod
    def get(cls, source: SourceText | None = None) -> RuntimeCompatibilityInfo:
        """Describe any SOURCE; or, with none, the calling process, with the operators that it has loaded."""
        if source is not None:
            return cls(load_runtime(source))
        from schemachk.runtimes.live import probe_this_process

        return cls(probe_this_process())

    @classmethod
    def from_json(cls, payload: snapshot.Payload) -> RuntimeCompatibilityInfo:
        """Read what `to_json` or `schemachk snapshot` wrote, as text or already decoded."""
        runtime = snapshot.loads(payload, "<runtime>")
        if not runtime.operators:
            raise InputError("the runtime has no operators")
        return cls(runtime)

    def adding(self, *libraries: RuntimeCompatibilityInfo) -> RuntimeCompatibilityInfo:
        """This runtime with the operators of those libraries, as `--with` adds them."""
        if not libraries:
            return self
        if not all(isinstance(library, RuntimeCompatibilityInfo) for library in libraries):
            raise TypeError("adding takes descriptions; make each with RuntimeCompatibilityInfo.get(source)")
        from schemachk.runtimes.additions import with_operators

        return RuntimeCompatibilityInfo(reduce(with_operators, (info.runtime for info in libraries), self.runtime))

    def to_json(self) -> str:
        return snapshot.dumps(self.runtime)

    @property
    def build(self) -> Build | None:
        """The build that was measured, or None for a bare list of schemas."""
        return self.runtime.build

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RuntimeCompatibilityInfo):
            return NotImplemented
        from schemachk.runtimes.equality import have_equal_exports

        return self._digest == other._digest and have_equal_exports(self.runtime, other.runtime)

    def __hash__(self) -> int:
        return hash(self._digest)

    @cached_property
    def _digest(self) -> bytes:
        from schemachk.runtimes.equality import digest

        return digest(self.runtime)


@dataclass(frozen=True)
class ModelCompatibilityInfo:
    """What a saved model needs. It is immutable, so one can serve many threads."""

    file: str
    needs: Requirements = field(repr=False)

    @classmethod
    def get(cls, model: Model) -> ModelCompatibilityInfo:
        """Read a path, bytes or a binary file. The model is never loaded, and its weights are not read."""
        return cls(model_name(model), read_model(model))

    @property
    def requirements(self) -> Requirements:
        """The same as `needs`, which is its name in the constructor."""
        return self.needs

    @property
    def format(self) -> str:
        return self.requirements.format

    @property
    def bytecode_version(self) -> int | None:
        return self.requirements.bytecode_version

    @property
    def operator_version(self) -> int | None:
        return self.requirements.operator_version

    @property
    def operators(self) -> tuple[OperatorUse, ...]:
        """One entry for each operator and distinct argument count."""
        return self.requirements.operators


@dataclass(frozen=True)
class CompatibilityResult:
    """A verdict and its findings. As a boolean, it is true only if the verdict is `compatible`."""

    verdict: Verdict
    findings: tuple[ModelFinding, ...]

    def __bool__(self) -> bool:
        return self.verdict == "compatible"


def is_compatible(
    runtime: RuntimeCompatibilityInfo,
    model: ModelCompatibilityInfo,
    built_with: RuntimeCompatibilityInfo | None = None,
    *,
    gpus: Sequence[str | int] = (),
) -> CompatibilityResult:
    """Whether the model loads on the runtime, and every call in it binds.

    `built_with` holds the schemas that the model was saved against, which exposes changes that raise nothing.
    `gpus` are NVIDIA architectures, such as `sm_120`, for which the model and torch must have code.
    """
    if not isinstance(runtime, RuntimeCompatibilityInfo) or not isinstance(model, ModelCompatibilityInfo):
        raise TypeError("is_compatible takes a RuntimeCompatibilityInfo, then a ModelCompatibilityInfo")
    if not isinstance(built_with, RuntimeCompatibilityInfo | None):
        raise TypeError("built_with takes a description; make one with RuntimeCompatibilityInfo.get(source)")
    findings = check_model(model.requirements, runtime.runtime, built_with.runtime if built_with else None)
    if gpus:
        from schemachk.formats.gpus import with_gpu_findings

        findings = with_gpu_findings(findings, model.requirements, runtime.runtime, gpus)
    return CompatibilityResult(verdict_of(findings), findings)
