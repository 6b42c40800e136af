"""One statement of bytecode, run on types in place of values, and what its stack says about the runtime.

The compiler leaves the stack empty between statements. So if a runtime's operator takes or gives another number of
values than the producer's did, some statement does not balance. For bytecode 4 and 5, which record no argument
counts, that is the only evidence there is.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from schemachk.formats.lite.subjects import UnbalancedStatement, unbalanced_statements
from schemachk.results.check import ModelFinding
from schemachk.rules.models.subjects import (
    NotChecked,
    PositionalCall,
    WrongValue,
    positional_calls,
    undecided_calls,
    wrong_values,
)
from schemachk.schema.binding import trailing_outs
from schemachk.schema.callers import LITE, is_plain
from schemachk.schema.calls import CallValue, check_call
from schemachk.schema.conversions import NONE, UNKNOWN
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import Type, without_aliases

_NO_DEFAULTS = ": bytecode 4 and 5 pass every argument, and get no defaults filled in"
_USE_NEWER_BYTECODE = "save the model as bytecode version 6 or newer, or with the runtime's own release of torch"


class Callee(NamedTuple):
    """An entry of a function's operator table, with the schema that it has on the runtime."""

    schema: Schema
    num_args: int | None


@lru_cache(maxsize=4096)
def stack_effect(callee: Callee) -> str:
    """Equal for two callees that take and leave the same kinds of value."""
    schema, passed = callee
    arguments = schema.arguments if trailing_outs(schema) or schema.is_vararg else schema.arguments[:passed]
    # A default's own type is accepted too, whatever its argument declares.
    taken = [(str(without_aliases(given.type)), given.default and type(given.default.value)) for given in arguments]
    left = [str(without_aliases(result.type)) for result in schema.returns]
    return repr((schema.name, passed, schema.is_vararg, schema.is_varret, taken, left)).replace("SymInt", "int")


class Statement:
    """The stack of one statement, and the calls that it has made so far.

    `is_explained` is true if the statement may not balance for a reason that is already reported.
    """

    __slots__ = ("_branches_differ", "_calls", "_mismatches", "_shortfall", "is_explained", "stack")

    def __init__(self, stack: list[Type] | None = None) -> None:
        self.stack = stack or []
        self.is_explained = False
        self._calls: list[Callee] = []
        self._mismatches: list[tuple[Callee, Argument, Type]] = []
        self._shortfall = 0  # how many values were popped from the empty stack
        self._branches_differ = False

    def pop(self, number: int) -> list[Type]:
        """The top values, or as many of them as there are."""
        start = len(self.stack) - max(0, number)
        if start < 0:
            self._shortfall += -start
            start = 0
        values = self.stack[start:]
        del self.stack[start:]
        return values

    def call(self, callee: Callee, passed: int) -> None:
        values = self.pop(passed)
        declared = min(passed, len(callee.schema.arguments))
        lacking = min(passed - len(values), declared)
        mismatches, results = _run_call(callee.schema, lacking, tuple(values[: declared - lacking]))
        self._calls.append(callee)
        self._mismatches += [(callee, argument, given) for argument, given in mismatches]
        self.stack += results

    def join_branches(self, first: Statement, second: Statement) -> None:
        """Takes over the values, calls and mismatches with which the two branches of an `if` end."""
        for branch in (first, second):
            self._calls += branch._calls
            self._mismatches += branch._mismatches
            self.is_explained |= branch.is_explained
        if len(first.stack) == len(second.stack) and not first._shortfall and not second._shortfall:
            self.stack += [
                one if one == other else UNKNOWN for one, other in zip(first.stack, second.stack, strict=True)
            ]
            return
        # It is not known which branch is right. Follow the more suspect one, so that its imbalance is reported.
        suspect = max(first, second, key=lambda branch: (bool(branch._mismatches), bool(branch._calls)))
        self.stack += [UNKNOWN] * len(suspect.stack)
        self._shortfall += suspect._shortfall
        self._branches_differ = True

    def check(self, method: str) -> Iterator[ModelFinding]:
        """Call this after the statement's own results are popped."""
        if self.is_explained:
            return
        if not (self.stack or self._shortfall or self._branches_differ):
            for callee, argument, given in self._mismatches:
                yield from wrong_values.check(WrongValue(callee.schema.name, argument, given, method))
        elif self._calls:
            yield from self._check_imbalance(method)
        else:
            reason = "the stack of a statement could not be followed, so its calls were not checked"
            yield from undecided_calls.check(NotChecked(reason, method=method))

    def _check_imbalance(self, method: str) -> Iterator[ModelFinding]:
        # The operator that shifts the stack is the first to receive a value of the wrong type.
        suspects = [self._mismatches[0][0]] if self._mismatches else list(dict.fromkeys(self._calls))
        schema, num_args = suspects[0]
        surplus = len(self.stack) - self._shortfall
        passed = len(schema.arguments) + surplus
        if len(suspects) == 1 and num_args is None and surplus and passed >= 0:
            call = PositionalCall(
                schema, passed, _USE_NEWER_BYTECODE, method, fills_defaults=False, explanation=_NO_DEFAULTS
            )
            return positional_calls.check(call)
        return unbalanced_statements.check(UnbalancedStatement([callee.schema.name for callee in suspects], method))


@lru_cache(maxsize=4096)
def _run_call(schema: Schema, lacking: int, types: tuple[Type, ...]) -> tuple[list[tuple[Argument, Type]], list[Type]]:
    """The arguments that get a wrong value, each with that value's type, and the types of the results.

    The first `lacking` values of the call were not on the stack.
    """
    values = [CallValue(UNKNOWN)] * lacking + [CallValue(type_) for type_ in types]
    check = check_call(schema, values, LITE)
    mismatches: list[tuple[Argument, Type]] = []
    for slot, index in check.targets.items():
        argument = schema.arguments[index]
        if slot in check.wrong_type:
            mismatches.append((argument, values[slot].type))
        elif slot < lacking and is_plain(argument.type):
            mismatches.append((argument, NONE))
    results = [without_aliases(result.type) if is_plain(result.type) else UNKNOWN for result in schema.returns]
    return mismatches, results
