"""Reads the examples in a page of the manual."""

import glob
import re
import shlex


def code_blocks(page):
    """The language and the text of each block."""
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def commands(language, block):
    """Each command of a block, with the output that is shown for it."""
    if language == "console":
        return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block)
    return [(line, "") for line in block.splitlines() if line] if language == "sh" else []


def arguments(command):
    """The arguments after `schemachk`, as a shell would pass them."""
    return [match for word in shlex.split(command, comments=True)[1:] for match in glob.glob(word) or [word]]


def starts_as_shown(output, shown):
    """In what a page shows, `...` is any text."""
    lines = shown.rstrip("\n") + "\n" if shown.strip() else ""
    return re.match(".*?".join(map(re.escape, lines.split("..."))), output, re.DOTALL) is not None
