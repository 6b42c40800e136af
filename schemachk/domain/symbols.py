"""What the name of a symbol says. C names are the same on every platform, and C++ names depend on the compiler."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Literal

from schemachk.text import some

StringAbi = Literal["old", "new"]


def is_shim(symbol: str) -> bool:
    """Whether it is a function of torch's stable C ABI. torch calls these functions shims."""
    return symbol.startswith(("aoti_torch_", "torch_"))


class SymbolScheme(ABC):
    """How one family of compilers spells C++ names as symbols. The methods accept C names too."""

    _OPERATOR_SHIM = re.compile(r"aoti_torch_(?:aten|cpu|cuda|xpu|mps)_(.+?)(?:_v[0-9]+)?")

    @abstractmethod
    def is_in_torch_namespace(self, symbol: str) -> bool:
        """Whether it is in `at`, `c10`, `torch` or the like. Other libraries put symbols there too."""

    @abstractmethod
    def is_recorded(self, symbol: str) -> bool:
        """Whether a runtime's table of exports would list it. The table leaves out most of torch's internals."""

    @abstractmethod
    def is_from_standard_library(self, symbol: str) -> bool:
        """Whether it belongs to the C++ standard library."""

    @abstractmethod
    def readable(self, symbol: str) -> str:
        """The qualified name without the signature, such as `torch::Library::_def`."""

    @abstractmethod
    def prefixes_of_any_signature(self, symbol: str) -> list[str]:
        """Every symbol of the same function, whatever its signature, starts with one of these."""

    @abstractmethod
    def string_abi(self, symbol: str) -> StringAbi | None:
        """The ABI of the `std::string` that its signature seems to have, if it has one."""

    def called_operator(self, symbol: str) -> str | None:
        """`mul_Scalar` for a symbol that calls `aten::mul.Scalar`. The symbol does not say where the dot was."""
        shim = self._OPERATOR_SHIM.fullmatch(symbol)
        return shim[1] if shim else None

    def listed(self, symbols: Iterable[str]) -> str:
        """The first few distinct names, for a message."""
        return some(list(dict.fromkeys(map(self.readable, symbols))))
