"""Adds the user's own operators to a runtime."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from schemachk.domain.exported_symbols import JoinedExports
from schemachk.domain.operators import OperatorSet
from schemachk.domain.requirements import CLASS_PATTERN
from schemachk.domain.runtime import KernelRegistry, Runtime
from schemachk.runtimes import releases
from schemachk.schema.model import namespace_of


def with_operators(runtime: Runtime, extra: Runtime) -> Runtime:
    """`extra` wins where both define an operator. From a snapshot, only what was loaded into it is taken."""
    stock = _stock_namespaces(extra) | ({"aten"} if extra.executorch and not runtime.executorch else set())
    added = {name: group for name, group in extra.operators.definitions.items() if namespace_of(name) not in stock}
    classes, methods, unlisted = extra.operators.classes, extra.methods, set(runtime.unlisted_classes)
    if classes is None:  # a source shows only the classes that its schemas name
        texts = " ".join(operator.text for group in added.values() for operator in group)
        classes = frozenset(re.findall(CLASS_PATTERN, texts))
        methods = None if classes else frozenset()
        unlisted |= set(map(namespace_of, added))
    classes = frozenset(name for name in classes if _class_namespace(name) not in stock)
    own, exports = runtime.operators, runtime.exports
    if exports is not None and extra.exports is not None and extra.build is None:
        exports = JoinedExports([exports, extra.exports])
    return replace(
        runtime,
        operators=OperatorSet(
            {**own.definitions, **added},
            own.kernels,
            None if own.classes is None else own.classes | classes,
            (*own.gaps, *extra.operators.gaps),
            {**own.blind_spots, **extra.operators.blind_spots},
        ),
        methods=None if runtime.methods is None or methods is None else runtime.methods | methods,
        exports=exports,
        unlisted_classes=frozenset(unlisted),
        executorch=runtime.executorch and _with_kernels(runtime.executorch, extra.executorch, own, added),
    )


def _class_namespace(name: str) -> str:
    return name.rpartition(".")[0].rpartition(".")[2]


def _stock_namespaces(extra: Runtime) -> frozenset[str]:
    """Another build's own operators and classes must not stand in for those that the runtime lacks."""
    if extra.build is None:
        return frozenset()
    if extra.build.package != "torch":
        return frozenset({"aten", "dim_order_ops", "et_copy"})
    nearest = releases.measured_patch("torch", extra.build.version) or releases.tables("torch").releases[-1]
    operators = releases.load_release("torch", nearest).operators
    return operators.namespaces | {_class_namespace(name) for name in operators.classes or ()}


def _with_kernels(
    registry: KernelRegistry, extra: KernelRegistry | None, own: OperatorSet, added: Mapping[str, object]
) -> KernelRegistry:
    """An operator keeps its keys only if neither side has a fallback kernel for it."""
    mine, theirs = registry.kernel_keys or {}, (extra and extra.kernel_keys) or {}
    keys = {
        name: [*mine.get(name, ()), *theirs.get(name, ())]
        for name in {*mine, *theirs}
        if (name in mine or name not in own) and (name in theirs or name not in added)
    }
    return registry._replace(kernel_keys=keys)
