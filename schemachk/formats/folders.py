"""Lists the files in a folder that may be models, and says what it leaves out."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator

from schemachk.formats.base import all_formats, has_model_suffix

_VERSION_CONTROL = (".git", ".hg", ".svn")


class FolderListing:
    """The `files` below a folder, and what was `skipped` although it could be or hold a model, with the reason.

    Links to folders are followed. Each folder is read once, so a loop of links ends.
    """

    def __init__(self, folder: str) -> None:
        self.files: list[str] = []
        self.skipped: dict[str, str] = {}
        self._visited: dict[str, str] = {}  # the path by which each real folder was read
        # Links are followed last, so that a folder which also has a real path is read by that path.
        self._links = deque([folder])
        while self._links:
            self._read_tree(self._links.popleft())

    def _read_tree(self, top: str) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            first_path = self._visited.setdefault(os.path.realpath(folder), folder)
            if first_path == folder:
                pending += reversed(list(self._read_folder(folder)))
            else:
                self.skipped[folder] = f"is the same folder as {first_path}"

    def _read_folder(self, folder: str) -> Iterator[str]:
        """Records the folder's files and links, and yields its subfolders."""
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if name.startswith("."):
                self._add_hidden(name, path)
            elif not os.path.isdir(path):
                self._add_file(path)
            elif os.path.islink(path):
                self._links.append(path)
            else:
                yield path

    def _add_hidden(self, name: str, path: str) -> None:
        # macOS puts a file of metadata, called `._NAME`, beside each file that it copies.
        if (
            name not in _VERSION_CONTROL
            and not name.startswith("._")
            and (os.path.isdir(path) or has_model_suffix(name))
        ):
            self.skipped[path] = "is hidden; name it to check it"

    def _add_file(self, path: str) -> None:
        if os.path.isfile(path):
            reasons = filter(None, (format.reason_to_skip_in_folder(path) for format in all_formats()))
            if reason := next(reasons, None):
                self.skipped[path] = reason
            else:
                self.files.append(path)
        elif os.path.exists(path):  # to open a pipe could wait for ever
            if has_model_suffix(path):
                self.skipped[path] = "is not a regular file; name it to check it"
        elif has_model_suffix(path):
            self.files.append(path)  # a missing model, which is an error
        else:
            self.skipped[path] = "is a broken link"
