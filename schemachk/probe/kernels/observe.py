"""Answers one request about one call."""

from __future__ import annotations

import re
import time
from typing import Any, Callable

from . import steps
from .calls import Case, FinishedCall, call_or_refusal, using_threads
from .comparisons import PrecisionComparison, ReferenceComparison, ThreadComparison
from .devices import DeviceError, synchronise
from .errors import describe_error, describe_refusal, means_out_of_memory
from .fakes import observe_fake
from .gradients import observe_autograd_graph, observe_gradients
from .isolation import MEMORY_LIMIT, ends_process, peak_memory
from .memory import MemoryCheck, observe_coverage, observe_guarded, observe_padded
from .quick_fakes import observe_fake_quickly
from .references import observe_reference
from .registry import has_own_fake
from .saved_results import observe_arguments, observe_change, observe_results
from .state import observe_checksums, observe_update
from .traces import observe_trace
from .values import describe_value, walk

_plain_refusals: set[str] = set()


def answer(request: list[Any]) -> dict[str, Any]:
    """Every reply has a `kind`, by which `conform/run/replies.py` reads it."""
    observer, case, options = request
    steps.begin(steps.INPUTS)
    peak = peak_memory()
    try:
        try:
            reply = _OBSERVERS[observer](Case(*case), **options)
        finally:
            # So that no fault is left for the next request, whichever step caused it.
            synchronise()
    except DeviceError as error:
        reply = {"kind": error.kind, "error": error.description}
        if ends_process(reply):
            return reply
    except (Exception, SystemExit) as error:
        reply = {"kind": "not-tried", "error": describe_error(error)}
    # One huge allocation that fails at once is only a refusal. The kernel must really have taken the memory.
    if reply["kind"] == "refused" and means_out_of_memory(reply["error"]) and peak_memory() - peak > MEMORY_LIMIT // 2:
        return {"kind": "out-of-memory", "error": reply["error"]}
    steps.begin(steps.IDLE)
    return reply


def _call(case: Case, references: dict[str, dict[str, Any]], outputs: list[str], runs_fake: bool) -> dict[str, Any]:
    """`outputs` are the written arguments whose earlier contents can be changed without harm."""
    memory = MemoryCheck(case)
    # Padding can itself make a kernel raise. So a refusal is believed only once a plain call has met the same one.
    if memory.refusal and _kind_of(case, memory.refusal) in _plain_refusals:
        return memory.refusal
    arguments = case.arguments()
    began = time.process_time()
    call = memory.harmless_call() or call_or_refusal(case, arguments, steps.CALL)
    if not isinstance(call, FinishedCall):
        _plain_refusals.add(_kind_of(case, call))
        return call
    reply: dict[str, Any] = {"kind": "returned", "seconds": time.process_time() - began, **call.observation()}
    reply["memory"] = memory.observation(call)
    # A kernel that strays out of bounds gives arbitrary values, and each further call could corrupt the heap.
    if not memory.has_strayed:
        reply["coverage"] = observe_coverage(call, outputs) if outputs else {}
        reply["references"] = {
            name: _COMPARISONS.get(name, ReferenceComparison)(call, **options).observation()
            for name, options in references.items()
        }
    if not runs_fake:
        return {**reply, "fake": {"kind": "not-tried", "error": ["Skipped"]}}
    return {
        **reply,
        "fake": observe_fake_quickly(case, reply["results"]) if has_own_fake(case.operator) else observe_fake(case),
    }


def _kind_of(case: Case, refusal: dict[str, Any]) -> str:
    return re.sub(r"-?\d+", "", repr((case.operator, refusal["error"], refusal["lines"])))


def _repeat(case: Case, times: int, threads: int = 1) -> dict[str, Any]:
    """Run only the kernel, often enough that any memory which it corrupts is used again."""
    for _ in range(times):
        arguments = case.arguments()
        try:
            case.run(arguments, steps.CALL if threads == 1 else steps.THREADS, using_threads(threads))
        except DeviceError:
            raise
        except (Exception, SystemExit) as error:
            if means_out_of_memory(describe_error(error)):
                return describe_refusal(error)
    return {"kind": "survived"}


def _fake(case: Case, on_cpu: list[str] | None = None) -> dict[str, Any]:
    return {"kind": "fake-only", "fake": observe_fake(case, on_cpu)}


def _results(case: Case) -> dict[str, Any]:
    result = case.run(case.arguments(), steps.REFERENCE)
    return {"kind": "results-only", "results": {path: describe_value(value) for path, value in walk(result)}}


_COMPARISONS = {"threads": ThreadComparison, "precision": PrecisionComparison}
_OBSERVERS: dict[str, Callable[..., dict[str, Any]]] = {
    "call": _call,
    "fake": _fake,
    "padded": observe_padded,
    "guarded": observe_guarded,
    "update": observe_update,
    "checksums": observe_checksums,
    "repeat": _repeat,
    "results": _results,
    "autograd-graph": observe_autograd_graph,
    "gradients": observe_gradients,
    "trace": observe_trace,
    "reference": observe_reference,
    "encode-arguments": observe_arguments,
    "encode-results": observe_results,
    "change": observe_change,
}
