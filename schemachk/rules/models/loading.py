"""Rules about whether the runtime loads the file at all: its format, versions and types."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.release_numbers import minor
from schemachk.domain.requirements import Requirements
from schemachk.rules.models.findings import TRY_IT, Problem, shortened
from schemachk.rules.models.subjects import (
    ModelOnRuntime,
    NeededDialect,
    NeededType,
    models,
    models_of_other_packages,
    needed_dialects,
    needed_types,
)

# The toolkits, as `Build.accelerator` names them, that provide each kind of device.
TOOLKITS = {"cuda": ("CUDA", "ROCm"), "xpu": ("XPU",)}


@models.rule("missing-loader", "error")
def missing_loader(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The runtime cannot load this format at all.

    Its operators do not matter.

    Example:
        A flatbuffer model, on a build that reads only zip files
    """
    loader, loaders = model.requirements.loader, model.runtime.loaders
    format = model.requirements.format
    if model.runtime.has_only_lite_interpreter and format in ("torchscript", "export", "aoti"):
        message = f"this app has only the lite interpreter, which cannot load {format} files"
        yield Problem(message, "script the model, and save it with `_save_for_lite_interpreter`", fails_at="load")
    elif loader is not None and loader in loaders and loaders[loader] is None:
        what, fix = model.requirements.describe_missing_loader(model.runtime)
        yield Problem(f"this runtime cannot load {what}", fix, fails_at="load", is_about_format=True)


@models_of_other_packages.also(missing_loader)
def _loader_is_in_other_package(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    package = model.requirements.package
    message = f"this file runs on {package}, and this runtime is {model.runtime.package}"
    yield Problem(message, f"check it against a runtime such as {package}@installed", fails_at="load")


@needed_dialects.also(missing_loader)
def _missing_verifier(dialect: NeededDialect) -> Iterator[Problem]:
    if dialect.name not in dialect.known:
        fix = "import the package that defines the dialect before the load, or save the program before lowering it"
        yield Problem(f"this runtime has no verifier for the {dialect.name} dialect", fix, fails_at="load")


@models.rule("bytecode-version", "error")
def bytecode_version(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The model's bytecode version is outside the range that the runtime loads.

    It is refused at load, whatever operators it uses.

    Example:
        Bytecode 3, on a runtime that loads 4 to 9
    """
    return version_problems(model, "bytecode")


@models.rule("operator-version", "error")
def operator_version(model: ModelOnRuntime[Requirements]) -> Iterator[Problem]:
    """The model's operator version is outside the range that the runtime loads.

    The version says which meaning of operators such as div the model was saved for. It is refused at load.

    Example:
        Operator version 11, on a runtime that loads 1 to 10
    """
    return version_problems(model, "operator")


def version_problems(model: ModelOnRuntime[Requirements], kind: str) -> Iterator[Problem]:
    """A problem if the runtime does not load the model's version of this kind."""
    if loaded := model.refusing_range(kind):
        version = model.requirements.versions[kind]
        build = model.runtime.build
        release = f"{build.package} {minor(build.version)}" if build else "the runtime's own release"
        message = f"the model has {kind} version {version}, and this runtime loads {loaded}"
        yield Problem(message, f"save the model with {release}", fails_at="load", is_about_format=True)


@needed_types.rule("unsupported-type", "error")
def unsupported_type(needed: NeededType) -> Iterator[Problem]:
    """The model uses a type that the runtime's loader cannot read.

    It fails to load. For a type that was never tried on the runtime, this is a warning and the verdict is unknown.

    Example:
        A method that takes Optional[Generator], on torch 1.13
    """
    the_type = f"the type `{shortened(needed.spelling)}`"
    if needed.crashes_loader:
        message = f"{needed.loader} crashes on {the_type}"
        yield Problem(message, "use one type in its place", method=needed.method, fails_at="load")
    elif needed.is_readable is None:
        message = f"it is not known whether {needed.loader} reads {the_type}"
        yield Problem(message, TRY_IT, method=needed.method, is_certain=False)
    elif not needed.is_readable:
        message = f"{needed.loader} cannot read {the_type}"
        yield Problem(message, "use another type in the model", method=needed.method, fails_at="load")
