"""What `diff` reports about a change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from schemachk.location import Location
from schemachk.results.finding import NOT_IN_JSON, Finding

Consumer = Literal["python", "torchscript", "lite", "export", "executorch", "cpp"]
CONSUMERS: tuple[Consumer, ...] = ("python", "torchscript", "lite", "export", "executorch", "cpp")
DEFAULT_CONSUMERS = CONSUMERS[:4]

Direction = Literal["backward", "forward"]
DIRECTIONS: tuple[Direction, ...] = ("backward", "forward")

# One consumer in one direction.
Audience = tuple[Direction, Consumer]


class CallFault(NamedTuple):
    """What goes wrong for one consumer: `witness` is a call, and `effect` is what happens to it.

    With `is_hidden`, another change of the operator affects that call first.
    """

    witness: str
    effect: str
    is_silent: bool = False
    is_hidden: bool = False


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

    `chosen_faults` has what happens to each consumer and direction that the user chose, if it breaks or may break.
    `directions` are the chosen directions. Reports for people show only these.
    """

    breaks: Breaks
    silently: Breaks
    may_break: Breaks
    witness: str | None
    effect: str | None
    old_schema: str | None
    new_schema: str | None
    callers: tuple[Location, ...] = ()
    # Set if the operator seems to have been renamed.
    new_name: str | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)
    chosen_faults: Mapping[Audience, CallFault] = field(
        default_factory=dict, repr=False, compare=False, metadata=NOT_IN_JSON
    )
    directions: tuple[Direction, ...] = field(default=DIRECTIONS, repr=False, compare=False, metadata=NOT_IN_JSON)

    @property
    def present_schema(self) -> str | None:
        return self.new_schema
