"""The child's side of `schemachk.worker`."""

from __future__ import annotations

import json
import os
import signal
from importlib import import_module
from typing import Any

from . import describe_failure


def serve(channel: Any) -> None:
    """Answer requests until the parent closes the channel."""
    # Ctrl-C reaches the whole process group, and it is the parent that ends the child.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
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
