"""Rules about whether `torch.export.load` reads a file, and knows everything that the program names."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from schemachk.formats.export.requirements import ExportRequirements
from schemachk.formats.export.subjects import EXPORT_AGAIN, NESTED_PATHS, ProgramOnLoader, programs, programs_on_loaders
from schemachk.rules.models.findings import TRY_IT, Problem
from schemachk.rules.models.loading import version_problems
from schemachk.rules.models.subjects import ModelOnRuntime
from schemachk.text import quoted

# Unions and enumerations. Even a loader that ignores unknown fields refuses an unknown member of these.
_CLOSED_RECORDS = ("Argument", "InputSpec", "OutputSpec", "ScalarType")
_SINGLE_RESULT_FIELD = "Node.is_hop_single_tensor_return"


@programs.rule("schema-version", "error")
def schema_version(model: ModelOnRuntime[ExportRequirements]) -> Iterator[Problem]:
    """The exported program's schema version is not one that the runtime loads.

    There are no upgraders between major versions, in either direction.

    Example:
        A file from torch 2.5, with schema 7, on torch 2.13, which loads only 8
    """
    return version_problems(model, "schema")


@programs.rule("archive-version", "error")
def archive_version(model: ModelOnRuntime[ExportRequirements]) -> Iterator[Problem]:
    """The export archive's version is not one that the runtime loads.

    It is refused at load, whatever it holds.

    Example:
        Archive version 1, on a runtime that loads only 0
    """
    return version_problems(model, "archive")


@programs_on_loaders.rule("missing-higher-order", "error")
def missing_higher_order(subject: ProgramOnLoader) -> Iterator[Problem]:
    """The exported program uses a higher-order operator that the loader does not know.

    These are registered by imports, so a fresh process can fail even on a file that its own release saved.

    Example:
        A model with a torch.no_grad() block, on torch 2.5
    """
    for name in subject.program.higher_order:
        if name not in subject.loader.higher_order:
            message = "a fresh process of this runtime does not know this higher-order operator when it loads a model"
            fix = "use a newer runtime, or import the module that defines it before the load"
            yield Problem(message, fix, f"higher_order::{name}", fails_at="load")


@programs_on_loaders.rule("unsupported-field", "error")
def unsupported_field(subject: ProgramOnLoader) -> Iterator[Problem]:
    """The exported program's JSON has a field that the runtime's loader refuses, or lacks one.

    Minor versions of the schema add fields, kinds of argument and dtypes. Loaders before torch 2.9 refuse every field
    that they do not know, and all refuse an unknown kind of argument. Those of 2.2 to 2.6 also fail on the paths that
    they record for modules inside nested containers.

    Example:
        A file from torch 2.7, on torch 2.6
    """
    if not subject.is_parsed:  # another major version of the schema differs everywhere
        return
    program, loader = subject.program, subject.loader
    known, required = _as_set(loader.fields), _as_set(loader.required_fields)
    file = f"the file, saved by torch {program.producer}," if program.producer else "the file"

    refused = sorted(program.fields - known)
    if loader.ignores_unknown_fields:
        refused = [field for field in refused if field.startswith(_CLOSED_RECORDS)]
    if refused:
        message = f"{file} uses {quoted(refused)}, which this runtime's loader refuses as unknown"
        yield Problem(message, f"use a newer runtime, or {EXPORT_AGAIN}", fails_at="load")

    if program.higher_order and _SINGLE_RESULT_FIELD in known and _SINGLE_RESULT_FIELD not in program.fields:
        message = (
            f"{file} does not say whether a higher-order operator returns a tensor or a tuple of one, "
            "and newer loaders can misread that"
        )
        yield Problem(message, f"{TRY_IT}, or {EXPORT_AGAIN}", is_certain=False)

    if loader.module_path_nesting is not None and program.module_path_nesting > loader.module_path_nesting:
        fix = "export and load it with torch 2.7 or newer, or delete `nn_module_stack` from each node's `meta`"
        yield Problem(f"this runtime's loader cannot read {NESTED_PATHS}", fix, fails_at="load")

    records = {field.partition(".")[0] for field in program.fields}
    if absent := sorted(field for field in required - program.fields if field.partition(".")[0] in records):
        yield Problem(f"{file} lacks {quoted(absent)}, which the loader requires", EXPORT_AGAIN, fails_at="load")

    if subject.lacks_required_inputs:
        message = "the file holds no example inputs, which the loader requires from torch 2.4 on"
        yield Problem(message, EXPORT_AGAIN, fails_at="load")


@lru_cache(maxsize=128)
def _as_set(fields: tuple[str, ...]) -> frozenset[str]:
    return frozenset(fields)
