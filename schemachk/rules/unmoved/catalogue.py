from schemachk.rule import Rule

Rule(
    "missing-higher-order",
    "check",
    "error",
    """The exported program uses a higher-order operator that the loader does not know.

    These are registered by imports, so a fresh process can fail even on a file that its own release saved.

    Example:
        A model with a torch.no_grad() block, on torch 2.5
    """,
)
Rule(
    "no-overload-fits",
    "check",
    "error",
    """No overload of the runtime's operator takes the arguments of a TorchScript call.

    The loader compiles all saved code, and picks each overload by the count, keywords and types of its arguments.

    Example:
        torch.squeeze(x, [0, 1]) saved by torch 2.1, on torch 1.13, which takes one dimension
    """,
)
Rule(
    "stack-mismatch",
    "check",
    "error",
    """An operator takes or returns another number of values than the model was saved for.

    Bytecode keeps values on a stack, so later steps get the wrong ones. They may raise, or silently go on.

    Example:
        A model saved when demo::sort returned one tensor, on a library where it returns two
    """,
)
Rule(
    "upgrader-arity",
    "check",
    "error",
    """The model needs an upgrader, and does not pass it every argument.

    A file with an old operator version runs some operators through upgraders. In the lite interpreter these ignore the
    recorded count, so a call that left out a default underflows the stack, and can crash the process.

    Example:
        torch.linspace(0, 1) saved as bytecode 7 by torch 1.10, on any later release
    """,
)
Rule(
    "undefined-type",
    "check",
    "error",
    """The model names a NamedTuple where the lite loader has no definition of it.

    Such a file saves without complaint, and no runtime loads it.

    Example:
        A method that returns Optional[Stats], or builds a List[Stats] before its first Stats
    """,
)
Rule(
    "unsupported-field",
    "check",
    "error",
    """The exported program's JSON has a field that the runtime's loader refuses, or lacks one.

    Minor versions of the schema add fields, kinds of argument and dtypes. Loaders before torch 2.9 refuse every field
    that they do not know, and all refuse an unknown kind of argument. Those of 2.2 to 2.6 also fail on the paths that
    they record for modules inside nested containers.

    Example:
        A file from torch 2.7, on torch 2.6
    """,
)
Rule(
    "python-type-unknown",
    "check",
    "error",
    """The exported program needs a Python type that a package must register first.

    No snapshot says what will have been imported, so the verdict is unknown.

    Example:
        A model that returns a dataclass of the transformers package
    """,
)
Rule(
    "backport-helps",
    "check",
    "error",
    """The runtime can run this lite interpreter model once it is written as older bytecode.

    This is a note beside the errors that `schemachk backport` would clear.

    Example:
        A flatbuffer model, on a build that reads only zip files
    """,
)
Rule(
    "no-version-helps",
    "check",
    "error",
    """`backport` found no bytecode version that the runtime can run, and wrote nothing.

    Older bytecode calls the same operators, so it cannot make up for one that is missing.

    Example:
        A model that calls aten::rms_norm, for torch 2.1
    """,
)
Rule(
    "schema-version",
    "check",
    "error",
    """The exported program's schema version is not one that the runtime loads.

    There are no upgraders between major versions, in either direction.

    Example:
        A file from torch 2.5, with schema 7, on torch 2.13, which loads only 8
    """,
)
Rule(
    "archive-version",
    "check",
    "error",
    """The export archive's version is not one that the runtime loads.

    It is refused at load, whatever it holds.

    Example:
        Archive version 1, on a runtime that loads only 0
    """,
)
