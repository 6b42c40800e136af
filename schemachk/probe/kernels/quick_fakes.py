"""Runs a fake kernel on meta tensors where that gives the same as fake tensors, which take twenty times as long."""

from __future__ import annotations

from collections import Counter
from typing import Any

from . import steps
from .calls import Case
from .fakes import meta_like, observe_fake
from .values import describe_value, is_plain, replaced, tensors_in, walk

# The two must agree on this many calls first. After that, one call in `_SAMPLE` still gets both.
_CALLS_TO_TRUST = 16
_SAMPLE = 8

# By operator. The count is below zero if the two ever disagreed.
_agreements: Counter[str] = Counter()


def observe_fake_quickly(case: Case, real_results: dict[str, Any]) -> dict[str, Any]:
    """What `observe_fake` returns. Any call on which meta tensors do not give the real results gets fake tensors."""
    count = _agreements[case.operator]
    quick = _on_meta_tensors(case) if count >= 0 else None
    is_right = quick is not None and _without_storages(quick["results"]) == _without_storages(real_results)
    if quick is not None and is_right and count >= _CALLS_TO_TRUST and count % _SAMPLE:
        _agreements[case.operator] += 1
        return quick
    full = observe_fake(case)
    if quick is not None and full["kind"] == "returned":
        agrees = _without_storages(quick["results"]) == _without_storages(full["results"])
        _agreements[case.operator] = count + 1 if agrees else -1
    elif quick is not None or (full["kind"] == "returned" and not count):
        _agreements[case.operator] = -1
    return full


def _on_meta_tensors(case: Case) -> dict[str, Any] | None:
    """None if the fake kernel raises, or if a tensor is passed twice or is not plain."""
    steps.begin(steps.FAKE)
    given = case.shared_arguments()
    tensors = tensors_in(given).values()
    if not tensors or not all(is_plain(tensor) and tensor.device.type == case.device for tensor in tensors):
        return None
    if len(set(map(id, tensors))) < len(tensors) or any(tensor.is_conj() or tensor.is_neg() for tensor in tensors):
        return None
    arguments = replaced(given, lambda _, tensor: meta_like(tensor))
    inputs = {path: _describe(tensor, case.device) for path, tensor in tensors_in(arguments).items()}
    try:
        result = case.invoke(arguments)
    except (Exception, SystemExit):
        return None
    results = {path: _describe(part, case.device) for path, part in walk(result)}
    return {"kind": "returned", "inputs": inputs, "results": results}


def _describe(value: Any, device: str) -> dict[str, Any]:
    found = describe_value(value)
    if found.get("device") == "meta":
        found.update(device=device, stride=list(value.stride()))
    return found


def _without_storages(results: dict[str, Any]) -> dict[str, Any]:
    return {path: {**value, "storage": None} for path, value in results.items()}
