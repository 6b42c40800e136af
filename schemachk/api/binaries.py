"""Compiled code, as a thing to check and as a SOURCE. The bundled releases give names to its symbols."""

from __future__ import annotations

from dataclasses import replace

from schemachk.artifacts.recognise import read_model
from schemachk.domain.binary import BinaryRequirements
from schemachk.domain.operators import Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.requirements import OperatorUse, Requirements, sorted_uses
from schemachk.domain.runtime import Runtime
from schemachk.location import Location
from schemachk.results.check import ModelFinding
from schemachk.rules.binaries.judge import binary_findings
from schemachk.rules.models.finding import merged
from schemachk.runtimes.exports import LibraryExports
from schemachk.runtimes.history import TorchHistory

_HISTORY = TorchHistory()
_INCOMPLETE = "a compiled library's schemas are recovered from its strings, so some may be missing"


def with_names(needs: Requirements) -> BinaryRequirements:
    """Adds the operators that it calls through symbols, and those of torch that it calls by name."""
    assert isinstance(needs, BinaryRequirements)
    through_symbols = (_HISTORY.operator_called_by(symbol) for symbol in needs.torch_imports)
    by_name = (name for literals in needs.literals for name in literals.called if _HISTORY.overloads(name))
    uses = {OperatorUse(name, None) for name in (*through_symbols, *by_name) if name}
    return replace(needs, operators=sorted_uses({*needs.operators, *uses}))


def judge_binary(needs: Requirements, runtime: Runtime, built_with: Runtime | None) -> tuple[ModelFinding, ...]:
    assert isinstance(needs, BinaryRequirements)
    return merged(binary_findings(needs, runtime, built_with, _HISTORY))


def load_library(path: str) -> Runtime:
    """What a shared library exports, and the schemas that can be recovered from it."""
    needs = read_model(path)
    assert isinstance(needs, BinaryRequirements)
    place = Location(path)
    recovered = group_by_name(Operator(schema.name, str(schema), place) for schema in needs.recovered_schemas())
    operators = OperatorSet(recovered, gaps=(Gap(place, _INCOMPLETE),))
    return replace(Runtime.bare(operators), exports=LibraryExports((), (path,)))
