"""Describes the parameters of a Python function that is registered as a kernel."""

from __future__ import annotations

from schemachk.domain.usage import Parameter, PythonKernel
from schemachk.location import Location
from schemachk.sources.python.values import ProjectFunction, Value, force, forced, is_constant


def python_kernel(name: str, function: Value, is_fake: bool, takes_keyset: bool) -> PythonKernel | None:
    """None unless its parameters are known for certain. With `takes_keyset`, the first is not an argument."""
    function = force(function)
    if not isinstance(function, ProjectFunction) or function.is_wrapped:
        return None
    arguments = function.node.args
    kinds = ((arguments.posonlyargs, True, False), (arguments.args, True, True), (arguments.kwonlyargs, False, True))
    parameters = [
        Parameter(each.arg, by_position, by_keyword, each.arg in function.defaults, _default(function, each.arg))
        for group, by_position, by_keyword in kinds
        for each in group
    ]
    skipped = len(function.receiver) + (1 if takes_keyset else 0)
    skipped = min(skipped, len(arguments.posonlyargs) + len(arguments.args))
    location = Location(function.scope.module.path, function.node.lineno)
    has_varargs, has_kwargs = arguments.vararg is not None, arguments.kwarg is not None
    return PythonKernel(name, is_fake, tuple(parameters[skipped:]), has_varargs, has_kwargs, location)


def _default(function: ProjectFunction, name: str) -> str | None:
    if name not in function.defaults or not is_constant(value := force(function.defaults[name]), depth=1):
        return None
    return repr(forced(value))
