"""The child's side of `schemachk.worker`."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from . import describe_failure

_reported_modules: set[str] = set()


def serve(channel: Any) -> None:
    """Answer requests until the parent closes the channel."""
    if hasattr(os, "killpg"):
        threading.Thread(target=_end_with_channel, args=(channel,), daemon=True).start()
    with open(channel.receive(), "ab") as log:
        os.dup2(log.fileno(), 2)
    for request in channel:
        name, arguments = json.loads(request)
        module, _, function = name.rpartition(".")
        try:
            result = getattr(import_module(f".{module}", __package__), function)(**arguments)
            reply = json.dumps({"result": result, "imported": _newly_imported_files()})
        except (Exception, SystemExit) as error:
            reply = json.dumps({"error": describe_failure(error)})
        channel.send(reply)


def _newly_imported_files() -> list[str]:
    """The files of the modules imported since the last reply. The parent must not overwrite them."""
    if len(sys.modules) == len(_reported_modules):
        return []
    modules = dict(sys.modules)
    added = [module for name, module in modules.items() if name not in _reported_modules]
    _reported_modules.clear()
    _reported_modules.update(modules)
    # Looking into a lazy module, which has a class of its own, would load it.
    files = [vars(module).get("__file__") for module in added if type(module) is ModuleType]
    return [file for file in files if isinstance(file, str)]


def _end_with_channel(channel: Any) -> None:
    """Kill this process group once the parent is gone.

    The parent and its watchdog cannot do that when the interpreter is a wrapper script: they know only its process id.
    """
    with suppress(Exception):
        channel.waitclose()
    time.sleep(1)  # time for a normal exit
    os.killpg(0, signal.SIGKILL)
