"""Rules about the list of arguments, and about each argument that both schemas have."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rule import RuleSet
from schemachk.rules.changes.calls import Fault, plainest_call
from schemachk.rules.changes.change import BACKWARD, Change, for_all
from schemachk.rules.changes.pairing import ArgumentPair, SchemaPair, have_one_default
from schemachk.schema.binding import trailing_outs
from schemachk.schema.model import Argument
from schemachk.schema.types import without_aliases
from schemachk.text import quoted

argument_lists: RuleSet[SchemaPair, Change] = RuleSet("diff")
each_argument: RuleSet[ArgumentPair, Change] = RuleSet("diff")

_NEW_OVERLOAD = "add the new form as another overload"


@argument_lists.rule("argument-added", "error")
def argument_added(pair: SchemaPair) -> Iterator[Change]:
    """An argument is new.

    Without a default, no old call has a value for it. With one, it is safe only at the end, before any out arguments:
    anywhere else it takes the value meant for a later argument. The lite interpreter passes even keyword-only
    arguments by position. ExecuTorch and compiled callers never get a default filled in, so they break either way.

    Example:
        - demo::pool(Tensor x, int size=2, int pad=0) -> Tensor
        + demo::pool(Tensor x, int size=2, int stride=1, int pad=0) -> Tensor
    """
    place = 0
    for index, argument in enumerate(pair.new.arguments):
        if index in pair.origins:
            place = pair.origins[index] + 1
            continue
        arguments: list[int | Argument] = list(range(len(pair.old.arguments)))
        arguments.insert(place, argument)
        inputs = len(pair.old.arguments) - trailing_outs(pair.old)
        displaced = [pair.old.arguments[later].name for later in range(place, inputs) if later in pair.links]
        if argument.default is None:
            message = f"required argument `{argument}` was added"
            fix = f"give it a default and put it last, or {_NEW_OVERLOAD}; callers must otherwise pass it"
        elif displaced:
            message = f"argument `{argument}` was inserted before `{displaced[0]}`"
            fix = f"move it after `{displaced[-1]}`, or update positional callers and save the models again"
        else:
            message = f"argument `{argument}` was added"
            fix = f"rebuild compiled callers and export ExecuTorch programs again, or {_NEW_OVERLOAD}"
        yield Change(message, fix, pair.rearranged(arguments))


@argument_lists.rule("argument-removed", "error")
def argument_removed(pair: SchemaPair) -> Iterator[Change]:
    """An argument is gone.

    Calls that pass it raise, or hand its value to the next argument. An exported program loads, drops the value and
    runs without it.

    Example:
        - demo::pool(Tensor x, int size, bool ceil=False) -> Tensor
        + demo::pool(Tensor x, int size) -> Tensor
    """
    indices = range(len(pair.old.arguments))
    for index in (index for index in indices if index not in pair.links):
        yield Change(
            f"argument `{pair.old.arguments[index]}` was removed",
            "keep accepting it, or stop passing it and save the models again",
            pair.rearranged([other for other in indices if other != index]),
        )


@argument_lists.rule("arguments-reordered", "error")
def arguments_reordered(pair: SchemaPair) -> Iterator[Change]:
    """Arguments changed places.

    Whatever passes them by position hands each value to the wrong one. If their types agree, nothing raises.

    Example:
        - demo::resize(Tensor x, int height, int width) -> Tensor
        + demo::resize(Tensor x, int width, int height) -> Tensor
    """
    moves = dict(zip(pair.links, sorted(pair.links, key=pair.links.__getitem__), strict=True))
    names = [argument.name for argument in pair.old.arguments]
    before = [names[was] for was, now in moves.items() if was != now]
    after = [names[now] for was, now in moves.items() if was != now]
    if before:
        message = f"the order of {quoted(before)} changed to {quoted(after)}"
        yield Change(
            message if len(before) <= 4 else f"the arguments from `{before[0]}` to `{before[-1]}` changed places",
            "restore the order, or update positional callers and save the models again",
            pair.rearranged([moves.get(index, index) for index in range(len(names))]),
        )


@argument_lists.rule("varargs-changed", "error")
def varargs_changed(pair: SchemaPair) -> Iterator[Change]:
    """The operator starts or stops taking any number of values.

    Calls that pass further values no longer bind. Bytecode calls such an operator with another instruction, so saved
    lite models break both ways.

    Example:
        - demo::log(str text, ...) -> ()
        + demo::log(str text) -> ()
    """
    if pair.old.is_vararg != pair.new.is_vararg:
        call = plainest_call(pair.old)
        faults = for_all(Fault(call, "uses the wrong instruction"), [("backward", "lite"), ("forward", "lite")])
        if pair.old.is_vararg:
            longer = call.removesuffix(")") + ("more)" if call.endswith("()") else ", more)")
            faults |= for_all(Fault(longer, "passes a value that nothing takes"), BACKWARD)
        yield Change(f"`...` was {'removed' if pair.old.is_vararg else 'added'}", _NEW_OVERLOAD, faults=faults)


@each_argument.rule("argument-renamed", "error")
def argument_renamed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument has another name.

    Python keyword calls use the name, as do exported programs, and TorchScript for keyword-only arguments. If it has
    a default, an exported program drops the saved value and runs with the default. A like argument in the same place
    is taken to mean the same thing; if it does not, every caller breaks.

    Example:
        - demo::pool(Tensor x, int k) -> Tensor
        + demo::pool(Tensor x, int size) -> Tensor
    """
    if pair.old.name != pair.new.name:
        yield Change(
            f"argument `{pair.old.name}` was renamed to `{pair.new.name}`",
            "keep the old name, or update keyword callers and save the models again",
            pair.only(name=pair.new.name),
        )


@each_argument.rule("argument-made-keyword-only", "error")
def argument_made_keyword_only(pair: ArgumentPair) -> Iterator[Change]:
    """An argument moved behind `*`.

    Callers that pass it by position raise. TorchScript and exported programs save it by position, however the source
    wrote it.

    Example:
        - demo::pool(Tensor x, int size=2) -> Tensor
        + demo::pool(Tensor x, *, int size=2) -> Tensor
    """
    if pair.new.kwarg_only and not pair.old.kwarg_only:
        fix = "move it back before `*`, or pass it by keyword and save the models again"
        yield Change(f"argument `{pair.new.name}` became keyword-only", fix, pair.only(kwarg_only=True))


@each_argument.rule("argument-made-positional", "error")
def argument_made_positional(pair: ArgumentPair) -> Iterator[Change]:
    """An argument is no longer keyword-only.

    Old callers still work. Models saved from now on pass it by position, which the old schema refuses.

    Example:
        - demo::pool(Tensor x, *, int size=2) -> Tensor
        + demo::pool(Tensor x, int size=2) -> Tensor
    """
    if pair.old.kwarg_only and not pair.new.kwarg_only:
        fix = "keep it behind `*` while new models must run on the old library"
        yield Change(f"argument `{pair.new.name}` is no longer keyword-only", fix, pair.only(kwarg_only=False))


@each_argument.rule("argument-type-changed", "error")
def argument_type_changed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument has another type.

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
            fault = Fault(plainest_call(pair.schemas.old), f"can no longer keep `{pair.new.name}` dynamic when traced")
            risks = for_all(fault, [("backward", "python"), ("backward", "export")])
        yield Change(
            f"type of `{pair.new.name}` changed from `{old}` to `{new}`",
            f"keep `{old}` and {_NEW_OVERLOAD}, or update callers and save the models again",
            pair.only(type=pair.new.type),
            risks=risks,
        )


@each_argument.rule("default-changed", "error")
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
            "keep the default, and offer the new value through another overload; "
            f"or pass {pair.new.name}={old} and save the models again",
            pair.only(default=new),
        )


@each_argument.rule("default-removed", "error")
def default_removed(pair: ArgumentPair) -> Iterator[Change]:
    """An argument lost its default.

    Calls that omit it raise. So do saved models that passed the default's own value, since saving leaves it out.

    Example:
        - demo::crop(Tensor x, int size=224) -> Tensor
        + demo::crop(Tensor x, int size) -> Tensor
    """
    if pair.old.default is not None and pair.new.default is None:
        message = f"argument `{pair.new.name}` lost its default of {pair.old.default}"
        yield Change(message, "keep the default, or pass the value and save the models again", pair.only(default=None))


@each_argument.rule("default-added", "error")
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
            pair.only(default=pair.new.default),
        )
