"""Asks torch which schemas it will define."""

from __future__ import annotations

import itertools

import torch

_NUMBERS = itertools.count()


def definable(signatures: list[str]) -> list[bool]:
    """Whether torch accepts each signature, which is a schema without its name."""
    namespace = f"schemachk_syntax_{next(_NUMBERS)}"
    if hasattr(torch, "library"):
        define = torch.library.Library(namespace, "DEF").define
    else:  # before 1.12
        define = torch._C._dispatch_library("DEF", namespace, "").def_
    answers = []
    for index, signature in enumerate(signatures):
        try:
            define(f"f{index}{signature}")
            answers.append(True)
        except (RuntimeError, IndexError, ValueError):
            answers.append(False)
    return answers
