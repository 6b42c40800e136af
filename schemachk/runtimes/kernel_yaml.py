"""An ExecuTorch runtime that is described by its kernel YAML.

These files give only the names of operators. Schemas and primitives come from the newest bundled ExecuTorch,
and from the torch that it pins.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from schemachk.domain.executorch import DTYPES, READABLE_PROGRAM, TensorForm, kernel_key
from schemachk.domain.operators import Operator, OperatorSet, group_by_name, printed_operator
from schemachk.domain.runtime import KernelRegistry, Runtime, Versions
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.runtimes import releases

MAX_KERNEL_KEYS = 100_000


def read_kernel_yaml(data: object, path: str, is_named: bool) -> Runtime | None:
    """The runtime that a YAML file describes, or None for YAML of another kind.

    torch's own YAML has `func:` entries too. So a file with nothing else counts only if `is_named` is true, which means
    that it has one of ExecuTorch's file names.
    """
    entries = [entry for entry in data if isinstance(entry, dict)] if isinstance(data, list) else []
    if any("op" in entry or "kernels" in entry or (is_named and "func" in entry) for entry in entries):
        return _read_kernel_list(entries, path)
    return None


def _read_kernel_list(entries: list[dict[str, Any]], path: str) -> Runtime:
    """Read `functions.yaml` or `custom_ops.yaml`. A name without a namespace is in `aten`."""
    operators, keys, total = [], {}, 0
    for entry in entries:
        text = entry.get("op") or entry.get("func")
        if not isinstance(text, str):
            raise InputError("has an entry with neither `op:` nor `func:`", Location(path))
        location = Location(path, getattr(text, "line", None))
        text = text.strip() if "::" in text.partition("(")[0] else f"aten::{text.strip()}"
        if "op" in entry:
            operators.append(operator_named(text, location))
        else:
            operators.append(printed_operator(str(Operator("", text, location).schema), location))
        name = operators[-1].name
        try:
            kernels = [kernel.get("arg_meta") for kernel in entry.get("kernels") or ()]
            if kernels and all(isinstance(meta, dict) for meta in kernels):
                total += sum(prod(map(len, _dtype_choices(entry, meta).values())) for meta in kernels)
                if total > MAX_KERNEL_KEYS:
                    raise InputError(f"is over the limit of {MAX_KERNEL_KEYS:,} kernel keys", location)
                keys[name] = [key for meta in kernels for key in _keys(entry, meta)]
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"the kernels of `{name}` are malformed, or use an undefined alias", location) from None
    return executorch_runtime(OperatorSet(group_by_name(operators)), newest_release()[1]._replace(kernel_keys=keys))


def _dtype_choices(entry: dict[str, Any], meta: dict[str, Any]) -> dict[str, list[str]]:
    return {alias: entry["type_alias"][alias] for alias, _ in meta.values()}


def _keys(entry: dict[str, Any], meta: dict[str, Any]) -> Iterator[str]:
    """Every kernel key that `arg_meta` allows. Arguments that share a type alias always have the same dtype."""
    choices = _dtype_choices(entry, meta)
    for chosen in product(*choices.values()):
        dtypes = dict(zip(choices, map(DTYPES.index, chosen), strict=True))
        orders = entry["dim_order_alias"]
        yield kernel_key(TensorForm(dtypes[alias], tuple(map(int, orders[order]))) for alias, order in meta.values())


def executorch_runtime(operators: OperatorSet, registry: KernelRegistry) -> Runtime:
    loaders = {"executorch": {"program_version": Versions(READABLE_PROGRAM, READABLE_PROGRAM)}}
    return Runtime(operators, loaders, executorch=registry)


def newest_release() -> tuple[OperatorSet, KernelRegistry]:
    runtime = releases.load_release("executorch", releases.tables("executorch").releases[-1])
    assert runtime.executorch is not None
    return runtime.operators, runtime.executorch._replace(backends=None, checks_argument_counts=None)


def operator_named(name: str, location: Location) -> Operator:
    """The operator with its bundled schema. If there is none, it gets a schema that accepts any arguments."""
    bundled, registry = newest_release()
    known = bundled.definitions.get(name)
    if not known:
        known = releases.load_release("torch", str(registry.torch)).operators.definitions.get(name)
    return Operator(str(name), known[0].text if known else f"{name}(...) -> ...", location)
