"""Loads the configuration of a run, and checks that the rules it names exist."""

from __future__ import annotations

from schemachk.config.policy import Policy
from schemachk.config.settings import find_settings, read_settings
from schemachk.errors import InputError
from schemachk.location import Location


def load_policy(path: str | None = None) -> Policy:
    """The policy in `path`, or else in the nearest configuration file."""
    settings = find_settings() if path is None else read_settings(path)
    locations = {entry.rule: entry.location for entry in settings.allow if entry.rule is not None}
    for rule in [*settings.levels, *locations]:
        from schemachk.api.explain import find_rule

        try:
            find_rule(rule)
        except InputError as error:
            raise InputError(error.message, locations.get(rule) or Location(settings.file or "")) from None
    return Policy(settings)
