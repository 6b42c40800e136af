"""Says what it means that a call ended its process."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.conform.checks.fakes import FAKE
from schemachk.conform.checks.trial import Facts, Problem, Trial
from schemachk.worker import signal_name

REPEATS = 20

_CALLS = f"""\
for _ in range({REPEATS}):  # corrupt memory may not show at once
    with contextlib.suppress(Exception):  # a refusal is no defect
        op(**inputs())
"""
_BACKWARD = """\
args = tree_map_only(torch.Tensor, lambda t: t.requires_grad_(t.is_floating_point()).clone(), inputs())
sum(t.sum() for t in tree_leaves(op(**args)) if isinstance(t, torch.Tensor) and t.requires_grad).backward()
"""
_TRACE = (
    'torch.library.opcheck(op, (), inputs(), test_utils=["test_aot_dispatch_static", "test_aot_dispatch_dynamic"])\n'
)
_MEMORY = """\
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
with contextlib.suppress(Exception):
    op(**inputs())
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1 << 20, "it took over 1 GB"
"""
_STEPS = {
    "fake": ("the fake kernel", FAKE),
    "autograd": ("with gradients, the kernel", _BACKWARD),
    "backward": ("backward", _BACKWARD),
    "aot": ("AOT dispatch", _TRACE),
}


def has_died(seen: Facts) -> bool:
    """A device-side assert also ends the process, but it is how a GPU kernel refuses its input."""
    return "step" in seen and "device-side assert" not in seen.get("lost", "")


def death_problems(trial: Trial) -> Iterator[Problem]:
    seen = trial.seen
    who, script = _STEPS.get(seen["step"], (f"the {trial.device} kernel", _CALLS))
    if "hung" in seen:
        limit = f"faulthandler.dump_traceback_later({seen['hung']:g}, exit=True)\n"
        script = script.replace(_CALLS, "with contextlib.suppress(Exception):\n    op(**inputs())\n")
        yield Problem("hang", f"{who} does not return in {seen['hung']:g} seconds", limit + script)
    elif seen.get("is_out_of_memory"):
        yield Problem("crash", f"{who} allocates memory until there is none", _MEMORY, "memory")
    elif "lost" in seen:
        script += f"torch.{trial.device}.synchronize()\n"
        yield Problem("crash", f"{who} leaves the device unusable: {seen['lost']}", script, "device")
    elif seen["ended"] < 0:
        yield Problem("crash", f"{who} kills the process with {signal_name(-seen['ended'])}", script)
    else:
        # Whatever status the kernel gives, the script must end with a failure.
        script = f"if os.fork() == 0:\n{_indented(script)}    os._exit(77)\nassert os.wait()[1] == 77 << 8\n"
        yield Problem("crash", f"{who} ends the process with status {seen['ended']}", script, "exit")


def _indented(script: str) -> str:
    return "".join(f"    {row}" for row in script.splitlines(keepends=True))
