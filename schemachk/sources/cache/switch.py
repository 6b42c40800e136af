"""Whether the running command uses the cache."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_on = ContextVar("cache", default=False)


@contextmanager
def using_cache(is_on: bool) -> Iterator[None]:
    token = _is_on.set(is_on and os.environ.get("SCHEMACHK_NO_CACHE", "") in ("", "0"))
    try:
        yield
    finally:
        _is_on.reset(token)


def is_cache_on() -> bool:
    return _is_on.get()
