"""Say which installed packages will not load with the installed torch.

It follows the dynamic linker through the files, and imports nothing. So it
works when `import torch` crashes.

example:
  schemachk doctor
  schemachk doctor path/to/venv --gpu sm_120
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from schemachk.cli.gpu_option import add_gpu_option
from schemachk.cli.outcome import Outcome, add_finding_options
from schemachk.text import count

if TYPE_CHECKING:
    from schemachk.report.run import Subject
    from schemachk.results.doctor import Diagnosis


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "environment",
        nargs="?",
        metavar="ENVIRONMENT",
        help="an interpreter, a virtual or conda environment, or a site-packages folder (default: the active one)",
    )
    add_gpu_option(parser)
    add_finding_options(parser)


def run(arguments: Namespace) -> Outcome:
    from schemachk.api.doctor import diagnose  # `schemachk --help` imports every command
    from schemachk.report.doctor import diagnosis_lines

    diagnosis = diagnose(arguments.environment, arguments.gpus, arguments.policy.apply)
    packages = diagnosis.packages
    failing = sum(package.verdict == "incompatible" for package in packages)
    keys = ("environment", "python", "torch", "packages", "releases", "conflict", "fixes")
    return Outcome(
        {key: getattr(diagnosis, key) for key in keys},
        lambda: diagnosis_lines(diagnosis, shows_environment=arguments.environment is None),
        [finding for package in packages for finding in package.findings],
        has_unknown=any(package.verdict == "unknown" for package in packages),
        subjects=_subjects(diagnosis) if arguments.reports or arguments.format not in ("text", "json") else (),
        summary=f"{count(len(packages), 'package')} checked on torch {diagnosis.torch.version}: {failing} failing",
    )


def _subjects(diagnosis: Diagnosis) -> list[Subject]:
    from schemachk.report.run import Subject

    return [Subject(package.title, package.findings, package.verdict == "unknown") for package in diagnosis.packages]
