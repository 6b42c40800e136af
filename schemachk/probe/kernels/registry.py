"""What the dispatcher knows of an operator."""

from __future__ import annotations

import os
import re
import sys
from functools import lru_cache
from typing import Any

import torch

from ..describe import exact_text, kernels
from .devices import device_of_key

_REGISTRATION = re.compile(r"registered at (.+?):(\d+)")
# torch infers a signature for a compiled kernel, and prints `(none)` for a Python one.
_COMPILED = re.compile(r"^(?:CPU|CUDA|Composite\w+)(?:\[alias\])?: .* :: \(.*\) -> ", re.MULTILINE)


def names() -> list[str]:
    """The operators of the dispatcher. The operators of the TorchScript interpreter have no kernels to compare."""
    known = {f"{schema.name}.{schema.overload_name}".rstrip(".") for schema in torch._C._jit_get_all_schemas()}
    return sorted(known.intersection(torch._C._dispatch_get_all_op_names()))


@lru_cache(maxsize=None)
def find(name: str) -> Any:
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    space = getattr(torch.ops, namespace)
    # Fake kernels are looked up by identity, so a second packet is made only where an attribute hides the first.
    packet = getattr(space, base)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        packet = space.__getattr__(base)
    return getattr(packet, overload or "default")


@lru_cache(maxsize=None)
def written_arguments(name: str) -> list[str]:
    arguments = find(name)._schema.arguments
    return [argument.name for argument in arguments if argument.alias_info and argument.alias_info.is_write]


def describe(name: str) -> dict[str, Any]:
    operator, dump = find(name), torch._C._dispatch_dump(name)
    keys = kernels(name) or []
    base = name.partition(".")[0]
    # `add_` and `add_out` have the functional operator `add`, and `__iand__` has `__and__`.
    functional = re.sub(r"::__i(\w+__)$", r"::__\1", base) if base.endswith("__") else re.sub("_(out)?$", "", base)
    return {
        "schema": exact_text(operator._schema),
        "related_schemas": [exact_text(schema) for schema in torch._C._jit_get_schemas_for_operator(functional)],
        "keys": keys,
        "devices": [device for key, device in device_of_key().items() if key in keys or f"Autograd{key}" in keys],
        "tags": [tag.name for tag in operator.tags],
        "is_compiled": bool(_COMPILED.search(dump)),
        "has_fakes_in_namespace": _has_fakes(name.partition("::")[0]),
        "registrations": [(file, int(line)) for file, line in _REGISTRATION.findall(_fake_source(name) + dump)],
    }


def is_defined_by_torch(name: str) -> bool:
    """Parts of torch define operators when they are imported, and a library may well import one."""
    definition = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).get(name)
    if definition is not None:
        return str(getattr(definition._init_fn, "__module__", "")).startswith("torch.")
    registration = _REGISTRATION.search(torch._C._dispatch_dump(name))
    inside = registration[1].partition(os.path.join(os.path.dirname(torch.__file__), ""))[2] if registration else ""
    # These define operators on behalf of their callers.
    return bool(inside) and not inside.startswith(("library.py", "_library", "_custom_op"))


def devices_with_kernels(names: list[str], devices: list[str]) -> list[str]:
    """The devices, among those given, on which any of these operators can run."""
    tables = [set(kernels(name) or ()) for name in names]
    keys = {key.replace("Autograd", "") for table in tables for key in table}
    if any(key.startswith("Composite") for key in keys) or any(table - {"Meta"} == {"Autograd"} for table in tables):
        return devices
    return [device for key, device in device_of_key().items() if key in keys and device in devices]


@lru_cache(maxsize=None)
def has_own_fake(name: str) -> bool:
    """Whether it has a Meta kernel that fake tensors run as it is. For some of torch's operators they do more."""
    return "Meta" in (kernels(name) or ()) and not name.startswith(("aten::", "prims::"))


@lru_cache(maxsize=None)
def _has_fakes(namespace: str) -> bool:
    members = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith(f"{namespace}::"))
    return any("Meta" in (kernels(name) or ()) for name in members)


def _fake_source(name: str) -> str:
    try:
        return f"registered at {torch._library.simple_registry.singleton.find(name).fake_impl.kernel.source}\n"
    except AttributeError:
        return ""
