"""Rules about the list of arguments, and about each argument that both schemas have."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.results.diff import CallFault
from schemachk.rules.changes.change import NO_EDIT, Change, for_all
from schemachk.rules.changes.replay import BACKWARD, shortest_call
from schemachk.rules.changes.rule_sets import (
    argument_rules,
    schema_rules,
)
from schemachk.rules.changes.schema_pairs import ArgumentPair, SchemaPair, argument_kind, have_one_default
from schemachk.schema.binding import trailing_outs
from schemachk.schema.model import Argument
from schemachk.schema.types import without_aliases

_NEW_OVERLOAD = "add the new form as another overload"
_SAMPLE_DEFAULTS = {"int": "0", "SymInt": "0", "Scalar": "0", "float": "0.0", "bool": "False", "str": '""'}


@schema_rules.rule("argument-added", "error")
def argument_added(pair: SchemaPair) -> Iterator[Change]:
    """An argument is new.

    Without a default, no old call has a value for it. With one, it is safe only at the end, before any out arguments:
    anywhere else it takes the value meant for a later argument. The lite interpreter passes even keyword-only
    arguments by position. ExecuTorch and compiled callers never get a default filled in, so they break either way.

    Example:
        - demo::pool(Tensor x, int size=2, int pad=0) -> Tensor
        + demo::pool(Tensor x, int size=2, int stride=1, int pad=0) -> Tensor
    """
    first_out = len(pair.old.arguments) - trailing_outs(pair.old)
    position = 0  # where the next added argument goes among the old ones
    for index, argument in enumerate(pair.new.arguments):
        if index in pair.old_index:
            position = pair.old_index[index] + 1
            continue
        arguments: list[int | Argument] = list(range(len(pair.old.arguments)))
        arguments.insert(position, argument)
        displaced = [pair.old.arguments[later].name for later in range(position, first_out) if later in pair.new_index]
        if argument.default is None:
            message = f"required argument `{argument}` was added"
            move = f", and move it after `{displaced[-1]}`" if displaced else ""
            fix, for_callers = f"give it a default, such as `{_with_default(argument)}`{move}", "pass it in every call"
        elif displaced:
            message = f"argument `{argument}` was inserted before `{displaced[0]}`"
            fix = f"move it after `{displaced[-1]}`"
            for_callers = NO_EDIT if argument.kwarg_only else "pass the later arguments by keyword"
        else:
            message = f"argument `{argument}` was added"
            fix, for_callers = _NEW_OVERLOAD, NO_EDIT
        key = argument_kind(argument), bool(displaced)
        isolated = pair.rearranged(arguments)
        yield Change(
            message,
            fix,
            isolated,
            detail=argument.name,
            replay_key=key,
            for_callers=for_callers,
            fix_without_defaults=_NEW_OVERLOAD,
        )


def _with_default(argument: Argument) -> str:
    """The argument with some default that torch accepts."""
    type_ = str(argument.type)
    if type_ in _SAMPLE_DEFAULTS:
        return f"{argument}={_SAMPLE_DEFAULTS[type_]}"
    return f"{type_.removesuffix('?')}? {argument.name}=None"


@schema_rules.rule("argument-removed", "error")
def argument_removed(pair: SchemaPair) -> Iterator[Change]:
    """An argument is gone.

    Calls that pass it raise, or hand its value to the next argument. An exported program loads, drops the value and
    runs without it.

    Example:
        - demo::pool(Tensor x, int size, bool ceil=False) -> Tensor
        + demo::pool(Tensor x, int size) -> Tensor
    """
    indices = range(len(pair.old.arguments))
    for index, argument in enumerate(pair.old.arguments):
        if index in pair.new_index:
            continue
        yield Change(
            f"argument `{argument}` was removed",
            "keep accepting it",
            pair.rearranged([other for other in indices if other != index]),
            detail=argument.name,
            replay_key=argument_kind(argument),
            for_callers="stop passing it",
        )


@schema_rules.rule("arguments-reordered", "error")
def arguments_reordered(pair: SchemaPair) -> Iterator[Change]:
    """Arguments changed places.

    A call that passes them by position gives each value to the wrong one. If their types agree, nothing raises.

    Example:
        - demo::resize(Tensor x, int height, int width) -> Tensor
        + demo::resize(Tensor x, int width, int height) -> Tensor
    """
    # Maps each old position to the old argument that has taken it.
    moves = dict(zip(pair.new_index, sorted(pair.new_index, key=pair.new_index.__getitem__), strict=True))
    names = [argument.name for argument in pair.old.arguments]
    before = [names[was] for was, now in moves.items() if was != now]
    after = [names[now] for was, now in moves.items() if was != now]
    if before:
        are_keywords = all(pair.old.arguments[was].kwarg_only for was, now in moves.items() if was != now)
        message = f"the order of the arguments changed from `{', '.join(before)}` to `{', '.join(after)}`"
        yield Change(
            message if len(before) <= 4 else f"the arguments from `{before[0]}` to `{before[-1]}` changed places",
            "restore the order",
            pair.rearranged([moves.get(index, index) for index in range(len(names))]),
            for_callers=NO_EDIT if are_keywords else "pass these arguments by keyword",
        )


@schema_rules.rule("varargs-changed", "error")
def varargs_changed(pair: SchemaPair) -> Iterator[Change]:
    """The operator starts or stops taking any number of values.

    Calls that pass extra values no longer bind. Bytecode uses a different instruction for such an operator, so saved
    lite models break in both directions.

    Example:
        - demo::log(str text, ...) -> ()
        + demo::log(str text) -> ()
    """
    if pair.old.is_vararg != pair.new.is_vararg:
        call = shortest_call(pair.old)
        faults = for_all(CallFault(call, "uses the wrong instruction"), [("backward", "lite"), ("forward", "lite")])
        if pair.old.is_vararg:
            longer = call.removesuffix(")") + ("more)" if call.endswith("()") else ", more)")
            faults |= for_all(CallFault(longer, "passes a value that nothing takes"), BACKWARD)
        message = f"`...` was {'removed' if pair.old.is_vararg else 'added'}"
        yield Change(message, _NEW_OVERLOAD, faults=faults, for_callers="pass only the named arguments")


@argument_rules.rule("argument-renamed", "error")
def argument_renamed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument has a different name.

    Python keyword calls use the name, as do exported programs, and TorchScript for keyword-only arguments. If it has
    a default, an exported program drops the saved value and runs with the default. An argument of a similar type in the
    same position is assumed to be the same one. If it means something else, every caller breaks.

    Example:
        - demo::pool(Tensor x, int k) -> Tensor
        + demo::pool(Tensor x, int size) -> Tensor
    """
    if pair.old.name != pair.new.name:
        yield Change(
            f"argument `{pair.old.name}` was renamed to `{pair.new.name}`",
            "keep the old name",
            pair.changing_only(name=pair.new.name),
            for_callers="use the new name in calls",
        )


@argument_rules.rule("argument-made-keyword-only", "error")
def argument_made_keyword_only(pair: ArgumentPair) -> Iterator[Change]:
    """An argument moved behind `*`.

    Callers that pass it by position raise. TorchScript and exported programs save it by position, however the source
    wrote it.

    Example:
        - demo::pool(Tensor x, int size=2) -> Tensor
        + demo::pool(Tensor x, *, int size=2) -> Tensor
    """
    if pair.new.kwarg_only and not pair.old.kwarg_only:
        message, isolated = f"argument `{pair.new.name}` became keyword-only", pair.changing_only(kwarg_only=True)
        yield Change(message, "move it back before `*`", isolated, for_callers="pass it by keyword")


@argument_rules.rule("argument-made-positional", "error")
def argument_made_positional(pair: ArgumentPair) -> Iterator[Change]:
    """An argument is no longer keyword-only.

    Old callers still work. Models saved from now on pass it by position, which the old schema refuses.

    Example:
        - demo::pool(Tensor x, *, int size=2) -> Tensor
        + demo::pool(Tensor x, int size=2) -> Tensor
    """
    if pair.old.kwarg_only and not pair.new.kwarg_only:
        fix = "keep it behind `*` while new models must run on the old library"
        yield Change(f"argument `{pair.new.name}` is no longer keyword-only", fix, pair.changing_only(kwarg_only=False))


@argument_rules.rule("argument-type-changed", "error")
def argument_type_changed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument has a different type.

    Python and exported programs convert an `int` to a `float`; TorchScript and the lite interpreter convert nothing.
    Widening, to an optional or a `Scalar`, is safe for all but compiled callers. `SymInt` to `int` matters only under
    dynamic shapes, where it fixes the size to the one that was traced.

    Example:
        - demo::scale(Tensor x, int by) -> Tensor
        + demo::scale(Tensor x, float by) -> Tensor
    """
    old, new = without_aliases(pair.old.type), without_aliases(pair.new.type)
    if old != new:
        risks = {}
        if "Sym" in str(old) and "Sym" not in str(new):
            fault = CallFault(
                shortest_call(pair.schemas.old), f"can no longer keep `{pair.new.name}` dynamic when traced"
            )
            risks = for_all(fault, [("backward", "python"), ("backward", "export")])
        takes_same_values = str(old).replace("SymInt", "int") == str(new)
        yield Change(
            f"type of `{pair.new.name}` changed from `{old}` to `{new}`",
            f"keep `{old}` and {_NEW_OVERLOAD}",
            pair.changing_only(type=pair.new.type),
            for_callers="make that size static" if takes_same_values else f"pass a value of type `{new}`",
            risks=risks,
        )


@argument_rules.rule("default-changed", "error")
def default_changed(pair: ArgumentPair) -> Iterator[Change]:
    """A default has a different value.

    Saved models leave defaults out, so one that relied on the old value still loads, and silently runs with the new.

    Example:
        - demo::crop(Tensor x, int size=224) -> Tensor
        + demo::crop(Tensor x, int size=256) -> Tensor
    """
    old, new = pair.old.default, pair.new.default
    if old is not None and new is not None and not have_one_default(pair.old, pair.new):
        yield Change(
            f"default of `{pair.new.name}` changed from {old} to {new}",
            "keep the default, and offer the new value through another overload",
            pair.changing_only(default=new),
            for_callers=_pass_old_default(pair),
        )


@argument_rules.rule("default-removed", "error")
def default_removed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument lost its default.

    Calls that omit it raise. So do saved models that passed the default's own value, since saving leaves it out.

    Example:
        - demo::crop(Tensor x, int size=224) -> Tensor
        + demo::crop(Tensor x, int size) -> Tensor
    """
    if pair.old.default is not None and pair.new.default is None:
        message = f"argument `{pair.new.name}` lost its default of {pair.old.default}"
        yield Change(message, "keep the default", pair.changing_only(default=None), for_callers=_pass_old_default(pair))


def _pass_old_default(pair: ArgumentPair) -> str:
    """If the type changed too, it may not take the old default."""
    if without_aliases(pair.old.type) != without_aliases(pair.new.type):
        return f"pass a value for `{pair.new.name}`"
    return f"pass `{pair.new.name}={pair.old.default}`"


@argument_rules.rule("default-added", "error")
def default_added(pair: ArgumentPair) -> Iterator[Change]:
    """An argument gained a default.

    Old callers still work. A model saved from now on leaves that value out, and the old schema requires it.

    Example:
        - demo::crop(Tensor x, int size) -> Tensor
        + demo::crop(Tensor x, int size=224) -> Tensor
    """
    if pair.old.default is None and pair.new.default is not None:
        yield Change(
            f"argument `{pair.new.name}` gained the default {pair.new.default}",
            "save models with the old library while they must run on it",
            pair.changing_only(default=pair.new.default),
        )
