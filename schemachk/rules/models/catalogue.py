"""Every rule of `check`. Several formats can meet one cause, so the descriptions stand apart from the code."""

from schemachk.findings import Rule

_DESCRIPTIONS = {
    "missing-operator": """The model uses an operator or overload that the runtime lacks.

    The whole model fails to load, even if the call is in a branch that never runs. If the whole namespace is absent,
    its library is not loaded.

    Example:
        A model that calls aten::rms_norm, on torch 2.1
    """,
    "missing-class": """The model holds an object of a custom class that the runtime lacks.

    It fails to load. This depends on the build as well as the release.

    Example:
        The output of optimize_for_mobile, with xnnpack::Conv2dOpContext, on a build without XNNPACK
    """,
    "missing-method": """The model calls a method that no custom class of the runtime has.

    It loads, and the call raises.

    Example:
        A model that calls cache.clear(), on a library from before that method was added
    """,
    "too-many-args": """The model passes more arguments than the runtime's operator takes.

    It loads. When the call runs, each argument gets the value meant for a later one.

    Example:
        scaled_dot_product_attention(q, k, v, enable_gqa=True), on torch 2.1
    """,
    "too-few-args": """The model passes fewer arguments than the operator takes, in a format that fills in no defaults.

    Bytecode 4 and 5 pass exactly the arguments that the producer's schema had, so even a new defaulted one breaks them.

    Example:
        pad_sequence saved as bytecode 5 by torch 1.13, with 3 arguments, on torch 2.5, which takes 4
    """,
    "no-default": """The model leaves out an argument that has no default on the runtime.

    Saving drops trailing arguments that equal their defaults. It loads, and the call raises.

    Example:
        torch.var(x, [1], correction=None) saved by torch 2.1, on torch 1.13
    """,
    "argument-type": """The model passes a value of a type that the runtime's operator does not take.

    The name and the count can both match. It loads, and the call raises.

    Example:
        torch.var(x, [1], correction=0.5), on torch 1.13, where correction is `int?`
    """,
    "stack-mismatch": """An operator takes or returns another number of values than the model was saved for.

    Bytecode keeps values on a stack, so later steps get the wrong ones. They may raise, or silently go on.

    Example:
        A model saved when demo::sort returned one tensor, on a library where it returns two
    """,
    "upgrader-arity": """The model needs an upgrader, and does not pass it every argument.

    A file with an old operator version runs some operators through upgraders. In the lite interpreter these ignore the
    recorded count, so a call that left out a default underflows the stack, and can crash the process.

    Example:
        torch.linspace(0, 1) saved as bytecode 7 by torch 1.10, on any later release
    """,
    "undefined-type": """The model names a NamedTuple where the lite loader has no definition of it.

    Such a file saves without complaint, and no runtime loads it.

    Example:
        A method that returns Optional[Stats], or builds a List[Stats] before its first Stats
    """,
    "unsupported-type": """The model spells a type that the runtime's lite loader cannot read.

    It fails to load. For a type that was never tried on the runtime, this is a warning and the verdict is unknown.

    Example:
        A method that takes Optional[Generator], on torch 1.13
    """,
    "bytecode-version": """The model's bytecode version is outside the range that the runtime loads.

    It is refused at load, whatever operators it uses.

    Example:
        Bytecode 3, on a runtime that loads 4 to 9
    """,
    "operator-version": """The model's operator version is outside the range that the runtime loads.

    The version says which meaning of operators such as div the model was saved for. It is refused at load.

    Example:
        Operator version 11, on a runtime that loads 1 to 10
    """,
    "missing-loader": """The runtime cannot load this format at all.

    Its operators do not matter.

    Example:
        A flatbuffer model, on a build that reads only zip files
    """,
    "loader-unknown": """The runtime does not say which formats and versions it loads.

    A bare list of schemas can prove a model incompatible, but never compatible. A snapshot can.

    Example:
        schemachk check model.ptl --runtime ops.txt
    """,
    "class-unknown": """The model needs a custom class, and the runtime does not list its classes.

    A bare list of schemas does not. A snapshot does.

    Example:
        A quantized model, checked with --runtime ops.txt
    """,
    "call-undecided": """A call could not be checked.

    The verdict is unknown, unless something else proves the model incompatible.

    Example:
        A call to an operator that returns any number of values
    """,
    "model-not-read": """The model, or a part of it, could not be read.

    It is damaged, or newer than schemachk. What was not read is never taken to be fine.

    Example:
        A truncated file among the models of one `check`
    """,
}

RULES = {id: Rule.documented(id, "check", description) for id, description in _DESCRIPTIONS.items()}
