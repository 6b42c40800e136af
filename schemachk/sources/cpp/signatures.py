"""Works out the signature of the function that a `def` or `impl` call is given. What is not certain is left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from schemachk.domain.cpp_functions import CppSignature, KernelFunction
from schemachk.domain.declarations import Condition
from schemachk.location import Location
from schemachk.sources.cpp.arguments import KernelArgument
from schemachk.sources.cpp.declarators import (
    MACRO_LIKE,
    Function,
    TypeAlias,
    Unresolved,
    Words,
    WrittenType,
    closing,
    parse_parameters,
    parse_type,
    path_at,
    split,
    whole_path,
    without_decorations,
)
from schemachk.sources.cpp.names import MAX_STEPS, Build, Declared, Position
from schemachk.sources.cpp.torch_types import CppType, make_signature, make_type
from schemachk.sources.cpp.units import TranslationUnit

MAX_BUILDS = 64
_MAX_TYPE_DEPTH = 32
# The functions and macros of torch that pass their last argument on unchanged.
_WRAPPERS = {
    ("TORCH_FN",),
    *((*namespace, "dispatch") for namespace in ((), ("torch",))),
    *((*namespace, "CppFunction") for namespace in ((), ("torch",))),
    *((*namespace, "CppFunction", "makeFromUnboxedFunction") for namespace in ((), ("torch",))),
}

# The types that the parameters of a template represent. None is a type that is not known.
Bindings = Mapping[str, CppType | None]


class RegisteredFunction:
    """The `KernelFunction` of one registration. Two are equal if they are made from the same code, even in two runs."""

    def __init__(
        self, unit: TranslationUnit, argument: KernelArgument, location: Location, conditions: frozenset[Condition]
    ) -> None:
        self.conditions = conditions
        self.unit = unit
        self._argument = argument
        self._location = location
        self.registration = argument, location, conditions

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RegisteredFunction):
            return False
        return self.registration == other.registration and self.unit.inputs == other.unit.inputs

    def __hash__(self) -> int:
        return hash(self._location)

    @cached_property
    def by_build(self) -> list[CppSignature | None]:
        """The signature in each build that makes a difference, or None where it cannot be resolved."""
        found: list[CppSignature | None] = []
        pending, steps = [self.conditions], min(MAX_STEPS, self.unit.steps_left)
        while pending and len(found) < MAX_BUILDS:
            build = Build(self.unit, pending.pop(), steps)
            try:
                found.append(_SignatureReader(build, self.unit, self._argument, self._location).read())
            except (Unresolved, RecursionError):
                found.append(None)
            self.unit.steps_left -= steps - build.steps_left
            pending += build.other_builds
            if (steps := build.steps_left) <= 0:
                return [None]
        return [*found, None] if pending else found

    @cached_property
    def signatures(self) -> list[CppSignature]:
        return [signature for signature in self.by_build if signature is not None]

    def is_same_as(self, other: KernelFunction) -> bool:
        """Most edits change few declarations. If none of them can matter here, neither function is looked up."""
        if isinstance(other, RegisteredFunction) and self._as_written() == other._as_written():
            edited = self.unit.edited_functions(other.unit)
            if edited is not None and edited.isdisjoint(self._argument.words):
                return True
        return _without_locations(self.signatures) == _without_locations(other.signatures)

    def _as_written(self) -> object:
        return self.conditions, self._argument._replace(block_line=0), self.unit.scopes_at(self._argument.block_line)


def _without_locations(signatures: Sequence[CppSignature]) -> set[CppSignature]:
    return {signature._replace(location=Location("")) for signature in signatures}


class _SignatureReader:
    """Reads one kernel argument in one build."""

    def __init__(self, build: Build, unit: TranslationUnit, argument: KernelArgument, location: Location) -> None:
        self._build = build
        self._unit = unit
        self._argument = argument
        self._location = location
        scopes = unit.scopes_at(argument.block_line)
        if len(scopes) != 1:
            raise Unresolved
        position = Position(unit.file, argument.block_line, scopes.pop())
        used = [each for words in argument.used for each in build.namespaces(whole_path(words), position)]
        self._position = position._replace(used=tuple(used))

    def read(self) -> CppSignature:
        signature = self._expression(_unwrapped(without_decorations(self._argument.words)))
        return signature._replace(conditions=self._build.conditions)

    def _expression(self, words: Words) -> CppSignature:
        if words[0] == "[":
            return self._lambda(words[closing(words, 0) + 1 :])
        if words[:2] == ["static_cast", "<"]:
            return self._cast(words[2 : closing(words, 1)])
        return self._named_function(words)

    def _named_function(self, words: Words) -> CppSignature:
        path, end = path_at(words, 0)
        if end < len(words) and (words[end] != "<" or closing(words, end) != len(words) - 1):
            raise Unresolved
        if len(path) == 1 and path[0] in self._argument.local_names:
            raise Unresolved
        given = [self._type_of(each, self._position, {}) for each in split(words[end + 1 : -1])]
        found = []
        for meaning in self._build.find(path, self._position):
            if not isinstance(meaning, Declared) or not isinstance(meaning.what, Function):
                raise Unresolved
            function, position = meaning.what, meaning.position
            bindings = dict.fromkeys(function.template) | dict(zip(function.template, given, strict=False))
            location = Location(position.file.path, position.line)
            found.append((meaning.has_body, self._signature(path[-1], location, function, position, bindings)))
        # The compiler refuses the name of an overloaded function here, so some of these are not really visible.
        if len({tuple(value.exact for value in signature.parameters) for _, signature in found}) != 1:
            raise Unresolved
        return max(found, key=lambda each: each[0])[1]

    def _cast(self, words: Words) -> CppSignature:
        """`words` is a type such as `Tensor (*)(Tensor)`."""
        pointer = words.index("(") if "(" in words else 0
        if words[pointer : pointer + 4] != ["(", "*", ")", "("] or words[-1] != ")":
            raise Unresolved
        function = Function(words[:pointer], words[pointer + 4 : -1])
        return self._signature("", self._location, function, self._position, self._local_names)

    def _lambda(self, words: Words) -> CppSignature:
        """`words` is what follows the captures."""
        if "{" not in words:
            raise Unresolved
        end = closing(words, 0) if words[0] == "(" else 0
        if "{" not in words[end:] or closing(words, start := words.index("{", end)) != len(words) - 1:
            raise Unresolved
        head, body = words[end:start], words[start + 1 : -1]
        result = head[head.index("->") + 1 :] if "->" in head else []
        if not result and "return" not in body and not any(map(MACRO_LIKE.fullmatch, body)):
            result = ["void"]
        function = Function(result, words[1:end])
        signature = self._signature("", self._location, function, self._position, self._local_names)
        if not result and body[:1] == ["return"] and "(" in body:
            with suppress(Unresolved):
                if body[closing(body, body.index("(")) + 1 :] == [";"]:
                    called = self._named_function(body[1 : body.index("(")])
                    # The lambda returns a copy of what a reference refers to.
                    return signature._replace(result=called.result._replace(exact=None), results=called.results)
        return signature

    @property
    def _local_names(self) -> Bindings:
        return dict.fromkeys(self._argument.local_names)

    def _signature(
        self, name: str, location: Location, function: Function, position: Position, bindings: Bindings
    ) -> CppSignature:
        parameters = [self._parameter(each, position, bindings) for each in parse_parameters(function.parameters)]
        try:
            written = str(parse_type(function.result))
        except Unresolved:
            written = " ".join(function.result)
        return make_signature(name, location, parameters, (written, self._type_of(function.result, position, bindings)))

    def _parameter(self, written: WrittenType, position: Position, bindings: Bindings) -> tuple[str, CppType | None]:
        """A file uses few types many times. One is remembered if it means the same in every build, from here on."""
        key = written, position.file, position.scope
        line, remembered = self._unit.parameter_types.get(key, (0, None))
        can_remember = not bindings and not position.used
        if can_remember and remembered and line <= position.line:
            return remembered
        choices = self._build.choices
        found = str(written), self._type(written, position, bindings)
        if can_remember and self._build.choices == choices:
            self._unit.parameter_types[key] = position.line, found
        return found

    def _type_of(self, words: Words, position: Position, bindings: Bindings, depth: int = 0) -> CppType | None:
        try:
            return self._type(parse_type(words), position, bindings, depth)
        except Unresolved:
            return None

    def _type(self, written: WrittenType, position: Position, bindings: Bindings, depth: int = 0) -> CppType | None:
        if written.path[0].isdigit():
            return CppType(written.path[0])
        if written.path[0] in bindings:
            found = bindings[written.path[0]] if len(written.path) == 1 else None
            return found and found.qualified(written.is_const, written.reference)
        try:
            meanings = self._build.find(written.path, position) if depth < _MAX_TYPE_DEPTH else []
        except Unresolved:
            return None
        arguments = [self._type(each, position, bindings, depth + 1) for each in written.arguments]
        types: set[CppType | None] = set()
        for meaning in meanings:
            if isinstance(meaning, str):
                types.add(make_type(meaning, arguments))
            elif isinstance(meaning, Declared) and isinstance(meaning.what, TypeAlias):
                alias = meaning.what
                given = dict.fromkeys(alias.template) | dict(zip(alias.template, arguments, strict=False))
                types.add(self._type_of(alias.type, meaning.position, given, depth + 1))
            else:
                return None
        found = types.pop() if len(types) == 1 else None
        return found and found.qualified(written.is_const, written.reference)


def _unwrapped(words: Words) -> Words:
    """Removes `&`, parentheses and torch's own wrappers. Any other wrapper could change the signature."""
    for _ in range(_MAX_TYPE_DEPTH):
        if not words:
            break
        if words[0] == "&":
            words = words[1:]
            continue
        if words[0] == "[" or words[0] == "static_cast" or "(" not in words:
            return words
        opening = words.index("(")
        is_wrapper = opening == 0 or tuple(filter(None, whole_path(words[:opening]))) in _WRAPPERS
        if not is_wrapper or closing(words, opening) != len(words) - 1:
            break
        words = (split(words[opening + 1 : -1]) or [[]])[-1]
    raise Unresolved
