"""Presents the types in a lite interpreter model to the rules, as the loader's own small parser reads them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.domain import features
from schemachk.domain.runtime import Runtime
from schemachk.formats.lite.requirements import LiteFunction, LiteRequirements
from schemachk.formats.lite.subjects import UserType, user_types
from schemachk.formats.needs import check_feature, has_feature
from schemachk.results.check import ModelFinding
from schemachk.rules.models.subjects import NeededType, NotChecked, needed_types, undecided_calls
from schemachk.schema.types import CLASS_PREFIX

# One word of a type. A NamedTuple is defined as `__torch__.m.Stats[NamedTuple, [[low, Tensor],[high, Tensor]]]`.
# The first alternative matches the names of its fields, so that they are not taken for words.
_TYPE_WORD = re.compile(r"(?<=[\[,])\s*\[\w+,|(?P<word>[\w.]+|\(\))(?P<defines>\[NamedTuple\b)?")
_USER_PREFIX = "__torch__"
# The parser takes every name that starts like this for a custom class.
_TORCH_PREFIX = "__torch__.torch."

# Besides `lite_types`, these are all that the findings here depend on.
TYPE_FEATURES = (
    features.LITE_ENUM,
    features.LITE_UNION,
    features.LITE_NESTED_UNION,
    features.LITE_NAMED_TUPLE,
    features.LITE_TORCH_NAMED_TUPLE,
    features.LITE_DICT_IN_TUPLE,
)


def check_attribute_types(model: LiteRequirements, runtime: Runtime) -> Iterator[ModelFinding]:
    for name in model.values.enums:
        yield from check_feature(runtime, features.LITE_ENUM, name)
    for spelling in model.values.container_types:
        yield from _check_type(spelling, set(), runtime, None)


def check_function_types(function: LiteFunction, runtime: Runtime, is_flatbuffer: bool) -> Iterator[ModelFinding]:
    # An entry of the type table can use the definitions of the entries before it.
    defined: set[str] = set()
    for spelling in dict.fromkeys(function.types):
        yield from _check_type(spelling, defined, runtime, function.name)
    findings = list(_check_signature(function, runtime))
    if not is_flatbuffer:
        yield from findings
        return
    # This loader drops a signature that it cannot read, unless it crashes.
    for spelling in dict.fromkeys(function.signature):
        if spelling.partition("Union[")[0].endswith("List["):
            yield from _check_union(spelling, runtime, function.name)
    if findings and function.is_public and len(function.argument_names) > 2:  # `self`, an input, and maybe a default
        reason = "the lite loader cannot read this method's signature, so a call that relies on a default crashes"
        yield from undecided_calls.check(NotChecked(reason, "pass every argument", method=function.name))


def _check_signature(function: LiteFunction, runtime: Runtime) -> Iterator[ModelFinding]:
    """Each type is read on its own.

    A bare class name needs no definition, and a parser that has no Union types stops at the start of one.
    """
    for spelling in dict.fromkeys(function.signature):
        if spelling.startswith("Union[") and not has_feature(runtime, features.LITE_NESTED_UNION):
            yield from check_feature(runtime, features.LITE_UNION, spelling, function.name)
        elif not spelling.startswith(_USER_PREFIX):
            yield from _check_type(spelling, set(), runtime, function.name)


def check_result_types(function: LiteFunction, runtime: Runtime) -> Iterator[ModelFinding]:
    """What Python must convert when it calls a public method."""
    for spelling in function.signature[len(function.argument_names) :] if function.is_public else ():
        if "Dict[" in spelling.partition("Tuple[")[2]:
            yield from check_feature(runtime, features.LITE_DICT_IN_TUPLE, spelling, function.name)


def _check_type(spelling: str, defined: set[str], runtime: Runtime, method: str | None) -> Iterator[ModelFinding]:
    measured = runtime.lite_types
    for match in _TYPE_WORD.finditer(spelling):
        word = match["word"]
        if word is None or word.startswith(CLASS_PREFIX):
            continue
        if word == "Union":
            if has_feature(runtime, features.LITE_NESTED_UNION):
                continue
            yield from _check_union(spelling, runtime, method)
            return
        if match["defines"]:
            defined.add(word)
            feature = features.LITE_TORCH_NAMED_TUPLE if word.startswith(_TORCH_PREFIX) else features.LITE_NAMED_TUPLE
            yield from check_feature(runtime, feature, word, method)
        elif word.startswith(_USER_PREFIX) or word in defined:
            yield from user_types.check(UserType(word, spelling, defined, method))
        elif measured:
            yield from needed_types.check(
                NeededType(spelling, "this runtime's lite loader", measured.get(word), method)
            )


def _check_union(spelling: str, runtime: Runtime, method: str | None) -> Iterator[ModelFinding]:
    """A parser that has no Union types gives a null pointer for one. That crashes the loader in some places."""
    before, is_read = spelling.partition("Union[")[0], has_feature(runtime, features.LITE_NESTED_UNION)
    crashes = is_read is False and (not before or before.endswith("List["))
    return needed_types.check(NeededType(spelling, "this runtime's lite loader", is_read, method, crashes))
