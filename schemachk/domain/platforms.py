"""The platforms that code is compiled for. All that the rules know about an operating system is in this file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from schemachk.domain.itanium_symbols import ItaniumSymbols
from schemachk.domain.symbols import SymbolScheme


class OperatingSystem(NamedTuple):
    """How one operating system names libraries and symbols. Each pattern matches the start of a file name."""

    # As `sys.platform` spells it.
    name: str
    symbols: SymbolScheme
    # The library that every build of torch has.
    main_torch_library: str
    # The libraries of torch, in any build.
    torch_library: re.Pattern[str]
    # Libraries that every machine has. `SharedLibrary.imports` leaves out their symbols.
    system_library: re.Pattern[str]
    # Other libraries that a machine with Python has. Their symbols are not known.
    common_library: re.Pattern[str]
    # For each kind of device, how the names of the libraries that show its use begin.
    device_libraries: Mapping[str, tuple[str, ...]]
    # What to do about a library that uses one of torch's libraries and is not linked to it.
    unlinked_advice: str


LINUX = OperatingSystem(
    name="linux",
    symbols=ItaniumSymbols(),
    main_torch_library="libtorch_cpu.so",
    torch_library=re.compile(r"lib(c10|torch)(_(cpu|python|cuda|cuda_c(u|pp)|hip|xpu))?\.so\Z"),
    system_library=re.compile(r"(ld-linux[\w-]*|lib(c|m|mvec|dl|rt|util|pthread|gcc_s|stdc\+\+|gomp|atomic))\.so"),
    common_library=re.compile(r"lib(z|python3[.\d]*)\.so"),
    device_libraries={"cuda": ("libcuda.", "libtorch_cuda.", "libtorch_hip."), "xpu": ("libtorch_xpu.",)},
    unlinked_advice="link it, or load torch with RTLD_GLOBAL",
)

OPERATING_SYSTEMS = {system.name: system for system in (LINUX,)}


class Platform(NamedTuple):
    """An operating system and a processor. As text it is what `Build.platform` holds, such as `linux-x86_64`."""

    system_name: str
    processor: str

    @property
    def system(self) -> OperatingSystem:
        return OPERATING_SYSTEMS[self.system_name]

    def __str__(self) -> str:
        return f"{self.system_name}-{self.processor}"
