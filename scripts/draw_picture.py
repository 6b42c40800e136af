"""Draw the README's picture from real output."""

import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
COMMANDS = {".": "diff example/before example/after", "fixtures/lite": "check attention.ptl"}
WIDTH = 100


def picture():
    console = Console(record=True, width=WIDTH, force_terminal=True, file=io.StringIO())
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "FORCE_COLOR": "1", "COLUMNS": str(WIDTH), "TERM": "xterm"}
    for folder, command in COMMANDS.items():
        line = [sys.executable, "-m", "schemachk", *shlex.split(command)]
        output = subprocess.run(line, cwd=ROOT / folder, env=environment, capture_output=True, text=True)
        console.print(Text(f"$ schemachk {command}", "bold"), Text.from_ansi(output.stdout + output.stderr), sep="\n")
    # Remove the web fonts, so that the picture loads nothing from the network.
    return re.sub(r"(?s)\s*(@font-face \{.*?\}|<!--.*?-->)", "", console.export_svg(title="schemachk", unique_id="s"))


if __name__ == "__main__":
    (ROOT / "docs/output.svg").write_text(picture(), encoding="utf-8")
