"""Answers one request about one call."""

from __future__ import annotations

import linecache
import re
from traceback import walk_tb
from typing import Any, Callable

from .. import describe_failure
from . import steps
from .calls import Call, Case
from .comparisons import Comparison
from .devices import DeviceLost
from .fakes import observe_fake
from .gradients import observe_gradients, observe_history
from .isolation import MEMORY_LIMIT, peak_memory
from .traces import observe_trace
from .values import facts, walk

_MEMORY = re.compile("MemoryError|bad_alloc|allocate memory")


def answer(request: list[Any]) -> dict[str, Any]:
    """`unbuilt` means that this could not be tried, and `lost` that the process must not be used again."""
    kind, case, options = request
    steps.begin("inputs")
    peak = peak_memory()
    try:
        reply = _OBSERVERS[kind](Case(*case), **options)
    except DeviceLost as error:
        return {"lost": str(error)}
    except (Exception, SystemExit) as error:
        reply = {"unbuilt": describe_failure(error)}
    # One absurd request for memory, turned down, is only a refusal.
    if _MEMORY.search(reply.get("refused", "")) and peak_memory() - peak > MEMORY_LIMIT // 2:
        return {"lost": reply["refused"], "is_out_of_memory": True}
    steps.begin(steps.IDLE)
    return reply


def _call(case: Case, comparisons: dict[str, dict[str, Any]]) -> dict[str, Any]:
    arguments = case.arguments()
    try:
        call = Call(case, arguments, "call")
    except DeviceLost:
        raise
    except (Exception, SystemExit) as error:
        return {"refused": describe_failure(error), **_origin(error)}
    observation = call.observation()
    compared = {name: Comparison(call, **options).observation() for name, options in comparisons.items()}
    return {**observation, "fake": observe_fake(case), "comparisons": compared}


def _origin(error: BaseException) -> dict[str, Any]:
    """The lines of a Python kernel that raised it, outermost first, and whether torch raised it with none running."""
    frames = list(walk_tb(error.__traceback__))
    modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
    lines = [
        linecache.getline(frame.f_code.co_filename, number).strip()
        for module, (frame, number) in zip(modules, frames)
        if module.partition(".")[0] not in ("torch", __name__.partition(".")[0])
    ]
    return {"lines": lines[:4], "is_from_dispatcher": modules[-1] == "torch._ops" and not lines}


def _repeat(case: Case, times: int) -> dict[str, Any]:
    """Nothing but the kernel, often enough for memory that it corrupts to be used again."""
    reply = {}
    for _ in range(times):
        arguments = case.arguments()
        try:
            case.run(arguments, "call")
        except DeviceLost:
            raise
        except (Exception, SystemExit) as error:
            reply = {"refused": describe_failure(error)}
            if _MEMORY.search(reply["refused"]):
                break
    return reply


def _results(case: Case) -> dict[str, Any]:
    return {"results": {path: facts(value) for path, value in walk(case.run(case.arguments(), "reference"))}}


_OBSERVERS: dict[str, Callable[..., dict[str, Any]]] = {
    "call": _call,
    "fake": lambda case: {"fake": observe_fake(case)},
    "repeat": _repeat,
    "results": _results,
    "history": observe_history,
    "gradients": observe_gradients,
    "trace": observe_trace,
}
