"""Rules about imports that the dynamic linker cannot resolve."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from schemachk.domain.release_history import ReleaseHistory
from schemachk.domain.release_numbers import minor
from schemachk.domain.symbols import StringAbi
from schemachk.formats.extension.linker import MissingFunction
from schemachk.formats.extension.subjects import LinkedCode, LinkedLibrary, LinkFailure, group_failures, link_failures
from schemachk.text import listing, quoted, ranges, release_span

_REBUILD = "rebuild it against this runtime, or use the release that it was built for"
_IN_NO_RELEASE = "that no bundled torch has, so it is a library's own or newer"
GIVE_LIBRARY = "name the library that provides it with --with, or check the whole wheel"


@group_failures.rule("missing-library", "error")
def missing_library(group: LinkedCode) -> Iterator[LinkFailure]:
    """Compiled code needs one of torch's libraries that this build lacks.

    It fails to load, even if it would never use that device.

    Example:
        A CUDA extension, which needs libc10_cuda.so, on a CPU build
    """
    failing = [library for library in group.libraries if library.resolution.missing_libraries]
    if not failing:
        return
    missing = dict.fromkeys(name for library in failing for name in library.resolution.missing_libraries)
    names = [library.name for library in failing]
    subject = listing(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more"])
    build = group.code.runtime.build
    accelerator = build.accelerator if build else None
    needs = "needs" if len(names) == 1 else "need"
    message = f"{subject} {needs} {quoted(missing)}, which this build ({accelerator or 'CPU only'}) lacks"
    # Another build of the same release would not help if the symbols are from another release.
    releases = _releases_with_symbols(failing, group.code.history)
    if build and releases and minor(build.version) in set(group.code.history.minors) - releases:
        message += f"; it also needs torch {ranges(group.code.history.minors, releases)}"
    yield LinkFailure(message, "use a build of torch for the same kind of GPU, or a build of this code for this torch")


def _releases_with_symbols(libraries: Sequence[LinkedLibrary], history: ReleaseHistory) -> set[str]:
    """The bundled releases that have all of their imports. Symbols that no release has are not torch's."""
    exporting = (history.releases_exporting(symbol) for library in libraries for symbol in library.imports.symbols)
    return set(history.minors).intersection(*filter(None, exporting))


@link_failures.rule("missing-shim", "error")
def missing_shim(library: LinkedLibrary) -> Iterator[LinkFailure]:
    """Compiled code imports a function of torch's C ABI (a shim) that the runtime does not export.

    It fails to load. Releases add shims and seldom remove one. An operator library can also have its own.

    Example:
        A library that calls torch_call_dispatcher, added in torch 2.10, on torch 2.9
    """
    history = library.code.history
    added: dict[str, str] = {}
    others = defaultdict(list)
    for symbol in library.resolution.missing_shims:
        exporting = history.releases_exporting(symbol)
        if exporting and list(exporting) == list(history.minors[-len(exporting) :]):
            added[symbol] = exporting[0]
        else:
            others[ranges(history.minors, exporting)].append(symbol)
    if added:  # one finding, because only the newest of those releases has them all
        symbols = sorted(added, key=lambda symbol: -history.minors.index(added[symbol]))
        newest, oldest = added[symbols[0]], added[symbols[-1]]
        shims = f"a C shim added in {newest}" if newest == oldest else f"C shims added from {oldest} to {newest}"
        fix = f"use torch {newest} or newer, or rebuild it against this runtime"
        yield LinkFailure(f"{library.name} needs {shims}: {library.listed(symbols)}", fix, symbols)
    for releases, symbols in others.items():
        origin = f"that is only in {releases}" if releases else _IN_NO_RELEASE
        message = f"{library.name} needs a C shim {origin}: {library.listed(symbols)}"
        yield LinkFailure(message, _REBUILD if releases else GIVE_LIBRARY, symbols)


@link_failures.rule("missing-symbol", "error")
def missing_symbol(library: LinkedLibrary) -> Iterator[LinkFailure]:
    """A library imports a C++ symbol that the runtime does not export.

    It fails to load with "undefined symbol". A symbol includes its function's whole signature, so changing one type
    renames it.

    Example:
        A library built against torch 2.1, which takes c10::optional, on torch 2.5, which takes std::optional
    """
    scheme = library.code.requirements.system.symbols
    explained_by_abi = set(_missing_because_of_string_abi(library))
    symbols_by_cause = defaultdict(list)
    for symbol, other_signatures in library.resolution.missing_functions:
        if symbol not in explained_by_abi:
            operator = library.code.history.operator_spelled(scheme.called_operator(symbol))
            symbols_by_cause[operator, bool(other_signatures)].append(symbol)
    for (operator, has_changed), symbols in symbols_by_cause.items():
        signatures = "signature" if operator or len(set(map(scheme.readable, symbols))) == 1 else "signatures"
        reason = f"whose {signatures} changed" if has_changed else "which this runtime lacks"
        use = f"calls `{operator}`" if operator else f"uses {library.listed(symbols)}"
        yield LinkFailure(
            f"{library.name} {use}, {reason}", _rebuild_or_use_release(library, symbols), symbols, operator
        )


def _rebuild_or_use_release(library: LinkedLibrary, missing: Sequence[str]) -> str:
    """Names the releases that have all of the library's imports, unless the runtime is a build of one of them."""
    history, build = library.code.history, library.code.runtime.build
    is_in_some_release = all(history.releases_exporting(symbol) for symbol in missing)
    releases = _releases_with_symbols([library], history) if is_in_some_release else set()
    if not releases or build is None or minor(build.version) in releases:
        return _REBUILD
    return f"use torch {release_span(history.minors, releases)}, or rebuild it against this runtime"


@link_failures.rule("string-abi", "error")
def string_abi(library: LinkedLibrary) -> Iterator[LinkFailure]:
    """A library and the runtime were built with different ABIs of std::string.

    Every function that takes or returns a string then has another symbol, so the library fails to load even on the
    release that it was built for.

    Example:
        A library built with -D_GLIBCXX_USE_CXX11_ABI=0, on the wheel of torch 2.7
    """
    if symbols := _missing_because_of_string_abi(library):
        own, needed = _library_string_abi(library), _runtime_string_abi(library)
        cause = f"was built with the {own} C++ string ABI, and this runtime with the {needed}"
        flag = "-D_GLIBCXX_USE_CXX11_ABI=1" if needed == "new" else "-D_GLIBCXX_USE_CXX11_ABI=0"
        message = f"{library.name} {cause}, so it cannot find {library.listed(symbols)}"
        yield LinkFailure(
            message, f"rebuild it with {flag}, or use a torch built with its ABI", symbols, depends_on_build=True
        )


def _missing_because_of_string_abi(library: LinkedLibrary) -> list[str]:
    if not library.resolution.missing_functions:
        return []
    own, needed = _library_string_abi(library), _runtime_string_abi(library)
    if own is None or needed is None or own == needed:
        return []
    abi_of = library.code.requirements.system.symbols.string_abi

    def involves_a_string(function: MissingFunction) -> bool:
        # Under the old ABI, a string that is only returned leaves no trace in the symbol. Under the new one it does.
        return abi_of(function.symbol) == own or needed in map(abi_of, function.other_signatures)

    return [function.symbol for function in library.resolution.missing_functions if involves_a_string(function)]


def _library_string_abi(library: LinkedLibrary) -> StringAbi | None:
    scheme = library.code.requirements.system.symbols
    abis = {scheme.string_abi(symbol) for symbol in library.imports.symbols if scheme.is_in_torch_namespace(symbol)}
    if "new" in abis:  # the sign of the old ABI is two letters, which can also appear by chance
        return "new"
    return "old" if "old" in abis else None


def _runtime_string_abi(library: LinkedLibrary) -> StringAbi | None:
    build = library.code.runtime.build
    if build is None or build.cxx11_abi is None:
        return None
    return "new" if build.cxx11_abi else "old"
