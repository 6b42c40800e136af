"""An operator's old and new schema, with the changed words marked and long runs of unchanged arguments left out."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence

from schemachk.errors import SchemaError
from schemachk.results.diff import ChangeFinding
from schemachk.schema.model import Schema
from schemachk.schema.parser import parse_schema

Word = tuple[str, bool]  # the text, and whether it changed

# Schemas up to this length fit on one line of a terminal, and are shown whole.
_MAX_WHOLE = 76
# Finding what moved takes quadratic time, so longer lists are only searched for what is new.
_MAX_ALIGNED = 200
_WORD = re.compile(r"[\w.]+|\W")


def changed_schemas(finding: ChangeFinding, in_full: bool = False) -> Iterator[tuple[str, list[Word]]]:
    """`old` and `new`, each with its words. A side that has no schema is left out."""
    old, new = finding.old_schema, finding.new_schema
    if old == new:
        return
    try:
        schemas = [parse_schema(text) for text in (old, new) if text]
    except SchemaError:
        schemas = []
    if len(schemas) < 2:
        yield from ((label, [(text, False)]) for label, text in (("old", old), ("new", new)) if text)
        return
    shorten = not in_full and any(len(str(schema)) > _MAX_WHOLE for schema in schemas)
    parameters = [_parameters(schema) for schema in schemas]
    changed = _changed(*([identity for identity, _ in side] for side in parameters))
    for side, label in enumerate(("old", "new")):
        own, other = schemas[side], schemas[1 - side]
        counterparts = {argument.name: str(argument) for argument in other.arguments}
        pieces: list[list[Word]] = []
        unchanged: list[str] = []
        for ((name, _), text), is_changed in zip(parameters[side], changed[side], strict=True):
            if is_changed:
                pieces += [*_shortened(unchanged, shorten), _marked(text, counterparts.get(name), side)]
                unchanged = []
            else:
                unchanged.append(text)
        pieces += _shortened(unchanged, shorten)
        listed = [word for piece in pieces for word in ((", ", False), *piece)][1:]
        yield label, [(own.name, own.name != other.name), ("(", False), *listed, *_results(own, other, side, shorten)]


def _parameters(schema: Schema) -> list[tuple[tuple[str, Hashable], str]]:
    """All that is between the parentheses. Each has its name and value, which identify it, and its text."""
    parameters: list[tuple[tuple[str, Hashable], str]] = []
    has_star = False
    for argument in schema.arguments:
        if argument.kwarg_only and not has_star:
            parameters.append((("*", None), "*"))
            has_star = True
        parameters.append(((argument.name, argument), str(argument)))
    return [*parameters, (("...", None), "...")] if schema.is_vararg else parameters


def _changed(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[list[bool], list[bool]]:
    """For each item of both sides, whether it was added, removed or moved."""
    from difflib import SequenceMatcher

    if max(len(old), len(new)) > _MAX_ALIGNED:
        common = set(old) & set(new)
        return [item not in common for item in old], [item not in common for item in new]
    before, after = [True] * len(old), [True] * len(new)
    for old_start, new_start, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        before[old_start : old_start + size] = after[new_start : new_start + size] = [False] * size
    return before, after


def _marked(text: str, counterpart: str | None, side: int) -> list[Word]:
    """The words of `text`. If it is new, gone or only moved, all of it is marked."""
    if counterpart in (None, text):
        return [(text, True)]
    own, other = _WORD.findall(text), _WORD.findall(counterpart or "")
    changed = _changed(own, other)[0] if side == 0 else _changed(other, own)[1]
    return list(zip(own, changed, strict=True))


def _shortened(unchanged: list[str], shorten: bool) -> list[list[Word]]:
    arguments = sum(text != "*" for text in unchanged)
    texts = [f"<{arguments} unchanged>"] if shorten and arguments > 1 else unchanged
    return [[(text, False)] for text in texts]


def _results(own: Schema, other: Schema, side: int, shorten: bool) -> list[Word]:
    if own.printed_returns != other.printed_returns:
        return [(") -> ", False), *_marked(own.printed_returns, other.printed_returns, side)]
    is_long = shorten and len(own.returns) > 2
    return [(f") -> (<{len(own.returns)} unchanged>)" if is_long else f") -> {own.printed_returns}", False)]
