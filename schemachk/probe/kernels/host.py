"""The worker's side of `conform`. It holds torch and the user's library, and runs kernels in forks of itself.

An accelerator's runtime does not survive a fork, and nor do a library's own threads. Kernels then run here, and the
parent replaces the whole worker when one dies.
"""

from __future__ import annotations

import gc
import logging
import os
import sys
import warnings
from typing import Any

import torch

from .. import Refusal
from ..libraries import load
from . import fakes, references, registry, steps, traces
from .builds import note_locks_in
from .devices import device_of_key, is_present, use_device, use_full_precision
from .examples import read as read_examples
from .isolation import MEMORY_LIMIT, Fork, count_threads, ends_process, forbid_core_files, limit_memory
from .observe import answer

_may_fork = hasattr(os, "fork")
_fork: Fork | None = None


def start(
    imports: list[str], libraries: list[str], examples: list[str], folders: list[str], reference: str | None
) -> dict[str, Any]:
    global _may_fork
    if torch.__version__ < "2.1":
        raise Refusal(f"`conform` needs torch 2.1 or newer for its fake tensors, and this is {torch.__version__}")
    forbid_core_files()
    # A fork of a process that has run a parallel kernel hangs in its own first one.
    torch.set_num_threads(1)
    sys.path[:0] = folders
    threads = count_threads()
    added = load(imports, libraries)
    given = {"examples": read_examples(*examples), "references": references.read(reference)}
    # A fork has none of the library's threads, and a kernel that waited for one would seem to hang.
    _may_fork &= count_threads() <= threads
    return {
        "operators": registry.names(),
        "added": [name for name in added if not registry.is_defined_by_torch(name)],
        **given,
        "torch": str(torch.__version__),
        "devices": [device for device in device_of_key().values() if is_present(device)],
    }


def prepare(device: str, folder: str, step_file: str, locks: str) -> bool:
    """Get ready to run kernels on that device, in an empty folder. Returns whether they run in forks."""
    global _may_fork
    torch.set_num_threads(1)
    use_device(device)
    use_full_precision()
    note_locks_in(locks)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    fakes.warm_up()
    steps.share(step_file)
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    _may_fork &= device == "cpu" and not torch.cuda.is_initialized()
    if _may_fork:
        traces.warm_up()
    else:
        limit_memory(4 * MEMORY_LIMIT)  # a driver and its libraries take their share
    # Otherwise the collector of each fork would touch, and so copy, every page.
    gc.freeze()
    return _may_fork


def run(requests: list[Any], in_new_fork: bool) -> list[Any]:
    """The replies, up to the first that ends the process that gave it."""
    global _fork
    steps.begin(steps.IDLE)  # not the last step of a fork that died
    if not _may_fork:
        return [answer(request) for request in requests]
    if _fork is not None and in_new_fork:
        _fork.end()
        _fork = None
    _fork = _fork or Fork(answer)
    replies = _fork.ask(requests)
    if replies and ends_process(replies[-1]):
        _fork.end()
        _fork = None
    elif len(replies) < len(requests):
        replies.append({"kind": "exited", "status": _fork.end()})
        _fork = None
    return replies
