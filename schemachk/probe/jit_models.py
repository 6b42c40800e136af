"""The smallest TorchScript and lite interpreter models, written without torch's compiler, which 2.16 lacks."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .trials import zipped

# A pickled object of the class `__torch__.M`, with no attributes.
_EMPTY_OBJECT = b"\x80\x02c__torch__\nM\n)\x81}b."
_SOURCE = """\
class M(Module):
  __parameters__ = []
  __buffers__ = []
  def forward(self: __torch__.M, x: {}) -> int:
    {}
    return 0
"""


class Pickled(bytes):
    """Pickle opcodes that leave one value on the stack."""


def pickled(value: object) -> Pickled:
    """Tuples may hold values that are `Pickled` already."""
    if isinstance(value, Pickled):
        return value
    if isinstance(value, tuple):
        return Pickled(b"(" + b"".join(map(pickled, value)) + b"t")
    if isinstance(value, dict):  # Python writes a single item with an opcode that torch does not read
        return Pickled(b"}(" + b"".join(pickled(part) for item in value.items() for part in item) + b"u")
    return Pickled(pickle.dumps(value, protocol=2)[2:-1])


def pickled_global(name: str) -> Pickled:
    module, _, attribute = name.rpartition(".")
    return Pickled(f"c{module}\n{attribute}\n".encode())


def pickled_call(name: str, argument: object) -> Pickled:
    return Pickled(pickled_global(name) + pickled(argument) + pickle.REDUCE)


def _members(operator_version: int) -> dict[str, Any]:
    return {"version": f"{operator_version}\n", "data.pkl": _EMPTY_OBJECT, "constants.pkl": pickle.dumps((), 2)}


def load_script(operator_version: int = 3, type_: str = "Tensor", statement: str = "pass") -> None:
    torch.jit.load(zipped({**_members(operator_version), "code/__torch__.py": _SOURCE.format(type_, statement)}))


def load_lite(
    bytecode_version: int = 4,
    operator_version: int = 3,
    instructions: Sequence[tuple[str, int, int]] = (),
    operators: Sequence[tuple[str, str]] = (),
    constants: Sequence[object] = (),
    types: Sequence[str] = (),
    argument: str = "Tensor",
    other_members: Mapping[str, bytes] = {},
) -> Any:
    """A model whose `forward` takes one `argument`, keeps it in register 2, and then runs `instructions`."""
    code = (
        ("instructions", (("STOREN", 1, 2), *instructions, ("RET", 0, 0))),
        ("operators", tuple(operators)),
        ("constants", tuple(constants)),
        ("types", tuple(types)),
        ("register_size", 2),
    )
    parameters = tuple(
        (("name", name), ("type", type_), ("default_value", None))
        for name, type_ in (("self", "__torch__.M"), ("x", argument))
    )
    function = ("__torch__.M.forward", code, (("arguments", parameters), ("returns", ())))
    members = {**_members(operator_version), "bytecode.pkl": b"\x80\x02" + pickled((bytecode_version, function)) + b"."}
    members.update(other_members)
    return torch._C._load_for_lite_interpreter_from_buffer(zipped(members).getvalue(), None)
