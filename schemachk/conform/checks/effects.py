"""Holds what a call writes, and what its results share, to the marks in the schema."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from schemachk.conform.checks.trial import EAGER, Facts, Problem, Trial, expression, named, tensors_of
from schemachk.conform.recipes import argument_of
from schemachk.schema.types import Alias

# torch's tag for a composite whose schema is known to leave these out.
_EXEMPT = "maybe_aliasing_or_mutating"
_GEOMETRY = ("shape", "stride")


class Promise(NamedTuple):
    """Something that the schema declares. Unless it is for every call, one call that keeps it is enough."""

    problem: Problem
    is_for_every_call: bool
    is_kept: bool


def mutations(trial: Trial) -> Iterator[Problem]:
    for path, seen in trial.seen["inputs"].items():
        if trial.operator.arguments[argument_of(path)].is_write or _EXEMPT in trial.operator.tags:
            continue
        before, after = seen["before"], seen["after"]
        changed = next((aspect for aspect in _GEOMETRY if before.get(aspect) != after.get(aspect)), None)
        if changed or seen["is_written"]:
            now, fresh = expression(path), expression(path, "inputs()")
            if changed:
                what = f"changes the {changed} of {named(path)} from {before[changed]} to {after[changed]}"
                check = f"assert ({now}.shape, {now}.stride()) == ({fresh}.shape, {fresh}.stride())\n"
            else:
                what = f"writes to {named(path)}"
                check = f"torch.testing.assert_close({now}.cpu(), {fresh}.cpu(), rtol=0, atol=0, equal_nan=True)\n"
            yield Problem(
                "undeclared-mutation", f"the kernel {what}, which the schema does not mark with `!`", EAGER + check
            )


def refused_alias(trial: Trial) -> Iterator[Problem]:
    """`custom_op` checks this itself, and its error looks like a refusal."""
    if "may not alias any inputs" in trial.seen["refused"]:
        yield Problem("undeclared-alias", "the kernel returns memory that an argument or another result has", EAGER)


def undeclared_aliases(
    trial: Trial, inputs: Facts, results: Facts, kernel: str, script: str, variables: tuple[str, str]
) -> Iterator[Problem]:
    """`script` leaves the arguments and the result of that kernel in `variables`."""
    if _EXEMPT in trial.operator.tags:
        return
    stored = {path: facts["storage"] for path, facts in tensors_of(results).items() if "storage" in facts}
    marks = {path: declared.alias for path in stored if (declared := trial.declared(path))}
    pairs = [
        (path, other)
        for path in marks
        for other, facts in inputs.items()
        if facts.get("storage") == stored[path] and not _are_marked(trial, marks[path], other)
    ]
    unmarked = [path for path, mark in marks.items() if mark is None]
    pairs += [(later, first) for first, later in combinations(unmarked, 2) if stored[first] == stored[later]]
    for path, other in pairs:
        message = f"{named(path)} of the {kernel} shares memory with {named(other)}, which the schema does not declare"
        yield Problem("undeclared-alias", message, f"{script}assert not {_sharing(path, other, *variables)}\n", kernel)


def _are_marked(trial: Trial, mark: Alias | None, path: str) -> bool:
    """With marks that do not match, it is a false alias, and is reported as that."""
    return mark is not None and trial.operator.arguments[argument_of(path)].alias is not None


def promises(trial: Trial) -> Iterator[Promise]:
    yield from _declared_aliases(trial)
    # With a twin, there is a result to compare them with.
    for name in () if trial.operator.twin else trial.operator.declared_outs:
        seen = trial.seen["inputs"].get(name)
        mark = trial.operator.arguments[name].alias
        if seen and any(result.alias == mark for result in trial.operator.schema.returns):
            problem = Problem("out-not-written", f"no call writes to `{name}`", unwritten_script(name), name)
            yield Promise(problem, False, seen["is_written"])


def unwritten_script(path: str) -> str:
    now, fresh = expression(path), expression(path, "inputs()")
    return f'{EAGER}assert not torch.equal({now}.cpu(), {fresh}.cpu()), "{argument_of(path)} is unchanged"\n'


def _declared_aliases(trial: Trial) -> Iterator[Promise]:
    inputs = {path: seen["after"] for path, seen in trial.seen["inputs"].items() if "storage" in seen["after"]}
    for path, facts in tensors_of(trial.seen["results"]).items():
        declared = trial.declared(path)
        mark = declared and declared.alias
        if not mark or "storage" not in facts:
            continue
        sources = [other for other in inputs if _promised(mark, trial.operator.arguments[argument_of(other)].alias)]
        if not sources:
            continue
        is_kept = any(inputs[other]["storage"] == facts["storage"] for other in sources)
        if mark.is_write:
            message = f"{named(path)} is not {named(sources[0])}, which `{declared}` says that it is"
        else:
            message = f"{named(path)} never shares memory with {named(sources[0])}, though `{declared}` says it may"
        script = f"{EAGER}assert {' or '.join(_sharing(path, other) for other in sources)}\n"
        yield Promise(Problem("false-alias", message, script, str(mark)), mark.is_write, is_kept)


def _promised(result: Alias, argument: Alias | None) -> bool:
    return argument is not None and bool(result.before & argument.before or "*" in argument.after)


def _sharing(path: str, other: str, args: str = "args", result: str = "result") -> str:
    return f"torch._C._is_alias_of({expression(path, args, result)}, {expression(other, args, result)})"
