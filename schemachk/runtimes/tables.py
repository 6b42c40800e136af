"""The tables that hold every bundled release of one package, in `data/PACKAGE/`.

`releases.txt` lists the releases, oldest first. Each other file has rows of `first TAB last TAB fact`, sorted by fact.
The fact is true from release `first` to release `last`; `last` is empty if it is still true in the newest one. So a
new release adds only its changes.
"""

from __future__ import annotations

import json
import os
from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from io import BytesIO
from itertools import groupby, takewhile
from typing import Any

from schemachk.domain.release_numbers import numeric_order
from schemachk.files import write_atomically

Document = dict[str, Any]
Row = list[str]  # first, last, fact


class Tables:
    """The tables of one package. Each file is read on first use."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = folder
        self._contents: dict[str, bytes] = {}
        self._rows: dict[str, list[Row]] = {}

    @cached_property
    def releases(self) -> list[str]:
        """Full versions, such as `2.5.1`."""
        return self._lines("releases.txt") if os.path.isdir(self._folder) else []

    def rows(self, table: str) -> list[Row]:
        if table not in self._rows:
            self._rows[table] = [line.split("\t", 2) for line in self._lines(f"{table}.tsv")]
        return self._rows[table]

    def search(self, table: str, prefix: str) -> Iterator[Row]:
        """The rows whose fact starts with `prefix`. It searches the bytes, as a table is slow to split into lines."""
        data = self._content(f"{table}.tsv")

        def fact_at(position: int) -> bytes:
            start = data.rfind(b"\n", 0, position) + 1
            return data[start : data.index(b"\n", start)].split(b"\t", 2)[2]

        lines = BytesIO(data)
        lines.seek(bisect_left(range(len(data)), prefix.encode(errors="surrogatepass"), key=fact_at))
        rows = (line.decode().rstrip("\r\n").split("\t", 2) for line in lines)
        return takewhile(lambda row: row[2].startswith(prefix), rows)

    def all_facts(self, table: str) -> set[str]:
        """The facts that are true in at least one release."""
        return {line.split("\t", 2)[2] for line in self._lines(f"{table}.tsv")}

    def bounds(self, release: str) -> tuple[set[str], set[str]]:
        """Two sets. A row applies to `release` if its `first` is in the one and its `last` is in the other."""
        index = self.releases.index(release)
        return set(self.releases[: index + 1]), {"", *self.releases[index:]}

    def facts(self, table: str, release: str) -> list[str]:
        started, not_ended = self.bounds(release)
        return [fact for first, last, fact in self.rows(table) if first in started and last in not_ended]

    def fields(self, release: str, only: Container[str] | None = None) -> Document:
        """The snapshot and the `ReleaseFacts` of one release, without its schemas and kernels."""
        document: Document = {}
        for fact in self.facts("facts", release):
            field, _, value = fact.partition("\t")
            if only is not None and field not in only:
                continue
            if field.endswith("[]"):
                document.setdefault(field.removesuffix("[]"), []).append(value)
            else:
                document[field] = value
        return {
            key: json.loads(f"[{','.join(text)}]" if isinstance(text, list) else text) for key, text in document.items()
        }

    def kernels(self, release: str) -> dict[str, str]:
        return {name: keys for name, _, keys in (fact.partition("\t") for fact in self.facts("kernels", release))}

    def document(self, release: str) -> Document:
        """Everything that `write_tables` was given for this release."""
        return {**self.fields(release), "schemas": self.facts("schemas", release), "kernels": self.kernels(release)}

    def _lines(self, name: str) -> list[str]:
        with open(os.path.join(self._folder, name), encoding="utf-8") as file:
            return [line[:-1] for line in file]

    def _content(self, name: str) -> bytes:
        if name not in self._contents:
            with open(os.path.join(self._folder, name), "rb") as file:
                self._contents[name] = file.read()
        return self._contents[name]


def write_tables(folder: str | os.PathLike[str], documents: Mapping[str, Document]) -> None:
    """Replace the tables in `folder` with these snapshots, keyed by full version."""
    write_facts(folder, {release: _facts_by_table(document) for release, document in documents.items()})


def write_facts(folder: str | os.PathLike[str], by_release: Mapping[str, Mapping[str, set[str]]]) -> None:
    """Replace the tables in `folder` with the facts that each release has in each table."""
    releases = sorted(by_release, key=numeric_order)
    facts = [by_release[release] for release in releases]
    os.makedirs(folder, exist_ok=True)
    for table in facts[0]:
        rows = _rows(releases, [by_table[table] for by_table in facts])
        write_atomically(os.path.join(folder, f"{table}.tsv"), "".join(rows).encode())
    write_atomically(os.path.join(folder, "releases.txt"), "".join(f"{release}\n" for release in releases).encode())


def _rows(releases: Sequence[str], facts_of_each: Sequence[set[str]]) -> Iterator[str]:
    for fact in sorted(set().union(*facts_of_each)):
        for is_true, run in groupby(zip(releases, facts_of_each, strict=True), key=lambda pair: fact in pair[1]):
            if is_true:
                span = [release for release, _ in run]
                yield f"{span[0]}\t{'' if span[-1] == releases[-1] else span[-1]}\t{fact}\n"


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
