"""Plays the calls that one schema allows against another, as each consumer saves and binds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from schemachk.results.diff import Consumer, Direction
from schemachk.rules.changes.pairing import SchemaPair
from schemachk.schema.binding import Convention, Slot, bind, trailing_outs
from schemachk.schema.conversions import BOOL, FLOAT, INT, NONE, Typing, alternatives, takes
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import ListType, NamedType, Type, required, without_aliases

CALLING: dict[Consumer, tuple[Convention, Typing]] = {
    "python": (Convention.KEYWORDS, Typing.CONVERTING),
    "torchscript": (Convention.KEYWORDS, Typing.STATIC),
    "lite": (Convention.STACK, Typing.TAGGED),
    "export": (Convention.NAMED, Typing.CONVERTING),
    "executorch": (Convention.EXACT, Typing.TAGGED),
    "cpp": (Convention.EXACT, Typing.COMPILED),
}

# Who can be affected in each direction. Python saves nothing, so a call written for OLD always runs on OLD.
Audience = tuple[Direction, Consumer]
EVERYONE: tuple[Audience, ...] = (
    *(("backward", consumer) for consumer in CALLING),
    *(("forward", consumer) for consumer in CALLING if consumer != "python"),
)

_SAMPLES = {"NoneType": "None", "int": "2", "SymInt": "2", "float": "0.5", "bool": "True", "str": '"text"'}


class Fault(NamedTuple):
    """What goes wrong for one consumer: the call, and what happens to it."""

    witness: str
    effect: str
    is_silent: bool = False


class Outcome(NamedTuple):
    """`fault` is the one to show, and `effects` are all that go wrong, seen or hidden behind another."""

    fault: Fault
    effects: frozenset[str]


class _Use(NamedTuple):
    """A call as written. `given` holds the arguments that it names, each with the type of value it may pass."""

    given: dict[int, Type]
    by_keyword: bool = False

    def names(self, argument: Argument, index: int, position: int) -> bool:
        """Whether the argument is passed by keyword, as it must be after one that is left out."""
        return self.by_keyword or argument.kwarg_only or position != index


class _Problem(NamedTuple):
    effect: str
    is_silent: bool
    sample: tuple[int, Type] | None = None


def replay(pair: SchemaPair, audiences: Iterable[Audience] = EVERYONE) -> dict[Audience, Outcome]:
    """An outcome for each consumer and direction that the change from `pair.old` to `pair.new` breaks."""
    outcomes = {}
    backward, forward = _old_uses(pair.old), _ported_uses(pair)
    reverse = pair.reversed()
    for direction, consumer in audiences:
        played, uses = (pair, backward) if direction == "backward" else (reverse, forward)
        if consumer == "python":
            uses = [*uses, *(use._replace(by_keyword=True) for use in uses)]
        elif CALLING[consumer][0] is Convention.EXACT:
            uses = uses[-1:]
        failing = [(use, problems) for use in uses if (problems := list(_problems(played, use, consumer)))]
        if failing:
            # Within a call, what raises hides what would be silent. Among calls, a silent one is the worse.
            seen = [(use, min(problems, key=lambda problem: problem.is_silent)) for use, problems in failing]
            use, problem = max(seen, key=lambda call: call[1].is_silent)
            fault = Fault(_print_call(played.old, use, problem.sample), problem.effect, problem.is_silent)
            effects = frozenset(problem.effect for _, problems in failing for problem in problems)
            outcomes[direction, consumer] = Outcome(fault, effects)
    return outcomes


def survives(pair: SchemaPair, consumer: Consumer) -> bool:
    """Whether every call that the consumer saves under `pair.old` runs alike under `pair.new`."""
    return not any(next(_problems(pair, use, consumer), None) for use in _old_uses(pair.old))


def plainest_call(schema: Schema) -> str:
    return _print_call(schema, _old_uses(schema)[0])


def _old_uses(schema: Schema) -> list[_Use]:
    """The shortest call and the longest. Any other meets only faults that one of these does."""
    everything = {index: argument.type for index, argument in enumerate(schema.arguments)}
    return _shortest_and_longest(schema, everything)


def _shortest_and_longest(schema: Schema, everything: dict[int, Type]) -> list[_Use]:
    needed = {index: type_ for index, type_ in everything.items() if schema.arguments[index].default is None}
    return [_Use(needed), _Use(everything)] if len(needed) < len(everything) else [_Use(everything)]


def _ported_uses(pair: SchemaPair) -> list[_Use]:
    """Calls written for the old schema as the new one reads them, with the least edit where it refuses them."""
    old_positional = [argument for argument in pair.old.arguments if not argument.kwarg_only]

    def catches_old_value(index: int, argument: Argument) -> bool:
        if argument.kwarg_only or index >= len(old_positional):
            return False
        kind = alternatives(old_positional[index].type)[0]
        return takes(argument.type, kind, Typing.CONVERTING) or bool(_alteration(kind, pair.new, index, "python"))

    everything = {}
    for index, argument in enumerate(pair.new.arguments):
        if index in pair.origins:
            everything[index] = pair.old.arguments[pair.origins[index]].type
        elif argument.default is None or catches_old_value(index, argument):
            everything[index] = argument.type
    return _shortest_and_longest(pair.new, everything)


def _saved(schema: Schema, given: Set[int], consumer: Consumer) -> list[int]:
    """The arguments that the consumer writes down: those given, and the defaults that it cannot leave out."""
    everything = range(len(schema.arguments))
    if consumer == "python":
        return sorted(given)
    if consumer == "export":
        last = max((index for index in given if not schema.arguments[index].kwarg_only), default=-1)
        return [index for index in everything if index in given or index < last]
    if consumer in ("torchscript", "lite"):
        inputs = len(everything) - trailing_outs(schema)
        last = max((index for index in given if index < inputs), default=-1)
        return [index for index in everything if index <= last or index >= inputs]
    return list(everything)


def _problems(pair: SchemaPair, use: _Use, consumer: Consumer) -> Iterator[_Problem]:
    """The call is saved under `pair.old`, and run under `pair.new`."""
    saver, runner = pair.old.arguments, pair.new.arguments
    saved = _saved(pair.old, use.given.keys(), consumer)
    if pair.has_one_layout:
        targets = dict(zip(saved, saved, strict=True))
    else:
        call = [Slot(saver[index].name, use.names(saver[index], index, place)) for place, index in enumerate(saved)]
        binding = bind(pair.new, call, CALLING[consumer][0])
        targets = {saved[slot]: target for slot, target in binding.targets.items()}
        for target in binding.missing:
            yield _Problem(f"gives no value for `{runner[target].name}`", False)
        for slot in binding.refused:
            how = "by keyword" if call[slot].by_keyword else "by position"
            yield _Problem(f"passes `{call[slot].name}` {how}, and nothing takes it there", False)
        for slot in binding.dropped:
            if saved[slot] in use.given or consumer == "lite":
                yield _Problem(f"silently loses the value of `{call[slot].name}`", True)
    for source, target in targets.items():
        if saver[source].type is not runner[target].type:
            yield from _type_problems(pair, source, target, use, consumer)
        if pair.links.get(source) != target:
            yield _Problem(f"silently passes `{saver[source].name}` as `{runner[target].name}`", True)
    for source, target in pair.new_defaults:
        if source not in use.given and target not in targets.values():
            before, after = saver[source], runner[target]
            yield _Problem(f"silently runs with {after.name}={after.default}, not {before.default}", True)


def _type_problems(pair: SchemaPair, source: int, target: int, use: _Use, consumer: Consumer) -> Iterator[_Problem]:
    sent, wanted = pair.old.arguments[source], pair.new.arguments[target]
    typing = CALLING[consumer][1]
    if typing is Typing.COMPILED:
        if not takes(wanted.type, sent.type, typing):
            yield _Problem(f"was compiled for `{sent.type} {sent.name}`, and finds `{wanted.type}`", False)
        return
    for kind in _kinds_saved(sent, use.given.get(source), typing):
        if not takes(wanted.type, kind, typing):
            if altered := _alteration(kind, pair.new, target, consumer):
                yield _Problem(f"silently passes `{sent.name}` to `{wanted.name}` as {altered}", True, (source, kind))
            else:
                effect = f"passes `{without_aliases(kind)}` for `{wanted.type} {wanted.name}`"
                yield _Problem(effect, False, (source, kind))
        elif consumer == "python" and isinstance(kind, ListType) and (repeats := _repeats(kind, kind.element)):
            sample = (source, kind.element)
            if not (now := _repeats(required(wanted.type), kind.element)):
                yield _Problem(f"passes one number for `{wanted.type} {wanted.name}`", False, sample)
            elif now != repeats:
                yield _Problem(f"silently repeats the number {now} times, not {repeats}", True, sample)


def _kinds_saved(argument: Argument, written: Type | None, typing: Typing) -> list[Type]:
    """The kinds of value that the saving schema leaves in the call, when the caller writes one of type `written`."""
    declared = alternatives(argument.type)
    if written is None:
        is_none = argument.default is not None and argument.default.value is None
        return [NONE] if is_none else declared[:1]
    if written is argument.type:
        return declared

    def is_kept(kind: Type) -> bool:
        if kind == BOOL and BOOL not in declared:  # TorchScript compiles it to a number, and export keeps it
            return typing is Typing.CONVERTING and (INT in declared or FLOAT in declared)
        return takes(argument.type, kind, Typing.TAGGED if typing is Typing.CONVERTING else typing)

    # A value that the schema converts or refuses is saved as the declared type.
    kinds = [kind for kind in alternatives(written) if is_kept(kind)]
    is_converted = any(kind != NONE and kind not in kinds for kind in alternatives(written))
    return kinds + declared[:1] * (is_converted or not kinds)


def _repeats(listed: Type, number: Type) -> int | None:
    """How often `torch.ops` repeats one `number` given for this list. It does not for `SymInt[2]` or `bool[2]`."""
    return listed.size if isinstance(listed, ListType) and listed.element == number in (INT, FLOAT) else None


def _alteration(kind: Type, schema: Schema, target: int, consumer: Consumer) -> str | None:
    """What a value of the wrong type becomes, where the consumer turns it into another and does not raise."""
    wanted = schema.arguments[target].type
    present = required(wanted)
    if CALLING[consumer][1] is Typing.CONVERTING:
        if present == BOOL and kind in (INT, FLOAT, NONE):
            return "True or False"
        return "a list" if _repeats(present, kind) else None
    if consumer == "torchscript" and isinstance(present, ListType) and takes(present.element, kind, Typing.STATIC):
        # Trailing values are gathered into a last list argument.
        is_last = present is wanted and all(later.kwarg_only for later in schema.arguments[target + 1 :])
        return "a list" if present.size or is_last else None
    return None


def _print_call(schema: Schema, use: _Use, sample: tuple[int, Type] | None = None) -> str:
    """Each value is a variable named after its argument, but for the one whose type is the point."""
    words = []
    for position, index in enumerate(sorted(use.given)):
        argument = schema.arguments[index]
        value = argument.name
        if sample is not None and sample[0] == index and isinstance(sample[1], NamedType):
            value = _SAMPLES.get(sample[1].name, value)
        words.append(f"{argument.name}={value}" if use.names(argument, index, position) else value)
    return f"torch.ops.{schema.name.replace('::', '.')}({', '.join(words)})"
