"""Whether the lite loader can read the types that a function spells out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from schemachk.domain.runtime import Runtime
from schemachk.formats.lite.requirements import LiteFunction
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.finding import doubt, failure, shortened
from schemachk.schema.types import CLASS_PREFIX

# A word of a type. A NamedTuple reads `__torch__.m.Stats[NamedTuple, [[low, Tensor],[high, Tensor]]]`.
_WORD = re.compile(r"(?<=[\[,])\s*\[\w+,|(?P<word>[\w.]+|\(\))(?P<defines>\[NamedTuple\b)?")


def type_findings(function: LiteFunction, runtime: Runtime) -> Iterator[ModelFinding]:
    # The entries of the table share their definitions, in order.
    defined: set[str] = set()
    for type_ in dict.fromkeys(function.types):
        yield from _findings(type_, defined, function.name, runtime)
        if type_.startswith("Union["):
            message = f"the lite loader crashes on the type `{type_}`"
            yield failure("unsupported-type", message, "use one type in its place", method=function.name)
    # Each type of the signature is read on its own, and a bare class name there needs no definition.
    for type_ in dict.fromkeys(function.signature):
        if not type_.startswith("__torch__"):
            yield from _findings(type_, set(), function.name, runtime)


def _findings(type_: str, defined: set[str], method: str, runtime: Runtime) -> Iterator[ModelFinding]:
    shown = shortened(type_)
    for match in _WORD.finditer(type_):
        word = match["word"]
        if word is None or word.startswith(CLASS_PREFIX) or word in defined:
            continue
        if match["defines"]:
            defined.add(word)
        elif word.startswith("__torch__"):
            message = f"the type `{shown}` uses `{word}` where the lite loader has no definition of it"
            fix = "use a plain tuple in place of the NamedTuple; no runtime loads this file"
            yield failure("undefined-type", message, fix, method=method)
        elif runtime.lite_types.get(word) is False:
            message = f"this runtime's lite loader cannot read the type `{shown}`"
            yield failure("unsupported-type", message, "use another type in the model", method=method)
        elif runtime.lite_types and word not in runtime.lite_types and not type_.startswith("Union["):
            message = f"it is not known whether this runtime's lite loader reads the type `{shown}`"
            yield doubt("unsupported-type", message, "try the model on the runtime", method=method)
