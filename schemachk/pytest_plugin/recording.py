"""The `--schemachk-record` option."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import ExitStack

import pytest

from schemachk.api.record import recording_folder, recording_this_process, save_recording
from schemachk.conform.calls_file.document import require_writable
from schemachk.conform.calls_file.logs import merge_logs
from schemachk.errors import Error
from schemachk.report.recording import recording_lines


class RecordingPlugin:
    """Records this process and those that it starts, which include the workers of pytest-xdist."""

    def __init__(self, config: pytest.Config, path: str) -> None:
        self._path = os.path.join(config.invocation_params.dir, path)
        self._summary: list[str] = []
        cleanup = ExitStack()
        config.add_cleanup(cleanup.close)
        try:
            require_writable(self._path)
            self._folder = cleanup.enter_context(recording_folder())
            cleanup.enter_context(recording_this_process(self._folder))
        except Error as error:
            raise pytest.UsageError(f"--schemachk-record: {error}") from None

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus == pytest.ExitCode.INTERRUPTED or session.config.option.collectonly:
            return
        recording = merge_logs(self._folder)
        try:
            save_recording(recording, self._path)
        except Error as error:
            self._summary = [f"error: {error}"]
            session.exitstatus = exitstatus or pytest.ExitCode.USAGE_ERROR
        else:
            calls = Counter(entry["operator"] for entry in recording.entries)
            self._summary = list(map(str, recording_lines(calls, recording.skipped, self._path)))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for row in self._summary:
            terminalreporter.write_line(f"schemachk: {row}")
