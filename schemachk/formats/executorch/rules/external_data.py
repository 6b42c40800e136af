"""Rules about ExecuTorch programs whose weights are in a separate `.ptd` file."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.executorch import DATA_LOADER, Tensor, dtype_name
from schemachk.formats.executorch.subjects import EXPORT_AGAIN, NeededData, needed_data
from schemachk.rules.models.findings import Problem, shortened
from schemachk.text import count, some

_KEEP_INSIDE = "export without `external_constants`"
_SAME_EXPORT = "use the .ptd file that was written together with this program"


@needed_data.rule("external-data-unsupported", "error")
def external_data_unsupported(needed: NeededData) -> Iterator[Problem]:
    """The program's weights are in a separate .ptd file, and the runtime cannot read that file.

    ExecuTorch 0.5 and older give no error: they run with no weights, and return zeros or garbage. The layout of the
    file changed in 0.7. This is a warning if the runtime does not say what it reads.

    Example:
        A program exported with external_constants=True, on ExecuTorch 0.5
    """
    method, loaders = needed.method.name, needed.runtime.loaders
    if DATA_LOADER not in loaders:
        fix = "check against a bundled release, or a new snapshot of the runtime"
        yield Problem("this runtime does not say whether it reads .ptd files", fix, method=method, is_certain=False)
        return
    loader = loaders[DATA_LOADER]
    if loader is None:
        message = "its weights are in a .ptd file, which this runtime ignores: it returns wrong values, with no error"
        yield Problem(message, f"{_KEEP_INSIDE}, or use a newer runtime", method=method, fails_at="call")
        return
    layouts = loader.get("layout_version")
    for file in needed.useful_files:
        if layouts is not None and not layouts.admits(file.layout_version):
            message = f"`{file.name}` has layout version {file.layout_version}, and this runtime reads {layouts}"
            yield Problem(message, EXPORT_AGAIN, method=method, fails_at="load")


@needed_data.rule("external-data-mismatch", "error")
def external_data_mismatch(needed: NeededData) -> Iterator[Problem]:
    """A .ptd file beside the program has its weights with another dtype or shape, or is damaged.

    The method fails to load. A damaged file is a warning if there are other .ptd files, as it may belong to another
    program.

    Example:
        A .ptd file from an earlier export, before a layer was made wider
    """
    method = needed.method.name
    for key, tensor in needed.method.external_data:
        found = needed.entries.get(key, {})
        if tensor is not None and found and tensor not in found.values():
            name, stored = next(iter(found.items()))
            message = f"`{name}` has `{key}` as {_describe(stored)}, and the program needs {_describe(tensor)}"
            yield Problem(message, _SAME_EXPORT, method=method, fails_at="load")
            return
    for file in needed.files if needed.missing_keys else ():
        if file.damage:
            message = f"`{file.name}` cannot be read: {file.damage}"
            yield Problem(message, "copy it again", method=method, fails_at="load", is_certain=len(needed.files) == 1)


@needed_data.rule("external-data-missing", "warning")
def external_data_missing(needed: NeededData) -> Iterator[Problem]:
    """The program's weights are in a separate .ptd file, and no such file beside it has them all.

    The app must give that file to the runtime, or the method fails to load. The file could not be checked.

    Example:
        model.pte, exported with external_constants=True, and copied without its .ptd file
    """
    if keys := needed.missing_keys:
        where = "no .ptd file beside the program has them" if needed.files else "there is none beside the program"
        names = shortened(some(keys, limit=2))
        message = f"it needs a separate .ptd file with {count(len(keys), 'weight')} ({names}), and {where}"
        fix = f"put that file beside the program to check it, and ship both; or {_KEEP_INSIDE}"
        yield Problem(message, fix, method=needed.method.name)


@needed_data.rule("external-data-needed", "info")
def external_data_needed(needed: NeededData) -> Iterator[Problem]:
    """The program's weights are in a .ptd file beside it, which the app must ship and load too.

    The runtime does not look for the file by itself. This is a note, and does not change the verdict.

    Example:
        model.pte beside _default_external_constant.ptd
    """
    if needed.useful_files and not needed.missing_keys:
        message = (
            f"its weights are in {some([file.name for file in needed.useful_files])}, without which it does not load"
        )
        yield Problem(message, "ship the .ptd file, and pass it to the runtime with the program")


def _describe(tensor: Tensor | None) -> str:
    if tensor is None:
        return "plain data"
    order = "" if tensor.form.is_contiguous else f" in dim order {list(tensor.form.dim_order)}"
    return f"{dtype_name(tensor.form.dtype)}{list(tensor.sizes)}{order}"
