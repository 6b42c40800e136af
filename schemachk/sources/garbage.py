"""Keeps Python's garbage collector from slowing down a scan."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Syntax trees are many small objects with no cycles. The collector doubles the time to build them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # This makes the new objects old. Otherwise a collection would go through them all at once.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
