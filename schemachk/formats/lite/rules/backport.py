"""Rules that say whether older bytecode would run. `backport_plan.py` works that out."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.lite.subjects import possible_backports, refused_backports
from schemachk.rules.models.findings import Problem


@possible_backports.rule("backport-helps", "info")
def backport_helps(command: str) -> Iterator[Problem]:
    """The runtime can run this lite interpreter model once it is written as older bytecode.

    This is a note beside the errors that `schemachk backport` would clear.

    Example:
        A flatbuffer model, on a build that reads only zip files
    """
    yield Problem("this runtime can run the model as older bytecode", f"run `{command}`")


@refused_backports.rule("no-version-helps", "error")
def no_version_helps(reason: str) -> Iterator[Problem]:
    """`backport` found no bytecode version that the runtime can run, and wrote nothing.

    Older bytecode calls the same operators, so it cannot make up for one that is missing.

    Example:
        A model that calls aten::rms_norm, for torch 2.1
    """
    yield Problem(reason, "fix the causes above, and save the model again")
