"""The platforms that code is compiled for. All that the rules know about an operating system is in this file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from schemachk.domain.itanium_symbols import AppleSymbols, ItaniumSymbols
from schemachk.domain.msvc_symbols import MsvcSymbols
from schemachk.domain.symbols import SymbolScheme


class OperatingSystem(NamedTuple):
    """How one operating system names libraries and symbols. Each pattern matches the start of a file name."""

    # As in `torch@2.9+macos-arm64`.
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
    # Whether two file names that differ only in case are the same library.
    ignores_case: bool = False

    def library_name(self, path: str) -> str:
        """The name of the library at this path, as `SharedLibrary.needed` spells it."""
        name = re.split(r"[/\\]", path)[-1]
        return name.lower() if self.ignores_case else name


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

MACOS = OperatingSystem(
    name="macos",
    symbols=AppleSymbols(),
    main_torch_library="libtorch_cpu.dylib",
    torch_library=re.compile(r"lib(c10|torch)(_(cpu|python))?\.dylib\Z"),
    system_library=re.compile(r"lib(System\.B|c\+\+\.1|c\+\+abi(\.1)?|objc\.A)\.dylib\Z"),
    common_library=re.compile(r"lib(z|python3)[.\d]*\.dylib|Python3?\Z"),
    device_libraries={},
    unlinked_advice="link it",
)

# The libraries of Windows, and the runtime of Visual C++, which torch needs too.
_WINDOWS_LIBRARIES = r"""
    (api|ext)-ms-[\w-]+ (msvcp|vcruntime|concrt|vcomp)140(_\w+)? msvcrt ucrtbase ntdll kernel32 kernelbase user32 gdi32
    advapi32 shell32 shlwapi ole32 oleaut32 comdlg32 rpcrt4 ws2_32 wsock32 mswsock iphlpapi winhttp wininet netapi32
    bcrypt bcryptprimitives ncrypt crypt32 secur32 userenv psapi dbghelp imagehlp version winmm setupapi cfgmgr32
    powrprof pdh imm32 opengl32 dxgi d3d9 d3d11 d3d12
"""

WINDOWS = OperatingSystem(
    name="windows",
    symbols=MsvcSymbols(),
    main_torch_library="torch_cpu.dll",
    torch_library=re.compile(r"(c10|torch)(_(cpu|python|cuda|cuda_c(u|pp)|hip|xpu))?\.dll\Z"),
    system_library=re.compile(rf"({'|'.join(_WINDOWS_LIBRARIES.split())})\.dll\Z"),
    common_library=re.compile(r"python3\d*t?\.dll\Z"),
    device_libraries={"cuda": ("nvcuda.", "torch_cuda.", "torch_hip."), "xpu": ("torch_xpu.",)},
    unlinked_advice="link it",
    ignores_case=True,
)

OPERATING_SYSTEMS = {system.name: system for system in (LINUX, MACOS, WINDOWS)}

# How `sys.platform` and `platform.machine()` spell them, in the snapshot of a live torch.
_SYSTEM_ALIASES = {"darwin": MACOS.name, "win32": WINDOWS.name}
_PROCESSOR_ALIASES = {"amd64": "x86_64"}


class Platform(NamedTuple):
    """An operating system and a processor. As text it is what `Build.platform` holds, such as `linux-x86_64`."""

    system_name: str
    processor: str

    @classmethod
    def parse(cls, text: str) -> Platform:
        """Reads `Build.platform`. The result may be a platform that has no `system` here."""
        system, _, processor = text.lower().partition("-")
        return cls(_SYSTEM_ALIASES.get(system, system), _PROCESSOR_ALIASES.get(processor, processor))

    @property
    def system(self) -> OperatingSystem:
        return OPERATING_SYSTEMS[self.system_name]

    def __str__(self) -> str:
        return f"{self.system_name}-{self.processor}"
