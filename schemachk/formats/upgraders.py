"""Temporary."""

from dataclasses import replace

from schemachk.domain.runtime import Runtime
from schemachk.runtimes import releases


def with_upgraders(runtime: Runtime) -> Runtime:
    if runtime.package is not None or runtime.upgraders:
        return runtime
    return replace(runtime, upgraders=releases.load_release("torch", releases.tables("torch").releases[-1]).upgraders)
