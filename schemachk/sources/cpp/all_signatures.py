"""Looks up the signatures of all kernels at once, for `lint`. The cache has them for each file that did not change."""

from __future__ import annotations

from collections.abc import Iterable

from schemachk.domain.cpp_functions import CppSignature, CppValue
from schemachk.domain.declarations import Kernel
from schemachk.location import Location
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.memo import Memo
from schemachk.sources.cpp.signatures import RegisteredFunction
from schemachk.sources.cpp.units import UnitInputs

_BYTES_PER_LOOKUP = 2000  # of Python source, which are read in the time that one function is looked up

# The functions that one translation unit registers.
Functions = tuple[RegisteredFunction, ...]


class SignatureReader(Memo[Functions, list[list[CppSignature]]]):
    """The signatures of each function of a unit."""

    codec = Codec(CppSignature, CppValue, Location)

    def fill_in(self, kernels: Iterable[Kernel]) -> None:
        by_unit: dict[UnitInputs, list[RegisteredFunction]] = {}
        for kernel in kernels:
            if isinstance(kernel.function, RegisteredFunction) and "*" not in kernel.name:
                by_unit.setdefault(kernel.function.unit.inputs, []).append(kernel.function)
        groups = list(map(tuple, by_unit.values()))
        self.prepare(groups)
        for functions in groups:
            for function, signatures in zip(functions, self.get(functions), strict=True):
                function.signatures = signatures

    def make(self, input: Functions) -> list[list[CppSignature]]:
        unit = input[0].unit.unused_copy()  # a unit has a limit of steps, and the scan may have taken some
        return [RegisteredFunction(unit, *function.registration).signatures for function in input]

    def identity(self, input: Functions) -> object:
        registrations = [
            (argument._replace(local_names=frozenset()), sorted(argument.local_names), location, sorted(conditions))
            for argument, location, conditions in (function.registration for function in input)
        ]
        return input[0].unit.inputs, registrations

    def size(self, input: Functions) -> int:
        return len(input) * _BYTES_PER_LOOKUP
