"""Gives each file of a tree to the reader of its language, unless the cache has the result."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from functools import cache, partial

from schemachk.errors import InputError
from schemachk.files import unpack_text
from schemachk.location import Location
from schemachk.sources.cache.recorded_tree import RecordedTree
from schemachk.sources.cache.store import open_store
from schemachk.sources.cpp.extensions import SETUP_FILE, ConfiguredExtension
from schemachk.sources.encodings import Utf8Tree
from schemachk.sources.parallel import Child, usable_cores
from schemachk.sources.readers import TOO_BIG, Job, Readers, ScanOptions
from schemachk.sources.scan_result import ScanResult
from schemachk.sources.schema_list import listed_schemas
from schemachk.sources.trees import CODE, CPP, MAX_SOURCE_BYTES, NOT_CPP, PYTHON, TEMPLATES, YAML, Tree

# With fewer files than this in either language, a second process saves less time than it takes to start.
MIN_FILES_TO_SHARE = 100

# A tree, the paths to scan in it, and the configured extensions.
Request = tuple[Tree, Sequence[str], tuple[ConfiguredExtension, ...]]


class Scanner:
    """Scans trees. It remembers its work, so a second revision costs only as much as the files that differ."""

    def __init__(self, options: ScanOptions) -> None:
        self._options = options
        self._store = open_store()
        self._readers = Readers(options, self._store)
        self._can_affect = {suffixes: cache(partial(_can_affect, suffixes)) for suffixes in (CPP, PYTHON, YAML)}
        self._jobs: dict[object, Job] = {}
        self._looked_up: set[Job] = set()
        self._results: dict[Job, ScanResult] = {}

    def scan_all(self, requests: Sequence[Request]) -> list[ScanResult]:
        """A path that is not source code is read as a list of schemas."""
        plans = [self._jobs_for(*request) for request in requests]
        self._run([job for job in dict.fromkeys(job for plan in plans for job in plan) if job not in self._results])
        scans = [ScanResult() for _ in requests]
        for found, plan, (tree, paths, _) in zip(scans, plans, requests, strict=True):
            for job in plan:
                found.add(self._results[job])
            for path, data in tree.read_all(path for path in paths if not path.endswith(CODE)).items():
                if len(data) > MAX_SOURCE_BYTES:
                    raise InputError(TOO_BIG, Location(path))
                for written, location in listed_schemas(unpack_text(data, path), path):
                    found.define(None, written, location, "list")
        return scans

    def _jobs_for(self, tree: Tree, paths: Sequence[str], extensions: tuple[ConfiguredExtension, ...]) -> list[Job]:
        templates = {path: _template_language(path, tree) for path in paths if path.endswith(TEMPLATES)}
        jobs = []
        for suffixes, can_affect in self._can_affect.items():
            chosen = tuple(path for path in paths if path.endswith(suffixes) or templates.get(path) is suffixes)
            version = tree.version(can_affect)
            key = suffixes, chosen, extensions, object() if version is None else version
            if key not in self._jobs:
                # A `setup.py` can ask whether any file exists.
                listed = tree.paths if suffixes is CPP else list(filter(can_affect, tree.paths))
                self._jobs[key] = Job(suffixes, RecordedTree(tree, listed), chosen, extensions, version)
            jobs.append(self._jobs[key])
        return jobs

    def _run(self, jobs: Sequence[Job]) -> None:
        # The key of C++ on disk needs its files. That waits, so that a child process neither waits for nor holds them.
        for job in jobs:
            if job.language is PYTHON or job.version is not None:
                self._look_in_cache(job)
        pending = [job for job in jobs if job not in self._results]
        if _is_worth_sharing(pending):
            self._read_together(pending)
        for job in pending:
            self._read_here(job)
        self._readers.save_notes()

    def _read_together(self, jobs: Sequence[Job]) -> None:
        """Reads Python in a child process, and the rest here."""
        python = [job for job in jobs if job.language is PYTHON]
        for job in python:
            job.tree.read_all(job.paths)  # both processes need these files, and must see the same ones
        with Child() as child:
            child.start(lambda job: job.dump(self._readers.read_declarations(job)), python)
            for job in jobs:
                if job.language is not PYTHON:
                    self._read_here(job)
                elif self._options.is_for_lint:
                    self._readers.call_finder(job).sites()  # it remembers them, and does not need the child's results
            for job, content in zip(python, child.results(), strict=True):
                if self._load(job, content) and self._store and (key := self._readers.cache_key(job)):
                    self._store.write(key, content)

    def _read_here(self, job: Job) -> None:
        self._look_in_cache(job)
        if job not in self._results:
            found = self._results[job] = self._readers.read(job)
            if self._store and (key := self._readers.cache_key(job)):
                self._store.write(key, job.dump(found))

    def _look_in_cache(self, job: Job) -> None:
        if job not in self._looked_up and self._store and (key := self._readers.cache_key(job)):
            self._looked_up.add(job)
            self._load(job, self._store.read(key))

    def _load(self, job: Job, content: bytes | None) -> bool:
        if found := self._readers.load(job, content):
            self._results[job] = found
        return found is not None


def _is_worth_sharing(jobs: Sequence[Job]) -> bool:
    large = {job.language for job in jobs if len(job.paths) >= MIN_FILES_TO_SHARE}
    return {CPP, PYTHON} <= large and usable_cores() > 1


def _template_language(path: str, tree: Tree) -> tuple[str, ...] | None:
    """The suffixes of the language that a template generates. None for another language, as in `page.html.j2`."""
    generated = posixpath.splitext(path)[0]
    for suffixes in (CPP, PYTHON, YAML):
        if generated.endswith(suffixes):
            return suffixes
    if generated.endswith(NOT_CPP):
        return None
    data = Utf8Tree(tree).read(path) or b""
    return PYTHON if re.search(rb"^(?:import \w|from [\w.]+ import )", data, re.MULTILINE) else CPP


def _can_affect(suffixes: tuple[str, ...], path: str) -> bool:
    """Whether the reader of `suffixes` may look at this file. C++ can include a file with almost any name."""
    if suffixes is CPP:
        return not path.endswith(NOT_CPP) or path.endswith(SETUP_FILE)
    return path.endswith(suffixes) or path.endswith(TEMPLATES)
