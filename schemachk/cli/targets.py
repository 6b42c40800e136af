"""The `--target` option of `lint` and `hook`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from schemachk.domain.declarations import Target


def add_target_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        dest="targets",
        action="append",
        default=[],
        metavar="RELEASE",
        help="a release that must accept the schemas, such as torch@2.5 (repeatable; default: the newest bundled one)",
    )


def chosen_targets(arguments: Namespace) -> list[Target]:
    """Flags win over the configuration."""
    from schemachk.loading.configured import configured_targets
    from schemachk.loading.parse import parse_target
    from schemachk.loading.targets import load_targets

    sources = [parse_target(text) for text in arguments.targets]
    return load_targets(sources or configured_targets(arguments.policy.settings))
