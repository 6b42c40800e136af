"""Rules about a Python function that is registered as a kernel or a fake.

The dispatcher passes positional arguments by position, and keyword-only ones by name. It leaves out a keyword-only
argument that equals the schema's default, and positional ones from the end for as long as they do.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from schemachk.domain.usage import Parameter, PythonKernel
from schemachk.rules.lint.rule_sets import CheckedKernel, Fault, LintProblem, kernel_rules
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import ListType, required
from schemachk.text import count, listing, quoted


@kernel_rules.rule("python-kernel-mismatch", "error")
def python_kernel_mismatch(subject: CheckedKernel) -> Iterator[LintProblem]:
    """A Python kernel or fake cannot take the arguments that the dispatcher passes.

    Registering it works, and calling it raises `TypeError`. For a fake, that is seen only under `torch.compile` or
    export. The dispatcher leaves out trailing arguments that equal their default, so those need a default here too.

    Example:
        m.def("crop(Tensor x, int size=224) -> Tensor");
        @torch.library.register_fake("demo::crop")
        def _(x, size): ...
    """
    faults = [(list(_faults(subject.kernel, known.schema)), known) for known in subject.schemas]
    closest, known = min(faults, key=lambda entry: len(entry[0]))
    if closest:
        message = f"{_label(subject.kernel)} {', and '.join(fault.cause for fault in closest)}"
        yield LintProblem(message, f"{listing(fault.fix for fault in closest)}; {known.reference}")


@kernel_rules.rule("python-kernel-default-differs", "warning")
def python_kernel_default_differs(subject: CheckedKernel) -> Iterator[LintProblem]:
    """A Python kernel or fake has another default than the schema.

    The dispatcher leaves out a trailing argument that equals the schema's default. The function then silently uses its
    own default, even if the caller passed the schema's value explicitly.

    Example:
        m.def("crop(Tensor x, int size=224) -> Tensor");
        @torch.library.register_fake("demo::crop")
        def _(x, size=256): ...
    """
    kernel = subject.kernel
    fitting = [known for known in subject.schemas if not any(_faults(kernel, known.schema))]
    differences = [(list(_other_defaults(kernel, known.schema)), known) for known in fitting]
    closest, known = min(differences, key=lambda entry: len(entry[0]), default=([], None))
    for argument, parameter in closest:
        message = f"{_label(kernel)} runs with `{parameter.name}={parameter.default}` when it is called with "
        message += f"the schema's default, {argument.default}"
        assert known is not None
        fix = f"write `{_as_parameter(parameter.name, argument)}`; {known.reference}"
        yield LintProblem(message, fix, argument.name)


def _label(kernel: PythonKernel) -> str:
    return "this fake" if kernel.is_fake else "this kernel"


def _as_parameter(name: str, argument: Argument) -> str:
    """A parameter of a Python function, with the default that the argument has."""
    return name if argument.default is None else f"{name}={_python_default(argument)}"


def _python_default(argument: Argument) -> str:
    """The schema holds a number for a dtype or a layout, where Python passes an object."""
    assert argument.default is not None
    value = argument.default.value
    if value is not None and str(required(argument.type)) in ("ScalarType", "Layout", "MemoryFormat"):
        return "..."
    return repr(list(value) if isinstance(value, tuple) else value)


def _receivers(kernel: PythonKernel, schema: Schema) -> list[tuple[Argument, Parameter | None]]:
    """Each argument, with the named parameter that it arrives in."""
    positional = (parameter for parameter in kernel.parameters if parameter.by_position)
    by_keyword = {parameter.name: parameter for parameter in kernel.parameters if parameter.by_keyword}
    return [
        (argument, by_keyword.get(argument.name) if argument.kwarg_only else next(positional, None))
        for argument in schema.arguments
    ]


def _droppable(schema: Schema) -> set[str]:
    """The names of the arguments that the dispatcher leaves out of some call."""
    names = {argument.name for argument in schema.arguments if argument.kwarg_only and argument.default is not None}
    for argument in reversed([argument for argument in schema.arguments if not argument.kwarg_only]):
        if argument.default is None:
            break
        names.add(argument.name)
    return names


def _faults(kernel: PythonKernel, schema: Schema) -> Iterator[Fault]:
    """What is wrong with the function, in words that follow "this kernel"."""
    if schema.is_vararg:
        return
    receivers, droppable = _receivers(kernel, schema), _droppable(schema)
    homeless = [argument for argument, parameter in receivers if parameter is None]
    if not kernel.has_varargs and any(not argument.kwarg_only for argument in homeless):
        taken = sum(parameter.by_position for parameter in kernel.parameters)
        given = sum(not argument.kwarg_only for argument in schema.arguments)
        added = quoted(_as_parameter(each.name, each) for each in homeless if not each.kwarg_only)
        yield Fault(f"takes {count(taken, 'argument')} by position, where the schema has {given}", f"add {added}")
    if not kernel.has_kwargs and (keywords := [argument for argument in homeless if argument.kwarg_only]):
        cause = f"does not take the {'keywords' if len(keywords) > 1 else 'keyword'}"
        added = quoted(_as_parameter(each.name, each) for each in keywords)
        yield Fault(f"{cause} {quoted(each.name for each in keywords)}", f"add {added} after `*`")
    filled = [parameter.name for _, parameter in receivers if parameter]
    if twice := [name for name in dict.fromkeys(filled) if filled.count(name) > 1]:
        yield Fault(f"gets {quoted(twice)} both by position and by keyword", f"move {quoted(twice)} after `*`")
    if unfilled := [each.name for each in kernel.parameters if not each.has_default and each.name not in filled]:
        yield Fault(f"needs {quoted(unfilled)}, which the dispatcher does not pass", f"remove {quoted(unfilled)}")
    bare = {each.name: arg for arg, each in receivers if each and not each.has_default and arg.name in droppable}
    if bare:
        cause = f"needs a default for {quoted(bare)}, because torch omits an argument that equals its default"
        yield Fault(cause, f"write {quoted(_as_parameter(name, argument) for name, argument in bare.items())}")


def _other_defaults(kernel: PythonKernel, schema: Schema) -> Iterator[tuple[Argument, Parameter]]:
    droppable = _droppable(schema)
    for argument, parameter in _receivers(kernel, schema):
        if parameter and parameter.default and argument.name in droppable and _differs(argument, parameter.default):
            yield argument, parameter


def _differs(argument: Argument, written: str) -> bool:
    """Python's equality decides, so `1`, `1.0` and `True` are the same. So are a list and a tuple."""
    assert argument.default is not None
    try:
        own = ast.literal_eval(written)
    except ValueError:  # `inf` and `nan`
        own = float(written) if written.lstrip("-").isalpha() else argument.default.value
    expected = argument.default.value
    own = tuple(own) if isinstance(own, list) else own
    if isinstance(required(argument.type), ListType):
        for items, single in ((expected, own), (own, expected)):
            if isinstance(items, tuple) and isinstance(single, int | float):  # one number represents a repeated one
                return set(items) != {single}
    return own != expected and repr(own) != repr(expected)
