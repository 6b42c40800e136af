"""The call checker: do these values, of known or unknown types, bind to this schema for this caller?

>>> check = check_call(schema, [CallValue(INT), CallValue(UNKNOWN, "size", by_keyword=True)], callers.PYTHON)
>>> check.fit, check.wrong_type, check.missing
"""

from collections.abc import Sequence
from typing import NamedTuple

from schemachk.schema.binding import Slot, bind
from schemachk.schema.callers import Caller
from schemachk.schema.conversions import UNKNOWN, Fit, TypeVariables
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import ListType, NamedType, Type


class CallValue(NamedTuple):
    """One value of a call. A saved model can record a name for a value that it passes by position."""

    type: Type = UNKNOWN
    name: str = ""
    by_keyword: bool = False


class CallCheck(NamedTuple):
    """The result of checking one call. `missing` holds indices of arguments, and the other tuples those of values."""

    # The argument that receives each value, by index.
    targets: dict[int, int]
    # Values that no argument receives. A refused value raises, and a dropped one is silently ignored.
    refused: tuple[int, ...]
    dropped: tuple[int, ...]
    # Arguments that get neither a value nor a default.
    missing: tuple[int, ...]
    # Values that their argument does not accept, and values for which that is not known.
    wrong_type: tuple[int, ...]
    undecided: tuple[int, ...]
    # Values that TorchScript collects into one list.
    gathered: tuple[int, ...]
    type_variables: TypeVariables

    @property
    def fit(self) -> Fit:
        """Whether the call runs. A dropped value does not stop it."""
        if self.refused or self.missing or self.wrong_type:
            return Fit.FAILS
        return Fit.UNDECIDED if self.undecided else Fit.FITS


def check_call(schema: Schema, values: Sequence[CallValue], caller: Caller) -> CallCheck:
    variables: TypeVariables = {}
    gathered = _gathered(schema, values, caller, variables) if caller.gathers_list else {}
    first_gathered = min(gathered, default=None)
    # The gathered values count as one.
    indices = [index for index in range(len(values)) if index not in gathered or index == first_gathered]
    binding = bind(schema, [Slot(values[index].name, values[index].by_keyword) for index in indices], caller.convention)
    targets = {indices[slot]: target for slot, target in binding.targets.items()}

    fits = dict(gathered)
    for index, target in targets.items():
        if index not in gathered:
            fits[index] = caller.value_fit(schema.arguments[target], values[index].type, variables)
    if first_gathered is not None:
        targets |= dict.fromkeys(gathered, targets[first_gathered])
    return CallCheck(
        targets=targets,
        refused=tuple(indices[slot] for slot in binding.refused),
        dropped=tuple(indices[slot] for slot in binding.dropped),
        missing=binding.missing,
        wrong_type=tuple(index for index, fit in fits.items() if fit is Fit.FAILS),
        undecided=tuple(index for index, fit in fits.items() if fit is Fit.UNDECIDED),
        gathered=tuple(gathered),
        type_variables=variables,
    )


def _gathered(schema: Schema, values: Sequence[CallValue], caller: Caller, variables: TypeVariables) -> dict[int, Fit]:
    """The trailing values that the last positional argument collects into a list, with the fit of each."""
    positional = [argument for argument in schema.arguments if not argument.kwarg_only]
    last = positional[-1].type if positional else None
    if not isinstance(last, ListType) or last.size:
        return {}
    if isinstance(last.element, NamedType) and last.element.is_variable:
        return {}
    item = Argument("", last.element)
    by_position = [index for index, value in enumerate(values) if not value.by_keyword]
    found: TypeVariables = {}
    fits = {index: caller.value_fit(item, values[index].type, found) for index in by_position[len(positional) - 1 :]}
    if Fit.FAILS in fits.values():
        return {}
    variables.update(found)
    return fits
