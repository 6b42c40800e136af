"""Reads the methods of an ExecuTorch program: their kernel calls and their delegates."""

from __future__ import annotations

from typing import BinaryIO

from schemachk.containers import Damaged, require_within
from schemachk.containers.flatbuffer import Buffer, Table
from schemachk.domain.executorch import READABLE_PROGRAM, TensorForm
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import MAX_NAME_LENGTH, OperatorUse, sorted_uses
from schemachk.formats.executorch import fields
from schemachk.formats.executorch.requirements import XNNPACK, ExecuTorchRequirements, KernelCall, Method, Operand

MAX_METHODS = 10_000
MAX_DIMENSIONS = 64

# Positions in the extended header, which follows the file's identifier.
_HEADER_MAGIC_AT, _PROGRAM_SIZE_AT, _SEGMENTS_START_AT = 8, 16, 24
# Positions in the header of an XNNPACK payload.
_XNNPACK_MAGIC_AT, _XNNPACK_GRAPH_START_AT = 4, 10


def read_executorch(file: BinaryIO, version: int) -> ExecuTorchRequirements:
    if version != READABLE_PROGRAM:
        gap = Gap(None, f"schemachk reads ExecuTorch programs of version {READABLE_PROGRAM}, and this is {version}")
        return ExecuTorchRequirements(format="executorch", program_version=version, operators=(), gaps=(gap,))
    buffer = Buffer(file)
    program = buffer.root()
    payloads = _Payloads(buffer, program)
    plans = program.tables(fields.Program.execution_plan)
    require_within(len(plans), MAX_METHODS, "methods")
    if not plans:
        raise Damaged("the program has no methods")
    readers = [_MethodReader(buffer, plan) for plan in plans]
    methods = tuple(reader.read(payloads) for reader in readers)
    uses = {OperatorUse(call.operator, call.num_args) for method in methods for call in method.calls}
    return ExecuTorchRequirements(
        format="executorch",
        program_version=version,
        operators=sorted_uses(uses),
        delegates=tuple(sorted({name for method in methods for name in method.delegates})),
        gaps=tuple(Gap(None, reason) for reason in sorted({reason for reader in readers for reason in reader.gaps})),
        methods=methods,
    )


class _Payloads:
    """The weights and the delegates' data. They are not read, but a file that ends inside them does not load."""

    def __init__(self, buffer: Buffer, program: Table) -> None:
        self._buffer = buffer
        self._segments = program.tables(fields.Program.segments)
        self._inline_data = program.tables(fields.Program.backend_delegate_data)
        self._segments_start = 0
        if buffer.bytes_at(_HEADER_MAGIC_AT, 4) == b"eh00":
            buffer.require(0, buffer.scalar("Q", _PROGRAM_SIZE_AT))
            self._segments_start = buffer.scalar("Q", _SEGMENTS_START_AT)
        for segment in self._segments:
            size = segment.scalar(fields.DataSegment.size, "Q")
            if size and self._start(segment) + size > buffer.size:
                raise Damaged("it is cut short within its weights")
        for constant in program.tables(fields.Program.constant_buffer):
            constant.span(fields.Buffer.storage)
        for inline in self._inline_data:
            inline.span(fields.BackendDelegateInlineData.data)

    def _start(self, segment: Table) -> int:
        return int(self._segments_start + segment.scalar(fields.DataSegment.offset, "Q"))

    def newest_xnnpack_node(self, delegate: Table) -> int:
        """The highest kind of node in the delegate's graph, which is a flatbuffer after an optional header."""
        buffer, reference = self._buffer, _required(delegate, fields.BackendDelegate.processed)
        index = reference.scalar(fields.BackendDelegateDataReference.index, "I")
        is_in_segment = reference.scalar(fields.BackendDelegateDataReference.location, "b")
        if is_in_segment:
            start = self._start(self._segments[index])
        else:
            start = self._inline_data[index].span(fields.BackendDelegateInlineData.data).start
        if buffer.bytes_at(start + _XNNPACK_MAGIC_AT, 4) == b"XH00":
            start += buffer.scalar("I", start + _XNNPACK_GRAPH_START_AT)
        nodes = Table(buffer, buffer.follow(start)).tables(fields.XNNGraph.xnodes)
        return max((node.scalar(fields.XNode.xnode_union_type, "B") for node in nodes), default=0)


class _MethodReader:
    """Reads one execution plan. `gaps` collects the reasons why parts of it could not be read."""

    def __init__(self, buffer: Buffer, plan: Table) -> None:
        self._buffer = buffer
        self._plan = plan
        self._values = plan.tables(fields.ExecutionPlan.values)
        self._operators = [_operator_name(entry) for entry in plan.tables(fields.ExecutionPlan.operators)]
        self._delegates = plan.tables(fields.ExecutionPlan.delegates)
        self._operands: dict[int, Operand | None] = {}
        self.gaps: set[str] = set()

    def read(self, payloads: _Payloads) -> Method:
        chains = self._plan.tables(fields.ExecutionPlan.chains)
        if not chains:
            raise Damaged("a method has no chain of instructions")
        instructions = (instruction for chain in chains for instruction in chain.tables(fields.Chain.instructions))
        calls = dict.fromkeys(filter(None, map(self._kernel_call, instructions)))
        name = self._plan.text(fields.ExecutionPlan.name)
        require_within(len(name), MAX_NAME_LENGTH, "characters in a name")
        # Every delegate is started when the method loads, whether it is called or not.
        backends = [delegate.text(fields.BackendDelegate.id) for delegate in self._delegates]
        graphs = [delegate for delegate, backend in zip(self._delegates, backends, strict=True) if backend == XNNPACK]
        newest_node = max(map(payloads.newest_xnnpack_node, graphs), default=0)
        return Method(name, tuple(calls), tuple(dict.fromkeys(backends)), newest_node)

    def _kernel_call(self, instruction: Table) -> KernelCall | None:
        """None for any other kind of instruction."""
        kind = instruction.scalar(fields.Instruction.instr_args_type, "B")
        body = instruction.table(fields.Instruction.instr_args)
        if body is None or not kind:
            raise Damaged("an instruction is empty")
        if kind == fields.InstructionArguments.KernelCall:
            index = body.scalar(fields.KernelCall.op_index, "i")
            _require_index(index, len(self._operators))
            arguments = body.scalars(fields.KernelCall.args, "i")
            operands = tuple(filter(None, map(self._operand, arguments)))
            self._buffer.spend(sum(len(operand.forms) for operand in operands))
            return KernelCall(self._operators[index], len(arguments), operands)
        if kind == fields.InstructionArguments.DelegateCall:
            _require_index(body.scalar(fields.DelegateCall.delegate_index, "i"), len(self._delegates))
        elif kind > fields.InstructionArguments.FreeCall:
            self.gaps.add(f"the program has an instruction of kind {kind}, which schemachk does not know")
        return None

    def _operand(self, index: int) -> Operand | None:
        """None for a value that holds no tensors."""
        if index not in self._operands:
            self._operands[index] = self._read_operand(self._values[index])
        return self._operands[index]

    def _read_operand(self, value: Table) -> Operand | None:
        kind = _kind(value)
        if kind == fields.KernelTypes.Tensor:
            return Operand((_tensor_form(value),))
        if kind in (fields.KernelTypes.TensorList, fields.KernelTypes.OptionalTensorList):
            indices = _required(value, fields.EValue.val).scalars(fields.TensorList.items, "i")
            items = (self._values[index] for index in indices if index >= 0)
            forms = dict.fromkeys(_tensor_form(item) for item in items if _kind(item) == fields.KernelTypes.Tensor)
            return Operand(tuple(forms), is_list=True)
        if kind > fields.KernelTypes.OptionalTensorList:
            self.gaps.add(f"the program has a value of kind {kind}, which schemachk does not know")
        return None


def _operator_name(entry: Table) -> str:
    name, overload = entry.text(fields.Operator.name), entry.text(fields.Operator.overload)
    return f"{name}.{overload}" if overload else name


def _require_index(index: int, length: int) -> None:
    if not 0 <= index < length:
        raise Damaged("a call refers past the end of its method's table")


def _required(table: Table, field: int) -> Table:
    content = table.table(field)
    if content is None:
        raise Damaged("a value or a delegate is empty")
    return content


def _kind(value: Table) -> int:
    return int(value.scalar(fields.EValue.val_type, "B"))


def _tensor_form(value: Table) -> TensorForm:
    tensor = _required(value, fields.EValue.val)
    require_within(len(tensor.span(fields.Tensor.dim_order)), MAX_DIMENSIONS, "dimensions in a tensor")
    return TensorForm(
        tensor.scalar(fields.Tensor.scalar_type, "B"), tuple(tensor.scalars(fields.Tensor.dim_order, "B"))
    )
