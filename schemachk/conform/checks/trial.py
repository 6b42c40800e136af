"""What every check is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from schemachk.conform.operators import Operator
from schemachk.conform.recipes import Arguments, Call, argument_of
from schemachk.results.finding import Severity
from schemachk.schema.model import Return

Facts = Mapping[str, Any]

EAGER = "args = inputs()\nresult = op(**args)\n"


class Trial(NamedTuple):
    """`arguments` are those of `call`, with any out arguments that were sized for it."""

    operator: Operator
    call: Call
    arguments: Arguments
    device: str
    seen: Facts

    @property
    def is_valid(self) -> bool:
        return "results" in self.seen

    def declared(self, path: str) -> Return | None:
        """The return of the schema to which that part of the result belongs."""
        returns = self.operator.schema.returns
        if len(returns) == 1:
            return returns[0]
        index = int(path[1 : path.index("]")]) if path else len(returns)
        return returns[index] if index < len(returns) else None

    def return_path(self, index: int) -> str:
        return "" if len(self.operator.schema.returns) == 1 else f"[{index}]"


class Problem(NamedTuple):
    """`script` fails while it is there. `kind` tells apart the problems of one rule, which shrinking must not mix up.

    It is not reported where a rule in `unless` is, as it would only say the same again.
    """

    rule: str
    message: str
    script: str
    kind: str = ""
    severity: Severity | None = None
    unless: tuple[str, ...] = ()


def is_result(path: str) -> bool:
    return not argument_of(path)


def named(path: str) -> str:
    """A path, for a person."""
    return f"`{path}`" if not is_result(path) else f"result{path}" if path else "the result"


def expression(path: str, args: str = "args", result: str = "result") -> str:
    """A path, for a script."""
    name = argument_of(path)
    return f'{args}["{name}"]{path[len(name) :]}' if name else f"{result}{path}"


def tensors_of(values: Facts) -> dict[str, Facts]:
    return {path: facts for path, facts in values.items() if facts["type"] == "Tensor"}


def strides_differ(first: Facts, second: Facts) -> bool:
    """Where it matters: not in an empty tensor, on an axis of size 1, or where one depends on data."""
    shape = first.get("shape", ())
    if 0 in shape or "stride" not in first or "stride" not in second:
        return False
    steps = zip(shape, first["stride"], second["stride"], strict=False)
    return any(size > 1 and isinstance(theirs, int) and mine != theirs for size, mine, theirs in steps)


def strides_script(first: str, second: str) -> str:
    loop = f"for size, a, b in zip({first}.shape, {first}.stride(), {second}.stride()):\n"
    return loop + "    assert size < 2 or a == b, (a, b)\n"


def equality(first: str, second: str) -> str:
    return f"assert {first} == {second}, ({first}, {second})\n"
