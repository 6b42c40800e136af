"""What an AOTInductor model needs from a runtime, besides its symbols."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.formats.extension.requirements import CompiledRequirements


class ProxyInput(NamedTuple):
    """One saved argument. `tag` gives its type, such as `as_tensor`."""

    name: str
    tag: str


class ProxyCall(NamedTuple):
    """A call that goes through the proxy executor, which AOTInductor uses for operators that have no C shim."""

    operator: str
    inputs: tuple[ProxyInput, ...]
    results: int


@dataclass(frozen=True, kw_only=True)
class AotiRequirements(CompiledRequirements):
    device: str
    # A key of `ReleaseFacts.package_layouts`. None for a bare library.
    layout: str | None = None
    # What the processor must support, if that is known.
    instruction_set: str | None = None
    proxy_calls: tuple[ProxyCall, ...] = ()

    def particulars(self) -> dict[str, object]:
        shims = [symbol for symbol in self.torch_imports if self.system.symbols.called_operator(symbol)]
        return {**super().particulars(), "device": self.device, "instruction_set": self.instruction_set, "shims": shims}
