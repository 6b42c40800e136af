"""What the measurements share: they hand a loader a tiny model, and see whether it raises."""

from __future__ import annotations

import io
import logging
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

_TRIED = range(32)


def succeeds(attempt: Callable[..., object], *arguments: object, **keywords: object) -> bool:
    try:
        attempt(*arguments, **keywords)
    except Exception:
        return False
    return True


def version_range(load: Callable[[int], object], tried: range = _TRIED) -> dict[str, int | None] | None:
    """The lowest and highest version that load, or None if none does. An end that is not checked is None."""
    loaded = [version for version in tried if succeeds(load, version)]
    if not loaded:
        return None
    ends = {"lowest": loaded[0], "highest": loaded[-1]}
    return {end: None if version in (_TRIED[0], _TRIED[-1]) else version for end, version in ends.items()}


def zipped(members: dict[str, Any], root: str = "m/") -> io.BytesIO:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(root + name, content)
    buffer.seek(0)
    return buffer


@contextmanager
def hushed() -> Iterator[None]:
    """Failures are expected here, and a client that describes itself should not see them logged."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
