"""Finds the upgraders that apply to a model saved by `torch.jit`.

When the meaning of an operator changes, torch keeps an upgrader: a function with the old schema, which replaces the
operator in files with an older operator version.
"""

from __future__ import annotations

from schemachk.domain.operators import Operator
from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime
from schemachk.runtimes import releases


def upgraded_operators(requirements: Requirements, runtime: Runtime, in_lite_interpreter: bool) -> dict[str, Operator]:
    """The old schema of each operator that an upgrader replaces in this model, by name."""
    upgraders = runtime.upgraders
    if runtime.package is None and not upgraders:
        # A list of schemas has no upgraders, but the real runtime has. Without them an old model would look broken.
        upgraders = releases.load_release("torch", releases.tables("torch").releases[-1]).upgraders
    upgraded = {}
    # Of several upgraders for one operator, the oldest that applies is used.
    for upgrader in sorted(upgraders, key=lambda upgrader: -upgrader.below_version):
        is_available = upgrader.serves_lite or not in_lite_interpreter
        if is_available and (requirements.operator_version or 0) < upgrader.below_version:
            upgraded[upgrader.old.name] = upgrader.old
    return upgraded
