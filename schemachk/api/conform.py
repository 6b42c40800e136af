"""Checks the kernels of a library's operators."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from schemachk.conform.bench import Bench, Library
from schemachk.conform.examine import Examiner, Plan
from schemachk.conform.session import Budget
from schemachk.errors import InputError
from schemachk.text import listing, suggestion

DEFAULT_TIMEOUT = 10.0
DEFAULT_CALLS = 200
# So that all of torch's own operators take minutes, not an hour.
MANY_OPERATORS, CALLS_FOR_MANY = 1000, 40
# A worker takes seconds to start, and an operator less than one to check.
_OPERATORS_PER_JOB = 4
# Each has a context in the device's memory.
_JOBS_PER_ACCELERATOR = 4


def select_operators(bench: Bench, patterns: Sequence[str]) -> list[str]:
    """Those that the patterns match, or with none, those that the library added."""
    bench.start()
    known: list[str] = bench.inventory["operators"]
    if not patterns:
        added = sorted({*bench.inventory["added"], *bench.inventory["examples"]}.intersection(known))
        if not added:
            raise InputError("what was loaded defines no operator; name the ones to check, as in 'mylib::*'")
        return added
    selected: set[str] = set()
    for pattern in patterns:
        matches = [name for name in known if fnmatchcase(name, pattern.removesuffix(".default"))]
        if not matches:
            advice = suggestion(pattern, known) or "; load its library with `--import` or `--library`"
            raise InputError(f"no operator matches `{pattern}`{advice}")
        selected.update(matches)
    return sorted(selected)


def make_plan(
    bench: Bench,
    library: Library,
    names: Sequence[str],
    devices: Sequence[str] = (),
    calls: int | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Plan:
    """The CPU and the fake kernel always run, as the others are compared with them."""
    bench.start()
    present: list[str] = bench.inventory["devices"]
    for device in devices:
        if device not in (*present, "meta"):
            raise InputError(f"no `{device}` device is present; this torch has {listing([*present, 'meta'])}")
    others = [device for device in present if device != "cpu" and (device in devices or not devices)]
    calls = calls or (CALLS_FOR_MANY if len(names) > MANY_OPERATORS else DEFAULT_CALLS)
    return Plan(library, ["cpu", *bench.devices_with_kernels(names, others)], Budget(calls, seed, timeout))


def make_examiners(bench: Bench, plan: Plan, operators: int, jobs: int | None = None) -> list[Examiner]:
    """The first takes over `bench`."""
    most = _usable_cores() if len(plan.devices) == 1 else min(_usable_cores(), _JOBS_PER_ACCELERATOR)
    jobs = min(jobs, operators) if jobs else min(most, math.ceil(operators / _OPERATORS_PER_JOB))
    return [Examiner(plan, bench), *(Examiner(plan) for _ in range(jobs - 1))]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
