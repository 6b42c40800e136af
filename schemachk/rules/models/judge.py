"""Picks the rules for a model's format."""

from __future__ import annotations

from importlib import import_module

from schemachk.domain.operators import OperatorSet
from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime
from schemachk.results.check import ModelFinding
from schemachk.rules.models.finding import failure, merged

# The module and the function. A run imports only the rules of the formats that it meets.
_RULES = {
    "lite-zip": ("lite", "lite_findings"),
    "lite-flatbuffer": ("lite", "lite_findings"),
    "torchscript": ("script", "script_findings"),
    "export": ("exported", "export_findings"),
    "executorch": ("executorch", "executorch_findings"),
}


def judge(needs: Requirements, runtime: Runtime, built_with: OperatorSet | None = None) -> tuple[ModelFinding, ...]:
    """`built_with` holds the schemas that the model was saved against, where they are known."""
    if runtime.package not in (None, needs.package):
        message = f"{needs.format} files run on {needs.package}, and this runtime is {runtime.package}"
        return (failure("missing-loader", message, f"check it against a runtime such as {needs.package}@installed"),)
    module, function = _RULES[needs.format]
    return merged(getattr(import_module(f"{__package__}.{module}"), function)(needs, runtime, built_with))
