"""Holds a call under AOT dispatch to the same call run eagerly."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.conform.checks.trial import Problem, Trial
from schemachk.conform.recipes import argument_of, tensors_in

_UNSUPPORTED_ALIAS = re.compile(r"alias annotations|functionaliz", re.IGNORECASE)
# With static shapes there is no symbol for a number that depends on data.
_NEEDS_SYMBOLS = ("DynamicOutputShapeException", "DataDependentOutputException")

# Tracing runs on the fake kernel and trusts the schema, so it fails wherever they do.
CAUSES = (
    "meta-shape",
    "meta-dtype",
    "meta-device",
    "meta-error",
    "meta-missing",
    "return-type",
    "undeclared-mutation",
    "undeclared-alias",
    "false-alias",
    "out-not-written",
    "crash",
    "hang",
)

_SCRIPT = """\
plain = inputs()

def call(tensors):
    tensors = tree_map_only(torch.Tensor, torch.clone, tensors)
    return [t for t in tree_leaves([op(**{{**plain, **tensors}}), tensors]) if isinstance(t, torch.Tensor)]

def outcome(function):
    tensors = {{name: inputs()[name] for name in {names}}}
{ending}
traced = aot_function(call, nop, dynamic={dynamic})
torch.testing.assert_close(outcome(traced), outcome(call), rtol={allowed:g}, atol={allowed:g}, equal_nan=True)
"""
_FORWARD = "    return function(tensors)\n"
_BACKWARD = """\
    leaves = [t.requires_grad_() for t in tree_leaves(tensors) if isinstance(t, torch.Tensor) and t.is_floating_point()]
    results = function(tensors)
    return results, torch.autograd.grad(sum(t.sum() for t in results if t.requires_grad), leaves)
"""


def trace_problems(trial: Trial, dynamic: bool, backward: bool) -> Iterator[Problem]:
    names = list(dict.fromkeys(map(argument_of, tensors_in(trial.arguments))))
    ending, allowed = _BACKWARD if backward else _FORWARD, trial.seen.get("tolerance", 1e-2)
    script = _SCRIPT.format(names=names, ending=ending, dynamic=dynamic, allowed=allowed)
    how = f"under AOT dispatch with {'dynamic' if dynamic else 'static'} shapes{' and gradients' * backward}"
    if error := trial.seen.get("raised"):
        if _UNSUPPORTED_ALIAS.search(error) and any(result.alias for result in trial.operator.schema.returns):
            yield Problem("aot-unsupported", "AOT dispatch refuses the alias that its schema declares", script)
        elif dynamic or not error.startswith(_NEEDS_SYMBOLS):
            yield Problem("aot-error", f"{how} it raises {error}", script, error.partition(":")[0], unless=CAUSES)
    elif values := trial.seen.get("difference"):
        yield Problem("aot-mismatch", f"{how} it gives {values[0]}, and eagerly {values[1]}", script, unless=CAUSES)
