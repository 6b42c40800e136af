"""Parses the command line, runs one command, and turns its outcome into output and an exit status."""

from __future__ import annotations

import gc
import io
import os
import sys
from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from schemachk import __version__
from schemachk.cli import commands
from schemachk.cli.outcome import NOT_DONE, Outcome
from schemachk.cli.output import show
from schemachk.cli.reports import render, text_lines, write_reports
from schemachk.errors import Error

INTERRUPTED = 130

_EPILOG = """\
A SOURCE is C++, Python or YAML (ops.cpp, src/), the same in git (git:main,
git:v1.0:src), a list of schemas (ops.txt), a snapshot (runtime.json), a bundled
release (torch@2.13), torch@installed or torch@path/to/python.

exit status: 0 clean, 1 findings, 2 the job could not be done, 3 unknown
"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see `{self.prog} --help`")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        from schemachk.runtimes.releases import tables

        print(f"schemachk {__version__}")
        for package in ("torch", "executorch"):
            print(f"{package}: {', '.join(tables(package).releases)}")
        parser.exit()


def program() -> int:
    """The whole of a process. Most runs are over in a moment and free little, so collecting garbage is put off."""
    gc.set_threshold(200_000, 10, 10)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = build_parser(words).parse_args(words)
        if "config" in arguments:
            from schemachk.api.configuration import load_policy

            arguments.policy = load_policy(arguments.config)
        outcome: Outcome = arguments.run(arguments)
        _deliver(outcome, arguments)
        write_reports(outcome, arguments)
    except Error as error:
        _complain([error])
        return NOT_DONE
    except KeyboardInterrupt:
        return INTERRUPTED
    _complain(arguments.policy.notices if "policy" in arguments else (), "warning")
    _complain(outcome.errors)
    return outcome.status(arguments)


def build_parser(words: Sequence[str]) -> ArgumentParser:
    """If `words` start with a command, only that one is imported."""
    parser = _Parser(
        prog="schemachk",
        description="Know before shipping whether a PyTorch operator change or a saved model\nwill break.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and the bundled releases")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    files = sorted(os.listdir(commands.__path__[0]))
    names = [file.removesuffix(".py") for file in files if file.endswith(".py") and not file.startswith("_")]
    for name in [name for name in words[:1] if name in names] or names:
        command = import_module(f"{commands.__name__}.{name}")
        help = command.__doc__ or ""
        subparser = subparsers.add_parser(
            name, help=help.partition("\n")[0], description=help, formatter_class=RawDescriptionHelpFormatter
        )
        command.configure(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def _deliver(outcome: Outcome, arguments: Namespace) -> None:
    try:
        if outcome.verbatim is not None:
            sys.stdout.write(outcome.verbatim)
        elif arguments.format == "text":
            show(text_lines(outcome, arguments), sys.stdout)
        else:
            sys.stdout.write(render(arguments.format, outcome, arguments))
        sys.stdout.flush()
    except OSError as error:
        # Otherwise Python tries the write again at exit, and prints a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise Error(f"cannot write the report: {error.strerror}") from error


def _complain(errors: Sequence[Error], severity: str = "error") -> None:
    for error in errors:
        from schemachk.report.errors import error_lines

        show(error_lines(error, severity), sys.stderr)
