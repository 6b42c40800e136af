"""Saves small models with the real torch, and asks schemachk about them."""

import io
import json
import runpy
import warnings
import zipfile
from contextlib import contextmanager
from functools import cache

import torch

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.domain.operators import OperatorSet, group_by_name, printed_operator
from schemachk.domain.runtime import Runtime
from tests.support import FIXTURES

LITE, MODELS = FIXTURES / "lite", FIXTURES / "models"
REAL_MODELS = runpy.run_path(str(MODELS / "real_models.py"), run_name="real_models")
Calling = REAL_MODELS["Calling"]
X = torch.arange(16.0).reshape(1, 1, 4, 4) / 8 + torch.eye(4)

runtime = cache(RuntimeCompatibilityInfo.get)


def schemas(*texts):
    return RuntimeCompatibilityInfo(Runtime.bare(OperatorSet(group_by_name(map(printed_operator, texts)))))


def judged(model, on="torch@2.13", adding=(), built_with=()):
    """`on` is a SOURCE or a runtime. The others are schemas."""
    target = on if isinstance(on, RuntimeCompatibilityInfo) else runtime(on)
    target = target.adding(schemas(*adding)) if adding else target
    return is_compatible(target, ModelCompatibilityInfo.get(model), schemas(*built_with) if built_with else None)


def causes(result):
    """The rule and operator of each finding that is more than a note."""
    return [(finding.rule, finding.operator) for finding in result.findings if finding.severity != "info"]


def edited(source, **fields):
    """The runtime, with these fields of its snapshot replaced."""
    return RuntimeCompatibilityInfo.from_json(json.dumps({**json.loads(runtime(source).to_json()), **fields}))


def script(source):
    """A module with these methods, which are compiled from text."""
    module = torch.jit.script(type("Holder", (torch.nn.Module,), {"__module__": "holders"})())
    module.define(source)
    return module


def as_torchscript(module):
    return module.save_to_buffer()


def as_lite(module, version=8):
    data = module._save_to_buffer_for_lite_interpreter(_use_flatbuffer=version == 9)
    return data if version >= 8 else torch._C._backport_for_mobile_from_buffer_to_buffer(data, version)


def as_export(function, functionalize=False):
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.export.export(Calling(function), (X,))
        torch.export.save(program.run_decompositions({}) if functionalize else program, buffer)
    return buffer.getvalue()


def load_lite(data):
    return torch._C._load_for_lite_interpreter_from_buffer(data, None)


def run_export(data):
    return torch.export.load(io.BytesIO(data)).module()(X)


def rezipped(data, ending, edit, compression=zipfile.ZIP_STORED):
    """The archive, with `edit` applied to each member whose name has that ending. An edit to None removes it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w", compression) as new:
        for name in old.namelist():
            content = edit(old.read(name)) if name.endswith(ending) else old.read(name)
            if content is not None:
                new.writestr(name, content)
    return buffer.getvalue()


@contextmanager
def library(schema, kernel):
    """Defines one operator in torch for the length of the block."""
    namespace, _, rest = schema.partition("::")
    with torch.library._scoped_library(namespace, "FRAGMENT") as scoped:
        scoped.define(rest)
        scoped.impl(rest.partition("(")[0], kernel, "CompositeExplicitAutograd")
        yield


def calling(schema, call, save=as_lite):
    """A model with one statement, saved while `schema` was defined. It returns `x`, and so does the operator."""
    with library(schema, lambda x, *_, **__: x):
        return save(script(f"def forward(self, x):\n    {call}\n    return x\n"))
