"""Checks the `Requires-Dist` of each wheel against its results on all the bundled releases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from schemachk.api.compatibility import ModelCompatibilityInfo
from schemachk.config.policy import Policy
from schemachk.results.check import CheckResult, verdict_of


def check_wheel_requirements(
    models: Mapping[str, ModelCompatibilityInfo], results: Sequence[CheckResult], policy: Policy
) -> tuple[list[CheckResult], list[CheckResult]]:
    """Returns `results`, with the finding added to each failing release that the wheel admits.

    Also returns a result for each wheel whose requirement is too wide, with that requirement as its runtime.
    """
    checked = list(results)
    too_wide = []
    for path, model in models.items():
        if model.format != "extension":
            continue
        from schemachk.formats.extension.check_metadata import failing_releases
        from schemachk.formats.extension.subjects import wheel_requirements

        positions = {result.runtime.partition("@")[2]: at for at, result in enumerate(results) if result.model == path}
        failing = {release for release, at in positions.items() if results[at].verdict == "incompatible"}
        wheel = failing_releases(model.requirements, list(positions), failing)
        if wheel and (kept := tuple(policy.apply(list(wheel_requirements.check(wheel))))):
            too_wide.append(CheckResult(path, str(wheel.requirement), verdict_of(kept), kept))
            for at in map(positions.__getitem__, wheel.admitted):
                checked[at] = results[at]._replace(findings=(*results[at].findings, *kept))
    return checked, too_wide
