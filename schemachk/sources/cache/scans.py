"""A `ScanResult` as bytes, for the cache and for the pipe from a child process."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from schemachk.domain.declarations import Declaration, Kernel, NamespaceOwner
from schemachk.domain.extensions import Extension
from schemachk.domain.operators import BlindSpot, Gap
from schemachk.domain.usage import CustomOpFeature, InferredOperator, Lifetime, Parameter, PythonKernel
from schemachk.location import Location
from schemachk.sources.cache.codec import Codec
from schemachk.sources.cache.recorded_tree import Lookups, RecordedTree
from schemachk.sources.cpp.arguments import KernelArgument
from schemachk.sources.cpp.signatures import RegisteredFunction
from schemachk.sources.cpp.units import TranslationUnit, UnitInputs
from schemachk.sources.scan_result import ScanResult

if TYPE_CHECKING:
    from schemachk.sources.cpp.files import CppFile

_CODEC = Codec(
    *(Declaration, Kernel, NamespaceOwner, Extension, BlindSpot, Gap, Location, Lookups, KernelArgument, UnitInputs),
    *(CustomOpFeature, InferredOperator, Lifetime, Parameter, PythonKernel),
)


def dump_scan(scan: ScanResult, lookups: Lookups) -> bytes | None:
    """Leaves out the call finders. Many gaps share one text and many kernels one unit, so those are numbered."""
    texts: dict[str | None, int] = {}
    units: dict[UnitInputs, int] = {}

    def stored(function: object) -> Any:
        if not isinstance(function, RegisteredFunction):
            return function
        return [units.setdefault(function.unit.inputs, len(units)), *function.registration]

    fields = vars(scan) | {
        "kernels": [kernel._replace(function=stored(kernel.function)) for kernel in scan.kernels],
        "gaps": [
            [gap, spot._replace(text=None), texts.setdefault(spot.text, len(texts))] for gap, spot in scan.gaps.items()
        ],
        "python": vars(scan.python) | {"call_finders": []},
    }
    return _CODEC.encode([lookups, list(texts), list(units), fields])


def load_scan(content: bytes | None, tree: RecordedTree, load_file: Callable[[str], CppFile]) -> ScanResult | None:
    """None if `content` was made from other files than `tree` has. `load_file` is for a later look at a kernel."""
    if (decoded := _CODEC.decode(content)) is None:
        return None
    lookups, texts, unit_inputs, fields = decoded
    if not tree.answers_the_same(lookups):
        return None
    units = [TranslationUnit(inputs, load_file) for inputs in unit_inputs]
    scan = ScanResult()
    vars(scan.python).update(fields.pop("python"))
    for name, key, location, stored, extensions in fields.pop("kernels"):
        function = stored and RegisteredFunction(units[stored[0]], *stored[1:])
        scan.kernels[Kernel(name, key, location, function, extensions)] = None
    scan.gaps = {gap: spot._replace(text=texts[number]) for gap, spot, number in fields.pop("gaps")}
    vars(scan).update(fields)
    return scan
