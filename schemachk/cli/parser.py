"""The argument parser of every command: one-line errors, repeated flags, and which arguments are files."""

from __future__ import annotations

from argparse import Action, ArgumentError, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

from schemachk.cli.output import write_stdout
from schemachk.errors import Error

# A flag that takes one value is an error when it is given twice with different values, as the first would be lost.
# These are the exceptions. The first group only tunes a run, and people override what an alias or a hook has set.
_LAST_VALUE_WINS = {"--format", "--fail-on", "--seed", "--jobs", "--timeout", "--calls"}
_COMMA_SEPARATED = {"--for"}

# The flags, besides `--report`, that name a file to write. Any other argument may name a file to read.
_OUTPUT_FLAGS = {"--output", "--save"}


class Parser(ArgumentParser):
    """An `ArgumentParser` that raises `Error`, and never drops a value silently. It parses one command line."""

    def __init__(self, **options: Any) -> None:
        # argparse makes a formatter for every argument. One that has no width imports shutil to ask the terminal.
        super().__init__(formatter_class=partial(RawDescriptionHelpFormatter, width=80), **options)
        self.register("action", None, _StoreOnce)
        self.register("action", "store", _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see `{self.prog} --help`")

    def print_help(self, file: object = None) -> None:
        self.formatter_class = RawDescriptionHelpFormatter
        write_stdout(self.format_help())  # argparse would ignore a failed write

    def output_paths(self, arguments: Namespace) -> list[str]:
        paths = [path for action, path in self._text_values(arguments) if _is_output(action)]
        return paths + [path for _, path in dict.fromkeys(getattr(arguments, "reports", ()))]

    def input_paths(self, arguments: Namespace) -> list[str]:
        """Every value that could name a file to read, including the interpreter in `torch@path/to/python`."""
        values = [value for action, value in self._text_values(arguments) if not _is_output(action)]
        return values + [value.partition("@")[2] for value in values if "@" in value]

    def _text_values(self, arguments: Namespace) -> Iterator[tuple[Action, str]]:
        for action in self._actions:
            given = getattr(arguments, action.dest, None)
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, str) and action.choices is None:
                    yield action, value


def _is_output(action: Action) -> bool:
    return not _OUTPUT_FLAGS.isdisjoint(action.option_strings)


class _StoreOnce(Action):
    """The default action of `Parser`. It stores a value, and decides what a second value means."""

    _was_given = False

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: object, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, None)
        if self._was_given and value != earlier and _LAST_VALUE_WINS.isdisjoint(self.option_strings):
            if _COMMA_SEPARATED.isdisjoint(self.option_strings):
                advice = "write `both`" if "both" in (self.choices or ()) else "give it once"
                raise ArgumentError(self, f"takes one value, but was given twice with different values; {advice}")
            value = f"{earlier},{value}"
        self._was_given = True
        setattr(namespace, self.dest, value)
