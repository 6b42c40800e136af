"""What `diff` reports about a change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from schemachk.location import Location
from schemachk.results.finding import Finding

Consumer = Literal["python", "torchscript", "lite", "export", "executorch", "cpp"]
CONSUMERS: tuple[Consumer, ...] = ("python", "torchscript", "lite", "export", "executorch", "cpp")
DEFAULT_CONSUMERS = CONSUMERS[:4]

Direction = Literal["backward", "forward"]
DIRECTIONS: tuple[Direction, ...] = ("backward", "forward")


class Breaks(NamedTuple):
    """The consumers that a change breaks, in each direction.

    Backward is made for OLD, and run on NEW. Forward is written for OLD, saved under NEW, and run on OLD.
    """

    backward: tuple[Consumer, ...] = ()
    forward: tuple[Consumer, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ChangeFinding(Finding):
    """A finding of `diff`.

    `silently` is the part of `breaks` where nothing raises and the result differs. `may_break` depends on how the
    operator is used. `witness` is a call that shows the break, and `effect` is what happens to it.
    `callers` are the calls in NEW's own Python code that the change reaches.
    """

    breaks: Breaks
    silently: Breaks
    may_break: Breaks
    witness: str | None
    effect: str | None
    old_schema: str | None
    new_schema: str | None
    callers: tuple[Location, ...] = ()

    @property
    def present_schema(self) -> str | None:
        return self.new_schema
