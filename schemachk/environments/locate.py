"""Finds the environment that the user means, from its files alone."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob
from typing import NamedTuple

from schemachk.errors import InputError
from schemachk.files import find_program, read_text
from schemachk.location import Location

_INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_PYTHON_VERSION = re.compile(r"(?:python|pypy)(3\.[0-9]+t?)")
_SITE_NAMES = ("site-packages", "dist-packages")
_NOT_AN_ENVIRONMENT = "name an interpreter, a virtual or conda environment, or a site-packages folder"


class Environment(NamedTuple):
    """`sites` are the folders that packages are installed in, in the order in which Python searches them."""

    path: str
    sites: tuple[str, ...]
    # None for a folder of packages that belongs to no interpreter.
    interpreter: str | None = None
    python: str | None = None
    # The folders of PYTHONPATH. They come before `sites`.
    user_paths: tuple[str, ...] = ()

    @property
    def prefix(self) -> str | None:
        return self.interpreter and _prefix_of(self.interpreter)


def locate(path: str) -> Environment:
    if os.path.isfile(path):
        return _of_interpreter(path, path)
    if not os.path.isdir(path):
        with suppress(FileNotFoundError):
            if not os.path.dirname(path) and path.startswith(("python", "pypy")):
                return _of_interpreter(find_program(path), path)
        raise InputError(f"no such file or directory; {_NOT_AN_ENVIRONMENT}", Location(path))
    if interpreter := _interpreter_in(path):
        return _of_interpreter(interpreter, path)
    return _of_package_folder(path)


def active_environments() -> Iterator[Environment]:
    """The activated environment. If there is none, the one that runs schemachk, `./.venv`, and `python` on PATH."""
    if activated := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        yield locate(activated)
        return
    yield locate(sys.executable)
    for name in (".venv", "python", "python3"):
        with suppress(InputError):
            yield locate(name)


def _interpreter_in(folder: str) -> str | None:
    """The link may be broken, as it is when an environment is copied out of a container."""
    return next((path for name in _INTERPRETERS if os.path.lexists(path := os.path.join(folder, name))), None)


def _prefix_of(interpreter: str) -> str:
    folder = os.path.dirname(interpreter)
    return os.path.dirname(folder) if os.path.basename(folder) in ("bin", "Scripts") else folder


def _of_package_folder(path: str) -> Environment:
    """A `site-packages` that is inside an environment means that environment, with this folder first."""
    folder = os.path.abspath(path)
    if sites := _sites_of(folder, None):  # an environment with no interpreter
        return Environment(path, tuple(sites), python=_version_in(sites[0]))
    if os.path.basename(folder) not in _SITE_NAMES:
        return Environment(path, (folder,))
    parent = os.path.dirname(folder)
    prefix = os.path.dirname(parent if os.path.basename(parent) == "Lib" else os.path.dirname(parent))
    if interpreter := _interpreter_in(prefix):
        whole = _of_interpreter(interpreter, path)
        if os.path.realpath(folder) in map(os.path.realpath, whole.sites):
            return whole._replace(sites=tuple(dict.fromkeys([folder, *whole.sites])))
    return Environment(path, (folder,), python=_version_in(folder))


def _of_interpreter(interpreter: str, path: str) -> Environment:
    interpreter = os.path.abspath(interpreter)
    settings = _venv_settings(_prefix_of(interpreter))
    real = os.path.realpath(interpreter)
    if settings is None:
        interpreter = real
    prefix = _prefix_of(interpreter)
    stated = re.match(r"3\.[0-9]+", (settings or {}).get("version") or (settings or {}).get("version_info", ""))
    version = _version_in(os.path.basename(real)) or (stated[0] if stated else None)
    sites = _sites_of(prefix, version)
    if not sites or not os.path.basename(interpreter).lower().startswith(("python", "pypy")):
        advice = "if it is a script that starts one, name that interpreter or its environment"
        raise InputError(f"is not the interpreter of a Python environment; {advice}", Location(path))
    version = version or _version_in(sites[0])
    if settings is None:
        sites = [*_user_sites(version), *sites]
    elif settings.get("include-system-site-packages", "").lower() == "true":
        base = _prefix_of(os.path.join(settings.get("home", os.path.dirname(real)), "python"))
        sites += [*_user_sites(version), *_sites_of(base, version)]
    user_paths = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return Environment(path, tuple(sites), interpreter, version, tuple(user_paths))


def _venv_settings(prefix: str) -> dict[str, str] | None:
    path = os.path.join(prefix, "pyvenv.cfg")
    if not os.path.isfile(path):
        return None
    pairs = (line.partition("=") for line in read_text(path).splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _version_in(path: str) -> str | None:
    versions = _PYTHON_VERSION.findall(path)
    return versions[-1].rstrip("t") if versions else None


def _sites_of(prefix: str, version: str | None) -> list[str]:
    """The layouts of CPython on Unix and Windows, of Fedora and of Debian."""
    python = f"python{version}" if version else "python3.*"
    patterns = (
        *(f"local/{lib}/{python}/*-packages" for lib in ("lib64", "lib")),
        *(f"{lib}/{name}/site-packages" for lib in ("lib64", "lib") for name in (python, f"{python}t")),
        *(f"lib/{name}/dist-packages" for name in ("python3", python)),
        "Lib/site-packages",
    )
    found = (path for pattern in patterns for path in sorted(glob(os.path.join(escape(prefix), pattern))))
    return list(dict.fromkeys(map(os.path.realpath, found)))  # `lib64` and conda's `python3.1` are links


def _user_sites(version: str | None) -> list[str]:
    """Where `pip install --user` puts packages."""
    if version is None or os.environ.get("PYTHONNOUSERSITE"):
        return []
    base = os.environ.get("PYTHONUSERBASE")
    folders = (
        os.path.join(base or os.path.expanduser("~/.local"), "lib", f"python{version}"),
        os.path.join(base or os.path.expanduser(f"~/Library/Python/{version}"), "lib", "python"),
        os.path.join(base or os.path.expandvars("%APPDATA%/Python"), f"Python{version.replace('.', '')}"),
    )
    return [path for folder in folders if os.path.isdir(path := os.path.join(folder, "site-packages"))]
