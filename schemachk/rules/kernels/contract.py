"""Defects that only malformed input shows."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rules.kernels.defect import Defect, Objection
from schemachk.rules.kernels.fakes import REFUSED_BY_FAKE
from schemachk.rules.kernels.rule_sets import OUTSIDE_CONTRACT
from schemachk.rules.kernels.scripts import allowing_refusal


@OUTSIDE_CONTRACT.rule("missing-input-check", "warning")
def missing_input_check(subject: tuple[Defect, Objection]) -> Iterator[Defect]:
    """The kernel goes wrong on a malformed call, or accepts one, where it should raise.

    A call is malformed if the fake kernel refuses it on purpose, or if it breaks a relation that the valid calls keep:
    a rank, dimensions that agree, indices in range, offsets in order, or a count that is positive and fits its tensor.
    An example is never malformed. The same defect on a well-formed call is reported under its own rule.

    Example:
        lookup(Tensor table, Tensor ids) reads past the end of table when an id is too large.
    """
    defect, objection = subject
    fix = "refuse this input in the kernel, with `TORCH_CHECK` or an exception"
    if objection.is_from_fake:
        fix += "; or, if it is valid, accept it in the fake kernel"
    what = "the kernel returns" if defect.kind == REFUSED_BY_FAKE else defect.message
    yield Defect(f"{what}, on a call {objection.text}", fix, allowing_refusal(defect.script))
