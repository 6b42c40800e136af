"""What a runtime offers to a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from schemachk.inventory.operators import Operator, OperatorSet


class Build(NamedTuple):
    """The build that was measured. Two builds of one release can differ in operators, kernels and ABI."""

    package: str
    version: str
    platform: str
    accelerator: str | None = None
    cxx11_abi: bool | None = None
    imports: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.package} {self.version}, {self.platform}, {self.accelerator or 'CPU only'}"


class Versions(NamedTuple):
    """The versions that a loader takes. An end that it does not check is None."""

    lowest: int | None
    highest: int | None

    def admits(self, version: int) -> bool:
        return (self.lowest is None or version >= self.lowest) and (self.highest is None or version <= self.highest)

    def __str__(self) -> str:
        if self.highest is None:
            return f"{self.lowest or 0} and newer"
        return f"{self.lowest or 0} to {self.highest}"


class Upgrader(NamedTuple):
    """Stands in for `old.name`, with its old schema, in files whose operator version is below `below_version`."""

    old: Operator
    below_version: int
    serves_lite: bool


@dataclass(frozen=True)
class Runtime:
    """What any SOURCE is read into. A bare list of schemas has no build, and does not know its loaders.

    `loaders` maps a model format to the versions that load, by kind of version. It holds None for a format that
    was tried and does not load, and nothing for one that was not tried. `methods` holds those of custom classes,
    each as `class.method`. `lite_types` says whether the lite interpreter reads each word in a type.
    """

    operators: OperatorSet
    loaders: Mapping[str, Mapping[str, Versions] | None]
    build: Build | None = None
    upgraders: tuple[Upgrader, ...] = ()
    methods: frozenset[str] | None = None
    lite_types: Mapping[str, bool] = field(default_factory=dict)

    @classmethod
    def bare(cls, operators: OperatorSet) -> Runtime:
        return cls(operators, loaders={})
