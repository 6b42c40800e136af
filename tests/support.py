"""Paths and helpers that tests share."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
CASES = ROOT.parent / "shared" / "cases"

needs_cases = pytest.mark.skipif(not CASES.is_dir(), reason="no measured cases beside the checkout")


def case_rows(path):
    """The rows of a JSON or JSON Lines file of measured cases, or none where the cases are absent."""
    if not CASES.is_dir():
        return []
    text = (CASES / path).read_text(encoding="utf-8")
    return [json.loads(row) for row in text.splitlines()] if path.endswith(".jsonl") else json.loads(text)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refusal(self):
        """The one line that a job which could not be done prints."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err.strip()
