"""The SOURCEs that a configuration names. Checking a repository must not run a program that it supplies."""

from __future__ import annotations

import os

from schemachk.config.settings import Settings
from schemachk.errors import InputError
from schemachk.loading.parse import is_environment, is_interpreter_name, parse_baseline, parse_target
from schemachk.loading.source import LiveRuntime, Source
from schemachk.location import Location

_MAX_LINK_HOPS = 40


def configured_baseline(settings: Settings) -> Source | None:
    if settings.against is None:
        return None
    source = parse_baseline(settings.against, _from_configuration_folder(settings.against, settings))
    return _trusted(source, settings, "against")


def configured_targets(settings: Settings) -> list[Source]:
    sources = [parse_target(_from_configuration_folder(text, settings)) for text in settings.targets]
    return [_trusted(source, settings, "target") for source in sources]


def _from_configuration_folder(text: str, settings: Settings) -> str:
    """If `text` is a path from the configuration's folder, the same path from the current folder."""
    path = os.path.join(settings.folder, text)
    return os.path.normpath(path) if settings.folder != os.curdir and os.path.exists(path) else text


def _trusted(source: Source, settings: Settings, key: str) -> Source:
    """A configuration that was found, and not named with `--config`, came with the repository."""
    if not isinstance(source, LiveRuntime) or source.python is None or not settings.was_found:
        return source
    import shutil

    found = shutil.which(source.python)
    # Python looks for its environment beside the path that it was started by, so that path must have no linked folder.
    python = _with_real_folder(found or source.python)
    cause = _reason_to_distrust(python, settings.folder) if found else "it is not an existing program"
    if cause is not None:
        advice = f"if you trust it, pass `--{key} {source.label}` or `--config {settings.file}`"
        message = f"`{key}` names {source.python}, which is not run because {cause}; {advice}"
        raise InputError(message, Location(settings.file or ""))
    return source._replace(python=python)


def _reason_to_distrust(python: str, project: str) -> str | None:
    # Any other program, such as make, could run the repository's files.
    if not is_interpreter_name(python):
        return "it is not named like a Python interpreter"
    for _ in range(_MAX_LINK_HOPS):
        if _may_come_from_project(python, project):
            return "the repository can have supplied it"
        if not os.path.islink(python):
            return None
        python = _with_real_folder(os.path.join(os.path.dirname(python), os.readlink(python)))
    return "it is behind too many links"


def _may_come_from_project(python: str, project: str) -> bool:
    """Inside the project, only an environment of which git tracks nothing is the user's own."""
    from schemachk.sources.git.checkout import checkouts_around, tracks_anything_in

    folder = os.path.dirname(python)
    environment = folder if is_environment(folder) else os.path.dirname(folder)
    checkouts = list(checkouts_around(project))  # several, if the project is a submodule
    if not checkouts:
        return _contains(os.path.realpath(project), folder)
    is_environment_in_project = is_environment(environment) and _contains(checkouts[0], environment)
    if _contains(checkouts[0], folder) and not is_environment_in_project:
        return True
    return any(_contains(top, environment) and tracks_anything_in(top, environment) for top in checkouts)


def _contains(folder: str, path: str) -> bool:
    """Compares folders and not their names, since a file system may ignore case."""
    while not os.path.samefile(folder, path):
        path, name = os.path.split(path)
        if not name:
            return False
    return True


def _with_real_folder(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder or os.curdir), name)
