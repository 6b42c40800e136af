"""Writes the script that shows a finding. It needs only torch and the user's library."""

from __future__ import annotations

import os
import re
import sys

from schemachk.conform.run.library import LibraryUnderTest
from schemachk.domain.kernels.observations import Observation
from schemachk.domain.kernels.recipe_source import source_items
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.scripts import is_python_name, operator_expression

_MODULES = ("contextlib", "ctypes", "faulthandler", "mmap", "os", "resource", "runpy", "sys", "tempfile")
_FROM_TORCH = {
    "aot_function": "from functorch.compile import aot_function, nop",
    "FakeTensorMode": "from torch._subclasses.fake_tensor import FakeTensorMode",
    "ShapeEnv": "from torch.fx.experimental.symbolic_shapes import ShapeEnv",
    "tree_leaves": "from torch.utils._pytree import tree_leaves",
    "tree_map_only": "from torch.utils._pytree import tree_map_only",
}
_FULL_PRECISION = (
    'torch.set_float32_matmul_precision("highest")  # no TF32',
    "torch.backends.cudnn.allow_tf32 = False",
    'os.environ["TRITON_F32_DEFAULT"] = "ieee"',
)
_WIDTH = 76


def write_repro(library: LibraryUnderTest, trial: Trial[Observation], check: str) -> str:
    """`check` is the end of the script, which the rule wrote."""
    device = trial.device
    items = source_items(trial.arguments, device)
    entries = ", ".join(items)
    if len(entries) > _WIDTH - len("return {}"):
        entries = "\n" + "".join(f"        {item},\n" for item in items) + "    "
    has_device = device != "cpu" or re.search(r"(?<!\")\bdevice\b", entries)
    parameters = [f'device="{device}"'] if has_device else []
    seed = str(trial.call.seed)
    if "inputs(seed=" in check:
        parameters.append(f"seed={seed}")
        seed = "seed"
    body = "\n".join(
        [
            *loading_lines(library, needs_examples="EXAMPLES" in entries),
            *(_FULL_PRECISION if device == "cuda" else ()),
            f"op = {operator_expression(trial.operator.name)}\n",
            f"def inputs({', '.join(parameters)}):\n    torch.manual_seed({seed})\n    return {{{entries}}}\n",
            check,
        ]
    )
    modules = [module for module in _MODULES if re.search(rf"(?<![\w/'\"]){module}\.", body)]
    imports = [f"import {', '.join([*modules, 'torch'])}", *(row for name, row in _FROM_TORCH.items() if name in check)]
    return "\n".join([*imports, body])


def loading_lines(library: LibraryUnderTest, needs_examples: bool = False) -> list[str]:
    loading = [
        [*map(_add_to_path, library.folders)],
        *map(_load_library, library.libraries),
        *map(_import, library.imports),
    ]
    rows = list(dict.fromkeys(row for rows in loading for row in rows))
    if needs_examples or not (library.imports or library.libraries):
        rows += [row for number, path in enumerate(library.example_files) for row in _read_examples(path, number)]
    return rows


def _load_library(path: str) -> list[str]:
    return [f"torch.ops.load_library({os.path.abspath(path)!r})"]


def _add_to_path(folder: str) -> str:
    return f"sys.path.insert(0, {os.path.abspath(folder)!r})"


def _import(module: str) -> list[str]:
    if not module.endswith(".py"):
        top = module.partition(".")[0]
        is_plain = all(map(is_python_name, module.split(".")))
        statement = f"import {module}" if is_plain else f"__import__({module!r})"
        is_local = os.path.isdir(top) or os.path.isfile(f"{top}.py")
        return [_add_to_path("."), statement] if is_local else [statement]
    folder, name = os.path.split(module.removesuffix(".py"))
    if is_python_name(name) and name not in sys.stdlib_module_names:
        return [_add_to_path(folder), f"import {name}"]
    # The result is kept, because a `Library` that is collected takes its operators with it.
    return [_add_to_path(folder), f"sys.modules[{name + ' '!r}] = runpy.run_path({os.path.abspath(module)!r})"]


def _read_examples(path: str, number: int) -> list[str]:
    return [
        _add_to_path(os.path.dirname(path)),
        "torch.manual_seed(0)",
        f"examples{number or ''} = runpy.run_path({os.path.abspath(path)!r})",
        f'EXAMPLES = [*EXAMPLES, *examples{number}["EXAMPLES"]]' if number else 'EXAMPLES = examples["EXAMPLES"]',
    ]
