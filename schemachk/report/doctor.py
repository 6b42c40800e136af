"""What `doctor` prints: one line for each package, and then what to do."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.report.lines import STYLES, Line, detail, line
from schemachk.results.doctor import Diagnosis, PackageResult

_WORDS = {"compatible": "ok", "incompatible": "fails", "unknown": "unknown"}
_WIDEST_HANG = 36


def diagnosis_lines(diagnosis: Diagnosis, shows_environment: bool) -> Iterator[Line]:
    build, packages = diagnosis.torch, diagnosis.packages
    facts = [build.platform, diagnosis.python and f"Python {diagnosis.python}"]
    if "+" not in build.version:
        facts.insert(0, build.accelerator or "CPU-only")
    if shows_environment:
        facts.append(diagnosis.environment)
    yield line((f"torch {build.version}", "bold"), f"  ({', '.join(filter(None, facts))})")
    word_width = max((len(_WORDS[package.verdict]) for package in packages), default=0)
    title_width = max((len(package.title) for package in packages if package.findings), default=0)
    for package in packages:
        yield _package_line(package, max(word_width, len("fails")) + 2, title_width + 3)
    if not packages:
        yield line("it loads, and no other package has a library that uses it", indent=2)
    yield from (detail("fix", fix, indent=0) for fix in diagnosis.fixes)
    if diagnosis.release_advice:
        yield detail("releases", diagnosis.release_advice, indent=0)


def _package_line(package: PackageResult, word_width: int, title_width: int) -> Line:
    """It gives the first cause. The JSON report has them all."""
    verdict = (_WORDS[package.verdict].ljust(word_width), STYLES[package.verdict])
    if not package.findings:
        return line(verdict, package.title, indent=2)
    first = package.findings[0]
    cause = (f"note: {first.message}", "dim") if first.severity == "info" else first.message
    return line(
        verdict, package.title.ljust(title_width), cause, indent=2, hang=min(word_width + title_width, _WIDEST_HANG)
    )
