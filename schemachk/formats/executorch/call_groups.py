"""Groups the calls of a method, so that each runtime is asked only about calls that can have different answers."""

from __future__ import annotations

from schemachk.domain.call_traits import CallTraits, describe_call
from schemachk.domain.operators import Operator
from schemachk.formats.executorch.requirements import KernelCall, Method

DescribedCall = tuple[KernelCall, CallTraits | None]


class CallGroup:
    """The calls of one operator that have the same number of arguments."""

    def __init__(self, operator: str, num_args: int) -> None:
        self.operator = operator
        self.num_args = num_args
        self.calls: list[KernelCall] = []
        self._last: tuple[str, list[DescribedCall]] = ("", [])

    def distinct_calls(self, definition: Operator) -> list[DescribedCall]:
        """One of each kind of call. It has no traits if its arguments do not fit the schema."""
        text, calls = self._last
        if text != definition.text:  # most releases have the same schema
            schema, distinct = definition.schema, dict[object, DescribedCall]()
            fits = len(schema.arguments) == self.num_args - 1 and not schema.is_vararg
            for call in self.calls:
                traits = describe_call(schema, call.values[:-1]) if fits else None
                kind = (traits, tuple(call.forms), call.uses_later_results, call.has_dim_order_in_name_only)
                distinct.setdefault(kind, (call, traits))
            calls = list(distinct.values())
            self._last = definition.text, calls
        return calls


def group_calls(method: Method) -> list[CallGroup]:
    groups: dict[tuple[str, int], CallGroup] = {}
    for call in method.calls:
        key = call.operator, call.num_args
        if key not in groups:
            groups[key] = CallGroup(*key)
        groups[key].calls.append(call)
    return list(groups.values())
