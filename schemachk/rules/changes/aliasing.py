"""Rules about alias annotations such as `(a!)`. They only describe the kernel, so what breaks depends on the kernel."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.results.diff import CallFault
from schemachk.rules.changes.change import Change, for_all
from schemachk.rules.changes.replay import shortest_call
from schemachk.rules.changes.rule_sets import (
    argument_rules,
    schema_rules,
)
from schemachk.rules.changes.schema_pairs import ArgumentPair, SchemaPair
from schemachk.schema.model import Return, Schema
from schemachk.schema.types import Alias, OptionalType, Type, walk
from schemachk.text import quoted

_CAVEAT = "callers break only if the kernel changed too"
_FIX = "if only the annotation was wrong, use `--accept`. Otherwise put the new behaviour in a new operator"
_FOR_CALLERS = "check the code that uses the tensor after the call"


def _aliases(type_: Type) -> list[Alias | None]:
    """The annotation at each level of the type, outermost first."""
    return [part.alias for part in walk(type_) if not isinstance(part, OptionalType)]


def _writes_more(one: Type, other: Type) -> bool:
    """Whether `one` declares a write that `other` does not. A list and its elements count separately."""
    first, second = ([bool(alias and alias.is_write) for alias in _aliases(type_)] for type_ in (one, other))
    if len(first) != len(second):
        return any(first) and not any(second)
    return any(mine and not theirs for mine, theirs in zip(first, second, strict=True))


def _silent_change(schema: Schema, message: str, effect: str, detail: str | None = None) -> Change:
    fault = CallFault(shortest_call(schema), effect, is_silent=True)
    return Change(f"{message} ({_CAVEAT})", _FIX, faults=for_all(fault), detail=detail, for_callers=_FOR_CALLERS)


@argument_rules.rule("write-added", "error")
def write_added(pair: ArgumentPair) -> Iterator[Change]:
    """An argument is now marked as written.

    If the kernel started to write it, callers that use the tensor afterwards silently get other values. If the kernel
    always did, the new annotation is a correction and breaks nothing. A schema cannot tell which, with one
    exception: an operator that had no result and no write must have been writing all along, so that is only a note.

    Example:
        - demo::attend(Tensor x, Tensor cache) -> Tensor
        + demo::attend(Tensor x, Tensor(a!) cache) -> Tensor
    """
    if _writes_more(pair.new.type, pair.old.type):
        message = f"`{pair.new.name}` is now marked as written, `{pair.new.type}`"
        if pair.schemas.old.has_no_effect:
            yield Change(f"{message}, so the compiler no longer deletes its calls", "nothing, if the kernel writes it")
        else:
            yield _silent_change(pair.schemas.old, message, f"silently changes `{pair.old.name}`")


@argument_rules.rule("write-removed", "error")
def write_removed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument is no longer marked as written.

    If the kernel stopped writing it, callers that rely on the write silently keep the old values. If the kernel never
    did, this is a correction and breaks nothing.

    Example:
        - demo::attend(Tensor x, Tensor(a!) cache) -> Tensor
        + demo::attend(Tensor x, Tensor cache) -> Tensor
    """
    if _writes_more(pair.old.type, pair.new.type) and not _writes_more(pair.new.type, pair.old.type):
        message = f"`{pair.new.name}` is no longer marked as written"
        yield _silent_change(pair.schemas.old, message, f"silently leaves `{pair.old.name}` as it was")


@argument_rules.rule("write-shorthand-changed", "error")
def write_shorthand_changed(pair: ArgumentPair) -> Iterator[Change]:
    """A write is now spelled `Tensor!`, or no longer is.

    Both spellings mean a write, but TorchScript's alias analysis fails on the short one.

    Example:
        - demo::fill(Tensor(a!) x) -> ()
        + demo::fill(Tensor! x) -> ()
    """
    old, new = pair.old.alias, pair.new.alias
    if old and new and old.is_write and new.is_write and old.is_shorthand != new.is_shorthand:
        fault = CallFault(shortest_call(pair.schemas.old), "fails TorchScript's alias analysis")
        yield Change(
            f"the write to `{pair.new.name}` was respelled from `{pair.old.type}` to `{pair.new.type}`",
            "name the alias set, as in `Tensor(a!)`, in every version that TorchScript must run on",
            faults={("backward" if new.is_shorthand else "forward", "torchscript"): fault},
        )


@argument_rules.rule("escape-changed", "info")
def escape_changed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument's annotation now has `-> *`, or no longer has it.

    That tells compilers that a container may keep a reference to it. It changes no call.

    Example:
        - demo::split(Tensor(a) x) -> Tensor(a)[]
        + demo::split(Tensor(a -> *) x) -> Tensor(a)[]
    """
    old, new = (any(alias and "*" in alias.after for alias in _aliases(side.type)) for side in (pair.old, pair.new))
    if old != new:
        message = f"annotation of `{pair.new.name}` changed from `{pair.old.type}` to `{pair.new.type}`"
        yield Change(message, "nothing, if the annotation is true of the kernel")


@schema_rules.rule("result-alias-changed", "error")
def result_alias_changed(pair: SchemaPair) -> Iterator[Change]:
    """A result now shares memory with different arguments.

    If the kernel now returns a view where it made a copy, or the reverse, a write to the result silently reaches the
    argument, or stops reaching it. If only the annotation was corrected, nothing breaks.

    Example:
        - demo::flatten(Tensor x) -> Tensor
        + demo::flatten(Tensor(a) x) -> Tensor(a)
    """
    for result in pair.results():
        before, after = _aliased_arguments(pair.old, result.old), _aliased_arguments(pair.new, result.new)
        if {pair.new_index.get(index) for index in before} != set(after):
            was, now = (quoted(names.values()) or "no argument" for names in (before, after))
            message = f"{result.label} is now marked as sharing memory with {now}, instead of {was}"
            yield _silent_change(pair.old, message, "silently shares memory differently", str(result.number))


def _aliased_arguments(schema: Schema, result: Return) -> dict[int, str]:
    """The names of the arguments that `result` may share memory with, by index."""

    def sets(type_: Type) -> set[str]:
        return {name for alias in _aliases(type_) if alias for name in alias.before}

    shared = sets(result.type)
    if not shared:
        return {}
    return {i: argument.name for i, argument in enumerate(schema.arguments) if shared & sets(argument.type)}
