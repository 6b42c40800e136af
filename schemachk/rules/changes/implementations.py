"""Rules about kernels and custom classes, which apply only where both sides know them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from schemachk.domain.runtime import Runtime
from schemachk.rule import RuleSet
from schemachk.rules.changes.calls import Fault, plainest_call
from schemachk.rules.changes.change import BACKWARD, Change, for_all
from schemachk.schema.types import CLASS_PREFIX
from schemachk.text import listing


class RuntimePair(NamedTuple):
    old: Runtime
    new: Runtime


implementations: RuleSet[RuntimePair, Change] = RuleSet("diff")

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


def _serves(keys: Set[str], backend: str) -> bool:
    if backend in keys or "CompositeImplicitAutograd" in keys:
        return True
    if backend.startswith("NestedTensor"):
        return "CompositeImplicitAutogradNestedTensor" in keys
    return "CompositeExplicitAutograd" in keys or (not backend.startswith("Sparse") and bool(_COMPOSITES & keys))


@implementations.rule("kernel-removed", "error")
def kernel_removed(pair: RuntimePair) -> Iterator[Change]:
    """An operator lost its kernel for a device or a layout.

    Calls on that device raise, and others do not notice. Without a Meta kernel it cannot be exported or compiled. A
    kernel that a composite one replaced is not lost.

    Example:
        demo::crop(Tensor x) -> Tensor    has CPU and CUDA kernels in OLD, and only a CPU kernel in NEW
    """
    new_kernels = pair.new.operators.kernels
    absent = _lost_accelerator(pair)
    usual = {"CPU", "Meta", _accelerator_key(pair.new) or "CPU"}
    for name, before in pair.old.operators.kernels.items():
        after = new_kernels.get(name, before)
        if after is before or before <= after:
            continue
        served = {key for key in before - after if _BACKEND.fullmatch(key)} | (usual if before & _COMPOSITES else set())
        lost = sorted(key for key in served if not _serves(after, key) and not (absent and key.endswith(absent)))
        if lost and name in pair.old.operators:
            call = plainest_call(pair.old.operators.definitions[name][0].schema)
            faults = for_all(Fault(call, f"finds no kernel on {listing(lost, 'or')}"), BACKWARD)
            is_total = not after & _COMPOSITES and not any(map(_BACKEND.fullmatch, after)) and not absent
            yield Change(
                f"no longer has a kernel for {listing(lost, 'or')}",
                "register the kernel again, or run the operator on a device that has one",
                faults=faults if is_total and lost != ["Meta"] else {},
                risks=faults,
                operator=name,
            )


@implementations.rule("backend-removed", "error")
def backend_removed(pair: RuntimePair) -> Iterator[Change]:
    """The new build was made without the old one's accelerator.

    Every kernel for that device is gone at once, so this one finding stands for them all.

    Example:
        OLD is a CUDA build of torch, and NEW a CPU build
    """
    if device := _lost_accelerator(pair):
        fault = Fault(f'torch.ones(1, device="{device.lower()}")', f"finds no {device} kernel")
        yield Change(
            f"the new build has no {device} kernels",
            f"compare with a {device} build, if that is what will run",
            risks=for_all(fault, BACKWARD),
        )


@implementations.rule("class-removed", "error")
def class_removed(pair: RuntimePair) -> Iterator[Change]:
    """A custom class is gone.

    A saved model that holds an object of it, such as packed weights, fails to load.

    Example:
        __torch__.torch.classes.xnnpack.Conv2dOpContext    is registered in OLD, and not in NEW
    """
    old, new = pair.old.operators.classes, pair.new.operators.classes
    for name in sorted(old - new) if old is not None and new is not None else ():
        short = name.removeprefix(CLASS_PREFIX)
        audiences = (audience for audience in BACKWARD if audience[1] != "executorch")
        yield Change(
            "this custom class was removed",
            "keep it registered, or save the models again without it",
            faults=for_all(Fault(f"torch.classes.{short}", "finds no class"), audiences),
            operator=short.replace(".", "::", 1),
        )
