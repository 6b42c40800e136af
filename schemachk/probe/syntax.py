"""Asks torch which schemas it will define."""

from __future__ import annotations

import itertools

import torch

_NUMBERS = itertools.count()


def definable(signatures: list[str]) -> list[bool]:
    """Whether torch accepts each signature, which is a schema without its name."""
    library = torch.library.Library(f"schemachk_syntax_{next(_NUMBERS)}", "DEF")
    answers = []
    for index, signature in enumerate(signatures):
        try:
            library.define(f"f{index}{signature}")
            answers.append(True)
        except (RuntimeError, IndexError, ValueError):
            answers.append(False)
    return answers
