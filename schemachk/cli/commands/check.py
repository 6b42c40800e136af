"""Say whether saved models, extensions and wheels run, and if not, why.

It reads TorchScript, lite interpreter, torch.export and ExecuTorch files
without loading them.

examples:
  schemachk check model.pt2
  schemachk check model.ptl --runtime torch@2.5
  schemachk check model.pte --runtime executorch@installed
  schemachk check models/ --runtime torch@2.5..2.9 --loader lite
  schemachk check models/ --runtime runtime.json --with csrc/
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from schemachk.api.compatibility import RuntimeCompatibilityInfo
from schemachk.api.models import (
    Models,
    builds_checked,
    check_models,
    default_sources,
    expand_sources,
    load_runtimes,
    read_models,
)
from schemachk.api.sources import load_source
from schemachk.api.wheel_requirements import check_wheel_requirements
from schemachk.cli.gpu_option import add_gpu_option
from schemachk.cli.options import add_with_option
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.report.lines import Line, detail, line
from schemachk.report.matrix import best_result, matrix_lines, ranges_with_causes
from schemachk.report.models import describe_accepted, result_document, result_lines, skipped_lines, totals
from schemachk.results.check import CheckResult
from schemachk.text import count, listing

if TYPE_CHECKING:
    from schemachk.config.policy import Policy
    from schemachk.report.run import Subject

_PLURALS = {"shared library": "shared libraries"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a model, a library, a wheel, or a folder of models")
    parser.add_argument(
        "--runtime",
        dest="runtimes",
        action="append",
        metavar="SOURCE",
        help="what the models must run on (repeatable); it may be a range such as torch@2.5..2.9, or a folder of "
        "snapshots; default: list the bundled releases that run them",
    )
    parser.add_argument(
        "--loader", choices=("lite", "full"), help="lite: the app has only the lite interpreter (default: full)"
    )
    parser.add_argument(
        "--only",
        metavar="FILE",
        help="keep only the operators of a selective build: its operator list, or an ExecuTorch library, AAR or APK",
    )
    add_with_option(parser)
    parser.add_argument(
        "--built-with",
        metavar="SOURCE",
        help="the operators that the models were saved against, to find silent changes",
    )
    add_gpu_option(parser)
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    models, policy = read_models(arguments.models), arguments.policy
    with_export = any(model.format == "export" for model in models.read.values())
    several = expand_sources(arguments.runtimes or ())
    sources = several.sources if several else arguments.runtimes or default_sources(models)
    skipped = {**models.skipped, **(several.skipped if several else {})}
    runtimes = load_runtimes(sources, arguments.additions, policy.settings, with_export, arguments.only)
    if arguments.loader:
        runtimes = {source: info.with_loader(arguments.loader) for source, info in runtimes.items()}
    built_with = None
    if arguments.built_with is not None:
        built_with = RuntimeCompatibilityInfo(load_source(arguments.built_with, settings=policy.settings))
    results = check_models(
        models, runtimes, policy, built_with, same_package_only=not arguments.runtimes, gpus=arguments.gpus
    )
    in_full, too_wide = check_wheel_requirements({} if arguments.runtimes else models.read, results, policy)
    deciding = results if arguments.runtimes else [*_best_of_each_model(results), *too_wide]
    checked = f"{_counted_by_kind(models)} checked on {count(len(runtimes), 'runtime')}: "

    def lines() -> Iterator[Line]:
        if not arguments.runtimes:
            yield from matrix_lines(results)
            yield from result_lines(too_wide)
        elif several:
            from schemachk.report.table import table_lines

            yield from table_lines(results, len(arguments.runtimes) == 1 and not os.path.isdir(arguments.runtimes[0]))
        else:
            yield from result_lines(results)
            for source, info in runtimes.items():
                yield from (detail(source, str(build), indent=0) for build in builds_checked(models, info))
        yield from skipped_lines(skipped)
        yield line(checked, (totals(results), "bold"))

    subjects: list[Subject] = []
    if arguments.reports or arguments.format not in ("text", "json"):
        subjects = _subjects(deciding) if arguments.runtimes else [*_subjects(deciding), *_ranges(results, policy)]
    return Outcome(
        {"results": list(map(result_document, in_full)), "skipped": list(skipped)},
        lines,
        [finding for result in deciding for finding in result.findings],
        has_unknown=any(result.verdict == "unknown" for result in deciding),
        errors=models.errors,
        subjects=subjects,
        summary=checked + totals(results),
    )


def _counted_by_kind(models: Models) -> str:
    """Such as `2 models and 1 wheel`."""
    kinds = Counter(model.requirements.kind for model in models.read.values())
    kinds.update("unreadable file" for _ in models.errors)
    return listing(count(number, kind, _PLURALS.get(kind)) for kind, number in kinds.items())


def _subjects(results: list[CheckResult]) -> list[Subject]:
    """The results as the CI reports take them. Other runs do not need to import that module."""
    from schemachk.report.run import Subject

    return [
        Subject(
            f"{result.model} on {result.runtime}",
            result.findings,
            result.verdict == "unknown",
            result.model,
            describe_accepted(result),
            result.runtime,
        )
        for result in results
    ]


def _ranges(results: list[CheckResult], policy: Policy) -> Iterator[Subject]:
    """For each model, notes that say which releases run it."""
    from schemachk.report.run import Subject
    from schemachk.rules.models.release_range import ReleaseRange, release_ranges

    for model, group in groupby(results, key=lambda result: result.model):
        spans = (ReleaseRange(*span) for span in ranges_with_causes(list(group)))
        notes = [note for span in spans for note in release_ranges.check(span)]
        if kept := policy.apply(notes):
            yield Subject(model, kept, file=model)


def _best_of_each_model(results: list[CheckResult]) -> list[CheckResult]:
    return [best_result(list(group)) for _, group in groupby(results, key=lambda result: result.model)]
