"""List what a saved model, extension or wheel needs: its format, versions, inputs and operators.

examples:
  schemachk inspect model.ptl
  schemachk inspect models/ --format selected-operators > selected_operators.yaml
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.models import Models, read_models
from schemachk.cli.outcome import Outcome
from schemachk.cli.output import show
from schemachk.report.lines import Line, line
from schemachk.report.models import model_document, model_lines, skipped_lines
from schemachk.text import count


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a model, a library, a wheel, or a folder of models")
    parser.add_argument(
        "--format",
        choices=("text", "json", "selected-operators", "operator-names"),
        default="text",
        metavar="FORMAT",
        help="text (the default), json, or the operators for a selective build: selected-operators writes "
        "selected_operators.yaml, and operator-names a YAML list",
    )


def run(arguments: Namespace) -> Outcome:
    models = read_models(arguments.models)
    read = {path: model.requirements for path, model in models.read.items()}
    has_gaps = any(requirements.gaps for requirements in read.values())
    if arguments.format not in ("text", "json"):
        return Outcome({}, tuple, (), has_gaps, models.errors, verbatim=_build_list(models, arguments.format))

    def lines() -> Iterator[Line]:
        for path, requirements in read.items():
            yield from model_lines(path, requirements)
        yield from skipped_lines(models.skipped)
        yield line(f"{count(len(read), 'model')} read")

    return Outcome(
        {
            "models": [model_document(path, requirements) for path, requirements in read.items()],
            "skipped": list(models.skipped),
        },
        lines,
        has_unknown=has_gaps,
        errors=models.errors,
    )


def _build_list(models: Models, format: str) -> str:
    """Nothing if a model could not be read, since a build from such a list would lack its operators."""
    from schemachk.api import selective_build

    read = {path: model.requirements for path, model in models.read.items()}
    gaps = [line(f"{path}: the list may be incomplete: {gap.reason}") for path in read for gap in read[path].gaps]
    show([*gaps, *skipped_lines(models.skipped)], sys.stderr)
    if models.errors:
        return ""
    return (
        selective_build.operator_names(read) if format == "operator-names" else selective_build.selected_operators(read)
    )
