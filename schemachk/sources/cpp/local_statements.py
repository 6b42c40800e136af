"""Remembers the statements of a library block that may build a schema before it is passed to `def`."""

from __future__ import annotations

from collections.abc import Iterable

LONGEST_STATEMENT = 2000  # in tokens
_MAX_INPUTS = 200
# Statements that share only such a word have nothing to do with each other.
_NOT_VARIABLES = {
    *("auto", "char", "const", "else", "for", "if", "int", "return", "static", "void"),
    *("at", "c10", "c_str", "std", "string", "torch"),
}


class LocalStatements:
    """The statements of a region so far, without the registration calls. They may set variables that a schema uses."""

    def __init__(self) -> None:
        self._statements: list[list[str]] = [[]]
        self._by_name: dict[str, list[int]] = {}
        self._previous = ""
        self.used_namespaces: tuple[tuple[str, ...], ...] = ()
        self._is_in_jinja_tag = False

    def add(self, text: str) -> None:
        # Jinja's `{% ... %}` tags are left out: `jinja.py` knows which of them matter.
        if text == "%" and self._previous == "{":
            self._is_in_jinja_tag = True
        elif self._is_in_jinja_tag:
            self._is_in_jinja_tag = not (text == "}" and self._previous == "%")
        elif text == ";":
            if self._statements[-1][:2] == ["using", "namespace"]:
                self.used_namespaces = (*self.used_namespaces[-_MAX_INPUTS:], tuple(self._statements[-1][2:]))
            self._statements.append([])
        elif text not in ("{", "}"):
            self._statements[-1].append(text)
            if text.isidentifier() and text not in _NOT_VARIABLES:
                self._by_name.setdefault(text, []).append(len(self._statements) - 1)
        self._previous = text

    def mentioned(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(self._by_name.keys() & names)

    def declares(self, name: str) -> bool:
        statements = (self._statements[number] for number in self._by_name.get(name, ())[:1])
        return any("=" in statement or statement[0] != name for statement in statements)

    def with_inputs(self, texts: list[str]) -> str:
        """`texts`, followed by the statements that share a name with it, directly or not. The nearest are kept."""
        chosen: set[int] = set()
        pending = list(texts)
        while pending and len(chosen) < _MAX_INPUTS:
            for number in self._by_name.get(pending.pop(), ())[-_MAX_INPUTS:]:
                if number not in chosen:
                    chosen.add(number)
                    pending += dict.fromkeys(self._statements[number][-LONGEST_STATEMENT:])
        inputs = (self._statements[number][-LONGEST_STATEMENT:] for number in sorted(chosen))
        return " ; ".join(map(" ".join, (texts, *inputs)))
