"""`inspect` and `check`: several models, of which any may be unreadable."""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.api.compatibility import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.errors import Error
from schemachk.findings import Verdict
from schemachk.rules.models.finding import doubt
from schemachk.verdicts import CheckResult, ModelFinding


def read_models(paths: Sequence[str]) -> dict[str, ModelCompatibilityInfo | Error]:
    """Each model, or why it could not be read. With only one, that is raised."""
    models: dict[str, ModelCompatibilityInfo | Error] = {}
    for path in paths:
        try:
            models[path] = ModelCompatibilityInfo.get(path)
        except Error as error:
            if len(paths) == 1:
                raise
            models[path] = error
    return models


def check_models(
    models: dict[str, ModelCompatibilityInfo | Error], runtimes: dict[str, RuntimeCompatibilityInfo]
) -> list[CheckResult]:
    return [
        CheckResult(path, source, *_judge(model, runtime))
        for path, model in models.items()
        for source, runtime in runtimes.items()
    ]


def _judge(
    model: ModelCompatibilityInfo | Error, runtime: RuntimeCompatibilityInfo
) -> tuple[Verdict, tuple[ModelFinding, ...]]:
    if isinstance(model, Error):
        return "unknown", (doubt("model-not-read", f"the file {model.message}", "fetch or save the model again"),)
    result = is_compatible(runtime, model)
    return result.verdict, result.findings
