"""Turns results into JSON and back. Decoding makes only plain containers, and the named tuples that it is told of."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

_CONTAINERS = (tuple, frozenset, set, dict)
_SCALARS = {str, int, bool, type(None)}


class Codec:
    """JSON has no tuples or sets, so each becomes an object whose only key is the name of its type."""

    def __init__(self, *named_tuples: type[Any]) -> None:
        kinds: list[type[Any]] = [*_CONTAINERS, *named_tuples]
        self._names = {kind: kind.__name__ for kind in kinds}
        self._makers: dict[str, Callable[[Any], object]] = {
            kind.__name__: getattr(kind, "_make", kind) for kind in kinds
        }

    def encode(self, value: object) -> bytes | None:
        """None if the value has a part of any other type."""
        try:
            text = json.dumps(self._plain(value), separators=(",", ":"), ensure_ascii=False, check_circular=False)
        except (KeyError, TypeError):
            return None
        return text.encode(errors="surrogatepass")

    def decode(self, content: bytes | None) -> Any:
        """None if there is no content, or if it is not what `encode` writes."""
        try:
            return None if content is None else json.loads(content, object_pairs_hook=self._make)
        except (ValueError, LookupError, TypeError, RecursionError):
            return None

    def _plain(self, value: Any) -> object:
        kind = type(value)
        items = [
            item if type(item) in _SCALARS else self._plain(item) for item in (value.items() if kind is dict else value)
        ]
        return items if kind is list else {self._names[kind]: items}

    def _make(self, pairs: list[tuple[str, Any]]) -> object:
        ((name, items),) = pairs
        return self._makers[name](items)
