"""Small environments with a stand-in for torch, whose libraries are real and can be loaded."""

import subprocess
import sys

from tests.binaries.building import library_with
from tests.binaries.in_memory import MUL_SCALAR, PARSE_WITH_NEW_STRING, SHIM

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
NEEDED = "-Wl,--no-as-needed"

_LOAD = """
import ctypes, os, sys
torch, *paths = sys.argv[1:]
ctypes.CDLL(f"{torch}/lib/libtorch_global_deps.so", os.RTLD_GLOBAL)
ctypes.CDLL(f"{torch}/lib/libtorch_cpu.so")
for path in paths:
    ctypes.CDLL(path.removeprefix("global:"), os.RTLD_GLOBAL if path.startswith("global:") else 0)
"""


def rpath(folder, is_inherited=False):
    return f"-Wl,--{'disable' if is_inherited else 'enable'}-new-dtags,-rpath,{folder}"


def build_torch(folder):
    lib = folder / "lib"
    lib.mkdir(parents=True)
    c10 = library_with(lib / "libc10.so", exports=[PARSE_WITH_NEW_STRING], flags=())
    library_with(lib / "libtorch_cpu.so", exports=[SHIM, MUL_SCALAR], flags=(NEEDED, c10, rpath("$ORIGIN")))
    library_with(lib / "libtorch_global_deps.so", flags=(NEEDED, "-lgomp"))
    (folder / "__init__.py").write_text("raise SystemExit('torch was imported')")
    return folder


class Venv:
    """A virtual environment of the running Python."""

    def __init__(self, folder):
        self.folder = folder
        self.site = folder / "lib" / f"python{PYTHON}" / "site-packages"
        self.site.mkdir(parents=True)
        self.python = folder / "bin" / "python"
        self.python.parent.mkdir()
        self.python.symlink_to(sys.executable)
        (folder / "pyvenv.cfg").write_text(f"home = {sys.base_prefix}/bin\nversion = {PYTHON}.0\n")
        self.torch = self.site / "torch"

    def write(self, name, text=""):
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def set_torch(self, version, cuda=None):
        self.write("torch/version.py", f"__version__ = {version!r}\ncuda: Optional[str] = {cuda!r}\n")

    def package(self, name, code="", requires=(), version="1.0"):
        headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        self.write(f"{name}-{version}.dist-info/METADATA", "\n".join(headers))
        self.write(f"{name}-{version}.dist-info/RECORD", f"{name}/__init__.py,,\n")
        self.write(f"{name}/__init__.py", code)

    def library(self, name, imports=(SHIM,), *flags, exports=(), links_torch=True):
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        torch = [self.torch / "lib/libtorch_cpu.so"] if links_torch else []
        return library_with(path, imports, exports, flags=(NEEDED, *torch, *flags))

    def helper(self, name, *exports, flags=()):
        return self.library(name, (), *flags, exports=exports, links_torch=False)

    def absent(self, name, *exports):
        """A library to link against, which is nowhere in the environment."""
        return library_with(self.folder.parent / name, exports=exports, flags=())

    def really_loads(self, *libraries):
        """Whether they open in this order, after torch. `global:` before a path opens it with RTLD_GLOBAL."""
        command = [sys.executable, "-IS", "-c", _LOAD, self.torch, *libraries]
        return subprocess.run(command, capture_output=True).returncode == 0
