"""Works out which calls of a TorchScript model run whenever one of its methods does."""

from __future__ import annotations

from collections.abc import Mapping

from schemachk.formats.constants import Reach

# For each function, by qualified name: the steps and the functions that it calls, and when it does.
CallGraph = Mapping[str, Mapping[int | str, Reach]]


def entry_points(graph: CallGraph, root: str) -> list[str]:
    """The methods of the model that are there for its user. The others are helpers, which these call."""
    called = {callee for calls in graph.values() for callee in calls}
    methods = [name for name in graph if name.rpartition(".")[0] == root and not name.endswith("__")]
    return [name for name in methods if name not in called or name.endswith(".forward")]


def reach_of_steps(graph: CallGraph, root: str) -> dict[int, Reach]:
    """Some calls between functions cannot be followed, so a function that nothing seems to call may still run."""
    pending = [*entry_points(graph, root), *(name for name in graph if name.endswith(".__setstate__"))]
    always_run = set(pending)
    while pending:
        for callee, reach in graph.get(pending.pop(), {}).items():
            if isinstance(callee, str) and reach is Reach.ALWAYS and callee not in always_run:
                always_run.add(callee)
                pending.append(callee)
    steps: dict[int, Reach] = {}
    for function, calls in graph.items():
        limit = Reach.ALWAYS if function in always_run else Reach.MAYBE
        for step, reach in calls.items():
            if isinstance(step, int):
                steps[step] = max(min(reach, limit), steps.get(step, Reach.IF_CUDA))
    return steps
