"""One statement of bytecode, run on types in place of values, and what its stack says about the runtime.

The compiler leaves the stack empty between statements. So if a runtime's operator takes or gives another number of
values than the producer's did, some statement does not balance. For bytecode 4 and 5, which record no argument
counts, that is the only evidence there is.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.common import SAVE_AGAIN
from schemachk.rules.unmoved.finding import doubt, failure
from schemachk.rules.unmoved.saved_types import is_plain, may_fit, type_failure
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.conversions import NONE, Typing
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import Type, without_aliases
from schemachk.text import count, quoted

Value = Type | None  # None where the type is unknown


class Callee(NamedTuple):
    """An entry of the operator table, on this runtime."""

    schema: Schema
    num_args: int | None


class _Mismatch(NamedTuple):
    callee: Callee
    argument: Argument
    given: Type


class Statement:
    """`is_explained` marks one whose imbalance has a cause that is already reported."""

    __slots__ = ("_calls", "_is_uneven", "_mismatches", "_shortfall", "is_explained", "stack")

    def __init__(self, stack: list[Value] | None = None) -> None:
        self.stack = stack or []
        self.is_explained = False
        self._calls: list[Callee] = []
        self._mismatches: list[_Mismatch] = []
        self._shortfall = 0
        self._is_uneven = False

    def pop(self, number: int) -> list[Value]:
        """The top values, or as many of them as there are."""
        start = len(self.stack) - max(0, number)
        self._shortfall -= min(0, start)
        values, self.stack[max(0, start) :] = self.stack[max(0, start) :], []
        return values

    def call(self, callee: Callee, passed: int) -> None:
        values = self.pop(passed)
        self._calls.append(callee)
        checks, results = _plan(callee.schema, min(passed, len(callee.schema.arguments)))
        lacking = passed - len(values)
        for slot, argument in checks:
            given = values[slot - lacking] if slot >= lacking else None
            if slot < lacking or (given is not None and not may_fit(argument, given, Typing.TAGGED)):
                self._mismatches.append(_Mismatch(callee, argument, given or NONE))
        self.stack += results

    def absorb(self, first: Statement, second: Statement) -> None:
        """Take the values that the two branches of an `if` end with, and any fault in working them out."""
        heights = [len(branch.stack) - branch._shortfall for branch in (first, second)]
        is_amiss = heights[0] != heights[1] or first._shortfall or second._shortfall
        for branch in (first, second):
            self._calls += branch._calls
            self._mismatches += branch._mismatches
            self.is_explained |= branch.is_explained
        if is_amiss:
            # Which branch is right is unknown. Follow the one that has a suspect, so that the imbalance is seen.
            suspect = max(first, second, key=lambda branch: (bool(branch._mismatches), bool(branch._calls)))
            self.stack += [None] * len(suspect.stack)
            self._shortfall += suspect._shortfall
            self._is_uneven = True
        else:
            self.stack += [
                mine if mine == theirs else None for mine, theirs in zip(first.stack, second.stack, strict=True)
            ]

    def findings(self, method: str) -> list[ModelFinding]:
        """Call this once the statement's own results are popped."""
        if self.is_explained or not (self.stack or self._shortfall or self._mismatches or self._is_uneven):
            return []
        surplus = len(self.stack) - self._shortfall
        if not self._calls:
            message = "the stack of a statement could not be followed, so its calls were not checked"
            return [doubt("call-undecided", message, "try the model on the runtime", method=method)]
        if not (surplus or self._shortfall or self._is_uneven):
            return [
                type_failure(callee.schema.name, argument, given, method)
                for callee, argument, given in self._mismatches
            ]
        # A shifted stack shows first in the types that the guilty operator is handed.
        suspects = [self._mismatches[0].callee] if self._mismatches else list(dict.fromkeys(self._calls))
        return [_count_failure(suspects, surplus, method)]


def _count_failure(suspects: list[Callee], surplus: int, method: str) -> ModelFinding:
    names = [callee.schema.name for callee in suspects]
    schema, num_args = suspects[0]
    arity = len(schema.arguments)
    if len(suspects) == 1 and num_args is None and surplus and arity + surplus >= 0:
        message = f"the model passes {count(arity + surplus, 'argument')}, and this runtime takes exactly {arity}: "
        message += "bytecode 4 and 5 pass every argument, and get no defaults filled in"
        fix = "save the model as bytecode version 6 or newer, or with the runtime's own release of torch"
        return failure("too-many-args" if surplus > 0 else "too-few-args", message, fix, "call", names[0], method)
    message = f"here {quoted(names, 'or')} takes or returns another number of values than the model was saved for"
    return failure("stack-mismatch", message, SAVE_AGAIN, "call", names[0] if len(names) == 1 else None, method)


@lru_cache(maxsize=4096)
def _plan(schema: Schema, passed: int) -> tuple[list[tuple[int, Argument]], list[Value]]:
    """Which of that many values to check against which argument, and the types of the results."""
    targets = bind(schema, [Slot()] * passed, Convention.STACK).targets
    checks = [(slot, schema.arguments[index]) for slot, index in targets.items()]
    results = [without_aliases(result.type) if is_plain(result.type) else None for result in schema.returns]
    return [(slot, argument) for slot, argument in checks if is_plain(argument.type)], results
