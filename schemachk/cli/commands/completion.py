"""Print a script that completes schemachk's commands and flags in a shell.

example:
  schemachk completion bash > ~/.local/share/bash-completion/completions/schemachk
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from schemachk.cli.main import build_parser
from schemachk.cli.outcome import Outcome, add_format_option


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    import shtab

    parser = build_parser([])
    _complete_files(parser, shtab.FILE)
    script = shtab.complete(parser, shell=arguments.shell) + "\n"
    return Outcome({"script": script}, tuple, verbatim=script if arguments.format == "text" else None)


def _complete_files(parser: ArgumentParser, files: object) -> None:
    """Complete file names for every argument that has no fixed choices, as nearly all of them can be paths."""
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _complete_files(command, files)
        elif action.choices is None and action.nargs != 0:
            vars(action)["complete"] = files
