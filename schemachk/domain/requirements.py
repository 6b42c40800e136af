"""What a saved model needs from a runtime."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from schemachk.domain.operators import Gap
from schemachk.domain.runtime import Runtime
from schemachk.schema.types import CLASS_PREFIX

CLASS_PATTERN = rf"{re.escape(CLASS_PREFIX)}\w+\.\w+"
_BACKEND_PREFIX = f"{CLASS_PREFIX}__backends__."

MAX_NAME_LENGTH = 1000
_MAX_REMEMBERED = 256

Result = TypeVar("Result")


class OperatorUse(NamedTuple):
    """An operator that a model calls, and how many arguments it passes. That is None if the file does not say."""

    name: str
    num_args: int | None


class ModelInput(NamedTuple):
    """One input of a method. `type` is as the file spells it, such as `Tensor`. What the file does not say is None.

    A size in `shape` is a string if it is dynamic, such as `s0` or `<=128`. `dim_order` is set only for a tensor that
    is not contiguous.
    """

    method: str
    name: str
    type: str
    dtype: str | None = None
    shape: tuple[int | str, ...] | None = None
    device: str | None = None
    dim_order: tuple[int, ...] | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Requirements:
    """What a model of any format needs. Each format has a subclass. `gaps` are the parts that could not be read.

    `dtypes` and `devices` are those of every tensor that the file describes, sorted, and named as in Python:
    `float16` and `cuda`.
    """

    format: str
    operators: tuple[OperatorUse, ...]
    bytecode_version: int | None = None
    operator_version: int | None = None
    classes: tuple[str, ...] = ()
    delegates: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    inputs: tuple[ModelInput, ...] = ()
    dtypes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def package(self) -> str:
        """The package whose runtimes run the model."""
        return "torch"

    @property
    def kind(self) -> str:
        """What a report calls the file."""
        return "model"

    @property
    def loader(self) -> str | None:
        """Its key in `Runtime.loaders`, or None for a file that the operating system loads."""
        return self.format

    def describe_missing_loader(self, runtime: Runtime) -> tuple[str, str]:
        """For a runtime without the loader: words for what it cannot load, and what to do about that."""
        return f"{self.format} files", "save it in another format"

    @property
    def versions(self) -> dict[str, int]:
        """Each version that a loader may check, by kind."""
        versions = {"bytecode": self.bytecode_version, "operator": self.operator_version}
        return {kind: version for kind, version in versions.items() if version is not None}

    def remembered(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Caches the result of `work`, a slow pass over the whole model, for all runtimes that have the same `key`.

        Threads need no lock: at worst two of them do the same work.
        """
        result: Result | None = self._remembered.get(key)
        if result is None:
            if len(self._remembered) >= _MAX_REMEMBERED:
                self._remembered.clear()
            result = self._remembered[key] = work()
        return result

    def particulars(self) -> dict[str, object]:
        """The fields that `inspect` shows for this format only."""
        return {}


def custom_classes(texts: Iterable[str]) -> tuple[str, ...]:
    """The custom classes that are named anywhere in the texts."""
    return tuple(sorted({name for text in texts for name in re.findall(CLASS_PATTERN, text)}))


def delegates_among(classes: Iterable[str]) -> tuple[str, ...]:
    return tuple(name.removeprefix(_BACKEND_PREFIX) for name in classes if name.startswith(_BACKEND_PREFIX))


def sorted_uses(uses: set[OperatorUse]) -> tuple[OperatorUse, ...]:
    return tuple(sorted(uses, key=lambda use: (use.name, -1 if use.num_args is None else use.num_args)))


def short_class_name(name: str) -> str:
    """`mylib::Cache`, for `__torch__.torch.classes.mylib.Cache`."""
    return name.removeprefix(CLASS_PREFIX).replace(".", "::")
