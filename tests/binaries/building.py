"""Builds libraries against the installed torch, and really loads them."""

import importlib.util
import subprocess
import sys
from pathlib import Path

TORCH = Path(importlib.util.find_spec("torch").origin).parent
LINK_TORCH = (f"-L{TORCH / 'lib'}", "-Wl,--no-as-needed", "-ltorch_cpu", "-lc10")


def compile_library(source, output, *flags):
    compiler = ("gcc",) if str(source).endswith(".c") else ("g++", "-std=c++20", f"-I{TORCH / 'include'}")
    subprocess.run([*compiler, "-shared", "-fPIC", "-O0", "-w", source, "-o", output, *flags], check=True)
    return output


def library_with(output, imports=(), exports=(), strings=(), flags=LINK_TORCH):
    """A library that has nothing but these symbols and strings."""
    lines = [f'extern char i{n} __asm__("{name}"); void *p{n} = &i{n};' for n, name in enumerate(imports)]
    lines += [f'char e{n} __asm__("{name}") = 1;' for n, name in enumerate(exports)]
    lines += [f'const char *s{n} = "{text}";' for n, text in enumerate(strings)]
    source = output.with_suffix(".c")
    source.write_text("\n".join(lines))
    return compile_library(source, output, f"-Wl,-soname,{output.name}", *flags)


def really_loads(*libraries):
    """Whether each opens, in a process that has imported torch."""
    script = """
import ctypes, sys, torch
for path in sys.argv[1:]:
    try:
        print(bool(ctypes.CDLL(path)))
    except OSError:
        print(False)
"""
    words = subprocess.run([sys.executable, "-c", script, *libraries], capture_output=True, text=True, check=True)
    return [word == "True" for word in words.stdout.split()]
