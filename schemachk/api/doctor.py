"""Says whether the packages of a Python environment load beside its torch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from schemachk.domain.gpus import parse_gpu
from schemachk.environments.diagnose import Configure, diagnose_environment
from schemachk.environments.locate import active_environments, locate
from schemachk.errors import InputError
from schemachk.location import Location
from schemachk.results.doctor import Diagnosis


def doctor(environment: str | os.PathLike[str] | None = None, gpus: Iterable[str] = ()) -> Diagnosis:
    """Diagnose an interpreter, a virtual or conda environment, or a `site-packages` folder; by default the active one.

    Nothing in it is imported or run. `gpus` are architectures, such as `sm_120`, that the libraries must have code for.
    """
    names = [gpus] if isinstance(gpus, str) else gpus
    return diagnose(None if environment is None else os.fsdecode(environment), list(map(parse_gpu, names)), list)


def diagnose(path: str | None, gpus: Sequence[int], configure: Configure) -> Diagnosis:
    """With no `path`, it takes the first of the active environments that has torch."""
    tried = []
    for environment in active_environments() if path is None else [locate(path)]:
        diagnosis = diagnose_environment(environment, gpus, configure)
        if diagnosis is not None:
            return diagnosis
        tried.append(environment.path)
    advice = "install it, or name the interpreter, environment or site-packages folder that has it"
    raise InputError(f"has no torch; {advice}", Location(tried[0]))
