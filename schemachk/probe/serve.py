"""The child's side of `schemachk.worker`."""

from __future__ import annotations

import json
import os
import signal
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from . import describe_failure


def serve(channel: Any) -> None:
    """Answer requests until the parent closes the channel."""
    # It is the parent that ends the child after Ctrl-C, and with it the child's own process group.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)
        threading.Thread(target=_outlive_briefly, args=(channel,), daemon=True).start()
    with open(channel.receive(), "ab") as log:
        os.dup2(log.fileno(), 2)
    for request in channel:
        name, arguments = json.loads(request)
        module, _, function = name.rpartition(".")
        try:
            reply = json.dumps({"result": getattr(import_module(f".{module}", __package__), function)(**arguments)})
        except (Exception, SystemExit) as error:
            reply = json.dumps({"error": describe_failure(error)})
        channel.send(reply)


def _outlive_briefly(channel: Any) -> None:
    """A parent that is killed cannot clean up, and a kernel that hangs would never notice."""
    with suppress(Exception):
        channel.waitclose()
    time.sleep(1)
    os.killpg(0, signal.SIGKILL)
