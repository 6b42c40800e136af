"""What `diff` says about each change in fixtures/rules/pairs.txt and unmeasured-pairs.txt, in every detail.

explanations.txt is recorded output, so it shows what a change to the rules does to the findings. To record it again,
run `python -m tests.rules.changes.test_explanations`, and read the difference.
"""

import tempfile
from pathlib import Path

import schemachk
from tests.support import FIXTURES

FOLDER = FIXTURES / "rules"
RECORDED = FOLDER / "explanations.txt"


def schema_list(side):
    """Schemas are separated by `;`. One that starts with `(` or `.` belongs to the operator `f`."""
    texts = [text if text[0].isalpha() else f"f{text}" for text in side.split("; ")]
    return "\n".join(f"demo::{text}" if ") -> " in text else f"demo::{text} -> Tensor" for text in texts)


def consumers(finding, direction):
    silent, broken, at_risk = (
        getattr(each, direction) for each in (finding.silently, finding.breaks, finding.may_break)
    )
    words = [f"{name}(silently)" if name in silent else name for name in broken] + [f"{name}?" for name in at_risk]
    return " ".join(words)


def explanations(folder):
    old, new = folder / "old.txt", folder / "new.txt"
    lines = [
        line for name in ("pairs.txt", "unmeasured-pairs.txt") for line in (FOLDER / name).read_text().splitlines()
    ]
    for line in lines:
        if not line or line.startswith("#"):
            continue
        yield line
        for path, side in zip((old, new), line.split(" => "), strict=True):
            path.write_text(schema_list(side))
        for finding in schemachk.diff(old, new):
            yield f"  {finding.severity} {finding.rule} {finding.operator} [{finding.detail or ''}]: {finding.message}"
            if finding.rule == "argument-added":
                yield f"    fix: {finding.fix}"
            for direction in ("backward", "forward"):
                if names := consumers(finding, direction):
                    yield f"    {direction}: {names}"
            if finding.witness:
                yield f"    {finding.witness} {finding.effect}"


def test_findings_are_as_recorded(tmp_path):
    assert list(explanations(tmp_path)) == RECORDED.read_text().splitlines()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        RECORDED.write_text("".join(f"{line}\n" for line in explanations(Path(scratch))))
