"""Checks a call under AOT dispatch against the same call run eagerly."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import Traced
from schemachk.domain.kernels.recipes import argument_of, tensors_in
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels import aliasing, crashes, fakes, memory, returns, state, torch_errors, variants
from schemachk.rules.kernels.defect import Cause, Defect
from schemachk.rules.kernels.rule_sets import TRACES

# Tracing runs the fake kernel and trusts the schema, so it is expected to fail after any of these.
RULES_THAT_BREAK_TRACING = (
    fakes.meta_shape,
    fakes.meta_dtype,
    fakes.meta_device,
    fakes.meta_error,
    fakes.meta_missing,
    returns.return_type,
    aliasing.undeclared_mutation,
    aliasing.undeclared_alias,
    aliasing.false_alias,
    variants.out_not_written,
    crashes.crash,
    memory.out_of_bounds,
    state.state_kept,
    crashes.hang,
)
_CAUSES = tuple(map(Cause, RULES_THAT_BREAK_TRACING))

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


@TRACES.rule("aot-error", "error")
def aot_error(trial: Trial[Traced]) -> Iterator[Defect]:
    """A call that works eagerly raises under AOT dispatch, the tracing that torch.compile does.

    It is tried with static and with dynamic shapes, and with gradients where there is a formula. It is not reported
    where another finding already explains it.

    Example:
        A C++ Meta kernel calls x.sizes(), where dynamic shapes need x.sym_sizes().
    """
    error = trial.seen.error
    if error is None or _is_alias_refused(trial):
        return
    # With static shapes there is no symbol for a number that depends on data, so torch always raises.
    if not trial.seen.dynamic and torch_errors.means_data_dependent(error):
        return
    message = f"{_describe_mode(trial.seen)} it raises {error}"
    fix = "let the fake kernel and the backward formula work on symbolic sizes, and read no data in them"
    yield Defect(message, fix, _script(trial), kind=error.type, explained_by=_CAUSES)


@TRACES.rule("aot-mismatch", "error")
def aot_mismatch(trial: Trial[Traced]) -> Iterator[Defect]:
    """A call gives other results or gradients under AOT dispatch than eagerly.

    The compiled program is silently wrong.

    Example:
        A CompositeImplicitAutograd kernel takes another branch when it is being traced.
    """
    if trial.seen.difference:
        traced, eager = trial.seen.difference
        message = f"{_describe_mode(trial.seen)} it gives {traced}, and eagerly {eager}"
        fix = "do in the composite kernel or backward formula only what tracing can see: operators on tensors"
        yield Defect(message, fix, _script(trial), explained_by=_CAUSES)


@TRACES.rule("aot-unsupported", "info")
def aot_unsupported(trial: Trial[Traced]) -> Iterator[Defect]:
    """AOT dispatch refuses the operator because its schema declares an alias among the results.

    The operator may well be correct. torch.compile cannot functionalize a custom operator of that form.

    Example:
        add_one_(Tensor(a!) x) -> Tensor(a!)
    """
    if _is_alias_refused(trial):
        fix = "to compile it, return a new tensor or nothing"
        yield Defect("AOT dispatch refuses the alias that its schema declares", fix, _script(trial))


def _is_alias_refused(trial: Trial[Traced]) -> bool:
    error = trial.seen.error
    declares_alias = any(result.alias for result in trial.operator.schema.returns)
    return declares_alias and error is not None and torch_errors.means_unsupported_alias(error)


def _describe_mode(traced: Traced) -> str:
    mode = f"under AOT dispatch with {'dynamic' if traced.dynamic else 'static'} shapes"
    return f"{mode} and gradients" if traced.backward else mode


def _script(trial: Trial[Traced]) -> str:
    names = list(dict.fromkeys(map(argument_of, tensors_in(trial.arguments))))
    ending = _BACKWARD if trial.seen.backward else _FORWARD
    return _SCRIPT.format(names=names, ending=ending, dynamic=trial.seen.dynamic, allowed=trial.seen.tolerance)
