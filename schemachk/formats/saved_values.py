"""What the weights, attributes and constants of a TorchScript or lite model need. Only their descriptions are read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from schemachk.containers import require_within
from schemachk.containers.pickles import Global, Opaque
from schemachk.domain import features
from schemachk.domain.features import Feature
from schemachk.domain.requirements import MAX_NAME_LENGTH
from schemachk.schema.dtypes import CPP_DTYPE_NAMES, DTYPE_NUMBERS

MAX_KINDS = 10_000

_TENSOR, _TYPE_TAG, _DEVICE = "torch._utils._rebuild_tensor_v2", "torch.jit._pickle.restore_type_tag", "torch.device"
_SPARSE_TENSOR = "torch._utils._rebuild_sparse_tensor"
_PLAIN_TENSOR_ARGUMENTS = 6  # a seventh holds the conjugate and negative flags
_SPARSE_COO = 1
_KNOWN_MAKER = re.compile(
    r"__torch__\..*|list|dict|storage|builtins\.complex|collections\.OrderedDict|torch\.device"
    r"|torch\._utils\._rebuild_(tensor_v2|qtensor|sparse_tensor)|torch\.jit\._pickle\.(build_\w+list|restore_type_tag)"
)
# The first Python name of each dtype.
_DTYPE_NAMES = {number: name for name, number in reversed(DTYPE_NUMBERS.items())}
_STORAGES = {f"torch.{name}Storage": _DTYPE_NAMES[number] for number, name in enumerate(CPP_DTYPE_NAMES)}


class SavedValues(NamedTuple):
    """`dtypes` and `devices` are those of the tensors. `container_types` are those of the lists and dictionaries."""

    dtypes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    container_types: tuple[str, ...] = ()
    enums: tuple[str, ...] = ()


def dtype_name(number: int) -> str:
    return _DTYPE_NAMES.get(number, f"number {number}")


def saved_values(objects: Iterable[Opaque]) -> SavedValues:
    """`objects` is everything that the pickles of a file build."""
    storages, devices, makers, types, enums = set(), set(), set(), set(), set()
    needed = set()
    for made in objects:
        makers.add(made.maker)
        match made.maker, made.arguments:
            case "storage", (_, Global(name), _, str(device), *_):
                storages.add(name)
                devices.add(device)
            case maker, tuple(arguments) if maker == _TENSOR:
                if len(arguments) > _PLAIN_TENSOR_ARGUMENTS:
                    needed.add(features.CONJUGATE_TENSOR)
            case maker, (layout, *_) if maker == _SPARSE_TENSOR:
                needed.add(features.SPARSE_TENSOR if layout == _SPARSE_COO else features.SPARSE_CSR_TENSOR)
            case maker, (_, str(type_)) if maker == _TYPE_TAG:
                types.add(type_)
            case maker, int() | float() | str() if maker.startswith("__torch__."):
                enums.add(maker)
    require_within(sum(map(len, (storages, devices, makers, types))), MAX_KINDS, "kinds of saved value")
    require_within(max(map(len, {*storages, *devices, *makers}), default=0), MAX_NAME_LENGTH, "characters in a name")
    devices = {device.partition(":")[0] for device in devices}
    if "meta" in devices:
        needed.add(features.META_TENSOR)
    needed |= {features.unknown_global(maker) for maker in makers if not _KNOWN_MAKER.fullmatch(maker)}
    dtypes = {_STORAGES.get(name) or name.removeprefix("torch.").removesuffix("Storage").lower() for name in storages}
    return SavedValues(
        tuple(sorted(dtypes)), tuple(sorted(devices)), tuple(sorted(needed)), tuple(sorted(types)), tuple(sorted(enums))
    )


def saved_device(value: object) -> str | None:
    """`cuda:0`, if the decoded value is that `torch.device`."""
    match value:
        case Opaque(maker=maker, arguments=(str(device),)) if maker == _DEVICE:
            return device
    return None
