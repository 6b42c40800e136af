"""What Python code does with operators besides declaring them: it calls them, and gives them kernels."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Protocol

from schemachk.domain.operators import Gap
from schemachk.location import Location
from schemachk.schema.literals import PassedValue, Unpacking


class Call(NamedTuple):
    """The arguments of a call, and what becomes of its result. `values` is None if it has `*` or `**` arguments."""

    values: tuple[PassedValue, ...] | None
    unpacking: Unpacking | None = None
    is_discarded: bool = False


class CallSite(NamedTuple):
    """One use of `torch.ops.namespace.name`. `operator` is `namespace::name`, or `namespace::*` for a computed name.

    `overload` is the attribute after the name, such as `default`, or None if torch is left to choose. `call` is None
    if the operator is only mentioned, as in `op = torch.ops.demo.crop`. `is_alias` is set for a later `op(x)`, where
    the operator has already been looked up. `is_guarded` means that the code is prepared for a failure.
    """

    operator: str
    overload: str | None
    call: Call | None
    location: Location
    is_alias: bool = False
    is_guarded: bool = False

    @property
    def name(self) -> str:
        """The operator's name, with the overload if the code spells one."""
        return self.operator if self.overload in (None, "default") else f"{self.operator}.{self.overload}"


class CallFinder(Protocol):
    """The call sites of some Python files. A file is parsed only when a question needs it.

    `failures` has each file that was needed so far, and could not be parsed.
    """

    failures: dict[str, Gap]

    @property
    def files(self) -> Mapping[str, bytes]:
        """The content of each file."""

    def sites(self, operators: Collection[str] | None = None, paths: Collection[str] = ()) -> list[CallSite]:
        """All call sites. With `operators`, only those of these base names, and those in the files at `paths`."""

    def paths_that_differ(self, other: CallFinder) -> set[str]:
        """The files whose call sites may not be the same in `other`."""


class Parameter(NamedTuple):
    """One parameter of a Python function. `default` is the `repr` of a constant default, and else None."""

    name: str
    by_position: bool
    by_keyword: bool
    has_default: bool = False
    default: str | None = None


class PythonKernel(NamedTuple):
    """A Python function that is registered as a kernel or a fake. `location` is that of the function.

    `parameters` leaves out those that do not receive the operator's arguments, such as `self`.
    `is_guarded` means that only some releases may reach the registration.
    """

    name: str
    is_fake: bool
    parameters: tuple[Parameter, ...]
    has_varargs: bool
    has_kwargs: bool
    location: Location
    is_guarded: bool = False


class CustomOpFeature(NamedTuple):
    """Something that a `custom_op` uses, and that a release may refuse. `feature` is its key in the measured table.

    `description` and `advice` are for the user. `subject` is the parameter that it is about, if any.
    """

    feature: str
    description: str
    advice: str
    subject: str = ""


class InferredOperator(NamedTuple):
    """An operator that torch makes from a Python function. `is_guarded` means that only some releases reach it."""

    name: str
    features: tuple[CustomOpFeature, ...]
    location: Location
    is_guarded: bool = False


class Lifetime(NamedTuple):
    """Why a definition does not last. A later `custom_op` can replace it, or it ends with a `with` block.

    `block` is the file of that block, and its first and last line.
    """

    is_replaceable: bool = False
    block: tuple[str, int, int] | None = None

    def is_over_before(self, other: Lifetime, at: Location) -> bool:
        """Whether this definition is gone when the `other` one, which is at that location, is made."""
        if self.block is None:
            return False
        file, _, last = self.block
        if other.block is not None:
            return other.block[0] != file or other.block[1] > last
        return at.file == file and (at.line or 0) > last


class PythonUsage:
    """The uses of operators in some Python files. `side_effects` are the names or globs registered as having one."""

    def __init__(self) -> None:
        self.kernels: dict[PythonKernel, None] = {}
        self.inferred: dict[InferredOperator, None] = {}
        self.side_effects: set[str] = set()
        self.lifetimes: dict[Location, Lifetime] = {}
        self.call_finders: list[CallFinder] = []

    def add(self, other: PythonUsage) -> None:
        self.kernels |= other.kernels
        self.inferred |= other.inferred
        self.side_effects |= other.side_effects
        self.lifetimes |= other.lifetimes
        self.call_finders += other.call_finders

    def facts(self) -> Iterator[tuple[str, object]]:
        """Each operator's name with something that is known about it, apart from its calls and from line numbers."""
        for kernel in self.kernels:
            yield kernel.name, kernel._replace(location=Location(""))
        for operator in self.inferred:
            yield operator.name, (operator.features, operator.is_guarded)
        for name in self.side_effects:
            yield name, "side effect"

    def call_sites(self, operators: Collection[str] | None = None, paths: Collection[str] = ()) -> list[CallSite]:
        return [site for finder in self.call_finders for site in finder.sites(operators, paths)]

    def paths_that_differ(self, other: PythonUsage) -> set[str]:
        """The files of either side whose call sites may differ."""
        pairs = [(mine, theirs) for mine in self.call_finders for theirs in other.call_finders]
        return {path for mine, theirs in pairs for path in mine.paths_that_differ(theirs)}

    def unread_calls(self) -> list[Gap]:
        """The files that `call_sites` has had to skip."""
        return [gap for finder in self.call_finders for gap in finder.failures.values()]
