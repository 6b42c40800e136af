"""Run a program, and keep a few calls of each custom operator.

`conform --examples FILE` then starts from those calls. The file holds real
tensor values. All that follows SCRIPT or MODULE is passed to the program.

examples:
  schemachk record -o ops.calls -m pytest tests/
  schemachk record -o ops.calls --python .venv/bin/python train.py --steps 2
"""

from __future__ import annotations

import os
from argparse import REMAINDER, ArgumentParser, Namespace
from collections import Counter

from schemachk.api.record import record_program, save_recording
from schemachk.cli.outcome import Outcome, add_format_option
from schemachk.conform.calls_file.document import require_writable
from schemachk.errors import Error, InputError
from schemachk.location import Location
from schemachk.report.recording import recording_lines

_STANDARD_ERROR = 2


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", required=True, help="the calls file to write")
    add("--python", metavar="EXE", help="the interpreter that has torch and the library (default: this one)")
    add_format_option(parser)
    add("-m", dest="module", nargs=REMAINDER, help="run MODULE, as `python -m` does")
    add("script", nargs=REMAINDER, metavar="SCRIPT", help="the Python file to run")
    indent = " " * len(f"usage: {parser.prog} ")
    parser.usage = (
        f"%(prog)s [-h] [--python EXE] [--format {{text,json}}] -o FILE\n{indent}(SCRIPT | -m MODULE) [ARGS]..."
    )


def run(arguments: Namespace) -> Outcome:
    words, path = _program(arguments), arguments.output
    require_writable(path)
    stdout = _STANDARD_ERROR if arguments.format == "json" else None
    recording, status = record_program(words, arguments.python, stdout)
    if status and not recording.entries:
        raise Error(f"the program {_ending(status)} before any call was recorded, so {path} was not written")
    save_recording(recording, path)
    calls = Counter(sorted(entry["operator"] for entry in recording.entries))
    document = {
        "output": path,
        "operators": [{"name": name, "calls": number} for name, number in calls.items()],
        "skipped": [{"name": name, "reason": reason} for name, reason in recording.skipped.items()],
    }
    errors = [Error(f"the program {_ending(status)}, so {path} may lack some calls")] if status else []
    return Outcome(document, lambda: recording_lines(calls, recording.skipped, path), errors=errors)


def _program(arguments: Namespace) -> list[str]:
    """The arguments for Python."""
    script: list[str] = arguments.script
    if arguments.module:
        return ["-m", *arguments.module, *script]  # argparse gives `--` and what follows it to `script`
    words = script[1:] if script[:1] == ["--"] else script
    if not words:
        raise Error("give a SCRIPT or `-m MODULE` to run; see `schemachk record --help`")
    if not os.path.exists(words[0]):
        raise InputError("no such file or directory; to run a module, write `-m MODULE`", Location(words[0]))
    return ["--", *words]


def _ending(status: int) -> str:
    from schemachk.worker import signal_name

    return f"was killed by {signal_name(-status)}" if status < 0 else f"exited with status {status}"
