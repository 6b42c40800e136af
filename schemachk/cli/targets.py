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
        help="a release that must accept the code, such as torch@2.5 (repeatable; default: the newest and the "
        "oldest that the project's requirements allow)",
    )


def chosen_targets(arguments: Namespace, folder: str) -> list[Target]:
    """Flags win over the configuration, and that wins over the requirements of the project around `folder`."""
    from schemachk.loading.configured import configured_targets
    from schemachk.loading.parse import parse_target
    from schemachk.loading.targets import load_targets, project_targets

    sources = [parse_target(text) for text in arguments.targets]
    sources = sources or configured_targets(arguments.policy.settings)
    return load_targets(sources) if sources else project_targets(folder)
