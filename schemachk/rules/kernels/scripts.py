"""Pieces of the script that reproduces a defect, and of its message.

A rule writes only the end of the script. There `op` is the operator, and `inputs()` makes new arguments by name.
"""

from __future__ import annotations

import keyword
from textwrap import indent

from schemachk.domain.kernels.recipes import argument_of
from schemachk.domain.kernels.values import Sizes

# A prime, so that work rarely divides evenly, and more than the four that a kernel may take for granted.
THREADS = 7

CALL_KERNEL = "args = inputs()\nresult = op(**args)\n"
CALL_FAKE = """\
mode = FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False)
to_fake = lambda tensor: mode.from_tensor(tensor, static_shapes=True)
fake_args = tree_map_only(torch.Tensor, to_fake, inputs())
with mode:
    fake = op(**fake_args)
"""
CALL_BOTH = CALL_KERNEL + CALL_FAKE


def describe_path(path: str) -> str:
    """A path as a message shows it."""
    if argument_of(path):
        return f"`{path}`"
    return f"result{path}" if path else "the result"


def describe_sizes(sizes: Sizes | None) -> str:
    return "None" if sizes is None else f"[{', '.join(map(str, sizes))}]"


def expression(path: str, args: str = "args", result: str = "result") -> str:
    """A path as a script writes it. `args` and `result` are the variables that hold the call."""
    name = argument_of(path)
    return f'{args}["{name}"]{path[len(name) :]}' if name else f"{result}{path}"


def operator_expression(name: str) -> str:
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    text = "torch.ops"
    for part in (namespace, base, overload or "default"):
        text = f"{text}.{part}" if is_python_name(part) else f"getattr({text}, {part!r})"
    return text


def is_python_name(word: str) -> bool:
    return word.isidentifier() and not keyword.iskeyword(word)


def assert_equal(first: str, second: str) -> str:
    return f"assert {first} == {second}, ({first}, {second})\n"


def assert_same_strides(first: str, second: str) -> str:
    loop = f"for size, a, b in zip({first}.shape, {first}.stride(), {second}.stride()):\n"
    return loop + "    assert size < 2 or a == b, (a, b)\n"


def allowing_refusal(script: str) -> str:
    """The same script, which now passes if the kernel raises."""
    call = f"try:\n{indent(CALL_KERNEL, '    ')}except Exception:\n    sys.exit()  # a refusal is no defect\n"
    return script.replace(CALL_KERNEL, call, 1)
