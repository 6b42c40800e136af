"""What the rules that are only for TorchScript models look at."""

from collections.abc import Sequence
from typing import NamedTuple

from schemachk.domain.operators import Operator
from schemachk.rules.models.findings import CheckRules


class CompiledCall(NamedTuple):
    """A call that the loader compiles. `chosen` is the one of `overloads` that takes its arguments, if any does.

    `arguments` is how a message shows their types.
    """

    operator: str
    arguments: str
    overloads: Sequence[Operator]
    chosen: Operator | None


compiled_calls = CheckRules[CompiledCall]("schemachk.formats.torchscript.rules")
