"""Edits saved models, as if another release had written them, and tries them on the real loaders."""

import io
import json
import pickle
import zipfile

import torch

from schemachk import ModelCompatibilityInfo
from tests.saving import LITE, MODELS, X, edited, load_lite, rezipped, run_export, runtime

# Lite interpreter

PLAIN_LITE = (LITE / "attention.ptl").read_bytes()


RETURN_ARGUMENT = (("STORE", 1, 0), ("MOVE", 1, 0), ("RET", 0, 0))


def with_program(types=(), signature=(), version=8, instructions=RETURN_ARGUMENT, constants=(), name="forward"):
    """A lite model with one function, which has these tables."""
    code = (("instructions", instructions), ("operators", ()), ("constants", constants), ("types", types))
    arguments = tuple((("name", "x"), ("type", type_), ("default_value", None)) for type_ in signature)
    function = (f"__torch__.M.{name}", (*code, ("register_size", 1)), (("arguments", arguments), ("returns", ())))
    return rezipped(PLAIN_LITE, "bytecode.pkl", lambda _: pickle.dumps((version, function), protocol=2))


def lite_loads(data):
    try:
        load_lite(data)
    except RuntimeError:
        return False
    return True


# TorchScript

PLAIN_TORCHSCRIPT = (MODELS / "squeeze_dims.pt").read_bytes()
PARAMETERS = (
    "x: Tensor, i: int, f: float, b: bool, s: str, n: number, ints: List[int], floats: List[float], "
    "xs: List[Tensor], maybe: Optional[int], pair: Tuple[int, int], table: Dict[str, Tensor]"
)
VALUES = [parameter.partition(":")[0].strip() for parameter in PARAMETERS.split(", ") if ":" in parameter] + ["None"]


def with_body(*lines):
    """A saved model with this code, as if another release had written it."""
    head = "class PlaceholderModule(Module):\n  __parameters__ = []\n  __buffers__ = []\n  training : bool\n"
    head += f"  def forward(self: __torch__.PlaceholderModule, {PARAMETERS}) -> NoneType:\n"
    return rezipped(
        PLAIN_TORCHSCRIPT, ".py", lambda _: head + "".join(f"    {line}\n" for line in (*lines, "return None"))
    )


def torchscript_loads(data):
    try:
        torch.jit.load(io.BytesIO(data))
    except RuntimeError:
        return False
    return True


# torch.export

NET = (MODELS / "net_2.13.pt2").read_bytes()


def with_json(data, edit):
    def rewrite(text):
        program = json.loads(text)
        edit(program)
        return json.dumps(program)

    return rezipped(data, ("model.json", "program.json"), rewrite, zipfile.ZIP_DEFLATED)


def first_node(program):
    return program["graph_module"]["graph"]["nodes"][0]


def export_outcome(data, expected):
    try:
        return "same" if torch.equal(run_export(data), expected) else "differs"
    except Exception:
        return "raises"


def with_export_loader(source="torch@2.13", **fields):
    return edited(source, export={**runtime(source).runtime.export._asdict(), **fields})


# ExecuTorch

ADD = (MODELS / "add.pte").read_bytes()
EXECUTORCH = "executorch@1.4"
DELEGATED = MODELS / "gelu_xnnpack.pte"
NEWEST_NODE = ModelCompatibilityInfo.get(DELEGATED).requirements.methods[0].xnnpack_nodes
OTHER_BACKEND = DELEGATED.read_bytes().replace(b"XnnpackBackend", b"AnotherBackend")


def executorch_runs(data):
    from executorch.extension.pybindings.portable_lib import _load_for_executorch_from_buffer

    try:
        _load_for_executorch_from_buffer(data).forward([X])
    except RuntimeError:
        return False
    return True


def replaced(data, old, new):
    assert data.count(old) == 1
    return data.replace(old, new)


def with_registry(**fields):
    return edited(EXECUTORCH, executorch={**runtime(EXECUTORCH).runtime.executorch._asdict(), **fields})


# Runtimes


def loading_bytecode_up_to(highest):
    """A runtime that has no flatbuffer loader, and loads no bytecode above this version."""
    loaders = {"lite-zip": {"bytecode_version": {"lowest": 4, "highest": highest}}, "lite-flatbuffer": None}
    return edited("torch@2.13", loaders=loaders)
