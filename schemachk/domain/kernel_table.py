"""What one ExecuTorch kernel did in its trials, and what follows from that for a call.

A table is stored as one row of text for each layout, with the words of `call_traits`:

    LAYOUT;OPTIONS OPTIONS ...;OUTCOMES DTYPES DTYPES ...;OUTCOMES DTYPES ...

`OUTCOMES` has one letter for each `OPTIONS`, or a dot where there was no trial.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from itertools import combinations

from schemachk.domain.call_traits import MODE, CallTraits

Options = tuple[str, ...]
_NO_TRIAL = "."
_MAX_ANSWERS = 1024
# No real table comes near these two, which bound the work that a snapshot can cause.
_MAX_VARIED_OPTIONS = 16
_CONTIGUOUS_LAYOUTS = tuple(map(str, range(16)))


class Outcome(Enum):
    RUNS = "r"
    REFUSES = "f"
    ABORTS = "a"
    WRONG_VALUES = "w"
    # The first result is right, and another is not, such as the indices that come with a maximum.
    WRONG_LATER_RESULT = "s"
    # Trials that are like the call disagree, so it depends on something that is not recorded, such as a size.
    VARIES = "?"

    @property
    def is_failure(self) -> bool:
        return self in _FAILURES


_FAILURES = (Outcome.WRONG_VALUES, Outcome.ABORTS, Outcome.REFUSES)
_BY_LETTER = {outcome.value: outcome for outcome in Outcome}

Trials = Mapping[Options, Outcome]


def table_rows(trials: Iterable[tuple[CallTraits, Outcome]]) -> list[str]:
    """The stored form of a kernel's trials."""
    layouts: dict[str, dict[str, dict[Options, set[Outcome]]]] = defaultdict(lambda: defaultdict(dict))
    for traits, outcome in trials:
        layouts[traits.layout][traits.dtypes].setdefault(traits.options, set()).add(outcome)
    rows = []
    for layout, by_dtypes in sorted(layouts.items()):
        columns = sorted({options for seen in by_dtypes.values() for options in seen})
        groups = defaultdict(list)
        for dtypes, seen in sorted(by_dtypes.items()):
            letters = (_agreed(seen[options]).value if options in seen else _NO_TRIAL for options in columns)
            groups["".join(letters)].append(dtypes)
        parts = [" ".join([letters, *dtypes]) for letters, dtypes in groups.items()]
        rows.append(";".join([layout, " ".join(map(",".join, columns)), *parts]))
    return rows


def by_layout(rows: Iterable[str]) -> dict[str, str]:
    return {layout: rest for layout, _, rest in (row.partition(";") for row in rows)}


class KernelTable:
    """The trials of one kernel. A row is parsed when it is needed, and what cannot be parsed counts as not measured."""

    def __init__(self, rows: Mapping[str, str]) -> None:
        """`rows` is what `by_layout` gives."""
        self._texts = rows
        self._rows: dict[str, _Row] = {}
        self.outcome = lru_cache(_MAX_ANSWERS)(self._outcome)

    def _outcome(self, call: CallTraits) -> Outcome | None:
        """None if nothing like the call was measured."""
        return self._measured(call) or self._inferred(call)

    def options_to_change(self, call: CallTraits) -> list[int]:
        """The positions of the options in which the call differs from the most similar trial that ran."""
        differences = (
            [
                position
                for position, (ours, tried) in enumerate(zip(call.options, options, strict=False))
                if ours != tried
            ]
            for options, outcome in self._row(call.layout).trials(call.dtypes).items()
            if outcome is Outcome.RUNS
        )
        nearest = min(differences, key=len, default=[])
        return [position for position in nearest if call.options[position].startswith(MODE)] or nearest

    def refuses_dtypes(self, call: CallTraits) -> bool:
        """Whether every trial with the call's dtypes failed, where other dtypes did not."""
        layouts = [layout for layout in self._texts if call.dtypes in self._row(layout).letters]
        own = (outcome for layout in layouts for outcome in self._row(layout).trials(call.dtypes).values())
        return all(outcome.is_failure for outcome in own) and not all(map(self.refuses_layout, layouts))

    def refuses_layout(self, layout: str) -> bool:
        """Whether every trial with this layout failed."""
        letters = {letter for text in self._row(layout).letters.values() for letter in text} - {_NO_TRIAL}
        return letters <= {outcome.value for outcome in _FAILURES}

    def _row(self, layout: str) -> _Row:
        if layout not in self._rows:
            self._rows[layout] = _Row(self._texts.get(layout, ""))
        return self._rows[layout]

    def _measured(self, call: CallTraits) -> Outcome | None:
        return _outcome_for(call.options, self._row(call.layout).trials(call.dtypes))

    def _inferred(self, call: CallTraits) -> Outcome | None:
        """For dtypes that were tried only with other layouts: the outcome of the dtypes that behaved alike in those."""
        own = {
            layout: outcome
            for layout in filter(self._texts.__contains__, _CONTIGUOUS_LAYOUTS)
            if (outcome := self._measured(call._replace(layout=layout)))
        }
        if own and self.refuses_dtypes(call):
            return _agreed(set(own.values()))
        outcomes = set()
        for dtypes in self._row(call.layout).letters:
            peer = call._replace(dtypes=dtypes)
            if own and all(self._measured(peer._replace(layout=layout)) is own[layout] for layout in own):
                outcomes.add(self._measured(peer))
        known = {outcome for outcome in outcomes if outcome is not None}
        return _agreed(known) if known else None


class _Row:
    """The trials of one layout. `letters` has the outcomes of each combination of dtypes."""

    def __init__(self, text: str) -> None:
        columns, *groups = text.split(";")
        self._columns = [tuple(column.split(",")) for column in columns.split(" ")]
        self.letters: dict[str, str] = {}
        for group in groups:
            letters, *dtypes = group.split(" ")
            self.letters.update(dict.fromkeys(dtypes, letters))

    def trials(self, dtypes: str) -> Trials:
        pairs = zip(self._columns, self.letters.get(dtypes, ""), strict=False)
        return {options: _BY_LETTER[letter] for options, letter in pairs if letter in _BY_LETTER}


def _outcome_for(options: Options, trials: Trials) -> Outcome | None:
    """The outcome of the trial with these options, or else of the trials that share the options that matter."""
    if options in trials:
        return trials[options]
    trials = {tried: outcome for tried, outcome in trials.items() if len(tried) == len(options)}
    modes = [position for position, option in enumerate(options) if option.startswith(MODE)]
    if not trials or any(all(tried[position] != options[position] for tried in trials) for position in modes):
        return None
    in_same_modes = [tried for tried in trials if all(tried[position] == options[position] for position in modes)]
    trials = {tried: trials[tried] for tried in in_same_modes} or trials
    varied = [position for position in range(len(options)) if len({tried[position] for tried in trials}) > 1]
    for count in range(4 if len(varied) <= _MAX_VARIED_OPTIONS else 1):
        # Each set of `count` options that is enough to tell the outcome of every trial gives one answer.
        explanations = (_explained_by(positions, trials) for positions in combinations(varied, count))
        answers = {
            outcomes.get(tuple(options[position] for position in positions), Outcome.VARIES)
            for positions, outcomes in explanations
            if outcomes
        }
        if answers:
            return _agreed(answers)
    return Outcome.VARIES


def _explained_by(positions: tuple[int, ...], trials: Trials) -> tuple[tuple[int, ...], Trials]:
    """The outcome for each value of the options at these positions, or nothing if they do not decide it."""
    seen = defaultdict(set)
    for options, outcome in trials.items():
        seen[tuple(options[position] for position in positions)].add(outcome)
    outcomes = {key: _agreed(group) for key, group in seen.items()}
    is_decided = all(outcomes[key] is not Outcome.VARIES or len(group) == 1 for key, group in seen.items())
    return positions, outcomes if is_decided else {}


def _agreed(outcomes: set[Outcome]) -> Outcome:
    """Different ways to fail agree that the call fails."""
    if len(outcomes) == 1:
        return next(iter(outcomes))
    if outcomes <= set(_FAILURES):
        return next(failure for failure in reversed(_FAILURES) if failure in outcomes)
    return Outcome.VARIES
