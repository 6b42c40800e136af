"""What rules may ask about the bundled releases of torch. `schemachk.runtimes.history` has the answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol


class ReleaseFacts(NamedTuple):
    """Behaviour that every build of one release shares. None means that it was not measured, or does not apply.

    It is too slow to measure for a snapshot, so `scripts/add_release.py` measures it once for each release.
    """

    # Whether an AOTInductor package loads, by its layout.
    package_layouts: Mapping[str, bool] | None = None
    # Whether AOTInductor's proxy executor uses the default of an argument that a compiled call leaves out.
    proxy_fills_defaults: bool | None = None
    # Whether `torch.export.load` refuses a file that has no example inputs.
    requires_sample_inputs: bool | None = None


class ReleaseHistory(Protocol):
    """The bundled releases taken together. They help to explain what one runtime lacks."""

    @property
    def minors(self) -> Sequence[str]:
        """Each minor release, oldest first."""

    def for_platform(self, platform: str) -> ReleaseHistory:
        """The same history, with the symbols of that platform's builds."""

    def releases_exporting(self, symbol: str) -> Sequence[str]:
        """The minor releases that export this symbol, oldest first."""

    def operator_spelled(self, c_name: str | None) -> str | None:
        """The operator that C and C++ code spell like this, such as `aten::mul.Scalar` for `mul_Scalar`."""

    def overloads(self, base_name: str) -> Sequence[str]:
        """The full name of each overload that any release has."""

    def facts(self, version: str) -> ReleaseFacts:
        """The facts of the minor release that `version` belongs to."""
