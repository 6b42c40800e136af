"""Say whether saved models run on a runtime, and if not, why.

example:
  schemachk check model.ptl --runtime torch@2.5
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from schemachk.api.compatibility import RuntimeCompatibilityInfo
from schemachk.api.models import check_models, read_models
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.errors import Error
from schemachk.report.lines import Line, detail, line
from schemachk.report.matrix import matrix_lines
from schemachk.report.models import result_lines
from schemachk.runtimes.releases import bundled_sources
from schemachk.verdicts import CheckResult
from schemachk.wording import count

_BEST_FIRST = ("compatible", "unknown", "incompatible")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument(
        "--runtime",
        dest="runtimes",
        action="append",
        metavar="SOURCE",
        help="what the models must run on (repeatable); by default, any one bundled release",
    )
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    models = read_models(arguments.models)
    sources = arguments.runtimes or bundled_sources("torch")
    runtimes = {source: RuntimeCompatibilityInfo.get(source) for source in sources}
    results = check_models(models, runtimes)
    deciding = results if arguments.runtimes else _best_of_each_model(results)

    def lines() -> Iterator[Line]:
        if not arguments.runtimes:
            yield from matrix_lines(results)
        else:
            yield from result_lines(results)
            yield from (detail(source, str(info.build), indent=0) for source, info in runtimes.items() if info.build)
        verdicts = Counter(result.verdict for result in results)
        totals = ", ".join(f"{number:,} {verdict}" for verdict, number in sorted(verdicts.items()))
        yield line(f"{count(len(models), 'model')} checked on {count(len(runtimes), 'runtime')}: ", (totals, "bold"))

    return Outcome(
        {"results": results},
        lines,
        [finding for result in deciding for finding in result.findings],
        has_unknown=any(result.verdict == "unknown" for result in deciding),
        errors=[model for model in models.values() if isinstance(model, Error)],
    )


def _best_of_each_model(results: list[CheckResult]) -> list[CheckResult]:
    """The newest release among those with the model's best verdict."""
    return [
        min(reversed(list(group)), key=lambda result: _BEST_FIRST.index(result.verdict))
        for _, group in groupby(results, key=lambda result: result.model)
    ]
