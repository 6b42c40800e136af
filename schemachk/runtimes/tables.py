"""The tables that hold every bundled release of one package, in `data/PACKAGE/`.

`releases.txt` lists the releases, oldest first. Each other file has rows of `first TAB last TAB fact`: the fact holds
from release `first` to `last`, and `last` is empty while it still holds. So a new release writes only what changed.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from schemachk.files import write_atomically

Document = dict[str, Any]
Row = list[str]  # first, last, fact


class Tables:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows: dict[str, list[Row]] = {}

    @cached_property
    def releases(self) -> list[str]:
        """Full versions, such as `2.5.1`."""
        listing = self._folder / "releases.txt"
        return listing.read_text(encoding="utf-8").split() if listing.exists() else []

    def rows(self, table: str) -> list[Row]:
        if table not in self._rows:
            text = (self._folder / f"{table}.tsv").read_text(encoding="utf-8")
            self._rows[table] = [line.split("\t", 2) for line in text.split("\n")[:-1]]
        return self._rows[table]

    def facts(self, table: str, release: str) -> list[str]:
        index = self.releases.index(release)
        started, not_ended = set(self.releases[: index + 1]), {"", *self.releases[index:]}
        return [fact for first, last, fact in self.rows(table) if first in started and last in not_ended]

    def document(self, release: str) -> Document:
        """The snapshot of one release."""
        document: Document = {
            "schemas": self.facts("schemas", release),
            "kernels": dict(fact.split("\t") for fact in self.facts("kernels", release)),
        }
        for fact in self.facts("facts", release):
            field, value = fact.split("\t")
            if field.endswith("[]"):
                document.setdefault(field.removesuffix("[]"), []).append(json.loads(value))
            else:
                document[field] = json.loads(value)
        return document


def write_tables(folder: Path, documents: Mapping[str, Document]) -> None:
    """Replace the tables in `folder` with these snapshots, keyed by full version."""
    releases = sorted(documents, key=lambda version: [int(number) for number in version.split(".")])
    facts = [_facts_by_table(documents[release]) for release in releases]
    folder.mkdir(parents=True, exist_ok=True)
    for table in facts[0]:
        rows = []
        for fact in sorted(set().union(*(held[table] for held in facts))):
            for holds, run in groupby(zip(releases, facts, strict=True), key=lambda pair: fact in pair[1][table]):
                if holds:
                    span = [release for release, _ in run]
                    rows.append(f"{span[0]}\t{'' if span[-1] == releases[-1] else span[-1]}\t{fact}\n")
        write_atomically(str(folder / f"{table}.tsv"), "".join(rows).encode())
    write_atomically(str(folder / "releases.txt"), "".join(f"{release}\n" for release in releases).encode())


def _facts_by_table(document: Document) -> dict[str, set[str]]:
    others = set()
    for field, value in document.items():
        if field in ("schemas", "kernels"):
            continue
        if isinstance(value, list) and value:
            others |= {f"{field}[]\t{json.dumps(item, sort_keys=True)}" for item in value}
        else:
            others.add(f"{field}\t{json.dumps(value, sort_keys=True)}")
    return {
        "schemas": set(document["schemas"]),
        "kernels": {f"{name}\t{keys}" for name, keys in document["kernels"].items()},
        "facts": others,
    }
