"""The verdict on compiled code.

A missing symbol proves that it fails. Finding them all proves nothing of the C++ API, whose enumerators and layouts
are compiled in, so more is asked before it is called compatible.
"""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.binary import AotiRequirements, BinaryRequirements, Literals, ReleaseHistory
from schemachk.domain.runtime import Build, Runtime
from schemachk.results.check import ModelFinding
from schemachk.rules.binaries import aoti
from schemachk.rules.binaries.linking import Linker, symbol_names
from schemachk.rules.unmoved.common import TAKE_SNAPSHOT
from schemachk.rules.unmoved.finding import doubt
from schemachk.schema.model import namespace_of
from schemachk.text import count

TRY_IT = "try it on the runtime"

# The C++ library's own messages, such as `basic_string::append`, are spelled like operators.
_STANDARD_SCOPES = {
    *("std", "__gnu_cxx", "basic_string", "basic_string_view", "string", "vector", "deque", "list", "array", "bitset"),
    *("map", "unordered_map", "_Map_base", "locale", "basic_ios", "basic_filebuf", "random_device", "promise"),
}


def binary_findings(
    needs: BinaryRequirements, runtime: Runtime, built_with: Runtime | None, hindsight: ReleaseHistory
) -> Iterator[ModelFinding]:
    build, exports = runtime.build, runtime.exports
    if build is not None and needs.platform not in (None, build.platform):
        message = f"it is for {needs.platform}, and this runtime was measured on {build.platform}"
        yield doubt("platform-differs", message, TAKE_SNAPSHOT)
        return
    is_own = build is not None and built_with is not None and _are_one_release(build, built_with.build)
    if isinstance(needs, AotiRequirements):
        yield from aoti.proxy_findings(needs, runtime)
        if build is not None and build.package == "torch":
            yield from aoti.loader_findings(needs, build, hindsight, is_own)
            yield from aoti.device_findings(needs, build)
    if exports is None or "libtorch_cpu.so" not in exports.libraries:
        yield doubt("loader-unknown", "this runtime does not say which symbols of torch it exports", TAKE_SNAPSHOT)
        return
    findings = list(Linker(needs, runtime, exports, hindsight).findings())
    yield from findings
    if not is_own and not any(finding.severity == "error" for finding in findings):
        yield from _stability_findings(needs)
        for literals in needs.literals:
            yield from _by_name_findings(literals, runtime, hindsight)


def _are_one_release(one: Build, other: Build | None) -> bool:
    return other is not None and (one.package, one.version.split(".")[:2]) == (
        other.package,
        other.version.split(".")[:2],
    )


def _stability_findings(needs: BinaryRequirements) -> Iterator[ModelFinding]:
    if needs.libraries and not needs.torch_imports:
        message = "it imports nothing of torch, so its symbols say nothing of the releases that it works with"
        yield doubt("no-torch-imports", message, TRY_IT)
    elif unstable := needs.unstable_imports:
        names = symbol_names(unstable)
        message = (
            f"its symbols resolve, but {count(len(unstable), 'import is', 'imports are')} outside the stable C ABI"
        )
        release = f"torch@{needs.pinned_torch}, which its metadata pins" if needs.pinned_torch else "its release"
        fix = f"pass --built-with {release}; or port it to the stable ABI, to run on later releases too"
        yield doubt("unstable-abi", f"{message}: {names}", fix)


def _by_name_findings(literals: Literals, runtime: Runtime, hindsight: ReleaseHistory) -> Iterator[ModelFinding]:
    """A string does not prove a call, so one that names no operator leaves the verdict open."""
    defined = {text.partition("(")[0].partition(".")[0].rpartition(":")[2].strip() for text in literals.schemas}
    for name in literals.called:
        is_foreign = namespace_of(name) not in runtime.operators.namespaces
        if is_foreign and (namespace_of(name) in _STANDARD_SCOPES or name.rpartition(":")[2] in defined):
            continue
        if not runtime.operators.overloads(name):
            absent = [name]
        else:
            gone = (overload for overload in hindsight.overloads(name) if overload not in runtime.operators)
            absent = [overload for overload in gone if f"{overload.partition('.')[2]}\0" in literals.words]
        for operator in absent:
            message = "it seems to call this operator by name, and the runtime lacks it"
            yield doubt(
                "missing-operator", message, "add its library with --with, or use a runtime that has it", operator
            )
