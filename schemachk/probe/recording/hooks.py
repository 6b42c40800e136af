"""Shows the recorder each call of a custom operator.

Calls from Python are caught by wrapping `torch.ops`, which works on every thread and for composite kernels. A dispatch
mode adds the calls from C++, such as those of a backward pass or of TorchScript, by making them again from Python.
"""

from __future__ import annotations

import atexit
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import Any

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode_temporarily

from ..describe import kernels
from ..kernels.registry import is_defined_by_torch
from ..libraries import operator_name
from .recorder import Recorder

_TORCH_NAMESPACES = ("aten", "prim", "prims", "profiler", "inductor")
_DEFINED_IN_TORCH_CPP = re.compile(r"^debug: registered at .*(aten.src.ATen|torch.csrc)", re.MULTILINE)
_KEYS_BELOW_MODES = {"CPU", "CUDA", "XPU", "MPS", "PrivateUse1", "CompositeExplicitAutograd"}


class _ThroughPython(TorchDispatchMode):  # type: ignore[misc]
    """Changes nothing, but sends every call through `OpOverload.__call__`."""

    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return operator(*args, **(kwargs or {}))


def record_process(folder: str) -> None:
    """Record until the process ends."""
    hooks = ExitStack()
    hooks.enter_context(recording(folder))

    @atexit.register
    def stop() -> None:
        with suppress(RuntimeError):  # a mode belongs to one thread, and another may have imported torch
            hooks.close()


@contextmanager
def recording(folder: str) -> Iterator[None]:
    recorder = Recorder(folder)
    call_overload, call_packet = OpOverload.__call__, OpOverloadPacket.__call__

    # An operator may have an argument of any name, so these take their own by position.
    def overload_hook(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _is_recorded_here(operator):
            return call_overload(operator, *args, **kwargs)
        return recorder.call(operator, args, kwargs, lambda: call_overload(operator, *args, **kwargs))

    def packet_hook(packet: Any, /, *args: Any, **kwargs: Any) -> Any:
        operator = _chosen_overload(packet, args, kwargs)
        if operator is None or not _is_recorded_here(operator):
            return call_packet(packet, *args, **kwargs)
        return recorder.call(operator, args, kwargs, lambda: call_packet(packet, *args, **kwargs))

    with ExitStack() as hooks:
        _replace_call(OpOverload, overload_hook, hooks)
        _replace_call(OpOverloadPacket, packet_hook, hooks)
        _allow_higher_order_operators(hooks)
        hooks.enter_context(_ThroughPython())
        yield


def _replace_call(owner: Any, hook: Any, hooks: ExitStack) -> None:
    hooks.callback(setattr, owner, "__call__", owner.__call__)
    owner.__call__ = hook
    _hide_from_compiler(hook)


def _allow_higher_order_operators(hooks: ExitStack) -> None:
    """In older releases, `torch.cond` and the like raise under a mode that they do not know."""
    owner = getattr(torch._ops, "HigherOrderOperator", None)
    if owner is None or hasattr(TorchDispatchMode, "supports_higher_order_operators"):
        return
    call = owner.__call__

    def without_our_mode(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        with _pop_mode_temporarily() if _is_only_our_mode_active() else nullcontext():
            return call(operator, *args, **kwargs)

    _replace_call(owner, without_our_mode, hooks)


def _hide_from_compiler(function: Any) -> None:
    """`torch.compile` must not trace the recorder. `torch.compiler.disable` would import all of the compiler."""
    with suppress(AttributeError):
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _chosen_overload(packet: Any, args: Any, kwargs: Any) -> Any:
    name = packet._qualified_op_name
    if name.partition("::")[0] in _TORCH_NAMESPACES:
        return None
    overloads = packet.overloads()
    try:
        chosen = overloads[0] if len(overloads) == 1 else torch._C._jit_resolve_packet(name, *args, **kwargs)
        return getattr(packet, chosen)
    except Exception:  # the call itself reports what is wrong with it
        return None


def _is_recorded_here(operator: Any) -> bool:
    if not _is_custom(operator) or _is_tracing():
        return False
    if not torch._C._len_torch_dispatch_stack():
        return True
    # Any other mode may trace or fake what the recorder does.
    if not _is_only_our_mode_active():
        return False
    # Ours makes the call again, after autocast has cast its arguments.
    has_autocast = getattr(torch._C, "_is_any_autocast_enabled", torch.is_autocast_enabled)()
    return not (has_autocast and _reaches_modes(operator))


def _is_only_our_mode_active() -> bool:
    modes = torch._C._len_torch_dispatch_stack()
    return modes == 1 and isinstance(torch._C._get_dispatch_stack_at(0), _ThroughPython)


@lru_cache(maxsize=None)
def _is_custom(operator: Any) -> bool:
    name = operator_name(operator._schema)
    if name.partition("::")[0] in _TORCH_NAMESPACES or kernels(name) is None:
        return False
    return not (_DEFINED_IN_TORCH_CPP.search(torch._C._dispatch_dump(name)) or is_defined_by_torch(name))


@lru_cache(maxsize=None)
def _reaches_modes(operator: Any) -> bool:
    """A composite kernel, or one at an Autograd key, runs before any mode sees the call."""
    keys = kernels(operator_name(operator._schema)) or ()
    return "CompositeImplicitAutograd" not in keys and not _KEYS_BELOW_MODES.isdisjoint(keys)


def _is_tracing() -> bool:
    """Whether reading a tensor now would end up in a graph, or break its capture."""
    compiler = sys.modules.get("torch._guards")
    if torch._C._get_tracing_state() or (compiler and getattr(compiler._TLS, "tracing_context", None)):
        return True
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
