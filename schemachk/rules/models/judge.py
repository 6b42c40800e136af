"""Picks the rules for a model's format."""

from __future__ import annotations

from schemachk.inventory.lite import LiteNeeds
from schemachk.inventory.needs import Needs
from schemachk.inventory.runtime import Runtime
from schemachk.rules.models.finding import merged
from schemachk.rules.models.lite import lite_findings
from schemachk.verdicts import ModelFinding


def judge(needs: Needs, runtime: Runtime) -> tuple[ModelFinding, ...]:
    assert isinstance(needs, LiteNeeds)
    return merged(lite_findings(needs, runtime))
