"""List what a saved model needs: its format, versions and operators.

example:
  schemachk inspect model.ptl
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.api.models import read_models
from schemachk.cli.outcome import Outcome, add_format_option
from schemachk.report.lines import Line, line
from schemachk.report.models import model_document, model_lines, skipped_lines
from schemachk.text import count


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a file, or a folder of them")
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    models = read_models(arguments.models)
    read = {path: model.requirements for path, model in models.read.items()}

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
        has_unknown=any(requirements.gaps for requirements in read.values()),
        errors=models.errors,
    )
