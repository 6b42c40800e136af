"""Asks torch to rewrite a lite interpreter model with an older bytecode version."""

from __future__ import annotations

import torch

from . import Refusal


def write(source: str, target: str, version: int) -> None:
    if not torch._C._backport_for_mobile(source, target, version):
        raise Refusal(f"torch {torch.__version__} would not write it as bytecode version {version}")
