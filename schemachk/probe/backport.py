"""Asks torch to rewrite a lite interpreter model with an older bytecode version."""

from __future__ import annotations

import torch

from . import Refusal


def write(source: str, target: str, version: int) -> None:
    # torch writes the old form of debug records only in its step from 8 to 7, and the next step undoes that.
    if version < 8 and hasattr(torch._C, "_set_should_use_format_with_string_table"):
        torch._C._set_should_use_format_with_string_table(False)
    if not torch._C._backport_for_mobile(source, target, version):
        raise Refusal(f"torch {torch.__version__} would not write it as bytecode version {version}")
