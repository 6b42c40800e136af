"""Follows the stack through a function's bytecode, to find the types of the values that each operator receives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from schemachk.formats.lite.requirements import LiteFunction
from schemachk.formats.lite.statement import Callee, Statement
from schemachk.formats.simple_types import simple_type
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import stopped_at_limit
from schemachk.rules.models.subjects import NotChecked, undecided_calls
from schemachk.schema.conversions import UNKNOWN
from schemachk.schema.types import Type

# How many values an instruction pops and pushes, where that is fixed.
_EFFECTS = {
    **dict.fromkeys(("CREATE_OBJECT", "UN_INITIALIZED"), (0, 1)),
    **dict.fromkeys(("GET_ATTR", "ISINSTANCE", "TUPLE_SLICE", "UNCHECKED_CAST", "NUM_TO_TENSOR"), (1, 1)),
    **dict.fromkeys(("DEVICE", "DTYPE", "DIM", "IS_CUDA", "__NOT__"), (1, 1)),
    **dict.fromkeys(("TUPLE_INDEX", "DICT_INDEX", "__IS__", "__ISNOT__"), (2, 1)),
    **dict.fromkeys(("SET_ATTR", "WARN", "RAISE_EXCEPTION"), (2, 0)),
    "DROP": (1, 0),
    "TO_LIST": (3, 1),
}
# A damaged instruction can push billions of values. No real one comes near this number.
_MAX_VALUES = 4096
MAX_BLOCK_DEPTH = 200


def check_stack(function: LiteFunction, callees: Sequence[Callee | None]) -> Iterator[ModelFinding]:
    """`callees` has an item for each entry of the function's operator table: None if that is already known to fail."""
    return _Walk(function, callees).run()


class _Block(NamedTuple):
    """An `if` or a loop that has not ended yet. It can be part of the `outer` statement, and ends at `end`."""

    outer: Statement
    end: int
    first_branch: Statement | None = None
    loop_width: int | None = None


class _Walk:
    """One pass over the instructions of a function. Each has an opcode and two operands, `x` and `n`."""

    def __init__(self, function: LiteFunction, callees: Sequence[Callee | None]) -> None:
        self._function = function
        self._callees = callees
        self._findings: list[ModelFinding] = []
        self._blocks: list[_Block] = []
        self._statement = Statement()
        # In real code each value is moved or dropped by an instruction of its own.
        self._spare_values = _MAX_VALUES + 8 * len(function.instructions)

    def run(self) -> Iterator[ModelFinding]:
        constants = [simple_type(constant.type) for constant in self._function.constants]
        registers: dict[int, Type] = {}
        for position, (opcode, x, n) in enumerate(self._function.instructions):
            while self._blocks and self._blocks[-1].end == position:
                self._close(self._blocks.pop())
            if opcode == "LOADC":
                self._statement.stack.append(constants[x])
            elif opcode in ("LOAD", "MOVE"):
                self._statement.stack.append(registers.get(x, UNKNOWN))
            elif opcode in ("OP", "OPN"):
                self._call(self._callees[x], n if opcode == "OPN" else None, position)
            elif opcode in ("STORE", "STOREN"):
                if position:  # the first one takes the function's arguments
                    registers.update(enumerate(self._finish(1 if opcode == "STORE" else n), start=x))
            elif opcode in ("JF", "JMP", "LOOP"):
                self._jump(opcode, position + x, n, is_backward=x < 0)
            elif opcode == "RET":
                self._finish(1)
            elif opcode != "DROPR":
                self._apply(opcode, x, n)
            if self._findings:
                yield from self._findings
                self._findings = []
            if len(self._blocks) > MAX_BLOCK_DEPTH or self._spare_values < 0:
                yield from stopped_at_limit(f"{MAX_BLOCK_DEPTH} nested blocks, or of values that no instruction uses")
                return

    def _jump(self, opcode: str, target: int, width: int, is_backward: bool) -> None:
        if opcode == "JF":
            self._statement.pop(1)
            self._blocks.append(_Block(self._statement, target))
            self._statement = Statement()
        elif opcode == "LOOP":
            # Of the counter, bound, condition and carried values, the body gets the counter and the carried ones.
            self._statement.pop(width + 1)
            self._blocks.append(_Block(self._statement, target, loop_width=width))
            self._statement = Statement(self._unknown(width - 1))
        elif self._blocks and is_backward:
            self._finish((self._blocks[-1].loop_width or 0) - 1)
        elif self._blocks:
            self._blocks[-1] = self._blocks[-1]._replace(end=target, first_branch=self._statement)
            self._statement = Statement()

    def _close(self, block: _Block) -> None:
        last, self._statement = self._statement, block.outer
        height = len(block.outer.stack)
        if block.loop_width is None:
            block.outer.join_branches(block.first_branch or Statement(), last)
        else:
            block.outer.stack += self._unknown(block.loop_width - 2)
        if len(block.outer.stack) == height and not block.outer.is_explained:
            self._finish(0)

    def _apply(self, opcode: str, x: int, n: int) -> None:
        if opcode == "LIST_CONSTRUCT":
            self._statement.pop(n)
            self._statement.stack.append(simple_type(self._function.types[x]))
        elif opcode in ("DICT_CONSTRUCT", "NAMED_TUPLE_CONSTRUCT", "INTERFACE_CALL"):
            self._pop_and_push(n, 1)
        elif opcode in ("TUPLE_CONSTRUCT", "FORMAT"):
            self._pop_and_push(x, 1)
        elif opcode == "LIST_UNPACK":
            self._pop_and_push(1, x)
        elif opcode in _EFFECTS:
            self._pop_and_push(*_EFFECTS[opcode])
        else:
            reason = f"the instruction {opcode} is not one that the lite interpreter is known to run"
            self._findings += undecided_calls.check(NotChecked(reason, method=self._function.name))
            self._statement.is_explained = True

    def _call(self, callee: Callee | None, passed: int | None, position: int) -> None:
        statement = self._statement
        if callee is None:
            statement.is_explained = True
            return
        schema = callee.schema
        # Before version 8 these two are operators. The first has no fixed schema, and the second always raises.
        if schema.name == "prim::tolist":
            self._pop_and_push(*_EFFECTS["TO_LIST"])
        elif schema.name == "prim::RaiseException":
            self._pop_and_push(len(statement.stack), 0)
        else:
            if passed is None:
                passed = len(schema.arguments) if callee.num_args is None else callee.num_args
            statement.call(callee, passed)
            if schema.is_varret:  # several results are always stored at once
                following = self._function.instructions[position + 1 : position + 2]
                stored = [n for opcode, _, n in following if opcode == "STOREN"]
                statement.stack += self._unknown(stored[0] if stored else 1)
            elif not schema.returns:
                self._finish(0)

    def _pop_and_push(self, pops: int, pushes: int) -> None:
        self._statement.pop(pops)
        self._statement.stack += self._unknown(pushes)
        if not pushes:
            self._finish(0)

    def _finish(self, number: int) -> list[Type]:
        """End a statement that should leave `number` values, and return those whose types can be trusted."""
        statement, self._statement = self._statement, Statement()
        values = statement.pop(number)
        findings = list(statement.check(self._function.name))
        self._findings += findings
        return [UNKNOWN] * len(values) if findings or statement.is_explained else values

    def _unknown(self, number: int) -> list[Type]:
        number = max(0, min(number, _MAX_VALUES))
        self._spare_values -= number
        return [UNKNOWN] * number
