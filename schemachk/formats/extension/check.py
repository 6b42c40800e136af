"""Checks compiled code against a runtime.

A missing symbol proves that the code fails. Finding them all proves nothing about the C++ API, whose enumerators and
class layouts are compiled in. So such code is compatible only with the release that it was built with.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from schemachk.domain.operators import OperatorSet
from schemachk.domain.release_history import ReleaseHistory
from schemachk.formats.extension.linker import Linker
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryStrings
from schemachk.formats.extension.subjects import (
    AnyCompiled,
    CompiledCode,
    LinkedCode,
    LinkedLibrary,
    code_from_other_releases,
    group_failures,
    library_groups,
    link_doubts,
    link_failures,
    target_platforms,
)
from schemachk.results.check import ModelFinding, verdict_of
from schemachk.rules.models.findings import TAKE_SNAPSHOT
from schemachk.rules.models.subjects import (
    ModelOnRuntime,
    NeededOperator,
    NotChecked,
    needed_operators,
    unknown_loaders,
)
from schemachk.runtimes.history import TORCH_HISTORY
from schemachk.runtimes.platform_builds import runtime_for_platform
from schemachk.schema.model import base_name_of, namespace_of

# Messages such as `basic_string::append` and `GemmType::Batched` look like the names of operators.
_NAMES_A_TYPE = re.compile(r"\A[A-Z][A-Za-z0-9]*[a-z]\w*::|\w\w_t::|::\w+_\w+_t\Z")
_CPP_SCOPES = {
    *("std", "__gnu_cxx", "basic_string", "basic_string_view", "string", "vector", "deque", "list", "array", "bitset"),
    *("map", "unordered_map", "_Map_base", "locale", "basic_ios", "basic_filebuf", "random_device", "promise"),
    *("string_view", "ios_base", "optional", "variant", "thread", "filesystem", "chrono", "numeric_limits"),
    *("pybind11", "py", "nanobind", "nb", "at", "c10", "torch", "headeronly", "detail", "fmt", "boost"),
    *("cutlass", "cute", "cub", "thrust", "absl", "google", "nlohmann"),
}


def on_own_platform(model: ModelOnRuntime[AnyCompiled]) -> CompiledCode[AnyCompiled]:
    """A bundled release that was named without a platform means its build for the code's own."""
    platform = model.requirements.platform
    history = TORCH_HISTORY.for_platform(str(platform)) if platform else TORCH_HISTORY
    return CompiledCode(model, runtime_for_platform(model.runtime, platform), history)


def check_compiled_code(
    code: CompiledCode[CompiledRequirements], format_findings: Iterable[ModelFinding] = ()
) -> Iterator[ModelFinding]:
    """`format_findings` are those of a format that is built on this one. They count only on the right platform."""
    if wrong_platform := list(target_platforms.check(code)):
        yield from wrong_platform
        return
    yield from format_findings

    exports = code.runtime.exports
    if exports is None or code.requirements.system.main_torch_library not in exports.libraries:
        reason = "this runtime does not say which symbols of torch it exports"
        yield from unknown_loaders.check(NotChecked(reason, TAKE_SNAPSHOT))
        return

    linker = Linker(code.requirements, code.runtime, exports, code.history)
    used = (imports for imports in code.requirements.libraries if imports.member not in code.release_builds.unused)
    libraries = _best_alternatives([LinkedLibrary(imports, linker.resolve(imports), code, linker) for imports in used])
    findings: list[ModelFinding] = []
    for library in libraries:
        findings += [*link_failures.check(library, library.imports.file_name), *link_doubts.check(library)]
    group = LinkedCode(code, libraries)
    findings += [*group_failures.check(group), *library_groups.check(group)]
    yield from findings

    if verdict_of(findings) != "incompatible" and not code.is_on_own_release:
        yield from code_from_other_releases.check(code)
        yield from _check_calls_by_name(code)


def _best_alternatives(libraries: list[LinkedLibrary]) -> list[LinkedLibrary]:
    """Leaves out a library that does not link, if one of its alternatives does."""
    served = {library.imports.alternative_group for library in libraries if library.resolution.is_complete} - {None}
    return [each for each in libraries if each.resolution.is_complete or each.imports.alternative_group not in served]


def _check_calls_by_name(code: CompiledCode[CompiledRequirements]) -> Iterator[ModelFinding]:
    """A string does not prove a call, so a name that the runtime lacks makes the verdict unknown."""
    message = "it seems to call this operator by name, and the runtime lacks it"
    fix = "add its library with --with, or use a runtime that has it"
    for strings in code.requirements.strings:
        for name in _operators_named(strings, code.runtime.operators, code.history):
            needed = NeededOperator(name, code.runtime, message=message, fix=fix, is_certain=False)
            if not needed.definitions:
                yield from needed_operators.check(needed)


def _operators_named(strings: LibraryStrings, operators: OperatorSet, history: ReleaseHistory) -> Iterator[str]:
    """The operators that the library seems to call. The overload name is a separate string, so it is a guess."""
    own_names = {_unqualified_name(schema.partition("(")[0]) for schema in strings.schemas}
    for name in strings.called:
        namespace = namespace_of(name)
        if operators.overloads(name):
            for overload in history.overloads(name):
                if f"{overload.partition('.')[2]}\0" in strings.words:
                    yield overload
            continue
        is_cpp_name = namespace in _CPP_SCOPES or _NAMES_A_TYPE.search(name) is not None
        if namespace in operators.namespaces or not (is_cpp_name or _unqualified_name(name) in own_names):
            yield name


def _unqualified_name(name: str) -> str:
    return base_name_of(name).rpartition(":")[2].strip()
