"""Reads a model that AOTInductor compiled: a package, or its bare library."""

from __future__ import annotations

import os
from typing import Any

from schemachk.artifacts.extension import Linked, library_members, link, link_members, together
from schemachk.containers import Damaged
from schemachk.containers.documents import JsonReader
from schemachk.containers.elf import SharedLibrary
from schemachk.containers.members import StreamingArchive
from schemachk.domain.binary import AotiRequirements, ProxyCall
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import OperatorUse, sorted_uses
from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.json_validation import find_mismatch

FOLDER = "data/aotinductor/"
RUN = "AOTInductorModelContainerRun"

_PROXY = "aoti_torch_proxy_executor_call_function"
# Every runner since torch 2.4 fails without one of these. It tolerates the absence of those added later.
_ENTRY_POINTS = {
    f"AOTInductorModelContainer{name}"
    for name in (
        *("Run", "CreateWithDevice", "Delete", "GetNumOutputs", "GetNumConstants", "GetConstantName", "GetCallSpec"),
        *("GetConstantOriginalFQN", "GetConstantDtype", "UpdateConstantBuffer", "UpdateInactiveConstantBuffer"),
        *("RunConstantFolding", "SwapConstantBuffer"),
    )
}
_INPUT = {"name": str, "arg": dict}
_CALLS = {"nodes": [{"node": {"target": str, "inputs": [_INPUT], "outputs": list}}]}


def read_bare_model(library: SharedLibrary, path: str | None) -> AotiRequirements:
    """The runner finds the proxy executor's calls in a JSON file beside the library."""
    beside = path and f"{os.path.splitext(path)[0]}.json"
    calls = {"": read_text(beside)} if beside and _PROXY in library.imports and os.path.isfile(beside) else {}
    return _model([link(library, with_literals=False)], calls, [], None)


def read_package(archive: StreamingArchive) -> AotiRequirements:
    is_flat = any(name.startswith(FOLDER) for name in archive)
    folder = FOLDER if is_flat else archive.root + FOLDER
    members = [name for name in archive if name.startswith(folder)]
    if not members:
        raise Damaged(f"its `{FOLDER}` is not directly inside its first folder, where torch looks for it")
    libraries = [name for name in library_members(archive) if name.startswith(folder)]
    linked = list(link_members(archive, libraries, with_literals=False))
    if len(linked) < len(libraries):
        raise InputError("holds a library that is not for Linux, or is damaged")
    calls = {name: archive.read(f"{name[:-3]}.json") for name in libraries if f"{name[:-3]}.json" in archive}
    documents = JsonReader()
    metadata = [_decoded(archive.read(name), {}, documents) for name in members if name.endswith("_metadata.json")]
    has_source = any(name.endswith(".cpp") for name in members)
    layout = ("flat" if is_flat else "rooted") + "-without-source" * (not has_source)

    gaps = []
    # Newer loaders take a folder that the first two entries share for the root, and unpack folders as if files.
    is_misrooted = is_flat and archive.root and all(name.startswith(archive.root) for name in list(archive)[:2])
    if is_misrooted or any(name.endswith("/") and name != folder for name in members):
        gaps.append("it was zipped again, with entries for folders or in another order, which some loaders refuse")
    if not any(RUN in one.exports for one in linked):
        gaps.append("it holds no compiled model: the runtime compiles its source when it loads it")
    elif not any(entry.get("AOTI_DEVICE_KEY") for entry in metadata):
        raise Damaged("it has no metadata that names its device")
    if any("/models/" in f"/{name}" and name.endswith(".json") and FOLDER not in name for name in archive):
        gaps.append("it also holds exported programs, which were not checked")
    return _model(linked, calls, metadata, layout, *gaps)


def _model(
    linked: list[Linked], lists: dict[str, Any], metadata: list[dict[str, Any]], layout: str | None, *reasons: str
) -> AotiRequirements:
    needs = together(linked, "aoti")
    gaps = list(reasons)
    for one in linked:
        if _PROXY in one.library.imports and one.library.member not in lists:
            gaps.append("it calls operators through the proxy executor, and the JSON file that lists them is absent")
        if RUN in one.exports and (lacking := sorted(_ENTRY_POINTS - one.exports)):
            gaps.append(f"it is from an early release, and lacks `{lacking[0]}`, which later runners require")
    documents = JsonReader()
    nodes = (entry["node"] for text in lists.values() for entry in _decoded(text, _CALLS, documents)["nodes"])
    calls = dict.fromkeys(map(_call, nodes))
    devices = _values(metadata, "AOTI_DEVICE_KEY") or _devices_linked(linked)
    return AotiRequirements(
        format="aoti",
        operators=sorted_uses({OperatorUse(call.operator, len(call.inputs)) for call in calls}),
        gaps=(*needs.gaps, *(Gap(None, reason) for reason in dict.fromkeys(gaps))),
        platform=needs.platform,
        libraries=needs.libraries,
        literals=needs.literals,
        device=next((device for device in devices if device != "cpu"), "cpu"),
        layout=layout,
        instruction_set=", ".join(name for name in _values(metadata, "AOTI_CPU_ISA") if name != "INVALID_VEC_ISA")
        or None,
        proxy_calls=tuple(calls),
    )


def _values(metadata: list[dict[str, Any]], key: str) -> list[str]:
    return sorted({str(entry[key]) for entry in metadata if entry.get(key)})


def _devices_linked(linked: list[Linked]) -> list[str]:
    names = [name for one in linked for name in (*one.library.needed, *one.library.imports)]
    marks = {"cuda": ("libcuda.", "libtorch_cuda.", "libtorch_hip.", "aoti_torch_cuda_"), "xpu": ("libtorch_xpu.",)}
    return [device for device, prefixes in marks.items() if any(name.startswith(prefixes) for name in names)]


def _call(node: dict[str, Any]) -> ProxyCall:
    inputs = tuple((entry["name"], next(iter(entry["arg"]), "")) for entry in node["inputs"])
    return ProxyCall(node["target"].removesuffix(".default"), inputs, len(node["outputs"]))


def _decoded(text: str | bytes, shape: object, documents: JsonReader) -> Any:
    try:
        document = documents.decode(text if isinstance(text, str) else text.decode("utf-8-sig"), "its JSON")
    except ValueError:
        raise Damaged("its metadata or its list of calls is not JSON") from None
    if (path := find_mismatch(document, shape)) is not None:
        raise Damaged(f"`{path[1:] or 'the top'}` of its JSON is missing or of the wrong type")
    return document
