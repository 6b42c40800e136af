"""Rules about what a model holds besides operators: dtypes, kinds of value, and Python's own types."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rules.models.findings import TAKE_SNAPSHOT, Problem, shortened
from schemachk.rules.models.subjects import (
    NeededDtype,
    NeededFeature,
    NeededPythonType,
    needed_dtypes,
    needed_features,
    needed_python_types,
)


@needed_dtypes.rule("missing-dtype", "error")
def missing_dtype(needed: NeededDtype) -> Iterator[Problem]:
    """The model uses a dtype that is newer than the runtime.

    A tensor of that dtype fails at load. A dtype that the code passes is saved as a number, and fails when the call
    runs. If that call may never run, or the runtime does not list its dtypes, the verdict is unknown.

    Example:
        A model with float8_e4m3fn weights, on torch 2.0
    """
    call = needed.call
    use = f"the model {'passes the dtype' if call else 'holds tensors of the dtype'} {needed.name}"
    if needed.number is None or needed.available is None:
        message = f"{use}, and whether this runtime has it is not known"
        fix = "upgrade schemachk" if needed.number is None else TAKE_SNAPSHOT
        yield Problem(message, fix, call and call.operator, is_certain=False)
    elif needed.number >= needed.available:
        message, fix = f"{use}, which this runtime lacks", "use an older dtype in the model, or a newer runtime"
        yield call.problem(message, fix, needed.number) if call else Problem(message, fix, fails_at="load")


@needed_features.rule("unsupported-feature", "error")
def unsupported_feature(needed: NeededFeature) -> Iterator[Problem]:
    """The model holds a kind of value, or does something, that the runtime's loader does not support.

    torch saves such a model without complaint, and often not even the release that saved it can run it. Each feature
    is tried on the runtime. For one that was not, this is a warning and the verdict is unknown.

    Example:
        A lite interpreter model with an Enum, or an exported program that returns a string
    """
    feature, call = needed.feature, needed.call
    failure = f"{feature.failure}: `{shortened(needed.shown)}`" if needed.shown else feature.failure
    if needed.is_supported is None:
        message = f"this runtime was not tried with a feature that the model needs; a runtime without it {failure}"
        yield Problem(message, TAKE_SNAPSHOT, call and call.operator, needed.method, is_certain=False)
    elif not needed.is_supported and call:
        yield call.problem(f"this runtime {failure}", feature.fix)
    elif not needed.is_supported:
        message = f"this runtime {failure}"
        yield Problem(message, feature.fix, method=needed.method, fails_at=feature.fails_at, detail=feature.key)


@needed_python_types.rule("python-type-unknown", "warning")
def python_type_unknown(needed: NeededPythonType) -> Iterator[Problem]:
    """The model needs a Python type that a package must define or register first.

    No snapshot says what will have been imported, so the verdict is unknown. An exported program needs the type in
    order to load. A TorchScript model needs it only to return a value of that type to Python, and not to C++.

    Example:
        A model that returns a dataclass of the transformers package
    """
    name = shortened(needed.name)
    if needed.method is None:
        message = f"the model loads only where Python has registered {name}"
        yield Problem(message, "import the package that defines it before the load")
    else:
        message = f"Python can receive the model's result only where it has compiled {name}"
        fix = "import the class and pass it to `torch.jit.script` before the call, or return plain values"
        yield Problem(message, fix, method=needed.method)
