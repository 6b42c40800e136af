"""A schema, its arguments and its results. They hold no source position, so schemas can share equal parts."""

from __future__ import annotations

from dataclasses import dataclass

from schemachk.schema.types import Alias, Type, alias_of
from schemachk.schema.values import Value


@dataclass(frozen=True, slots=True)
class Argument:
    """One parameter. `default` is None for a required argument; a schema's `=None` is `Value(None)`."""

    name: str
    type: Type
    default: Value | None = None
    kwarg_only: bool = False

    @property
    def alias(self) -> Alias | None:
        return alias_of(self.type)

    @property
    def is_write(self) -> bool:
        alias = self.alias
        return alias is not None and alias.is_write

    @property
    def is_out(self) -> bool:
        return self.kwarg_only and self.is_write

    def __str__(self) -> str:
        declaration = f"{self.type} {self.name}"
        return declaration if self.default is None else f"{declaration}={self.default}"


@dataclass(frozen=True, slots=True)
class Return:
    """One result. `name` is empty if it has no name."""

    name: str
    type: Type

    @property
    def alias(self) -> Alias | None:
        return alias_of(self.type)

    @property
    def is_write(self) -> bool:
        alias = self.alias
        return alias is not None and alias.is_write

    def __str__(self) -> str:
        return f"{self.type} {self.name}" if self.name else str(self.type)


@dataclass(frozen=True, slots=True)
class Schema:
    """The signature of an operator. `str()` gives text that parses back to an equal schema.

    `name` is the full `namespace::name.overload`. `is_vararg` and `is_varret` say that the arguments or the results
    end with `...`.
    """

    name: str
    arguments: tuple[Argument, ...]
    returns: tuple[Return, ...]
    is_vararg: bool = False
    is_varret: bool = False

    @property
    def namespace(self) -> str:
        return namespace_of(self.name)

    @property
    def base_name(self) -> str:
        return base_name_of(self.name)

    @property
    def overload(self) -> str:
        return self.name.partition(".")[2]

    @property
    def has_no_effect(self) -> bool:
        """Whether it declares neither a result nor a write. The compiler deletes the calls of such an operator."""
        return not (self.returns or self.is_varret or any(argument.is_write for argument in self.arguments))

    @property
    def printed_returns(self) -> str:
        results = [str(result) for result in self.returns]
        if self.is_varret:
            results.append("...")
        text = ", ".join(results)
        return text if len(results) == 1 and not text.startswith("(") else f"({text})"

    def __str__(self) -> str:
        parameters = [str(argument) for argument in self.arguments if not argument.kwarg_only]
        keywords = [str(argument) for argument in self.arguments if argument.kwarg_only]
        if keywords:
            parameters += ["*", *keywords]
        if self.is_vararg:
            parameters.append("...")
        return f"{self.name}({', '.join(parameters)}) -> {self.printed_returns}"


def namespace_of(operator: str) -> str:
    """`aten` for `aten::add.out`, and empty for a name without one."""
    return operator.rpartition("::")[0]


def base_name_of(operator: str) -> str:
    """`aten::add` for `aten::add.out`: the name that its overloads share."""
    return operator.partition(".")[0]
