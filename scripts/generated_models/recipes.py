"""Turns a seed into a recipe: the source of a model, and the ways in which to save it."""

from random import Random
from textwrap import indent

from .parts import random_part
from .values import random_value_part

_HEADER = """\
import collections, dataclasses, enum, math, warnings
from typing import Any, Dict, List, NamedTuple, Optional, Tuple, Union

import torch
import torch.nn.functional as F
from torch import nn


def register(name, *arguments, **keywords):
    if hasattr(torch, "export"):
        owner = torch.export if hasattr(torch.export, name) else torch.utils._pytree
        getattr(owner, name, lambda *_, **__: None)(*arguments, **keywords)
"""
# Each choice, with its weight. `in_torch.py` gives them their meaning.
_QUANTIZATIONS = {"none": 10, "dynamic": 2, "dynamic-float16": 1, "static": 2}
_CAPTURES = {"script": 3, "trace": 1}
_PASSES = {"none": 8, "freeze": 2, "optimize_for_inference": 1, "optimize_for_mobile": 2}
_LITE_FORMS = {"zip": 4, "flatbuffer": 3, "4": 1, "5": 1, "6": 1, "7": 1}


def recipe(seed):
    """A JSON value. The same seed always gives the same one."""
    random = Random(seed)

    def one_of(weights):
        return random.choices(list(weights), list(weights.values()))[0]

    parts = [random_part(random) for _ in range(random.choice([0, 1, 1, 1, 2]))]
    if not parts or random.random() < 0.25:
        parts.append(random_value_part(random))
    return {
        "seed": seed,
        "source": _source(parts),
        "quantization": one_of(_QUANTIZATIONS) if any("nn." in part.setup for part in parts) else "none",
        "capture": one_of(_CAPTURES),
        "pass": one_of(_PASSES),
        "lite_form": one_of(_LITE_FORMS),
        "extra_files": random.random() < 0.2,
        "dynamic_shapes": random.random() < 0.3 or any("shape[0]" in part.body for part in parts),
        "decompose": random.random() < 0.25,
    }


def _source(parts):
    def block(field, depth):
        return indent("\n".join(dict.fromkeys(getattr(part, field) for part in parts)), "    " * depth)

    arguments = "".join(f", {part.argument}" for part in parts if part.argument)
    results = "".join(f", {part.result}" for part in parts if part.result)
    return f"""{_HEADER}
{block("top", 0)}

class Net(nn.Module):
{block("members", 1)}
    def __init__(self):
        super().__init__()
{block("setup", 2)}
    def forward(self, x{arguments}):
{block("body", 2)}
        return x * 1{results}


def examples():
    return [{", ".join(part.example for part in parts if part.example)}]
"""
