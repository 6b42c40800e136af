"""What a runtime offers to a model.

Every field here is saved in snapshots, by its annotation. A new field needs a default, so that old snapshots open.
"""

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
    # The user's modules and libraries that were loaded into it.
    imports: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.package} {self.version}, {self.platform}, {self.accelerator or 'CPU only'}"


class Versions(NamedTuple):
    """The range of versions that a loader accepts. A bound that it does not check is None."""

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
    """An old schema that torch still accepts from files whose operator version is below `below_version`."""

    old: Operator
    below_version: int
    # Whether the lite interpreter has this upgrader too.
    serves_lite: bool


class ExportLoader(NamedTuple):
    """What `torch.export.load` knows in a fresh process."""

    higher_order: tuple[str, ...]
    # The operators that importing the loader registers.
    schemas: tuple[str, ...]
    # The Python functions that a node may call.
    functions: tuple[str, ...]
    dialects: tuple[str, ...]
    # The parts of its JSON format: `Record.field`, or `Enumeration.number`.
    fields: tuple[str, ...]
    required_fields: tuple[str, ...]
    ignores_unknown_fields: bool
    # How many levels of parentheses may surround a comma in the path of a module. 2 means any number.
    module_path_nesting: int | None = None


class KernelRegistry(NamedTuple):
    """What an ExecuTorch runtime has besides its operators. None means that a fact is not known."""

    # Built-in operators, which have no schema.
    primitives: tuple[str, ...]
    # Whether each registered backend is available.
    backends: Mapping[str, bool] | None
    # The minor release of torch that the kernels were generated from.
    torch: str | None
    checks_argument_counts: bool | None
    # The keys (dtypes and dim orders) of each operator that has no fallback kernel.
    kernel_keys: Mapping[str, Sequence[str]] | None = None
    # The keys of each operator that a selective build includes for some keys only.
    selected_keys: Mapping[str, Sequence[str]] | None = None
    # How many kinds of node the XNNPACK backend knows.
    xnnpack_nodes: int | None = None


@dataclass(frozen=True, eq=False)
class Runtime:
    """What any SOURCE is read into. A bare list of schemas has no build, and does not know its loaders.

    To compare two of them, use `schemachk.runtimes.equality`.
    """

    operators: OperatorSet
    # For each model format, the range of each kind of version that loads. The value is None for a format that was
    # tried and does not load. A format that was not tried has no entry.
    loaders: Mapping[str, Mapping[str, Versions] | None] = field(default_factory=dict)
    build: Build | None = None
    upgraders: tuple[Upgrader, ...] = ()
    # The methods of custom classes, each as `class.method`.
    methods: frozenset[str] | None = None
    # Whether the lite and TorchScript loaders can read each word of a type, such as `Future`.
    lite_types: Mapping[str, bool] = field(default_factory=dict)
    script_types: Mapping[str, bool] = field(default_factory=dict)
    export: ExportLoader | None = None
    executorch: KernelRegistry | None = None
    # The namespaces that were added from a source that does not list its custom classes.
    unlisted_classes: frozenset[str] = frozenset()
    exports: Exports | None = None
    # For a build that was read and never run: the bundled release whose operators and loaders are assumed for it.
    operators_from: str | None = None
    # torch numbers its dtypes from 0, and only ever adds new ones at the end.
    dtype_count: int | None = None
    # Whether each trial worked, by the keys in `schemachk.domain.features`. One that was not made has no entry.
    features: Mapping[str, bool] = field(default_factory=dict)
    export_features: Mapping[str, bool] = field(default_factory=dict)
    # For an app that cannot load any format but those of the lite interpreter.
    has_only_lite_interpreter: bool = False
    # For a build that has only the operators of a list, and so may lack any that its release has.
    is_selective_build: bool = False
    # What each ExecuTorch kernel did in the trial calls, by operator, in the rows that `KernelTable` reads.
    measured_kernels: Mapping[str, Sequence[str]] | None = None
    # The symbol versions, such as `GLIBC_2.28`, that each system library of a live runtime's machine defines.
    system_versions: Mapping[str, Sequence[str]] | None = None

    @property
    def package(self) -> str | None:
        return "executorch" if self.executorch else self.build and self.build.package

    @classmethod
    def bare(cls, operators: OperatorSet) -> "Runtime":
        return cls(operators)
