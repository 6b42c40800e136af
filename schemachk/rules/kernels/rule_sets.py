"""One set of rules for each thing that `conform` can observe. `judge.py` applies them."""

from __future__ import annotations

from schemachk.domain.kernels.observations import (
    AfterOtherCall,
    AutogradGraph,
    Death,
    FakeOnly,
    Gradients,
    LaunchFailed,
    Refused,
    Returned,
    Traced,
    Updated,
)
from schemachk.domain.kernels.trial import Trial
from schemachk.rule import RuleSet
from schemachk.rules.kernels.defect import Claim, Defect, Objection
from schemachk.rules.kernels.outputs import TensorPair, ValuePair

_PACKAGE = "schemachk.rules.kernels"

# A call whose results have the types that the schema declares. Most rules belong here.
CALLS: RuleSet[Trial[Returned], Defect] = RuleSet("conform", _PACKAGE)
# A call that returned anything, even a value of the wrong type.
ALL_CALLS: RuleSet[Trial[Returned], Defect] = RuleSet("conform", _PACKAGE)
# The same calls, for what needs only one call to be true.
CLAIMS: RuleSet[Trial[Returned], Claim] = RuleSet("conform", _PACKAGE)
# The same calls, for what every call must do if some do.
HABITS: RuleSet[Trial[Returned], Claim] = RuleSet("conform", _PACKAGE)
# One part of a real result, with the same part of the fake result, where either is not a tensor.
FAKE_VALUES: RuleSet[ValuePair, Defect] = RuleSet("conform", _PACKAGE)
# The same, where both are tensors.
FAKE_TENSORS: RuleSet[TensorPair, Defect] = RuleSet("conform", _PACKAGE)
# A call that raised. That is normally the kernel refusing its input, which is no defect.
REFUSALS: RuleSet[Trial[Refused], Defect] = RuleSet("conform", _PACKAGE)
# A call that crashed or hung.
DEATHS: RuleSet[Trial[Death], Defect] = RuleSet("conform", _PACKAGE)
# A call with gradients, of an operator that has no autograd kernel.
AUTOGRAD_GRAPHS: RuleSet[Trial[AutogradGraph], Defect] = RuleSet("conform", _PACKAGE)
# A call and its backward pass, of an operator that has an autograd kernel.
GRADIENTS: RuleSet[Trial[Gradients], Defect] = RuleSet("conform", _PACKAGE)
# A call under AOT dispatch.
TRACES: RuleSet[Trial[Traced], Defect] = RuleSet("conform", _PACKAGE)
# A call of only the fake kernel, for a device that is absent.
FAKE_CALLS: RuleSet[Trial[FakeOnly], Defect] = RuleSet("conform", _PACKAGE)
# A call that came after another one.
LATER_CALLS: RuleSet[Trial[Updated | AfterOtherCall], Defect] = RuleSet("conform", _PACKAGE)
# A call that left an error on the device.
FAILED_LAUNCHES: RuleSet[Trial[LaunchFailed], Defect] = RuleSet("conform", _PACKAGE)
# A defect that was seen only on calls outside the operator's contract.
OUTSIDE_CONTRACT: RuleSet[tuple[Defect, Objection], Defect] = RuleSet("conform", _PACKAGE)
