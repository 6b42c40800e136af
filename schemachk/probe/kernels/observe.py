"""Answers one request about one call."""

from __future__ import annotations

import linecache
from traceback import walk_tb
from typing import Any, Callable

from . import steps
from .calls import Case, FinishedCall
from .comparisons import ReferenceComparison
from .devices import DeviceLost
from .errors import describe_error, means_out_of_memory
from .fakes import observe_fake
from .gradients import observe_autograd_graph, observe_gradients
from .isolation import MEMORY_LIMIT, peak_memory
from .references import observe_reference
from .saved_results import observe_arguments, observe_change, observe_results
from .traces import observe_trace
from .values import describe_value, walk


def answer(request: list[Any]) -> dict[str, Any]:
    """Every reply has a `kind`, by which `conform/run/replies.py` reads it."""
    observer, case, options = request
    steps.begin(steps.INPUTS)
    peak = peak_memory()
    try:
        reply = _OBSERVERS[observer](Case(*case), **options)
    except DeviceLost as error:
        return {"kind": "device-lost", "error": error.description}
    except (Exception, SystemExit) as error:
        reply = {"kind": "not-tried", "error": describe_error(error)}
    # One huge allocation that fails at once is only a refusal. The kernel must really have taken the memory.
    if reply["kind"] == "refused" and means_out_of_memory(reply["error"]) and peak_memory() - peak > MEMORY_LIMIT // 2:
        return {"kind": "out-of-memory", "error": reply["error"]}
    steps.begin(steps.IDLE)
    return reply


def _call(case: Case, references: dict[str, dict[str, Any]]) -> dict[str, Any]:
    arguments = case.arguments()
    try:
        call = FinishedCall(case, arguments, steps.CALL)
    except DeviceLost:
        raise
    except (Exception, SystemExit) as error:
        return _refusal(error)
    observation = call.observation()
    compared = {name: ReferenceComparison(call, **options).observation() for name, options in references.items()}
    return {"kind": "returned", **observation, "fake": observe_fake(case), "references": compared}


def _refusal(error: BaseException) -> dict[str, Any]:
    """The error, with the lines of a Python kernel that raised it, outermost first."""
    frames = list(walk_tb(error.__traceback__))
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    lines = [
        linecache.getline(frame.f_code.co_filename, number).strip()
        for module, (frame, number) in zip(modules, frames)
        if module.partition(".")[0] not in ("torch", __name__.partition(".")[0])
    ]
    is_from_dispatcher = modules[-1] == "torch._ops" and not lines
    return {
        "kind": "refused",
        "error": describe_error(error),
        "lines": lines[:4],
        "is_from_dispatcher": is_from_dispatcher,
    }


def _repeat(case: Case, times: int) -> dict[str, Any]:
    """Run only the kernel, often enough that any memory which it corrupts is used again."""
    for _ in range(times):
        arguments = case.arguments()
        try:
            case.run(arguments, steps.CALL)
        except DeviceLost:
            raise
        except (Exception, SystemExit) as error:
            if means_out_of_memory(describe_error(error)):
                return _refusal(error)
    return {"kind": "survived"}


def _fake(case: Case) -> dict[str, Any]:
    observe_fake(case)
    return {"kind": "survived"}


def _results(case: Case) -> dict[str, Any]:
    result = case.run(case.arguments(), steps.REFERENCE)
    return {"kind": "results-only", "results": {path: describe_value(value) for path, value in walk(result)}}


_OBSERVERS: dict[str, Callable[..., dict[str, Any]]] = {
    "call": _call,
    "fake": _fake,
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
