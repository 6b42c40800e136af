"""Starts git so that the repository that it reads cannot make it run a program.

A folder can bring its own git configuration: a committed folder that is laid out like `.git`, or an unpacked archive
with a `.git` in it. Every git process is started here, and only with commands that read: `rev-parse`, `merge-base`,
`describe` of a commit, `ls-tree`, `ls-files` and `cat-file --batch`. These run no filter, no diff driver and, in a
pipe, no pager.
"""

from __future__ import annotations

import os
import subprocess

from schemachk.errors import InputError
from schemachk.files import find_program

_OPTIONS = (
    "--literal-pathspecs",
    # Reading the index runs this program. An empty value turns it off in every version of git.
    *("-c", "core.fsmonitor="),
    *("-c", f"core.hooksPath={os.devnull}"),
)
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone fetches a missing object, through a program that its configuration names. Older versions of git
    # do not know the first variable, so the second forbids every transport.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
}
# git sets these for a hook. They name the repository of the current folder, and the index of the commit in progress.
_HOOK_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
)
# git refuses `--literal-pathspecs` together with any of these.
_PATHSPEC_VARIABLES = ("GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")


class Git:
    """git for one repository: the one whose top is `top`, or by default the one of the current folder."""

    def __init__(self, top: str | None = None) -> None:
        self._top = top
        is_current = top is None or os.path.samefile(top, os.curdir)
        dropped = _PATHSPEC_VARIABLES if is_current else (*_PATHSPEC_VARIABLES, *_HOOK_VARIABLES)
        self._environment = {name: value for name, value in os.environ.items() if name not in dropped} | _VARIABLES

    def start(self, *words: str, stderr: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        try:
            command = [find_program("git"), *_OPTIONS, *words]
            return subprocess.Popen(
                command, cwd=self._top, env=self._environment, stdin=pipe, stdout=pipe, stderr=stderr
            )
        except OSError as error:
            raise InputError(f"git cannot be run: {(error.strerror or '').lower()}") from None

    def output(self, *words: str) -> str:
        """Raises `InputError` if git fails."""
        with self.start(*words) as process:
            output, errors = map(os.fsdecode, process.communicate())
        if process.returncode == 0:
            return output
        complaint = errors.strip().partition("\n")[0].removeprefix("fatal: ")
        if "safe.directory" in errors:
            complaint += "; if you trust it, add it to git's `safe.directory`"
        raise InputError(f"git {words[0]} failed: {complaint}")

    def output_if_any(self, *words: str) -> str:
        """Empty if git fails, or is not installed."""
        try:
            return self.output(*words)
        except InputError:
            return ""
