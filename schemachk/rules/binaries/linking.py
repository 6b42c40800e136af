"""Resolves a library's imports as the dynamic linker would, and explains those that fail."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from schemachk.domain.binary import BinaryRequirements, Library, ReleaseHistory
from schemachk.domain.exported_symbols import Exports
from schemachk.domain.runtime import Runtime
from schemachk.domain.symbols import is_recorded, is_shim, is_torch_symbol, readable, signature_starts, string_abi
from schemachk.results.check import ModelFinding
from schemachk.rules.unmoved.finding import doubt
from schemachk.text import quoted, ranges, some

REBUILD = "rebuild it against this runtime, or use the release that it was built for"
GIVE_LIBRARY = "name the library that provides it with --with, or check the whole wheel"

_TORCH_LIBRARY = re.compile(r"lib(c10|torch)(_(cpu|python|cuda|cuda_c(u|pp)|hip|xpu))?\.so\Z")
# Every Linux system has these, and they tie each of their symbols to a version.
_SYSTEM_LIBRARY = re.compile(r"(ld-linux[\w-]*|lib(c|m|mvec|dl|rt|util|pthread|gcc_s|stdc\+\+|gomp|atomic))\.so")
_USUAL_LIBRARY = re.compile(r"lib(z|python3[.\d]*)\.so")
# The interpreter's and the C++ library's own, which can come without a version.
_HOST_SYMBOL = re.compile(r"_?Py|_Z(T[VIST])?N?[VKRO]*(S[tsaoid]|9__gnu_cxx|10__cxxabiv1)|_Z(n[wa]|d[la])|__cxa_")


@dataclass(frozen=True, kw_only=True)
class SymbolFinding(ModelFinding):
    """`symbols` are the mangled names that it stands for."""

    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Linker:
    needs: BinaryRequirements
    runtime: Runtime
    exports: Exports
    hindsight: ReleaseHistory

    def findings(self) -> Iterator[ModelFinding]:
        for library in self.needs.libraries:
            absent = [name for name in library.needed if _TORCH_LIBRARY.match(name) and not self._has(name)]
            if absent:
                build = self.runtime.build
                message = (
                    f"needs {quoted(absent)}, which this build ({(build and build.accelerator) or 'CPU only'}) lacks"
                )
                yield _failure(library, "missing-library", message, "use a build of torch for the same accelerator")
            else:
                yield from self._symbol_findings(library)
        if self._strangers:
            message = f"it needs {some(self._strangers)}, which neither it nor this runtime provides"
            yield doubt("import-unchecked", message, GIVE_LIBRARY)

    def _has(self, library: str) -> bool:
        return library in self.exports.libraries

    @cached_property
    def _reached(self) -> set[str]:
        """The libraries that loading it brings in. torch opens its own privately, so only these are searched."""
        reached: set[str] = set()
        pending = [name for library in self.needs.libraries for name in library.needed]
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                pending += self.exports.libraries.get(name, ())
        return reached

    @cached_property
    def _strangers(self) -> list[str]:
        """Libraries that it needs and that nothing is known of. Those that torch needs are installed with it."""
        known = {name for needed in self.exports.libraries.values() for name in needed} | set(self.exports.libraries)
        needed = {name for library in self.needs.libraries for name in library.needed}
        patterns = (_TORCH_LIBRARY, _SYSTEM_LIBRARY, _USUAL_LIBRARY)
        return sorted(name for name in needed - known if not any(pattern.match(name) for pattern in patterns))

    def _symbol_findings(self, library: Library) -> Iterator[ModelFinding]:
        # A library that is not torch's may provide what is not torch's.
        has_others = any(not _TORCH_LIBRARY.match(name) and not _SYSTEM_LIBRARY.match(name) for name in library.needed)
        missing, unlinked, unchecked = [], [], []
        for symbol in library.imports:
            if exporters := self.exports.exporters(symbol):
                if all(_TORCH_LIBRARY.match(name) and name not in self._reached for name in exporters):
                    unlinked.append(symbol)
            elif self._must_come_from_torch(symbol):
                missing.append(symbol)
            elif is_torch_symbol(symbol) or not (has_others or _HOST_SYMBOL.match(symbol)):
                unchecked.append(symbol)
        yield from self._explained(library, missing)
        if unlinked and not self._strangers:
            home = self.exports.exporters(unlinked[0])[0]
            message = f"imports {symbol_names(unlinked)} from {home}, and is not linked to it"
            yield doubt("import-unchecked", _about(library, message), "link it, or load torch with RTLD_GLOBAL")
        if unchecked:
            message = f"imports {symbol_names(unchecked)}, which this runtime is not known to export"
            yield doubt("import-unchecked", _about(library, message), GIVE_LIBRARY)

    def _must_come_from_torch(self, symbol: str) -> bool:
        """Other libraries put symbols in torch's namespaces too, as ExecuTorch does in `torch::executor`."""
        if not is_torch_symbol(symbol) or not is_recorded(symbol):
            return False
        return not self._strangers or bool(self.hindsight.exporting(symbol) or self._other_signatures(symbol))

    def _other_signatures(self, symbol: str) -> list[str]:
        return [row.partition("\t")[0] for start in signature_starts(symbol) for row in self.exports.rows(start)]

    def _explained(self, library: Library, missing: list[str]) -> Iterator[ModelFinding]:
        """One finding for each cause, and one for each operator."""
        if not missing:
            return
        causes: dict[tuple[str, str, str | None], list[str]] = {}
        abis = {string_abi(symbol) for symbol in library.imports if is_torch_symbol(symbol)}
        abi = "new" if "new" in abis else "old" if "old" in abis else None
        for symbol in missing:
            causes.setdefault(self._cause(symbol, abi), []).append(symbol)
        for (rule, template, operator), symbols in causes.items():
            fix = REBUILD
            if rule == "string-abi":
                fix = f"rebuild it with -D_GLIBCXX_USE_CXX11_ABI={int(abi == 'old')}, or use a torch built with its ABI"
            elif rule == "missing-shim" and not self.hindsight.exporting(symbols[0]):
                fix = GIVE_LIBRARY
            yield _failure(library, rule, template.replace("{}", symbol_names(symbols)), fix, symbols, operator)

    def _cause(self, symbol: str, abi: str | None) -> tuple[str, str, str | None]:
        """A rule, a message with `{}` for the names, and the operator that the symbol calls."""
        minors, releases = self.hindsight.minors, self.hindsight.exporting(symbol)
        if is_shim(symbol):
            if not releases:
                origin = "that no bundled torch has, so it is a library's own or newer"
            elif releases[-1] == minors[-1]:
                origin = f"added in {releases[0]}"
            else:
                origin = f"that is only in {ranges(minors, releases)}"
            return "missing-shim", f"needs a C shim {origin}: {{}}", None
        others = self._other_signatures(symbol)
        build = self.runtime.build
        theirs = {True: "new", False: "old", None: abi}[build and build.cxx11_abi]
        if abi not in (None, theirs) and (string_abi(symbol) == abi or theirs in map(string_abi, others)):
            cause = f"was built with the {abi} C++ string ABI, and this runtime with the {theirs}, so it cannot find"
            return "string-abi", cause + " {}", None
        if operator := self.hindsight.operator_called_by(symbol):
            fate = "whose signature changed" if others else "which this runtime lacks"
            return "missing-symbol", f"calls `{operator}`, {fate}", operator
        return (
            "missing-symbol",
            "uses {}, " + ("whose signature changed" if others else "which this runtime lacks"),
            None,
        )


def symbol_names(symbols: Sequence[str]) -> str:
    return some(list(dict.fromkeys(map(readable, symbols))))


def _about(library: Library, message: str) -> str:
    return f"{library.member.rpartition('/')[2] if library.member else 'it'} {message}"


def _failure(
    library: Library, rule: str, message: str, fix: str, symbols: Sequence[str] = (), operator: str | None = None
) -> SymbolFinding:
    return SymbolFinding(
        rule=rule,
        severity="error",
        operator=operator,
        message=_about(library, message),
        fix=fix,
        fails_at="load",
        symbols=tuple(symbols),
    )
