"""The runtime compatibility API: a client describes its runtime, and a server with no torch picks a model for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Literal

from schemachk.api.sources import SourceText, load_runtime
from schemachk.domain.requirements import ModelInput, OperatorUse, Requirements
from schemachk.domain.runtime import Build, Runtime
from schemachk.errors import InputError
from schemachk.formats.base import check_model
from schemachk.formats.recognise import Model, model_name, read_model
from schemachk.loading.builds import load_selection
from schemachk.loading.parse import parse_source
from schemachk.results.check import ModelFinding, Verdict, verdict_of
from schemachk.runtimes import releases, snapshot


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

    def only(self, selection: SourceText) -> RuntimeCompatibilityInfo:
        """This runtime with only the operators that a selective build keeps, as `--only` takes them."""
        from schemachk.runtimes.selections import restricted

        return RuntimeCompatibilityInfo(restricted(self.runtime, load_selection(parse_source(selection))))

    def with_loader(self, loader: Literal["lite", "full"]) -> RuntimeCompatibilityInfo:
        """This runtime in an app that has only the lite interpreter, or has every loader, as `--loader` says."""
        if loader not in ("lite", "full"):
            raise InputError(f"the loader is `lite` or `full`, not {loader!r}")
        return RuntimeCompatibilityInfo(replace(self.runtime, has_only_lite_interpreter=loader == "lite"))

    def to_json(self, symbols: bool = True) -> str:
        """Without `symbols` it is much smaller. They are needed only to check compiled libraries and packages."""
        return snapshot.dumps(self.runtime if symbols else replace(self.runtime, exports=None))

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

    @property
    def inputs(self) -> tuple[ModelInput, ...]:
        """The inputs of each method, as far as the file describes them."""
        return self.requirements.inputs

    @property
    def dtypes(self) -> tuple[str, ...]:
        return self.requirements.dtypes

    @property
    def devices(self) -> tuple[str, ...]:
        return self.requirements.devices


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


def compatible_releases(model: ModelCompatibilityInfo, *libraries: RuntimeCompatibilityInfo) -> tuple[str, ...]:
    """The bundled releases that run the model, oldest first, each as a SOURCE such as `torch@2.5`.

    A release whose verdict is `unknown` is left out. The operators of `libraries` are added to each release.
    """
    if not isinstance(model, ModelCompatibilityInfo):
        raise TypeError("compatible_releases takes a description; make one with ModelCompatibilityInfo.get(path)")
    return tuple(
        source
        for source in releases.bundled_sources(model.requirements.package)
        if is_compatible(RuntimeCompatibilityInfo.get(source).adding(*libraries), model)
    )
