"""What a runtime offers to a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from schemachk.domain.exported_symbols import Exports
from schemachk.domain.operators import Operator, OperatorSet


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
        if self.lowest == self.highest:
            return f"only {self.highest}"
        return f"{self.lowest or 0} to {self.highest}"


class Upgrader(NamedTuple):
    """Stands in for `old.name`, with its old schema, in files whose operator version is below `below_version`."""

    old: Operator
    below_version: int
    serves_lite: bool


class ExportLoader(NamedTuple):
    """What `torch.export.load` knows in a fresh process.

    `schemas` are the operators that importing it registers, and `functions` the Python functions that a node may call.
    A field reads `Record.field`, and the member of an enumeration `Enumeration.number`. `module_path_nesting` is how
    deep in parentheses it reads a comma in the path of a module, where 2 stands for any depth.
    """

    higher_order: tuple[str, ...]
    schemas: tuple[str, ...]
    functions: tuple[str, ...]
    dialects: tuple[str, ...]
    fields: tuple[str, ...]
    required_fields: tuple[str, ...]
    ignores_unknown_fields: bool
    module_path_nesting: int | None = None


class KernelRegistry(NamedTuple):
    """What an ExecuTorch runtime has besides its operators. None marks what is not known.

    `primitives` are built in, and have no schema. `backends` says whether each registered one is available. `torch` is
    the minor release that its kernels were generated from. `kernel_keys` holds the operators with no fallback kernel,
    and `selected_keys` those that a selective build chose for certain keys only. `xnnpack_nodes` is how many kinds
    of node its XNNPACK backend knows.
    """

    primitives: tuple[str, ...]
    backends: Mapping[str, bool] | None
    torch: str | None
    checks_argument_counts: bool | None
    kernel_keys: Mapping[str, Sequence[str]] | None = None
    selected_keys: Mapping[str, Sequence[str]] | None = None
    xnnpack_nodes: int | None = None


@dataclass(frozen=True)
class Runtime:
    """What any SOURCE is read into. A bare list of schemas has no build, and does not know its loaders.

    `loaders` maps a model format to the versions that load, by kind of version. It holds None for a format that
    was tried and does not load, and nothing for one that was not tried. `methods` holds those of custom classes,
    each as `class.method`. `lite_types` and `script_types` say whether that loader reads each word in a type.
    `unlisted_classes` holds the namespaces that were added from a source which does not list its classes.
    """

    operators: OperatorSet
    loaders: Mapping[str, Mapping[str, Versions] | None]
    build: Build | None = None
    upgraders: tuple[Upgrader, ...] = ()
    methods: frozenset[str] | None = None
    lite_types: Mapping[str, bool] = field(default_factory=dict)
    script_types: Mapping[str, bool] = field(default_factory=dict)
    export: ExportLoader | None = None
    executorch: KernelRegistry | None = None
    unlisted_classes: frozenset[str] = frozenset()
    exports: Exports | None = field(default=None, compare=False)

    @property
    def package(self) -> str | None:
        return "executorch" if self.executorch else self.build and self.build.package

    @classmethod
    def bare(cls, operators: OperatorSet) -> Runtime:
        return cls(operators, loaders={})
