"""Rules about symbols that the linker does not find, and about what a package was built for."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from schemachk.domain.symbols import is_shim
from schemachk.environments.subjects import PACKAGE, TriedPackage, Trouble, tried_packages
from schemachk.formats.extension.rules import linking, wheels


def _missing(package: TriedPackage, chosen: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    symbols, libraries = package.by_cause(lambda attempt: filter(chosen, attempt.missing_symbols))
    return sorted(symbols), libraries


def _lacks(package: TriedPackage, symbols: list[str]) -> str:
    """A short, public name is the easiest to read and to search for."""
    names = sorted(
        set(map(package.system.symbols.readable, symbols)), key=lambda name: ("::_" in name, len(name), name)
    )
    return f"lacks {names[0]} and {len(names) - 1:,} more" if len(names) > 1 else f"lacks {names[0]}"


def _built_for_other_torch(package: TriedPackage, symbols: list[str], libraries: list[str]) -> Iterator[Trouble]:
    if not symbols:
        return
    if package.is_torch:
        cause, fix = "its libraries are from different builds", "reinstall torch"
    else:
        cause = f"built for torch {package.built_for}" if package.built_for else "built for another build of torch"
        fix = package.other_build
    yield Trouble(f"{cause}; {_lacks(package, symbols)}", package.fix_or_override(fix), libraries, symbols)


@tried_packages.also(linking.missing_symbol)
def _lacks_functions(package: TriedPackage) -> Iterator[Trouble]:
    if _other_string_abi(package) and not package.built_for:
        return
    is_torchs = package.system.symbols.is_in_torch_namespace
    yield from _built_for_other_torch(package, *_missing(package, lambda name: is_torchs(name) and not is_shim(name)))


@tried_packages.also(linking.missing_shim)
def _lacks_shims(package: TriedPackage) -> Iterator[Trouble]:
    yield from _built_for_other_torch(package, *_missing(package, is_shim))


@tried_packages.also(linking.string_abi)
def _has_other_string_abi(package: TriedPackage) -> Iterator[Trouble]:
    """On another release, that release is the cause to name."""
    if (own := _other_string_abi(package)) and not package.built_for:
        symbols, libraries = _missing(package, package.system.symbols.is_in_torch_namespace)
        message = f"built with the {own} C++ string ABI, and this torch with the {'new' if own == 'old' else 'old'}"
        yield Trouble(message, f"install {PACKAGE} from the same source as torch, PyPI or conda", libraries, symbols)


def _other_string_abi(package: TriedPackage) -> str | None:
    """The ABI of the package's `std::string`, if its missing symbols show that torch has the other."""
    scheme = package.system.symbols
    abis = set(map(scheme.string_abi, _missing(package, scheme.is_in_torch_namespace)[0]))
    if package.build.cxx11_abi is None or package.is_torch:
        return None
    if package.build.cxx11_abi:
        return "old" if "old" in abis and "new" not in abis else None
    return "new" if "new" in abis else None


@tried_packages.rule("undefined-symbol", "error")
def undefined_symbol(package: TriedPackage) -> Iterator[Trouble]:
    """A library imports a symbol that is not torch's, and that no library loaded with it exports.

    It fails with "undefined symbol". Either a source file was left out of its build, or a library that it needs was
    found in another version than it was built with.

    Example:
        torch 1.13 from conda beside MKL 2024.1, which dropped iJIT_NotifyEvent
    """
    symbols, libraries = _missing(package, lambda name: not package.system.symbols.is_in_torch_namespace(name))
    if symbols:
        fix = package.fix_or_override(f"rebuild {PACKAGE}, or install the libraries that it was built with")
        yield Trouble(f"{_lacks(package, symbols)}, which no library that it loads has", fix, libraries, symbols)


@tried_packages.rule("python-differs", "error")
def python_differs(package: TriedPackage) -> Iterator[Trouble]:
    """An extension module is for another version of Python than the environment's.

    Python ignores the file, so the import fails as if the module were absent.

    Example:
        _C.cpython-310-x86_64-linux-gnu.so, in an editable install that Python 3.11 now uses
    """
    versions, libraries = package.by_cause(lambda attempt: filter(None, [attempt.other_python]))
    if versions:
        message = f"is built for Python {versions[0]}, and this is Python {package.python}"
        yield Trouble(message, f"reinstall {PACKAGE} with this Python", libraries)


@tried_packages.also(wheels.no_build_for_release)
def _has_no_build(package: TriedPackage) -> Iterator[Trouble]:
    if package.builds.lacks_build:
        yield Trouble(f"has builds for torch {package.builds.span}, and none for this release", package.other_build)


@tried_packages.rule("requirement-not-met", "info")
def requirement_not_met(package: TriedPackage) -> Iterator[Trouble]:
    """A package loads, although its Requires-Dist does not admit the installed torch.

    torch's C++ API is not stable, so a library from another release can load and then misbehave.

    Example:
        A package that requires torch==2.13.0, beside torch 2.14
    """
    requirement = package.metadata.torch
    if requirement and not (
        package.failures or package.builds.lacks_build or requirement.admits(package.build.version)
    ):
        yield Trouble(f"loads, but requires {requirement}", package.other_build)
