"""An ExecuTorch program. Field numbers are those of its `program.fbs`."""

from __future__ import annotations

from typing import BinaryIO

from schemachk.containers import Damaged, require_within
from schemachk.containers.flatbuffer import Buffer, Table, Tables
from schemachk.domain.executorch import READABLE_PROGRAM, TensorForm
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import MAX_NAME_LENGTH, OperatorUse, sorted_uses
from schemachk.formats.executorch.requirements import XNNPACK, ExecuTorchRequirements, KernelCall, Method, Operand

MAX_METHODS = 10_000
MAX_DIMENSIONS = 64

_KERNEL_CALL, _DELEGATE_CALL, _LAST_INSTRUCTION = 1, 2, 5
_TENSOR, _TENSOR_LISTS, _LAST_VALUE = 5, (10, 11), 11


def read_executorch(file: BinaryIO, version: int) -> ExecuTorchRequirements:
    if version != READABLE_PROGRAM:
        gap = Gap(None, f"schemachk reads ExecuTorch programs of version {READABLE_PROGRAM}, and this is {version}")
        return ExecuTorchRequirements(format="executorch", program_version=version, operators=(), gaps=(gap,))
    buffer = Buffer(file)
    program = buffer.root()
    payloads = _Payloads(buffer, program)
    require_within(len(program.tables(1)), MAX_METHODS, "methods")
    readers = [_MethodReader(buffer, plan) for plan in program.tables(1)]
    if not readers:
        raise Damaged("the program has no methods")
    methods = tuple(reader.read(payloads) for reader in readers)
    return ExecuTorchRequirements(
        format="executorch",
        program_version=version,
        operators=sorted_uses({OperatorUse(*call[:2]) for method in methods for call in method.calls}),
        delegates=tuple(sorted({name for method in methods for name in method.delegates})),
        gaps=tuple(Gap(None, reason) for reason in sorted({reason for reader in readers for reason in reader.gaps})),
        methods=methods,
    )


class _Payloads:
    """The weights and the delegates' data. They are not read, but a file that ends within them does not load."""

    def __init__(self, buffer: Buffer, program: Table) -> None:
        self._buffer = buffer
        self._program = program
        self._segments_start = 0
        if buffer.bytes_at(8, 4) == b"eh00":
            buffer.require(0, buffer.scalar("Q", 16))
            self._segments_start = buffer.scalar("Q", 24)
        for segment in program.tables(4):
            if (size := segment.scalar(1, "Q")) and self._start(segment) + size > buffer.size:
                raise Damaged("it is cut short within its weights")
        for number in (2, 3):
            for inline in program.tables(number):
                inline.span(0)

    def _start(self, segment: Table) -> int:
        return int(self._segments_start + segment.scalar(0, "Q"))

    def newest_xnnpack_node(self, delegate: Table) -> int:
        """The payload is a header, then a flatbuffer whose field 1 lists the nodes, each a union."""
        buffer, reference = self._buffer, _content(delegate)
        index = reference.scalar(1, "I")
        is_in_segment = reference.scalar(0, "b")
        start = (
            self._start(self._program.tables(4)[index])
            if is_in_segment
            else self._program.tables(3)[index].span(0).start
        )
        if buffer.bytes_at(start + 4, 4) == b"XH00":
            start += buffer.scalar("I", start + 10)
        return max((node.scalar(0, "B") for node in Table(buffer, buffer.follow(start)).tables(1)), default=0)


class _MethodReader:
    def __init__(self, buffer: Buffer, plan: Table) -> None:
        self._buffer = buffer
        self._plan = plan
        self._values: Tables = plan.tables(2)
        self._operands: dict[int, Operand | None] = {}
        self.gaps: set[str] = set()

    def read(self, payloads: _Payloads) -> Method:
        entries = ((entry.text(0), entry.text(1)) for entry in self._plan.tables(6))
        operators = [f"{name}.{overload}" if overload else name for name, overload in entries]
        delegates = [delegate.text(0) for delegate in self._plan.tables(7)]
        calls: dict[KernelCall, None] = {}
        if not self._plan.tables(5):
            raise Damaged("a method has no chain of instructions")
        for instruction in (instruction for chain in self._plan.tables(5) for instruction in chain.tables(2)):
            kind, body = instruction.scalar(0, "B"), instruction.table(1)
            if body is None or not kind:
                raise Damaged("an instruction is empty")
            if kind > _LAST_INSTRUCTION:
                self.gaps.add(f"the program has an instruction of kind {kind}, which schemachk does not know")
            elif kind in (_KERNEL_CALL, _DELEGATE_CALL):
                index = body.scalar(0, "i")
                if not 0 <= index < len(operators if kind == _KERNEL_CALL else delegates):
                    raise Damaged("a call refers past the end of its method's table")
                if kind == _KERNEL_CALL:
                    arguments = body.scalars(1, "i")
                    operands = tuple(filter(None, map(self._operand, arguments)))
                    self._buffer.spend(sum(len(operand.forms) for operand in operands))
                    calls[KernelCall(operators[index], len(arguments), operands)] = None
        graphs = (delegate for delegate, name in zip(self._plan.tables(7), delegates, strict=True) if name == XNNPACK)
        name = self._plan.text(0)
        require_within(len(name), MAX_NAME_LENGTH, "characters in a name")
        # Every delegate is started when the method loads, whether it is called or not.
        return Method(
            name,
            tuple(calls),
            tuple(dict.fromkeys(delegates)),
            max(map(payloads.newest_xnnpack_node, graphs), default=0),
        )

    def _operand(self, index: int) -> Operand | None:
        if index not in self._operands:
            value = self._values[index]
            kind, operand = value.scalar(0, "B"), None
            if kind == _TENSOR:
                operand = Operand((_form(value),))
            elif kind in _TENSOR_LISTS:
                items = (self._values[item] for item in _content(value).scalars(0, "i") if item >= 0)
                forms = dict.fromkeys(_form(item) for item in items if item.scalar(0, "B") == _TENSOR)
                operand = Operand(tuple(forms), is_list=True)
            elif kind > _LAST_VALUE:
                self.gaps.add(f"the program has a value of kind {kind}, which schemachk does not know")
            self._operands[index] = operand
        return self._operands[index]


def _content(value: Table) -> Table:
    content = value.table(1)
    if content is None:
        raise Damaged("a value or a delegate is empty")
    return content


def _form(value: Table) -> TensorForm:
    tensor = _content(value)
    require_within(len(tensor.span(3)), MAX_DIMENSIONS, "dimensions in a tensor")
    return TensorForm(tensor.scalar(0, "B"), tuple(tensor.scalars(3, "B")))
