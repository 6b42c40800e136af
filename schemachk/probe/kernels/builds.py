"""Notes the build locks that a kernel holds. torch leaves such a file behind if the process is killed."""

from __future__ import annotations

import os
from typing import Any

from torch.utils.file_baton import FileBaton


def note_locks_in(folder: str) -> None:
    """From now on, that folder has a file for each lock that is held. The file holds the path of the lock."""
    acquire, release = FileBaton.try_acquire, FileBaton.release

    def note_of(baton: Any) -> str:
        return os.path.join(folder, f"{os.getpid()}-{id(baton)}")

    def try_acquire(baton: Any) -> Any:
        is_acquired = acquire(baton)
        if is_acquired:
            with open(note_of(baton), "wb") as note:
                note.write(os.fsencode(os.path.abspath(baton.lock_file_path)))
        return is_acquired

    def release_and_forget(baton: Any) -> None:
        if os.path.exists(note_of(baton)):
            os.remove(note_of(baton))
        release(baton)

    for name, method in (("try_acquire", try_acquire), ("release", release_and_forget)):
        setattr(FileBaton, name, method)
