"""Keeps a few calls of each operator. Nothing that goes wrong here may disturb the program."""

from __future__ import annotations

import json
import os
import threading
from collections import defaultdict
from contextlib import suppress
from typing import Any, Callable, NamedTuple

import torch

from .. import describe_failure
from ..kernels.values import tensors_in, walk
from ..libraries import operator_name
from . import LOG_SUFFIX
from .encoding import Exactness, Unsupported, encode_arguments, require_supported
from .features import SMALL_CALL, Selection, features_of, outline_of
from .memory import byte_size, copy_to_cpu, reach
from .rehearsal import LARGE_CALL, Rehearsals
from .results import encode_results, generator_states, outputs_of

_MOST_ELEMENTS = 1 << 27


class _Started(NamedTuple):
    """A call that is worth keeping, as it was before the kernel ran."""

    arguments: dict[str, Any]
    copies: dict[str, Any]
    outline: str
    features: set[str]
    generators: list[bytes]


class Recorder:
    """Appends to its log at once, so that a program which crashes later loses nothing."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._selections: dict[str, Selection] = defaultdict(Selection)
        self._skipped: set[tuple[str, str]] = set()
        self._rehearsals = Rehearsals()
        self._thread = threading.local()

    def call(self, operator: Any, args: Any, kwargs: dict[str, Any], make_call: Callable[[], Any]) -> Any:
        """Returns `make_call()`. A call that raises is not kept."""
        if getattr(self._thread, "is_busy", False):
            return make_call()
        started = self._quietly(operator, lambda: self._start(operator, _by_name(operator, args, kwargs)))
        result = make_call()
        if started is not None:
            self._quietly(operator, lambda: self._finish(operator, started, result))
        return result

    def _quietly(self, operator: Any, step: Callable[[], Any]) -> Any:
        self._thread.is_busy = True
        try:
            with torch._C.DisableTorchFunction(), torch.no_grad():
                return step()
        except Unsupported as value:
            self._skip(operator, f"it takes {value}")
        except Exception as error:
            self._skip(operator, f"its arguments cannot be read ({describe_failure(error)})")
        finally:
            self._thread.is_busy = False
        return None

    def _start(self, operator: Any, arguments: dict[str, Any]) -> _Started | None:
        tensors = tensors_in(arguments).values()
        if any(tensor.is_meta for tensor in tensors):
            return None
        require_supported(list(arguments.values()))
        outline, features = outline_of(arguments), features_of(arguments)
        if not self._selections[operator_name(operator._schema)].wants(outline, features):
            return None
        if sum(max(tensor.numel(), reach(tensor)) for tensor in tensors) > _MOST_ELEMENTS:
            raise Unsupported(f"over {_MOST_ELEMENTS:,} elements")
        return _Started(arguments, copy_to_cpu(arguments), outline, features, generator_states())

    def _finish(self, operator: Any, call: _Started, result: Any) -> None:
        name = operator_name(operator._schema)
        outputs = outputs_of(operator, call.arguments, result)
        # `conform` would repeat the call, and so might overwrite the file.
        if any(_is_path(value) for _, value in walk(list(call.arguments.values()))):
            raise Unsupported("the name of a file, which it may write")
        if not self._selections[name].wants(call.outline, call.features):  # it was kept further down the dispatcher
            return
        acts_only_elsewhere = not tensors_in(outputs)
        self._selections[name].add(call.outline, call.features)
        devices = {path: tensor.device.type for path, tensor in tensors_in(call.arguments).items()}
        devices = {path: device for path, device in devices.items() if device != "cpu"}
        has_cpu_results = all(tensor.device.type == "cpu" for tensor in tensors_in(outputs).values())
        entry = None
        if has_cpu_results and not devices and not acts_only_elsewhere:
            entry = self._rehearsals.rehearse(operator, call.copies)
        if entry is None:
            is_small = byte_size(call.copies) <= SMALL_CALL
            is_random = generator_states() != call.generators or acts_only_elsewhere
            entry = {
                "arguments": encode_arguments(call.copies, Exactness() if is_small else LARGE_CALL, devices),
                "results": encode_results(outputs, with_values=is_small and not is_random),
            }
        if devices:
            entry["device"] = min(devices.values())
        self._log({"call": {"operator": name, **entry}, "features": sorted(call.features), "outline": call.outline})

    def _skip(self, operator: Any, reason: str) -> None:
        skipped = operator_name(operator._schema), reason
        if skipped not in self._skipped:
            self._skipped.add(skipped)
            self._log({"skipped": skipped})

    def _log(self, entry: dict[str, Any]) -> None:
        row = json.dumps({**entry, "torch": str(torch.__version__)}) + "\n"
        path = os.path.join(self._folder, f"{os.getpid()}-{threading.get_ident()}{LOG_SUFFIX}")
        # The folder is gone if this process has outlived the recording.
        with suppress(FileNotFoundError), open(path, "a", encoding="ascii") as log:
            log.write(row)


def _by_name(operator: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the order of the schema, without defaults. A generator becomes None, so that the default one is used."""
    declared = operator._schema.arguments
    given = {**{argument.name: value for argument, value in zip(declared, args)}, **kwargs}
    given = {name: None if isinstance(value, torch.Generator) else value for name, value in given.items()}
    return {a.name: given[a.name] for a in declared if a.name in given and not _is_default(a, given[a.name])}


def _is_default(argument: Any, value: Any) -> bool:
    is_simple = value is None or type(value) in (bool, int, float, str)
    return is_simple and argument.has_default_value() and repr(value) == repr(argument.default_value)


def _is_path(value: Any) -> bool:
    """An option such as "data" may happen to be the name of a folder."""
    return isinstance(value, str) and (os.path.isfile(value) or (os.sep in value and os.path.isdir(value)))
