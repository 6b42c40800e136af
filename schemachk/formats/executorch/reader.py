"""Reads the methods of an ExecuTorch program: their kernel calls and their delegates."""

from __future__ import annotations

import os
from collections import Counter
from itertools import chain
from typing import BinaryIO

from schemachk.containers import Damaged, require_within
from schemachk.containers.flatbuffer import Buffer, Table
from schemachk.domain.executorch import READABLE_PROGRAM, Tensor, dtype_name
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import MAX_NAME_LENGTH, ModelInput, OperatorUse, sorted_uses
from schemachk.formats.executorch import fields
from schemachk.formats.executorch.reader_values import Values, required_table
from schemachk.formats.executorch.requirements import (
    XNNPACK,
    DataFile,
    ExecuTorchRequirements,
    Instruction,
    KernelCall,
    Method,
    View,
)

MAX_METHODS = 10_000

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
    values = [reader.values for reader in readers]
    uses = {OperatorUse(call.operator, call.num_args) for method in methods for call in method.calls}
    return ExecuTorchRequirements(
        format="executorch",
        program_version=version,
        operators=sorted_uses(uses),
        delegates=tuple(sorted({name for method in methods for name in method.delegates})),
        gaps=tuple(Gap(None, reason) for reason in sorted({reason for reader in readers for reason in reader.gaps})),
        inputs=tuple(each for reader in readers for each in reader.inputs),
        dtypes=tuple(sorted({dtype_name(dtype) for each in values for dtype in each.dtypes})),
        devices=tuple(sorted({device for each in values for device in each.devices})),
        methods=methods,
        data_files=_data_files(file) if any(method.external_data for method in methods) else (),
    )


def _data_files(program: BinaryIO) -> tuple[DataFile, ...]:
    from schemachk.formats.executorch.reader_data import read_data_files

    path = getattr(program, "name", None)
    return read_data_files(os.path.dirname(path)) if isinstance(path, str) and os.path.isfile(path) else ()


class _Payloads:
    """The weights and the delegates' data. They are not read, but a file that ends inside them does not load."""

    def __init__(self, buffer: Buffer, program: Table) -> None:
        self._buffer = buffer
        self._segments = program.tables(fields.Program.segments)
        self._inline_data = program.tables(fields.Program.backend_delegate_data)
        self._own_keys = {entry.text(fields.NamedData.key) for entry in program.tables(fields.Program.named_data)}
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

    def xnnpack_graph(self, delegate: Table) -> Table:
        """The delegate's data, which is a flatbuffer after an optional header."""
        buffer, reference = self._buffer, required_table(delegate, fields.BackendDelegate.processed)
        index = reference.scalar(fields.BackendDelegateDataReference.index, "I")
        is_in_segment = reference.scalar(fields.BackendDelegateDataReference.location, "b")
        if is_in_segment:
            start = self._start(self._segments[index])
        else:
            start = self._inline_data[index].span(fields.BackendDelegateInlineData.data).start
        if buffer.bytes_at(start + _XNNPACK_MAGIC_AT, 4) == b"XH00":
            start += buffer.scalar("I", start + _XNNPACK_GRAPH_START_AT)
        return Table(buffer, buffer.follow(start))

    def external_keys(self, graph: Table) -> list[str]:
        """The weights that an XNNPACK graph looks up by name, and that this file does not hold."""
        keys = (
            entry.text(fields.ConstantDataOffset.named_key) for entry in graph.tables(fields.XNNGraph.constant_data)
        )
        return [key for key in keys if key and key not in self._own_keys]


class _MethodReader:
    """Reads one execution plan. `gaps` collects the reasons why parts of it could not be read."""

    def __init__(self, buffer: Buffer, plan: Table) -> None:
        self._plan = plan
        self._operators = [_operator_name(entry) for entry in plan.tables(fields.ExecutionPlan.operators)]
        self._delegates = plan.tables(fields.ExecutionPlan.delegates)
        self._instructions: list[Instruction] = []
        self.gaps: set[str] = set()
        self.values = Values(buffer, plan.tables(fields.ExecutionPlan.values), self.gaps)
        self.inputs: list[ModelInput] = []

    def read(self, payloads: _Payloads) -> Method:
        chains = self._plan.tables(fields.ExecutionPlan.chains)
        if not chains:
            raise Damaged("a method has no chain of instructions")
        for each in chains:
            for instruction in each.tables(fields.Chain.instructions):
                self._read_instruction(instruction)
        outputs = self._plan.scalars(fields.ExecutionPlan.outputs, "i")
        self.values.read(outputs)
        calls = self._distinct_calls(outputs)
        name = self._plan.text(fields.ExecutionPlan.name)
        require_within(len(name), MAX_NAME_LENGTH, "characters in a name")
        inputs = self._plan.scalars(fields.ExecutionPlan.inputs, "i")
        self.inputs = [self.values.as_input(index, name, str(position)) for position, index in enumerate(inputs)]
        # Every delegate is started when the method loads, whether it is called or not.
        backends = [delegate.text(fields.BackendDelegate.id) for delegate in self._delegates]
        pairs = zip(self._delegates, backends, strict=True)
        graphs = [payloads.xnnpack_graph(delegate) for delegate, backend in pairs if backend == XNNPACK]
        nodes = (node for graph in graphs for node in graph.tables(fields.XNNGraph.xnodes))
        newest_node = max((node.scalar(fields.XNode.xnode_union_type, "B") for node in nodes), default=0)
        external: dict[str, Tensor | None] = {key: None for graph in graphs for key in payloads.external_keys(graph)}
        external.update(self.values.external)
        views = self._scrambling_views(inputs, outputs)
        return Method(name, calls, tuple(dict.fromkeys(backends)), newest_node, tuple(external.items()), views)

    def _read_instruction(self, instruction: Table) -> None:
        kind = instruction.scalar(fields.Instruction.instr_args_type, "B")
        body = instruction.table(fields.Instruction.instr_args)
        if body is None or not kind:
            raise Damaged("an instruction is empty")
        if kind == fields.InstructionArguments.KernelCall:
            index = body.scalar(fields.KernelCall.op_index, "i")
            _require_index(index, len(self._operators))
            arguments = body.scalars(fields.KernelCall.args, "i")
            self._instructions.append(Instruction(self._operators[index] or "?", arguments, arguments[-1:]))
        elif kind == fields.InstructionArguments.DelegateCall:
            _require_index(body.scalar(fields.DelegateCall.delegate_index, "i"), len(self._delegates))
            arguments = body.scalars(fields.DelegateCall.args, "i")
            self._instructions.append(Instruction("", arguments, arguments))
        elif kind == fields.InstructionArguments.MoveCall:
            source, target = (body.scalar(field, "i") for field in (fields.MoveCall.move_from, fields.MoveCall.move_to))
            self._instructions.append(Instruction("", [source], [target]))
        elif kind > fields.InstructionArguments.FreeCall:
            self.gaps.add(f"the program has an instruction of kind {kind}, which schemachk does not know")

    def _distinct_calls(self, outputs: list[int]) -> tuple[KernelCall, ...]:
        """A call with several results has them all in a list, as its last value."""
        read = [self.values.read(step.arguments) for step in self._instructions]
        uses = Counter(chain(outputs, *(self.values.with_list_items(step.arguments) for step in self._instructions)))
        calls = []
        for step, values in zip(self._instructions, read, strict=True):
            if step.operator:
                later_results = [item for index in step.results for item in self.values.list_items(index)[1:]]
                calls.append(KernelCall(step.operator, values, any(uses[index] > 1 for index in later_results)))
        return tuple(dict.fromkeys(calls))

    def _scrambling_views(self, inputs: list[int], outputs: list[int]) -> tuple[View, ...]:
        if self.values.are_all_contiguous:
            return ()
        from schemachk.formats.executorch.reader_views import scrambling_views

        return scrambling_views(self.values, inputs, self._instructions, outputs)


def _operator_name(entry: Table) -> str:
    name, overload = entry.text(fields.Operator.name), entry.text(fields.Operator.overload)
    return f"{name}.{overload}" if overload else name


def _require_index(index: int, length: int) -> None:
    if not 0 <= index < length:
        raise Damaged("a call refers past the end of its method's table")
