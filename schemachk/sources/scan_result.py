"""Collects what the readers of source files find."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping

from schemachk.domain.cpp_functions import KernelFunction
from schemachk.domain.declarations import Condition, Declaration, Kernel, Language, NamespaceOwner
from schemachk.domain.extensions import Extensions
from schemachk.domain.operators import BlindSpot, Gap, Operator, OperatorSet, group_by_name
from schemachk.domain.patterns import NamePatterns
from schemachk.domain.usage import PythonUsage
from schemachk.errors import SchemaError
from schemachk.location import Location
from schemachk.schema.model import base_name_of

# A "hole" is a part of a string that is known only at run time or at build time. This character represents it.
HOLE = "\0"

IMPLICIT, EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"

_NAME = re.compile(r"\s*[\w:.\s\0]{0,1000}")


class ScanResult:
    """The declarations, kernels and gaps that were found in some source files.

    `bindings` are the operators that ExecuTorch YAML gives a kernel to (`op:`) without defining them.
    `executorch` has the name of every operator that ExecuTorch YAML mentions.
    `imported_packages` are the packages from other projects that Python files with registrations import.
    """

    def __init__(self) -> None:
        self.declarations: dict[Declaration, None] = {}
        self.kernels: dict[Kernel, None] = {}
        self.owners: dict[NamespaceOwner, None] = {}
        self.gaps: dict[Gap, BlindSpot] = {}
        self.bindings: dict[str, Location] = {}
        self.executorch: set[str] = set()
        self.imported_packages: set[str] = set()
        self.python = PythonUsage()
        # A loop or a macro can put several unread declarations on one line. They share a gap.
        self._fingerprints: dict[Gap, set[str]] = {}

    def define(
        self,
        namespace: str | None,
        text: str,
        location: Location,
        language: Language,
        conditions: frozenset[Condition] = frozenset(),
        needs_fake: bool = False,
        why: str = "it is built at run time",
        unread_code: str = "",
        extensions: Extensions = frozenset(),
    ) -> None:
        """Records a declaration, or a gap if `namespace` or `text` has a hole.

        For a gap, `why` explains the hole, and `unread_code` is the code that decides what goes into it.
        """
        name = qualified(namespace, text)
        if HOLE in name or HOLE in text:
            pattern = name.replace(HOLE, "*")
            subject = "a schema" if pattern == "*" else f"the schema of `{pattern}`"
            is_named = re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*(\.[A-Za-z_]\w*)?", name, re.ASCII) is not None
            fingerprint = fingerprint_of(name, without_spacing(text), unread_code)
            gap = Gap(location, f"{subject} cannot be read: {why}")
            self.add_gap(gap, BlindSpot(pattern, is_named=is_named, fingerprint=fingerprint))
            return
        written = text.strip()
        if namespace and "::" not in "".join(written.partition("(")[0].split()):
            written = f"{namespace}::{written}"
        library = None if namespace is None or HOLE in namespace else namespace
        declaration = Declaration(name, written, location, language, library, conditions, needs_fake, extensions)
        self.declarations[declaration] = None

    def kernel(
        self,
        namespace: str | None,
        text: str,
        key: str | None,
        location: Location,
        function: KernelFunction | None = None,
        extensions: Extensions = frozenset(),
    ) -> None:
        name = qualified(namespace, text).replace(HOLE, "*")
        self.kernels[Kernel(name, None if key is None or HOLE in key else key, location, function, extensions)] = None

    def own_namespace(
        self,
        namespace: str,
        location: Location,
        language: Language,
        conditions: frozenset[Condition],
        extensions: Extensions = frozenset(),
    ) -> None:
        if HOLE not in namespace:
            self.owners[NamespaceOwner(namespace, location, language, conditions, extensions)] = None

    def unresolved(self, location: Location, reason: str, pattern: str = "*", unread_code: str | None = None) -> None:
        """Records code that may declare any operator whose name matches the glob `pattern`.

        Without `unread_code` the gap has no fingerprint, so a change to it is not noticed.
        """
        fingerprint = None if unread_code is None else fingerprint_of(pattern, unread_code)
        self.add_gap(Gap(location, reason), BlindSpot(pattern, fingerprint=fingerprint))

    def unreadable(self, location: Location, reason: str, text: str, fingerprint: str | None) -> None:
        """Records a file that could not be read. It can only declare operators whose names appear in `text`."""
        self.add_gap(Gap(location, f"this file {reason}"), BlindSpot("*", text, location.file, fingerprint=fingerprint))

    def add_gap(self, gap: Gap, spot: BlindSpot) -> None:
        self._merge_gap(gap, spot, set() if spot.fingerprint is None else {spot.fingerprint})

    def _merge_gap(self, gap: Gap, spot: BlindSpot, fingerprints: set[str]) -> None:
        seen = self._fingerprints.setdefault(gap, set())
        # XOR makes the combined fingerprint independent of the order in which its parts were found.
        combined = int(self.gaps[gap].fingerprint or "0", 16) if gap in self.gaps else 0
        for fingerprint in fingerprints - seen:
            combined ^= int(fingerprint, 16)
        seen |= fingerprints
        self.gaps[gap] = spot._replace(fingerprint=f"{combined:032x}" if seen else None)

    def add(self, other: ScanResult) -> None:
        self.declarations |= other.declarations
        self.kernels |= other.kernels
        self.owners |= other.owners
        self.bindings |= other.bindings
        self.executorch |= other.executorch
        self.imported_packages |= other.imported_packages
        self.python.add(other.python)
        for gap, spot in other.gaps.items():
            self._merge_gap(gap, spot, other._fingerprints.get(gap, set()))

    def sorted_declarations(self) -> list[Declaration]:
        """Unconditional declarations come first."""
        return sorted(self.declarations, key=lambda each: (bool(each.conditions), _order(each.location)))

    def sorted_gaps(self) -> list[Gap]:
        return sorted(self.gaps, key=lambda gap: _order(gap.location))

    def names_that_differ(self, other: ScanResult) -> set[str]:
        """The base names whose declarations or kernels differ between the two results. Line numbers do not count."""
        mine, theirs = self._facts(), other._facts()
        names = {name for name, *_ in (mine - theirs) + (theirs - mine)}
        my_functions, their_functions = self._own_functions(other), other._own_functions(self)
        for name in (my_functions.keys() & their_functions.keys()) - names:
            pairs = zip(my_functions[name], their_functions[name], strict=False)
            if not all(one.is_same_as(another) for one, another in pairs):
                names.add(name)
        return set(map(base_name_of, names | (my_functions.keys() ^ their_functions.keys())))

    def _own_functions(self, other: ScanResult) -> dict[str, list[KernelFunction]]:
        """Skips the C++ kernels that `other` shares, because their file and its headers are the same in both."""
        functions: dict[str, list[KernelFunction]] = {}
        for kernel in self.kernels:
            if kernel.function is not None and kernel not in other.kernels:
                functions.setdefault(kernel.name, []).append(kernel.function)
        return functions

    def _facts(self) -> Counter[tuple[str, object]]:
        declared = (
            (
                each.name,
                (
                    each.text,
                    each.location.file,
                    each.library,
                    each.conditions if each.language == "C++" else len(each.conditions),
                    each.extensions,
                ),
            )
            for each in self.declarations
        )
        return Counter([*declared, *self.python.facts(), *((kernel.name, kernel.key) for kernel in self.kernels)])

    def operator_set(self, only: Container[str] | None = None) -> OperatorSet:
        """Parses the schemas; an invalid one becomes a gap. With `only`, just those base names are parsed."""
        spots = dict(self.gaps)
        operators = []
        for declaration in self.sorted_declarations():
            if only is not None and base_name_of(declaration.name) not in only:
                operators.append(Operator(declaration.name, declaration.text, declaration.location))
                continue
            try:
                schema = Operator("", declaration.text).schema
                operators.append(Operator(schema.name, str(schema), declaration.location))
            except SchemaError as error:
                gap = Gap(declaration.location, f"the schema of `{declaration.name}` is not valid: {error.message}")
                spots[gap] = BlindSpot(declaration.name, fingerprint=fingerprint_of(without_spacing(declaration.text)))
        definitions = group_by_name(operators)
        kernels: dict[str, frozenset[str]] = {}
        for name, key in self._kernel_keys(definitions):
            kernels[name] = kernels.get(name, frozenset()) | {key}
        gaps = tuple(sorted(spots, key=lambda gap: _order(gap.location)))
        return OperatorSet(definitions, kernels, gaps=gaps, blind_spots=spots)

    def _kernel_keys(self, defined: Mapping[str, object]) -> Iterator[tuple[str, str]]:
        """Skips an operator if one of its kernels could not be read, so that the kernel does not look removed."""
        unread = NamePatterns(kernel.name for kernel in self.kernels if not kernel.is_resolved)
        with_kernels = {kernel.name for kernel in self.kernels} & defined.keys()
        names = {name for name in with_kernels if not unread.matching(name)}
        for kernel in self.kernels:
            if kernel.key is not None and kernel.name in names:
                yield kernel.name, kernel.key


def qualified(namespace: str | None, text: str) -> str:
    """The operator's name with its namespace, from a schema or a bare name. Each unknown part is one hole."""
    head = _NAME.match(text)
    name = "".join(head[0].split() if head else ())
    if namespace and "::" not in name:
        name = f"{namespace}::{name}"
    return re.sub(r"\0+(::\0+$)?", HOLE, name)


def fingerprint_of(*texts: str) -> str:
    from hashlib import blake2b  # slow to import, and most projects have no gaps

    return blake2b("\1".join(texts).encode(errors="surrogatepass"), digest_size=16).hexdigest()


def file_fingerprint(data: bytes) -> str:
    """Ignores line endings and a byte-order mark, which can differ between git and the disk."""
    return fingerprint_of(data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").decode("latin-1"))


def without_spacing(text: str) -> str:
    """The same words and punctuation, with exactly one space between any two."""
    return " ".join(re.findall(r"\w+|\S", text))


def _order(location: Location | None) -> tuple[str, int]:
    return (location.file, location.line or 0) if location else ("", 0)
