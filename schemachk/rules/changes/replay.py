"""Replays the calls that one schema allows against another schema, in the way that each consumer saves and binds them.

A change breaks a consumer if one of these calls then raises, or silently gives the kernel other values.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from schemachk.results.diff import Audience, CallFault, Consumer
from schemachk.rules.changes.schema_pairs import SchemaPair
from schemachk.schema import callers
from schemachk.schema.binding import Convention, Slot, bind, trailing_outs
from schemachk.schema.callers import Caller, python_repeats, python_takes_truth
from schemachk.schema.conversions import BOOL, FLOAT, INT, NONE, Fit, Typing, alternatives, takes
from schemachk.schema.literals import PassedValue, check_source_call
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import ListType, NamedType, Type, required, without_aliases

CALLERS: dict[Consumer, Caller] = {
    "python": callers.PYTHON,
    "torchscript": callers.TORCHSCRIPT,
    "lite": callers.LITE,
    "export": callers.EXPORT,
    "executorch": callers.EXECUTORCH,
    "cpp": callers.CPP,
}

# Python saves nothing, so it cannot break forward.
BACKWARD: tuple[Audience, ...] = tuple(("backward", consumer) for consumer in CALLERS)
EVERYONE: tuple[Audience, ...] = (*BACKWARD, *(("forward", consumer) for consumer in CALLERS if consumer != "python"))

_SAMPLE_VALUES = {"NoneType": "None", "int": "2", "SymInt": "2", "float": "0.5", "bool": "True", "str": '"text"'}


class ReplayResult(NamedTuple):
    """How one consumer breaks. `fault` is the one to show. `effects` also has those that an earlier error hides.

    `silent_effects` are those of the calls that raise no error. `refuses_shortest` says that the shortest call raises.
    """

    fault: CallFault
    effects: Set[str]
    silent_effects: Set[str]
    refuses_shortest: bool


class _WrittenCall(NamedTuple):
    """A call as a user writes it. `given` maps the index of each argument that it passes to the value's type."""

    given: dict[int, Type]
    all_by_keyword: bool = False
    keywords: frozenset[int] = frozenset()

    def uses_keyword(self, argument: Argument, index: int, position: int) -> bool:
        """After an argument that was left out, `position` is behind `index`, and a keyword is needed."""
        return self.all_by_keyword or index in self.keywords or argument.kwarg_only or position != index


class _Effect(NamedTuple):
    """One thing that goes wrong in a call. `sample` is the argument, and the type of value, that causes it."""

    text: str
    is_silent: bool
    sample: tuple[int, Type] | None = None


def replay(pair: SchemaPair, audiences: Iterable[Audience] = EVERYONE) -> dict[Audience, ReplayResult]:
    """A result for each of the audiences that the change from `pair.old` to `pair.new` breaks."""
    results = {}
    plans = {"backward": (pair, _old_calls(pair.old)), "forward": (pair.reversed(), _ported_calls(pair))}
    for direction, consumer in audiences:
        directed, calls = plans[direction]
        if consumer == "python" and not pair.has_same_layout:
            calls = [*calls, *(_WrittenCall(call.given, all_by_keyword=True) for call in calls)]
        elif CALLERS[consumer].convention is Convention.EXACT:
            calls = calls[-1:]
        if result := _replay_calls(directed, calls, consumer):
            results[direction, consumer] = result
    return results


def _replay_calls(pair: SchemaPair, calls: Sequence[_WrittenCall], consumer: Consumer) -> ReplayResult | None:
    """Within a call, an error hides a silent effect. Among calls, a silent one is the worst, and is the one to show."""
    shown: tuple[_WrittenCall, _Effect] | None = None
    every_effect: set[str] = set()
    silent_effects: set[str] = set()
    refuses_shortest = False
    for call in calls:
        effects = _effects(pair, call, consumer)
        if not effects:
            continue
        texts = [effect.text for effect in effects]
        errors = [effect for effect in effects if not effect.is_silent]
        every_effect.update(texts)
        if not errors:
            silent_effects.update(texts)
        elif call is calls[0]:
            refuses_shortest = True
        if shown is None or not (errors or shown[1].is_silent):
            shown = call, (errors or effects)[0]
    if shown is None:
        return None
    call, effect = shown
    fault = CallFault(_print_call(pair.old, call, effect.sample), effect.text, effect.is_silent)
    return ReplayResult(fault, every_effect, silent_effects, refuses_shortest)


def replay_call(pair: SchemaPair, values: Sequence[PassedValue], consumer: Consumer) -> CallFault | None:
    """What goes wrong, backward, for one real call. A saved model's values have a keyword if it records their names."""
    old = pair.old
    targets = bind(
        old, [Slot(value.keyword, bool(value.keyword)) for value in values], CALLERS[consumer].convention
    ).targets
    given = {target: old.arguments[target].type for target in sorted(targets.values())}
    keywords = frozenset(target for slot, target in targets.items() if values[slot].keyword and consumer == "python")
    call = _WrittenCall(given, keywords=keywords)
    effects = _effects(pair, call, consumer)
    if consumer == "python":  # the type of a literal is known, so it need not be any value that the old type took
        refused = check_source_call(pair.new, values).wrong_type
        accepted = {target for slot, target in targets.items() if values[slot].type and slot not in refused}
        effects = [each for each in effects if not (each.sample and each.sample[0] in accepted)]
        if refused and not effects:
            effects = [_Effect("passes a literal that the new type refuses", is_silent=False)]
    effect = min(effects, key=lambda each: each.is_silent, default=None)
    return effect and CallFault(_print_call(old, call, effect.sample), effect.text, effect.is_silent)


def survives(pair: SchemaPair, consumer: Consumer) -> bool:
    """Whether every call that the consumer saves under `pair.old` runs in the same way under `pair.new`."""
    return not any(_effects(pair, call, consumer) for call in _old_calls(pair.old))


def shortest_call(schema: Schema) -> str:
    """The Python text of a call that passes only the required arguments."""
    return _print_call(schema, _old_calls(schema)[0])


def _old_calls(schema: Schema) -> list[_WrittenCall]:
    return _shortest_and_longest(schema, {index: argument.type for index, argument in enumerate(schema.arguments)})


def _shortest_and_longest(schema: Schema, longest: dict[int, Type]) -> list[_WrittenCall]:
    """Two calls are enough: whatever breaks another call also breaks one of these."""
    shortest = {index: type_ for index, type_ in longest.items() if schema.arguments[index].default is None}
    return [_WrittenCall(longest)] if len(shortest) == len(longest) else [_WrittenCall(shortest), _WrittenCall(longest)]


def _ported_calls(pair: SchemaPair) -> list[_WrittenCall]:
    """Calls that were written for the old schema, as the new one reads them. They are edited only if they must be."""
    old_positional = [argument for argument in pair.old.arguments if not argument.kwarg_only]

    def receives_old_value(index: int, argument: Argument) -> bool:
        if argument.kwarg_only or index >= len(old_positional):
            return False
        value_type = alternatives(old_positional[index].type)[0]
        return callers.PYTHON.value_fit(argument, value_type, {}) is Fit.FITS

    longest = {}
    for index, argument in enumerate(pair.new.arguments):
        if index in pair.old_index:
            longest[index] = pair.old.arguments[pair.old_index[index]].type
        elif argument.default is None or receives_old_value(index, argument):
            longest[index] = argument.type
    return _shortest_and_longest(pair.new, longest)


def _saved_arguments(schema: Schema, given: Set[int], consumer: Consumer) -> Sequence[int]:
    """The arguments that the consumer saves: the given ones, and the defaults that it cannot leave out."""
    indices = range(len(schema.arguments))
    if len(given) == len(indices):
        return indices
    if consumer == "python":
        return sorted(given)
    if consumer == "export":
        last = max([index for index in given if not schema.arguments[index].kwarg_only], default=-1)
        return [index for index in indices if index in given or index < last]
    if consumer in ("torchscript", "lite"):
        first_out = len(indices) - trailing_outs(schema)
        last = max([index for index in given if index < first_out], default=-1)
        return [*indices[: last + 1], *indices[first_out:]]
    return indices


# Most arguments have one of a few names, and making a `Slot` is slower than finding it.
_slot = lru_cache(maxsize=4096)(Slot)


def _effects(pair: SchemaPair, call: _WrittenCall, consumer: Consumer) -> list[_Effect]:
    """What goes wrong when the call is saved under `pair.old` and run under `pair.new`."""
    old, new, new_index = pair.old.arguments, pair.new.arguments, pair.new_index
    saved = _saved_arguments(pair.old, call.given.keys(), consumer)
    effects = []
    filled: Container[int]
    if pair.has_same_layout:
        filled = saved if isinstance(saved, range) else set(saved)
        targets = [(index, index) for index in pair.changed_positions if index in filled]
    else:
        slots = [_slot(old[index].name, call.uses_keyword(old[index], index, at)) for at, index in enumerate(saved)]
        binding = bind(pair.new, slots, CALLERS[consumer].convention)
        filled = set(binding.targets.values())
        targets = [(saved[slot], target) for slot, target in binding.targets.items()]
        for target in binding.missing:
            effects.append(_Effect(f"gives no value for `{new[target].name}`", False))
        for slot in binding.refused:
            how = "by keyword" if slots[slot].by_keyword else "by position"
            effects.append(_Effect(f"passes `{slots[slot].name}` {how}, which the schema does not allow", False))
        for slot in binding.dropped:
            if saved[slot] in call.given or consumer == "lite":
                effects.append(_Effect(f"silently loses the value of `{slots[slot].name}`", True))
    for source, target in targets:
        if old[source].type is not new[target].type:
            effects += _type_effects(pair, source, target, call, consumer)
        if new_index.get(source) != target:
            effects.append(_Effect(f"silently passes `{old[source].name}` as `{new[target].name}`", True))
    for source, target in pair.changed_defaults:
        if source not in call.given and target not in filled:
            before, after = old[source], new[target]
            effects.append(_Effect(f"silently runs with {after.name}={after.default}, not {before.default}", True))
    return effects


def _type_effects(
    pair: SchemaPair, source: int, target: int, call: _WrittenCall, consumer: Consumer
) -> Iterator[_Effect]:
    """What goes wrong when the value of the old argument `source` arrives at the new argument `target`."""
    sent, wanted = pair.old.arguments[source], pair.new.arguments[target]
    typing = CALLERS[consumer].typing
    if typing is Typing.COMPILED:
        if not takes(wanted.type, sent.type, typing):
            yield _Effect(f"was compiled for `{sent.type} {sent.name}`, and finds `{wanted.type}`", is_silent=False)
        return
    for value_type in _saved_types(sent, call.given.get(source), typing):
        if not takes(wanted.type, value_type, typing):
            sample = (source, value_type)
            if converted := _silent_conversion(value_type, pair.new, target, consumer):
                yield _Effect(f"silently passes `{sent.name}` to `{wanted.name}` as {converted}", True, sample)
            else:
                text = f"passes `{without_aliases(value_type)}` for `{wanted.type} {wanted.name}`"
                yield _Effect(text, False, sample)
        elif consumer == "python" and isinstance(value_type, ListType):
            # Python can pass one number for a list that has a size.
            sample = (source, value_type.element)
            old_size = python_repeats(value_type, value_type.element)
            new_size = python_repeats(required(wanted.type), value_type.element)
            if old_size and not new_size:
                yield _Effect(f"passes one number for `{wanted.type} {wanted.name}`", False, sample)
            elif old_size and new_size != old_size:
                yield _Effect(f"silently repeats the number {new_size} times, not {old_size}", True, sample)


def _saved_types(argument: Argument, written: Type | None, typing: Typing) -> list[Type]:
    """The types of value that can be saved for an argument, if the user writes one of type `written`, or none."""
    declared = alternatives(argument.type)
    if written is None:
        defaults_to_none = argument.default is not None and argument.default.value is None
        return [NONE] if defaults_to_none else declared[:1]
    if written is argument.type:
        return declared

    def is_saved_unchanged(value_type: Type) -> bool:
        if value_type == BOOL and BOOL not in declared:  # TorchScript compiles it to a number, and export keeps it
            return typing is Typing.CONVERTING and (INT in declared or FLOAT in declared)
        return takes(argument.type, value_type, Typing.TAGGED if typing is Typing.CONVERTING else typing)

    saved = [value_type for value_type in alternatives(written) if is_saved_unchanged(value_type)]
    # A value that the schema converts or refuses is saved as the declared type.
    if not saved or any(value_type != NONE and value_type not in saved for value_type in alternatives(written)):
        saved += declared[:1]
    return saved


def _silent_conversion(value_type: Type, schema: Schema, target: int, consumer: Consumer) -> str | None:
    """What a value of the wrong type becomes, if the consumer converts it and does not raise."""
    wanted = schema.arguments[target].type
    present = required(wanted)
    if CALLERS[consumer].typing is Typing.CONVERTING:
        if python_takes_truth(present, value_type):
            return "True or False"
        return "a list" if python_repeats(present, value_type) else None
    gathers_list = CALLERS[consumer].gathers_list
    if gathers_list and isinstance(present, ListType) and takes(present.element, value_type, Typing.STATIC):
        is_last = present is wanted and all(later.kwarg_only for later in schema.arguments[target + 1 :])
        return "a list" if present.size or is_last else None
    return None


def _print_call(schema: Schema, call: _WrittenCall, sample: tuple[int, Type] | None = None) -> str:
    """Each value is a variable that is named after its argument. The value in `sample` is a literal of its type."""
    words = []
    for position, index in enumerate(sorted(call.given)):
        argument = schema.arguments[index]
        value = argument.name
        if sample is not None and sample[0] == index and isinstance(sample[1], NamedType):
            value = _SAMPLE_VALUES.get(sample[1].name, value)
        words.append(f"{argument.name}={value}" if call.uses_keyword(argument, index, position) else value)
    return f"torch.ops.{schema.name.replace('::', '.')}({', '.join(words)})"
