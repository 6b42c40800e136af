"""Errors that a user can act on."""

from __future__ import annotations

from schemachk.location import Location


class Error(Exception):
    """An error that stopped the job. `str()` gives one line: the location, if there is one, and the cause."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return self.message if self.location is None else f"{self.location}: {self.message}"


class InputError(Error):
    """A file or a SOURCE is missing, unreadable, damaged or of the wrong kind."""


class ProbeError(Error):
    """The interpreter that runs torch could not start, or could not do what it was asked."""


class SchemaError(Error):
    """A schema is not valid. The mistake is `text[offset : offset + length]`."""

    def __init__(
        self,
        message: str,
        text: str = "",
        offset: int = 0,
        length: int = 1,
        help: str | None = None,
        location: Location | None = None,
    ) -> None:
        super().__init__(message, location)
        self.text = text
        self.offset = offset
        self.length = length
        self.help = help

    @property
    def column(self) -> int:
        """Where the mistake starts in its line of the schema, counting from 1."""
        return self.offset - self.text.rfind("\n", 0, self.offset)

    def within(self, start: Location | None) -> SchemaError:
        """The same error with a location in a file, given that the schema's first character is at `start`."""
        if start is not None and start.column is not None:
            start = start._replace(column=start.column + self.offset)
        return SchemaError(self.message, self.text, self.offset, self.length, self.help, start)

    def __str__(self) -> str:
        return super().__str__() if self.location else f"column {self.column}: {self.message}"


def os_reason(error: OSError) -> str:
    """The operating system's reason, for use inside a sentence: `no such file or directory`."""
    reason = error.strerror or str(error)
    return reason[:1].lower() + reason[1:]
