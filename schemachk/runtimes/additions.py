"""Adds the user's own operators to a runtime, as `--with` does."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import replace

from schemachk.domain.exported_symbols import JoinedExports
from schemachk.domain.operators import OperatorSet
from schemachk.domain.requirements import CLASS_PATTERN
from schemachk.domain.runtime import KernelRegistry, Runtime
from schemachk.runtimes import releases
from schemachk.schema.model import namespace_of


def with_operators(runtime: Runtime, extra: Runtime) -> Runtime:
    """`extra` wins where both define an operator. If it is a snapshot, only the user's libraries in it are added."""
    skipped = _built_in_namespaces(extra)
    if extra.executorch and not runtime.executorch:
        skipped |= {"aten"}
    added = {name: group for name, group in extra.operators.definitions.items() if namespace_of(name) not in skipped}

    classes, methods, unlisted_classes = extra.operators.classes, extra.methods, runtime.unlisted_classes
    if classes is None:  # source code shows only the classes that its schemas mention
        texts = " ".join(operator.text for group in added.values() for operator in group)
        classes = frozenset(re.findall(CLASS_PATTERN, texts))
        methods = None if classes else frozenset()
        unlisted_classes |= frozenset(map(namespace_of, added))
    else:
        unlisted_classes |= extra.unlisted_classes - skipped
    classes = frozenset(name for name in classes if _class_namespace(name) not in skipped)

    own, exports = runtime.operators, runtime.exports
    if exports is not None and extra.exports is not None and extra.build is None:
        exports = JoinedExports([exports, extra.exports])
    return replace(
        runtime,
        operators=replace(
            own,
            definitions={**own.definitions, **added},
            classes=None if own.classes is None else own.classes | classes,
            gaps=(*own.gaps, *extra.operators.gaps),
            blind_spots={**own.blind_spots, **extra.operators.blind_spots},
        ),
        methods=None if runtime.methods is None or methods is None else runtime.methods | methods,
        exports=exports,
        unlisted_classes=unlisted_classes,
        executorch=runtime.executorch and _with_kernel_keys(runtime.executorch, extra.executorch, own, added),
    )


def _class_namespace(name: str) -> str:
    return name.rpartition(".")[0].rpartition(".")[2]


def _built_in_namespaces(extra: Runtime) -> frozenset[str]:
    """The namespaces that belong to torch or ExecuTorch itself. Adding them would hide what the runtime lacks."""
    if extra.build is None:
        return frozenset()
    if extra.build.package != "torch":
        return frozenset({"aten", "dim_order_ops", "et_copy"})
    nearest = releases.measured_patch("torch", extra.build.version) or releases.tables("torch").releases[-1]
    operators = releases.load_release("torch", nearest).operators
    return operators.namespaces | {_class_namespace(name) for name in operators.classes or ()}


def _with_kernel_keys(
    registry: KernelRegistry, extra: KernelRegistry | None, own: OperatorSet, added: Container[str]
) -> KernelRegistry:
    """An operator that has no keys has a fallback kernel. It stays limited to its keys only if neither side has one."""
    own_keys = registry.kernel_keys or {}
    added_keys = (extra and extra.kernel_keys) or {}
    keys = {}
    for name in {*own_keys, *added_keys}:
        has_fallback = (name in own and name not in own_keys) or (name in added and name not in added_keys)
        if not has_fallback:
            keys[name] = [*own_keys.get(name, ()), *added_keys.get(name, ())]
    return registry._replace(kernel_keys=keys)
