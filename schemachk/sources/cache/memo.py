"""Results that are each made from one input, such as one file. They are cached, and made on every core."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

from schemachk.errors import InputError
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.store import Store
from schemachk.sources.parallel import share_out, usable_cores

Input = TypeVar("Input", bound=Hashable)
Result = TypeVar("Result")

# A process is started for each this many bytes of source, which take about ten times as long to read as that takes.
BYTES_PER_PROCESS = 200_000


class Memo(ABC, Generic[Input, Result]):
    """Makes each result once. An error is not remembered."""

    codec: Codec

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self._results: dict[Input, Result] = {}

    @abstractmethod
    def make(self, input: Input) -> Result:
        """May raise `InputError`."""

    @abstractmethod
    def identity(self, input: Input) -> object:
        """All that the result depends on, as `Store.key` needs it."""

    @abstractmethod
    def size(self, input: Input) -> int:
        """About how many bytes of source `make` reads."""

    def get(self, input: Input) -> Result:
        if not self._is_known(input):
            self._make_here(input)
        return self._results[input]

    def prepare(self, inputs: Iterable[Input]) -> None:
        """Makes the results that will be asked for, if that is quicker than making them one by one."""
        missing = [input for input in dict.fromkeys(inputs) if not self._is_known(input)]
        wanted = min(sum(map(self.size, missing)) // BYTES_PER_PROCESS, len(missing))
        if wanted < 2 or (processes := min(wanted, usable_cores())) < 2:
            return
        missing.sort(key=self.size, reverse=True)  # so that the shares are even
        for input, content in share_out(missing, processes, self._try_here, self._make_in_child):
            if self._load(input, content) and self._store:
                self._store.write(self._key(input, self._store), content)

    def _is_known(self, input: Input) -> bool:
        if input in self._results:
            return True
        return self._store is not None and self._load(input, self._store.read(self._key(input, self._store)))

    def _key(self, input: Input, store: Store) -> str:
        return store.key(type(self).__name__, self.identity(input))

    def _load(self, input: Input, content: bytes | None) -> bool:
        if (result := self.codec.decode(content)) is not None:
            self._results[input] = result
        return result is not None

    def _make_here(self, input: Input) -> None:
        result = self._results[input] = self.make(input)
        if self._store:
            self._store.write(self._key(input, self._store), self.codec.encode(result))

    def _try_here(self, input: Input) -> None:
        with suppress(InputError):  # `get` raises it again
            self._make_here(input)

    def _make_in_child(self, input: Input) -> bytes | None:
        try:
            return self.codec.encode(self.make(input))
        except InputError:
            return None
