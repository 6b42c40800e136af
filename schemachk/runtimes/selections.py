"""Runtimes that are described only by the names of their operators, as a selective build's input is.

PyTorch Mobile and ExecuTorch share the format of `selected_operators.yaml`. The names tell which one a list is for.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from schemachk.domain.operators import Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.runtime import Runtime
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.runtimes import releases
from schemachk.runtimes.kernel_yaml import executorch_runtime, newest_release, operator_named
from schemachk.schema.model import base_name_of, namespace_of

MAX_NAMES = 100_000

_NAME = re.compile(r"\w+::\w+(\.\w+)?")
_YAML_KEYS = {"include_all_operators", "operators", "et_kernel_metadata"}
_EXECUTORCH_NAMESPACES = ("executorch_prim", "dim_order_ops")
_TORCH_NAMESPACES = ("prim", "quantized", "prepacked")
_OUT_OVERLOAD = re.compile(r".*\.(\w+_)?out")


class Selection(NamedTuple):
    """The operators that a build keeps. A name in `with_all_overloads` represents all that share its base name.

    The last three fields are only for ExecuTorch. `kernel_keys` has the dtypes and dim orders that are kept for each
    operator, unless all are. `backends` is None if the source does not list them.
    """

    path: str
    names: Sequence[str]
    with_all_overloads: frozenset[str] = frozenset()
    includes_everything: bool = False
    is_for_executorch: bool = False
    kernel_keys: Mapping[str, Sequence[str]] = {}
    backends: Mapping[str, bool] | None = None


def selection_in_text(text: str, path: str) -> Selection | None:
    """Names with spaces, commas or line ends between them, or as a JSON list. None for any other text."""
    return selection_of_names(re.findall(r"""[^\s,"'\[\]]+""", re.sub(r"#.*|^\s*- ", "", text, flags=re.M)), path)


def selection_in_yaml(data: object, path: str) -> Selection | None:
    """`selected_operators.yaml`, or a list of names. None for YAML of another kind."""
    if isinstance(data, list):
        return selection_of_names(data, path)
    if not isinstance(data, dict) or _YAML_KEYS.isdisjoint(data):
        return None
    entries, metadata = (data.get(key) or {} for key in ("operators", "et_kernel_metadata"))
    if not (isinstance(entries, dict) and isinstance(metadata, dict)):
        raise InputError("`operators` and `et_kernel_metadata` must be mappings, by operator", Location(path))
    names = _checked(list({**metadata, **entries}), path)
    includes_everything = _is_true(data.get("include_all_operators"))
    if not (names or includes_everything):
        raise InputError("has no operators", Location(path))
    wide = [name for name, entry in entries.items() if _is_true(_get(entry, "include_all_overloads"))]
    keys = {
        name: list(map(str, keys))
        for name, keys in metadata.items()
        if isinstance(keys, list) and "default" not in keys
    }
    is_for_executorch = bool(metadata) or _are_executorch_names(names)
    all_overloads = frozenset(name for name in wide if "." not in name)
    return Selection(path, names, all_overloads, includes_everything, is_for_executorch, keys)


def selection_of_names(items: Sequence[object], path: str) -> Selection | None:
    """None unless the first item is a name. A list in which no name has an overload selects every overload."""
    if not items or not isinstance(items[0], str) or not _NAME.fullmatch(items[0]):
        return None
    if any("(" in item for item in items if isinstance(item, str)):
        return None  # schemas
    names = _checked(items, path)
    all_overloads = frozenset(() if any("." in name for name in names) else names)
    return Selection(path, names, all_overloads, is_for_executorch=_are_executorch_names(names))


def _checked(items: Sequence[object], path: str) -> list[str]:
    if len(items) > MAX_NAMES:
        raise InputError(f"is over the limit of {MAX_NAMES:,} operators", Location(path))
    for item in items:
        if not isinstance(item, str) or not _NAME.fullmatch(item):
            message = f"`{str(item)[:80]}` is not the name of an operator, such as `aten::add.Tensor`"
            raise InputError(message, _location(item, path))
    return [item for item in items if isinstance(item, str)]


def _are_executorch_names(names: Sequence[str]) -> bool:
    """ExecuTorch has only the `out` variants of ATen's operators, and a few primitives."""
    namespaces = set(map(namespace_of, names))
    if not namespaces.isdisjoint(_EXECUTORCH_NAMESPACES):
        return True
    operators, registry = newest_release()
    known = {*operators.definitions, *registry.primitives}
    return (
        namespaces.isdisjoint(_TORCH_NAMESPACES)
        and any("." in name for name in names)
        and all(name in known or _OUT_OVERLOAD.fullmatch(name) for name in names if "." in name)
    )


def runtime_of(selection: Selection) -> Runtime:
    """A list does not name its release. For ExecuTorch the newest is assumed, and for torch no schema is."""
    gaps: tuple[Gap, ...] = ()
    if selection.includes_everything:
        gaps = (Gap(Location(selection.path), "it selects every operator of its libraries, and does not name them"),)
    edge_operators, registry = newest_release()
    if selection.is_for_executorch:
        operators = OperatorSet(group_by_name(_executorch_operators(selection)), gaps=gaps)
        registry = registry._replace(selected_keys=selection.kernel_keys, backends=selection.backends)
        return executorch_runtime(operators, registry._replace(xnnpack_nodes=None))
    definitions = group_by_name(_torch_operators(selection))
    if any("." in name for name in selection.names):
        return Runtime(OperatorSet(definitions, gaps=gaps), is_selective_build=True)
    # Names without overloads fit both packages, so this runtime is of neither, and can be asked about both.
    definitions |= {name: group for name, group in edge_operators.definitions.items() if keeps(selection, name)}
    return replace(executorch_runtime(OperatorSet(definitions, gaps=gaps), registry), executorch=None)


def _executorch_operators(selection: Selection) -> Iterator[Operator]:
    operators, registry = newest_release()
    if selection.includes_everything:
        yield from operators
    for name in selection.names:
        if name in selection.with_all_overloads:
            yield from operators.overloads(name)
        if name not in registry.primitives:
            yield operator_named(name, _location(name, selection.path))


def _torch_operators(selection: Selection) -> Iterator[Operator]:
    names: Iterable[str] = selection.names
    if selection.includes_everything or selection.with_all_overloads:
        ever_bundled = (text.partition("(")[0] for text in sorted(releases.bundled_schemas()))
        names = [*names, *(name for name in ever_bundled if keeps(selection, name))]
    return (Operator(str(name), f"{name}(...) -> ...", _location(name, selection.path)) for name in names)


def keeps(selection: Selection, name: str) -> bool:
    """Whether the selection has this overload without listing it."""
    return selection.includes_everything or base_name_of(name) in selection.with_all_overloads


def restricted(runtime: Runtime, selection: Selection) -> Runtime:
    """The runtime as a selective build of it would be."""
    listed = set(selection.names)
    kept = {
        name: group for name, group in runtime.operators.definitions.items() if name in listed or keeps(selection, name)
    }
    registry = runtime.executorch and runtime.executorch._replace(
        selected_keys=selection.kernel_keys, backends=selection.backends
    )
    # A build can have operators that the release does not, such as the user's own.
    added = [name for name in selection.names if namespace_of(name) not in runtime.operators.namespaces]
    primitives = registry.primitives if registry else ()
    kept |= group_by_name(Operator(str(name), f"{name}(...) -> ...") for name in added if name not in primitives)
    return replace(
        runtime, operators=replace(runtime.operators, definitions=kept), executorch=registry, is_selective_build=True
    )


def _location(item: object, path: str) -> Location:
    return Location(path, getattr(item, "line", None))


def _get(entry: Any, key: str) -> object:
    return entry.get(key) if isinstance(entry, dict) else None


def _is_true(value: object) -> bool:
    return str(value).lower() == "true"
