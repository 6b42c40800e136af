"""Reads a model that AOTInductor compiled: a package, or its bare library."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from schemachk.containers import Damaged
from schemachk.containers.documents import JsonReader
from schemachk.containers.members import StreamingArchive
from schemachk.containers.shared_library import SharedLibrary
from schemachk.domain.operators import Gap
from schemachk.domain.requirements import OperatorUse, sorted_uses
from schemachk.errors import InputError
from schemachk.files import read_text
from schemachk.formats.aoti.markers import MODEL_FOLDER, RUN_FUNCTION
from schemachk.formats.aoti.requirements import AotiRequirements, ProxyCall, ProxyInput
from schemachk.formats.extension.reader import LibrarySummary, combine, library_members, summarise, summarise_members
from schemachk.json_validation import find_mismatch

_PROXY_SHIM = "aoti_torch_proxy_executor_call_function"
# Since torch 2.4, the runner fails if a model lacks one of these. Functions that were added later are optional.
_ENTRY_POINTS = {
    f"AOTInductorModelContainer{name}"
    for name in (
        *("Run", "CreateWithDevice", "Delete", "GetNumOutputs", "GetNumConstants", "GetConstantName", "GetCallSpec"),
        *("GetConstantOriginalFQN", "GetConstantDtype", "UpdateConstantBuffer", "UpdateInactiveConstantBuffer"),
        *("RunConstantFolding", "SwapConstantBuffer"),
    )
}
_CALL_LIST_SHAPE = {"nodes": [{"node": {"target": str, "inputs": [{"name": str, "arg": dict}], "outputs": list}}]}

Metadata = Sequence[Mapping[str, Any]]


def read_bare_library(library: SharedLibrary, path: str | None) -> AotiRequirements:
    """Like the runner, this looks for the list of proxy calls in a JSON file beside the library."""
    call_lists = {}
    if path and _PROXY_SHIM in library.imports and os.path.isfile(_call_list_name(path)):
        call_lists[""] = read_text(_call_list_name(path))
    return _requirements([summarise(library, find_schemas=False)], call_lists)


def read_package(file: BinaryIO) -> AotiRequirements:
    archive = StreamingArchive(file)
    is_flat = any(name.startswith(MODEL_FOLDER) for name in archive)
    folder = MODEL_FOLDER if is_flat else archive.root + MODEL_FOLDER
    members = [name for name in archive if name.startswith(folder)]
    if not members:
        raise Damaged(f"its `{MODEL_FOLDER}` is not directly inside its first folder, where torch looks for it")

    libraries = [name for name in library_members(archive) if name.startswith(folder)]
    summaries = list(summarise_members(archive, libraries, find_schemas=False))
    if len(summaries) < len(libraries):
        raise InputError("holds a library that is not for Linux, or is damaged")
    call_lists = {name: archive.read(_call_list_name(name)) for name in libraries if _call_list_name(name) in archive}
    documents = JsonReader()
    metadata = [_decoded(archive.read(name), {}, documents) for name in members if name.endswith("_metadata.json")]

    layout = "flat" if is_flat else "rooted"
    if not any(name.endswith(".cpp") for name in members):
        layout += "-without-source"

    unchecked = []
    if _was_zipped_again(archive, folder, members):
        unchecked.append("it was zipped again, with entries for folders or in another order, which some loaders refuse")
    if not any(RUN_FUNCTION in summary.library.exports for summary in summaries):
        unchecked.append("it holds no compiled model: the runtime compiles its source when it loads it")
    elif not _values(metadata, "AOTI_DEVICE_KEY"):
        raise Damaged("it has no metadata that names its device")
    if any("/models/" in f"/{name}" and name.endswith(".json") and MODEL_FOLDER not in name for name in archive):
        unchecked.append("it also holds exported programs, which were not checked")
    return _requirements(summaries, call_lists, metadata, layout, unchecked)


def _call_list_name(library: str) -> str:
    return f"{os.path.splitext(library)[0]}.json"


def _was_zipped_again(archive: StreamingArchive, folder: str, members: Sequence[str]) -> bool:
    # Newer loaders unpack an entry for a folder as if it were a file.
    if any(name.endswith("/") and name != folder for name in members):
        return True
    # They also take a folder that the first two entries share as the root, which a flat package does not have.
    is_flat = folder == MODEL_FOLDER
    return is_flat and bool(archive.root) and all(name.startswith(archive.root) for name in list(archive)[:2])


def _requirements(
    summaries: Sequence[LibrarySummary],
    call_lists: Mapping[str, str | bytes],
    metadata: Metadata = (),
    layout: str | None = None,
    unchecked: Sequence[str] = (),
) -> AotiRequirements:
    """`call_lists` holds the JSON of each library's proxy calls. `unchecked` says what could not be checked."""
    compiled = combine(summaries)
    reasons = dict.fromkeys([*unchecked, *_unchecked_in_libraries(summaries, call_lists)])
    calls = tuple(dict.fromkeys(_proxy_calls(call_lists)))
    devices = _values(metadata, "AOTI_DEVICE_KEY") or _linked_devices(summaries)
    instruction_sets = [name for name in _values(metadata, "AOTI_CPU_ISA") if name != "INVALID_VEC_ISA"]
    return AotiRequirements(
        format="aoti",
        operators=sorted_uses({*compiled.operators, *(OperatorUse(call.operator, len(call.inputs)) for call in calls)}),
        gaps=(*compiled.gaps, *(Gap(None, reason) for reason in reasons)),
        platform=compiled.platform,
        libraries=compiled.libraries,
        strings=compiled.strings,
        device=next((device for device in devices if device != "cpu"), "cpu"),
        layout=layout,
        instruction_set=", ".join(instruction_sets) or None,
        proxy_calls=calls,
    )


def _unchecked_in_libraries(summaries: Sequence[LibrarySummary], call_lists: Mapping[str, object]) -> Iterator[str]:
    for summary in summaries:
        if _PROXY_SHIM in summary.library.imports and summary.member not in call_lists:
            yield "it calls operators through the proxy executor, and the JSON file that lists them is absent"
        if RUN_FUNCTION in summary.library.exports and (absent := sorted(_ENTRY_POINTS - summary.library.exports)):
            yield f"it is from an early release, and lacks `{absent[0]}`, which later runners require"


def _values(metadata: Metadata, key: str) -> list[str]:
    return sorted({str(entry[key]) for entry in metadata if entry.get(key)})


def _linked_devices(summaries: Sequence[LibrarySummary]) -> list[str]:
    """A bare library has no metadata, so its device is inferred from what it imports."""
    devices = set()
    for summary in summaries:
        if any(symbol.startswith("aoti_torch_cuda_") for symbol in summary.library.imports):
            devices.add("cuda")
        for device, prefixes in summary.library.platform.system.device_libraries.items():
            if any(name.startswith(prefixes) for name in summary.library.needed):
                devices.add(device)
    return sorted(devices)


def _proxy_calls(call_lists: Mapping[str, str | bytes]) -> Iterator[ProxyCall]:
    documents = JsonReader()
    for text in call_lists.values():
        for entry in _decoded(text, _CALL_LIST_SHAPE, documents)["nodes"]:
            node = entry["node"]
            # Each `arg` is an object with one key, which is the tag.
            inputs = tuple(ProxyInput(saved["name"], next(iter(saved["arg"]), "")) for saved in node["inputs"])
            yield ProxyCall(node["target"].removesuffix(".default"), inputs, len(node["outputs"]))


def _decoded(text: str | bytes, shape: object, documents: JsonReader) -> Any:
    try:
        document = documents.decode(text if isinstance(text, str) else text.decode("utf-8-sig"), "its JSON")
    except ValueError:
        raise Damaged("its metadata or its list of calls is not JSON") from None
    if (path := find_mismatch(document, shape)) is not None:
        raise Damaged(f"`{path[1:] or 'the top'}` of its JSON is missing or of the wrong type")
    return document
