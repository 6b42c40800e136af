"""Names the operators that compiled code calls, from the bundled releases."""

from dataclasses import replace

from schemachk.domain.binary import BinaryRequirements
from schemachk.domain.requirements import OperatorUse, Requirements, sorted_uses
from schemachk.runtimes.history import TorchHistory

HISTORY = TorchHistory()


def with_names(needs: Requirements) -> BinaryRequirements:
    """Adds the operators that it calls through symbols, and those of torch that it calls by name."""
    assert isinstance(needs, BinaryRequirements)
    through_symbols = (HISTORY.operator_called_by(symbol) for symbol in needs.torch_imports)
    by_name = (name for literals in needs.literals for name in literals.called if HISTORY.overloads(name))
    uses = {OperatorUse(name, None) for name in (*through_symbols, *by_name) if name}
    return replace(needs, operators=sorted_uses({*needs.operators, *uses}))
