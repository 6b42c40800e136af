"""Options that several commands share."""

from argparse import ArgumentParser


def add_library_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE_OR_FILE",
        help="import this module or .py file first, to register its operators (repeatable)",
    )
    parser.add_argument(
        "--library",
        dest="libraries",
        action="append",
        default=[],
        metavar="FILE.so",
        help="load this compiled library first (repeatable)",
    )


def add_with_option(parser: ArgumentParser) -> None:
    help = "add these operators to the runtime (repeatable)"
    parser.add_argument("--with", dest="additions", action="append", default=[], metavar="SOURCE", help=help)
