"""Rules about kernels and custom classes, which apply only if both OLD and NEW list them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set

from schemachk.domain.runtime import Runtime
from schemachk.results.diff import CallFault
from schemachk.rules.changes.change import Change, for_all
from schemachk.rules.changes.replay import BACKWARD, shortest_call
from schemachk.rules.changes.rule_sets import (
    RuntimePair,
    runtime_rules,
)
from schemachk.schema.types import CLASS_PREFIX
from schemachk.text import listing

# Keys such as Autograd or Functionalize have fallbacks, so only the key of a device can leave a call with no kernel.
_BACKEND = re.compile(
    r"(Sparse|SparseCsr|Quantized|Mkldnn|NestedTensor)?(CPU|CUDA|Meta|HIP|MPS|XPU|XLA|HPU|MTIA|Vulkan|PrivateUse\d)"
)
_COMPOSITES = {"CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"}
_ACCELERATOR_KEYS = {"CUDA": "CUDA", "ROCm": "CUDA", "XPU": "XPU"}


def _accelerator_key(runtime: Runtime) -> str | None:
    toolkit = runtime.build and runtime.build.accelerator
    return _ACCELERATOR_KEYS.get(toolkit.partition(" ")[0]) if toolkit else None


def _lost_accelerator(pair: RuntimePair) -> str | None:
    old, new = map(_accelerator_key, pair)
    return old if pair.new.build is not None and old != new else None


def _has_kernel_for(keys: Set[str], backend: str) -> bool:
    """Whether the dispatcher finds a kernel for `backend` among these keys."""
    if backend in keys or "CompositeImplicitAutograd" in keys:
        return True
    if backend.startswith("NestedTensor"):
        return "CompositeImplicitAutogradNestedTensor" in keys
    return "CompositeExplicitAutograd" in keys or (not backend.startswith("Sparse") and bool(_COMPOSITES & keys))


@runtime_rules.rule("kernel-removed", "error")
def kernel_removed(pair: RuntimePair) -> Iterator[Change]:
    """An operator lost its kernel for a device or a layout.

    Calls on that device raise, and others do not notice. Without a Meta kernel it cannot be exported or compiled. A
    kernel that was replaced by a composite one does not count.

    Example:
        demo::crop(Tensor x) -> Tensor    has CPU and CUDA kernels in OLD, and only a CPU kernel in NEW
    """
    new_kernels = dict(pair.new.operators.kernels.items())  # a release would search its table for each name
    for name, before in pair.old.operators.kernels.items():
        after = new_kernels.get(name, before)
        if after is before or before <= after or name not in pair.old.operators:
            continue
        lost = _lost_backends(before, after, pair)
        if not lost:
            continue
        call = shortest_call(pair.old.operators.definitions[name][0].schema)
        faults = for_all(CallFault(call, f"finds no kernel on {listing(lost, 'or')}"), BACKWARD)
        has_kernel = after & _COMPOSITES or any(map(_BACKEND.fullmatch, after))
        # Source code does not show the kernels that other projects register, so only a build proves that none is left.
        is_known = pair.new.build is not None and not _lost_accelerator(pair)
        breaks_every_call = is_known and not has_kernel and lost != ["Meta"]
        yield Change(
            f"no longer has a kernel for {listing(lost, 'or')}",
            "register the kernel again",
            faults=faults if breaks_every_call else {},
            risks=faults,
            operator=name,
            detail=" ".join(lost),
            for_callers="run it on a device that has a kernel",
        )


def _lost_backends(before: Set[str], after: Set[str], pair: RuntimePair) -> list[str]:
    """The dispatch keys of devices that had a kernel and now have none. Those of `backend-removed` are left out."""
    served = {key for key in before - after if _BACKEND.fullmatch(key)}
    if before & _COMPOSITES:
        served |= {"CPU", "Meta", _accelerator_key(pair.new) or "CPU"}
    if accelerator := _lost_accelerator(pair):
        served = {key for key in served if not key.endswith(accelerator)}
    return sorted(key for key in served if not _has_kernel_for(after, key))


@runtime_rules.rule("backend-removed", "warning")
def backend_removed(pair: RuntimePair) -> Iterator[Change]:
    """The new build was made without the old one's accelerator.

    Every kernel for that device is gone at once, so this one finding represents them all.

    Example:
        OLD is a CUDA build of torch, and NEW a CPU build
    """
    if device := _lost_accelerator(pair):
        fault = CallFault(f'torch.ones(1, device="{device.lower()}")', f"finds no {device} kernel")
        yield Change(
            f"the new build has no {device} kernels",
            f"compare with a {device} build, if that is what will run",
            risks=for_all(fault, BACKWARD),
            detail=device,
        )


@runtime_rules.rule("class-removed", "error")
def class_removed(pair: RuntimePair) -> Iterator[Change]:
    """A custom class is gone.

    A saved model that holds an object of it, such as packed weights, fails to load.

    Example:
        __torch__.torch.classes.xnnpack.Conv2dOpContext    is registered in OLD, and not in NEW
    """
    old, new = pair.old.operators.classes, pair.new.operators.classes
    if old is None or new is None:
        return
    for name in sorted(old - new):
        short = name.removeprefix(CLASS_PREFIX)
        audiences = (audience for audience in BACKWARD if audience[1] != "executorch")
        yield Change(
            "this custom class was removed",
            "keep it registered",
            faults=for_all(CallFault(f"torch.classes.{short}", "finds no class"), audiences),
            operator=short.replace(".", "::", 1),
            for_callers="stop using it",
        )
