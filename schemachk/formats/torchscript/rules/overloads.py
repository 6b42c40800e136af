"""Rules about the overload that TorchScript's compiler picks for a call."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.torchscript.subjects import CompiledCall, compiled_calls
from schemachk.rules.models.findings import SAVE_AGAIN, Problem, history_hint
from schemachk.text import count


@compiled_calls.rule("no-overload-fits", "error")
def no_overload_fits(call: CompiledCall) -> Iterator[Problem]:
    """No overload of the runtime's operator takes the arguments of a TorchScript call.

    The loader compiles all saved code, and picks each overload by the count, keywords and types of its arguments.

    Example:
        torch.squeeze(x, [0, 1]) saved by torch 2.1, on torch 1.13, which takes one dimension
    """
    if call.chosen is None:
        available = call.overloads[0].text if len(call.overloads) == 1 else count(len(call.overloads), "overload")
        message = f"no overload takes `({call.arguments})`; this runtime has {available}"
        fix = f"{SAVE_AGAIN}, or use a runtime that takes it{history_hint(call.operator)}"
        yield Problem(message, fix, call.operator, fails_at="load")
