"""Bounded readers of general file formats. They know nothing of torch, and run nothing that they read."""

from schemachk.errors import InputError


class Damaged(InputError):
    """The bytes do not follow their format. The caller that knows the file's name adds it to the message."""


class OverLimit(InputError):
    """The file may be intact, but is past a stated limit of size or nesting."""


def require_within(number: int, limit: int, what: str) -> None:
    if number > limit:
        raise OverLimit(f"is over the limit of {limit:,} {what}")
