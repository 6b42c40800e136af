"""Remove the allow entries that are no longer needed from the configuration.

An entry for a break is needed for as long as any run compares with a baseline
from before that break. So give the oldest baseline that you still use.

example:
  schemachk prune --against git:@tag
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from schemachk.cli.outcome import Outcome, add_config_option, add_format_option
from schemachk.cli.targets import add_target_option, chosen_targets
from schemachk.config.settings import Settings
from schemachk.loading.source import Source
from schemachk.report.lines import Line, line
from schemachk.text import count


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--against", metavar="SOURCE", help="the baseline (default: `against` in the configuration)")
    parser.add_argument("--dry-run", action="store_true", help="list the stale entries, and change nothing")
    add_target_option(parser)
    add_config_option(parser)
    add_format_option(parser)


def run(arguments: Namespace) -> Outcome:
    from schemachk.api.prune import StaleEntries, find_stale_entries
    from schemachk.config.prune import remove_entries

    settings: Settings = arguments.policy.settings
    if settings.file is None:
        nothing = line("found no configuration, so there is no allow list to prune")
        return Outcome({"file": "", "stale": [], "kept": 0}, lambda: [nothing])
    stale = StaleEntries({}, 0)
    if settings.allow:
        stale = find_stale_entries(settings, _baseline(arguments), chosen_targets(arguments, settings.folder))
    if stale.causes and not arguments.dry_run:
        remove_entries(settings.file, stale.causes)
    entries = [(settings.allow[index], cause) for index, cause in stale.causes.items()]
    kept = len(settings.allow) - len(entries)

    def lines() -> Iterator[Line]:
        for entry, cause in entries:
            yield line((entry.operator, "bold"), f" ({entry.rule})" if entry.rule else "", f": {cause}", hang=4)
        removed = f"{'would remove' if arguments.dry_run else 'removed'} {count(len(entries), 'entry', 'entries')}"
        yield line(f"{removed} from {settings.file}, and kept {kept:,}")
        if stale.undecided:
            advice = "to check that, pass the oldest baseline that you use, such as `--against git:@tag`"
            yield line(f"{count(stale.undecided, 'entry', 'entries')} may be needed only for older baselines; {advice}")

    listed = [{"operator": entry.operator, "rule": entry.rule, "cause": cause} for entry, cause in entries]
    return Outcome({"file": settings.file, "stale": listed, "kept": kept}, lines)


def _baseline(arguments: Namespace) -> Source | None:
    from schemachk.loading.configured import configured_baseline
    from schemachk.loading.parse import parse_baseline

    settings = arguments.policy.settings
    if arguments.against:
        return parse_baseline(arguments.against)
    return configured_baseline(settings) if settings.against else None
