"""Parses the command line, runs one command, and turns its outcome into output and an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from schemachk import __version__
from schemachk.cli import commands
from schemachk.cli.outcome import NOT_DONE, Outcome
from schemachk.cli.output import prepare_streams, show, text_for, write_stdout
from schemachk.cli.parser import Parser
from schemachk.cli.reports import render, text_lines, write_reports
from schemachk.cli.signals import clean_up_on_termination
from schemachk.errors import Error, os_reason
from schemachk.files import is_stream
from schemachk.location import Location
from schemachk.overwrite_guard import guard_inputs, refuse_overwriting_inputs
from schemachk.sources.cache.switch import using_cache

INTERRUPTED = 130

# The help lists these first, and the other commands by name.
_MAIN_COMMANDS = ("diff", "hook", "lint", "check", "inspect", "doctor", "conform", "record")

_EPILOG = """\
start with:
  schemachk diff git:main... .   will my change break anyone?
  schemachk check model.pt2      where does this model or wheel run?
  schemachk doctor               why does this package not import?

A SOURCE is C++, Python or YAML (ops.cpp, src/), the same in git (git:main,
git:v1.0:src), a list of schemas (ops.txt), a snapshot (runtime.json),
a bundled release (torch@2.13), torch@installed or torch@path/to/python.

exit status: 0 clean, 1 findings, 2 the job could not be done, 3 unknown
"""


class _PrintVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        from schemachk.runtimes.releases import tables

        bundled = [f"{package}: {', '.join(tables(package).releases)}\n" for package in ("torch", "executorch")]
        write_stdout(f"schemachk {__version__}\n{''.join(bundled)}")
        parser.exit()


def program() -> int:
    """The entry point of the `schemachk` process: `main`, with the settings that affect the whole process."""
    # Most runs are short and free little memory, so garbage collection is delayed.
    gc.set_threshold(200_000, 10, 10)
    statuses: list[int] = []
    atexit.register(_exit_without_freeing, statuses)  # registered first, so it runs after all other handlers
    prepare_streams()
    with clean_up_on_termination():
        try:
            status = main()
        except Exception as error:
            # A bug in schemachk. Python would exit with 1, which means findings.
            sys.excepthook(type(error), error, error.__traceback__)
            status = NOT_DONE
    statuses.append(status)
    return status


def _exit_without_freeing(statuses: Sequence[int]) -> None:
    """Python would go on to free every object, which takes 5% of a short run."""
    if statuses:
        with suppress(OSError):
            sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run_command(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Error as error:
        failure = error
    except OSError as error:
        failure = _system_error(error)
    except MemoryError:
        failure = Error("out of memory")
    _print_errors([failure])
    return NOT_DONE


def _run_command(words: list[str]) -> int:
    arguments = build_parser(words).parse_args(words)
    inputs = arguments.parser.input_paths(arguments)
    outputs = [path for path in arguments.parser.output_paths(arguments) if not is_stream(path)]
    if "config" in arguments:
        from schemachk.api.configuration import load_policy

        arguments.policy = load_policy(arguments.config)
        if arguments.policy.settings.file:
            inputs.append(arguments.policy.settings.file)
    with guard_inputs(inputs, outputs), using_cache(not getattr(arguments, "no_cache", True)):
        outcome: Outcome = arguments.run(arguments)
        refuse_overwriting_inputs()  # before anything is printed
        write_stdout(_main_report(outcome, arguments))
        write_reports(outcome, arguments)
    if "policy" in arguments:
        _print_errors(arguments.policy.notices, "warning")
    _print_errors(outcome.errors)
    return outcome.status(arguments)


def build_parser(words: Sequence[str]) -> ArgumentParser:
    """If `words` start with a command, only that one is imported."""
    parser = Parser(
        prog="schemachk",
        description="Know before shipping whether a PyTorch operator change or a saved model\nwill break.",
        epilog=_EPILOG,
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and bundled releases")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    files = sorted(os.listdir(commands.__path__[0]))
    names = [file.removesuffix(".py") for file in files if file.endswith(".py") and not file.startswith("_")]
    if words and words[0] in names:
        names = [words[0]]
    main_names = [name for name in _MAIN_COMMANDS if name in names]
    for name in dict.fromkeys(main_names + names):
        command = import_module(f"{commands.__name__}.{name}")
        help = command.__doc__ or ""
        subparser = subparsers.add_parser(name, help=help.partition("\n")[0], description=help)
        command.configure(subparser)
        subparser.set_defaults(run=command.run, parser=subparser)
    return parser


def _main_report(outcome: Outcome, arguments: Namespace) -> str:
    if outcome.verbatim is not None:
        return outcome.verbatim
    if arguments.format == "text":
        return text_for(sys.stdout, text_lines(outcome, arguments))
    return render(arguments.format, outcome, arguments)


def _system_error(error: OSError) -> Error:
    """Describe an error of the operating system that no reader or writer expected."""
    try:
        os.getcwd()
    except FileNotFoundError:
        return Error("the current folder no longer exists")
    return Error(os_reason(error), Location(error.filename) if isinstance(error.filename, str) else None)


def _print_errors(errors: Sequence[Error], severity: str = "error") -> None:
    for error in errors:
        from schemachk.report.errors import error_lines

        show(error_lines(error, severity), sys.stderr)
