"""An ExecuTorch program. Field numbers are those of its `program.fbs`."""

from __future__ import annotations

from schemachk.artifacts.containers import Damaged
from schemachk.artifacts.containers.flatbuffer import Buffer, Table, Tables
from schemachk.inventory.executorch import READABLE_PROGRAM, ExecuTorchNeeds, KernelCall, Method, Operand, TensorForm
from schemachk.inventory.needs import OperatorUse, sorted_uses
from schemachk.inventory.operators import Gap

_KERNEL_CALL, _DELEGATE_CALL, _LAST_INSTRUCTION = 1, 2, 5
_TENSOR, _TENSOR_LISTS, _LAST_VALUE = 5, (10, 11), 11


def read_executorch(buffer: Buffer, version: int) -> ExecuTorchNeeds:
    if version != READABLE_PROGRAM:
        gap = Gap(None, f"schemachk reads ExecuTorch programs of version {READABLE_PROGRAM}, and this is {version}")
        return ExecuTorchNeeds(format="executorch", program_version=version, operators=(), gaps=(gap,))
    program = buffer.root()
    _require_whole(buffer, program)
    readers = [_MethodReader(plan) for plan in program.tables(1)]
    if not readers:
        raise Damaged("the program has no methods")
    methods = tuple(reader.read() for reader in readers)
    return ExecuTorchNeeds(
        format="executorch",
        program_version=version,
        operators=sorted_uses({OperatorUse(*call[:2]) for method in methods for call in method.calls}),
        delegates=tuple(sorted({name for method in methods for name in method.delegates})),
        gaps=tuple(Gap(None, reason) for reason in sorted({reason for reader in readers for reason in reader.gaps})),
        methods=methods,
    )


def _require_whole(buffer: Buffer, program: Table) -> None:
    """The weights are not read, but a file that ends within them does not load."""
    segments_start = 0
    if buffer.bytes_at(8, 4) == b"eh00":
        program_size, segments_start = buffer.scalar("Q", 16), buffer.scalar("Q", 24)
        buffer.require(0, program_size)
    for segment in program.tables(4):
        if (size := segment.scalar(1, "Q")) and segments_start + segment.scalar(0, "Q") + size > buffer.size:
            raise Damaged("it is cut short within its weights")
    for inline_data in (*program.tables(2), *program.tables(3)):
        inline_data.length(0)


class _MethodReader:
    def __init__(self, plan: Table) -> None:
        self._plan = plan
        self._values: Tables = plan.tables(2)
        self._operands: dict[int, Operand | None] = {}
        self.gaps: set[str] = set()

    def read(self) -> Method:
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
                    calls[KernelCall(operators[index], len(arguments), operands)] = None
        # Every delegate is started when the method loads, whether it is called or not.
        return Method(self._plan.text(0), tuple(calls), tuple(dict.fromkeys(delegates)))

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
        raise Damaged("a value is empty")
    return content


def _form(value: Table) -> TensorForm:
    tensor = _content(value)
    return TensorForm(tensor.scalar(0, "B"), tuple(tensor.scalars(3, "B")))
