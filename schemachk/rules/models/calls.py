"""Rules about whether a saved call fits the schema that its operator has on the runtime."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.results.check import Stage
from schemachk.rules.models.findings import SAVE_AGAIN, Problem, history_hint
from schemachk.rules.models.subjects import (
    ChangedCall,
    NamedCall,
    PositionalCall,
    UnpackedResult,
    WrongValue,
    boxed_calls,
    changed_calls,
    positional_calls,
    python_calls,
    unpacked_results,
    wrong_boxed_values,
    wrong_values,
)
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.types import without_aliases
from schemachk.text import count, quoted

RESTORE_SCHEMA = "save the model again with the runtime's library, or restore the old schema"


@positional_calls.rule("too-many-args", "error")
def too_many_args(call: PositionalCall) -> Iterator[Problem]:
    """The model passes more arguments than the runtime's operator takes.

    It loads. When the call runs, each argument gets the value meant for a later one.

    Example:
        scaled_dot_product_attention(q, k, v, enable_gqa=True), on torch 2.1
    """
    arity = len(call.schema.arguments)
    if call.passed <= arity:
        return
    if call.fills_defaults:
        message = f"{_passes(call)}, and this runtime takes at most {arity}: {call.schema}"
        fix = "leave the newer arguments at their defaults and save again, or use a runtime that has them"
        yield Problem(message, fix + history_hint(call.schema.name), call.schema.name, call.method, "call")
    else:
        yield _wrong_exact_count(call)


@python_calls.also(too_many_args)
def _too_many_for_python_call(call: NamedCall) -> Iterator[Problem]:
    if call.binding.refused:
        names = quoted(call.names[slot] or f"argument {slot + 1}" for slot in call.binding.refused)
        yield _problem(call, f"this runtime does not take {names} as the model passes it: {call.schema}")


@boxed_calls.also(too_many_args)
def _too_many_for_boxed_call(call: NamedCall) -> Iterator[Problem]:
    if call.binding.refused and not call.binding.dropped:
        yield _problem(call, f"the model passes {quoted(_surplus(call))}, which this runtime's operator lacks")


@positional_calls.rule("too-few-args", "error")
def too_few_args(call: PositionalCall) -> Iterator[Problem]:
    """The model passes fewer arguments than the operator takes, in a format that fills in no defaults.

    Bytecode 4 and 5 pass exactly the arguments that the producer's schema had, so even a new defaulted one breaks them.
    So does ExecuTorch.

    Example:
        pad_sequence saved as bytecode 5 by torch 1.13, with 3 arguments, on torch 2.5, which takes 4
    """
    if not call.fills_defaults and call.passed < len(call.schema.arguments):
        yield _wrong_exact_count(call)


@boxed_calls.also(too_few_args)
def _too_few_for_boxed_call(call: NamedCall) -> Iterator[Problem]:
    if call.convention is Convention.EXACT:
        yield from _unfilled_arguments(call)


@positional_calls.rule("no-default", "error")
def no_default(call: PositionalCall) -> Iterator[Problem]:
    """The model leaves out an argument that has no default on the runtime.

    Saving drops trailing arguments that equal their defaults. Bytecode loads, and the call raises. An exported
    program fails to load.

    Example:
        torch.var(x, [1], correction=None) saved by torch 2.1, on torch 1.13
    """
    left_out = call.schema.arguments[call.passed :]
    if call.fills_defaults and left_out:
        binding = bind(call.schema, [Slot()] * call.passed, Convention.STACK)
        if binding.missing:
            names = quoted(call.schema.arguments[index].name for index in binding.missing)
            message = f"{_passes(call)}, and this runtime has no default for {names}"
            yield Problem(message, call.fix, call.schema.name, call.method, "call")


@python_calls.also(no_default)
def _no_default_for_python_call(call: NamedCall) -> Iterator[Problem]:
    if missing := call.missing:
        names = quoted(argument.name for argument in missing)
        fails_at_load = call.is_direct and not all(argument.kwarg_only for argument in missing)
        message = f"the model does not pass {names}, which this runtime requires: {call.schema}"
        yield _problem(call, message, "load" if fails_at_load else "call")


@boxed_calls.also(no_default)
def _no_default_for_boxed_call(call: NamedCall) -> Iterator[Problem]:
    if call.convention is not Convention.EXACT:
        yield from _unfilled_arguments(call)


@python_calls.rule("argument-dropped", "error")
def argument_dropped(call: NamedCall) -> Iterator[Problem]:
    """An exported or AOTInductor model passes an argument that the operator lacks.

    The loader matches arguments by name and drops the rest, so the model runs, and silently computes something else.

    Example:
        demo::scale(x, clamp=True), on a library from before `clamp` was added
    """
    if call.binding.dropped:
        names = quoted(call.names[slot] for slot in call.binding.dropped)
        effect = "has no such argument" if call.missing else "silently drops what it has no argument for"
        yield _problem(call, f"the model passes {names}, and this runtime {effect}: {call.schema}")


@boxed_calls.also(argument_dropped)
def _dropped_from_boxed_call(call: NamedCall) -> Iterator[Problem]:
    if call.binding.dropped:
        names = quoted(_surplus(call))
        yield _problem(call, f"the model passes {names}, which this runtime's operator lacks and silently drops")


@python_calls.rule("argument-shifted", "error")
def argument_shifted(call: NamedCall) -> Iterator[Problem]:
    """A value that the model passes by position goes to another argument on the runtime.

    If its type fits there, the model silently computes something else. An exported program names its arguments. For
    other formats this needs --built-with.

    Example:
        A model saved with demo::crop(Tensor x, int height, int width), where the last two have since been swapped
    """
    if call.missing:
        return
    for slot, index in call.binding.targets.items():
        meant, actual = call.names[slot], call.schema.arguments[index].name
        if meant and meant != actual:
            yield _shifted(call.schema.name, meant, actual)


@changed_calls.also(argument_shifted)
def _shifted_since_saving(call: ChangedCall) -> Iterator[Problem]:
    old_names = [argument.name for argument in call.old.arguments]
    new_names = [argument.name for argument in call.new.arguments]
    for slot, index in call.old_targets.items():
        if slot in call.new_targets:
            meant, actual = old_names[index], new_names[call.new_targets[slot]]
            is_only_renamed = meant not in new_names and actual not in old_names
            if actual != meant and not is_only_renamed:
                yield _shifted(call.new.name, meant, actual, call.method)


@wrong_values.rule("argument-type", "error")
def argument_type(value: WrongValue) -> Iterator[Problem]:
    """The model passes a value of a type that the runtime's operator does not take.

    The name and the count can both match. It loads, and the call raises.

    Example:
        torch.var(x, [1], correction=0.5), on torch 1.13, where correction is `int?`
    """
    argument, given = value.argument, value.given
    message = f"the model passes `{given}` for `{argument.name}`, and this runtime takes `{argument.type}`"
    fix = f"pass `{without_aliases(argument.type)}` and save again, or use a runtime that takes `{given}`"
    yield Problem(message, fix + history_hint(value.operator), value.operator, value.method, "call")


@wrong_boxed_values.also(argument_type)
def _wrong_type_in_boxed_call(value: WrongValue) -> Iterator[Problem]:
    fix = "compile the model again with the runtime's own release of torch"
    yield Problem(f"the model passes `{value.given}` for `{value.argument}`", fix, value.operator, fails_at="load")


@unpacked_results.rule("result-mismatch", "error")
def result_mismatch(result: UnpackedResult) -> Iterator[Problem]:
    """The model takes a different number of results than the runtime's operator returns.

    TorchScript fails at load. An exported or AOTInductor model fails when it runs.

    Example:
        values, indices = demo::sort(x), on a library where it returns one tensor
    """
    if result.taken != result.returned:
        message = f"the model takes {count(result.taken, 'result')}, and this runtime returns {result.returned}"
        yield Problem(message, SAVE_AGAIN, result.operator, fails_at="load")


@python_calls.also(result_mismatch)
def _results_of_python_call(call: NamedCall) -> Iterator[Problem]:
    taken, returned = call.results, len(call.schema.returns)
    if not taken or call.schema.is_varret:
        return
    # Extra items of a tuple are ignored, but a tuple cannot replace a single value.
    if returned < taken or (taken == 1 and returned > 1):
        message = f"the model takes {count(taken, 'result')}, and this runtime returns {returned}: {call.schema}"
        yield _problem(call, message)


@boxed_calls.also(result_mismatch)
def _results_of_boxed_call(call: NamedCall) -> Iterator[Problem]:
    taken, returned = call.results, len(call.schema.returns)
    if taken is not None and taken != returned:
        yield _problem(call, f"the model takes {count(taken, 'result')}, and the operator gives {returned}", "load")


def _passes(call: PositionalCall) -> str:
    return f"the model passes {count(call.passed, 'argument')}"


def _wrong_exact_count(call: PositionalCall) -> Problem:
    message = f"{_passes(call)}, and this runtime takes exactly {len(call.schema.arguments)}{call.explanation}"
    return Problem(message, call.fix, call.schema.name, call.method, "call")


def _problem(call: NamedCall, message: str, fails_at: Stage = "call") -> Problem:
    return Problem(message, call.fix, call.schema.name, fails_at=fails_at)


def _surplus(call: NamedCall) -> list[str]:
    return [call.names[slot] for slot in (*call.binding.dropped, *call.binding.refused)]


def _unfilled_arguments(call: NamedCall) -> Iterator[Problem]:
    if call.binding.missing and not _surplus(call):
        names = quoted(call.schema.arguments[index].name for index in call.binding.missing)
        yield _problem(call, f"the model gives no value for {names}, and this runtime fills in none")


def _shifted(operator: str, meant: str, actual: str, method: str | None = None) -> Problem:
    message = f"the value that the model passes for `{meant}` lands in `{actual}`, silently if its type fits"
    return Problem(message, RESTORE_SCHEMA, operator, method, "call")
