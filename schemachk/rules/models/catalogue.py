"""Every rule of `check`. Several formats can meet one cause, so the descriptions stand apart from the code."""

from schemachk.rule import Rule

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
    "missing-higher-order": """The exported program uses a higher-order operator that the loader does not know.

    These are registered by imports, so a fresh process can fail even on a file that its own release saved.

    Example:
        A model with a torch.no_grad() block, on torch 2.5
    """,
    "missing-delegate": """The ExecuTorch program is delegated to a backend that the runtime lacks or cannot start.

    Each method that has the delegate fails to load, with error 0x20. So does one whose XNNPACK graph has a kind of
    node that the runtime's backend is too old to know, with 0x11.

    Example:
        A program lowered with CoreMLPartitioner, on a runtime that has only XnnpackBackend
    """,
    "missing-kernel": """The runtime has the operator, but no kernel for the dtypes and dim orders of the call.

    With keyed kernels and no fallback, the method fails to load, with error 0x14. In a selective build it depends on
    how the build was made, so there this is a warning.

    Example:
        add.out on floats, where functions.yaml has a kernel for Double only
    """,
    "no-overload-fits": """No overload of the runtime's operator takes the arguments of a TorchScript call.

    The loader compiles all saved code, and picks each overload by the count, keywords and types of its arguments.

    Example:
        torch.squeeze(x, [0, 1]) saved by torch 2.1, on torch 1.13, which takes one dimension
    """,
    "argument-dropped": """An exported or AOTInductor model passes an argument that the operator lacks.

    The loader matches arguments by name and drops the rest, so the model runs, and silently computes something else.

    Example:
        demo::scale(x, clamp=True), on a library from before `clamp` was added
    """,
    "argument-shifted": """A value that the model passes by position lands in another argument on the runtime.

    If its type fits there, the model silently computes something else. An exported program names its arguments. For
    other formats this needs --built-with.

    Example:
        A model saved with demo::crop(Tensor x, int height, int width), where the last two have since been swapped
    """,
    "result-mismatch": """The model takes another number of results than the runtime's operator returns.

    TorchScript fails at load. An exported or AOTInductor model fails when it runs.

    Example:
        values, indices = demo::sort(x), on a library where it returns one tensor
    """,
    "too-many-args": """The model passes more arguments than the runtime's operator takes.

    It loads. When the call runs, each argument gets the value meant for a later one.

    Example:
        scaled_dot_product_attention(q, k, v, enable_gqa=True), on torch 2.1
    """,
    "too-few-args": """The model passes fewer arguments than the operator takes, in a format that fills in no defaults.

    Bytecode 4 and 5 pass exactly the arguments that the producer's schema had, so even a new defaulted one breaks them.
    So does ExecuTorch.

    Example:
        pad_sequence saved as bytecode 5 by torch 1.13, with 3 arguments, on torch 2.5, which takes 4
    """,
    "no-default": """The model leaves out an argument that has no default on the runtime.

    Saving drops trailing arguments that equal their defaults. Bytecode loads, and the call raises. An exported
    program fails to load.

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
    "schema-version": """The exported program's schema version is not one that the runtime loads.

    There are no upgraders between major versions, in either direction.

    Example:
        A file from torch 2.5, with schema 7, on torch 2.13, which loads only 8
    """,
    "archive-version": """The export archive's version is not one that the runtime loads.

    It is refused at load, whatever it holds.

    Example:
        Archive version 1, on a runtime that loads only 0
    """,
    "program-version": """The ExecuTorch program's version is not one that the runtime loads.

    The version is the two digits of the file's identifier. It is refused at load.

    Example:
        A file marked ET13, on a runtime that loads ET12
    """,
    "unsupported-field": """The exported program's JSON has a field that the runtime's loader refuses, or lacks one.

    Minor versions of the schema add fields, kinds of argument and dtypes. Loaders before torch 2.9 refuse every field
    that they do not know, and all refuse an unknown kind of argument. Those of 2.2 to 2.6 also fail on the paths that
    they record for modules inside nested containers.

    Example:
        A file from torch 2.7, on torch 2.6
    """,
    "device-unavailable": """An exported or compiled model is for a device that the runtime was not built for.

    The loader cannot move it to another.

    Example:
        A model exported on CUDA, on a CPU-only build
    """,
    "python-type-unknown": """The exported program needs a Python type that a package must register first.

    No snapshot says what will have been imported, so the verdict is unknown.

    Example:
        A model that returns a dataclass of the transformers package
    """,
    "delegate-unknown": """The ExecuTorch program has a delegate, and the runtime does not list its backends.

    Kernel YAML does not. A live runtime, or a snapshot of one, does.

    Example:
        A program lowered to XNNPACK, checked with --runtime functions.yaml
    """,
    "unusual-dtype": """An ExecuTorch call has a tensor of a dtype that many kernels refuse.

    No registry says which dtypes a fallback kernel accepts. If it refuses, the method loads and then fails with 0x12.

    Example:
        x * x on uint16
    """,
    "mixed-dim-order": """An ExecuTorch call mixes tensors of different dim orders.

    Most kernels refuse that: the method loads, and then fails with 0x12. A constant becomes a contiguous tensor too.

    Example:
        x.to(memory_format=torch.channels_last) * 2
    """,
    "kernel-inputs-unchecked": """The dtypes and dim orders that ExecuTorch's fallback kernels accept were not checked.

    No registry lists them. This is a note, and does not change the verdict.

    Example:
        Any program that calls a portable kernel
    """,
    "delegate-unchecked": """What a backend compiled into an ExecuTorch program was not checked.

    Its format is the backend's own. This is a note, and does not change the verdict.

    Example:
        A program lowered with QnnPartitioner, on a runtime that has QnnBackend
    """,
    "backport-helps": """The runtime can run this lite interpreter model once it is written as older bytecode.

    This is a note beside the errors that `schemachk backport` would clear.

    Example:
        A flatbuffer model, on a build that reads only zip files
    """,
    "no-version-helps": """`backport` found no bytecode version that the runtime can run, and wrote nothing.

    Older bytecode calls the same operators, so it cannot make up for one that is missing.

    Example:
        A model that calls aten::rms_norm, for torch 2.1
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

    It is damaged, newer than schemachk, or over a limit. What was not read is never taken to be fine.

    Example:
        A truncated file among the models of one `check`
    """,
}

RULES = {id: Rule(id, "check", "error", description) for id, description in _DESCRIPTIONS.items()}
