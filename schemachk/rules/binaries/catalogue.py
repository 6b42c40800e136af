"""The rules of `check` for compiled code."""

from schemachk.rule import Rule

_DESCRIPTIONS = {
    "missing-symbol": """A library imports a C++ symbol that the runtime does not export.

    It fails to load with "undefined symbol". A symbol spells out its function's whole signature, so one changed type
    renames it.

    Example:
        A library built against torch 2.1, which takes c10::optional, on torch 2.5, which takes std::optional
    """,
    "string-abi": """A library and the runtime were built with different ABIs of std::string.

    Every function that takes or returns a string has another symbol, so it fails to load even on its own release.

    Example:
        A library built with -D_GLIBCXX_USE_CXX11_ABI=0, on the wheel of torch 2.7
    """,
    "missing-shim": """Compiled code imports a function of the C ABI that the runtime does not export.

    It fails to load. Releases add shims and seldom drop one, and an operator library can have its own.

    Example:
        A library that calls torch_call_dispatcher, added in torch 2.10, on torch 2.9
    """,
    "missing-library": """Compiled code needs one of torch's libraries that this build lacks.

    It fails to load, even if it would never use that device.

    Example:
        A CUDA extension, which needs libc10_cuda.so, on a CPU build
    """,
    "import-unchecked": """Compiled code needs a library or a symbol that nothing given provides.

    The machine that runs it may have it, so the verdict is unknown.

    Example:
        One library of a wheel, checked without the others that it is linked to
    """,
    "unstable-abi": """A library links, and uses torch's C++ API.

    Enumerators and the layouts of classes are compiled in, so on another release it can load and then misbehave. The
    verdict is unknown, shown as "links", unless --built-with names the runtime's own minor release.

    Example:
        A library built against torch 2.5, on 2.7, where its CPU kernel is registered under another dispatch key
    """,
    "no-torch-imports": """A library imports nothing of torch.

    It may use torch through Python or dlsym, or not at all. Its symbols cannot tell, so the verdict is unknown.

    Example:
        schemachk check libjpeg.so
    """,
    "platform-differs": """Compiled code is for another system or processor than the runtime was measured on.

    Exports differ by platform, so no verdict is drawn from them.

    Example:
        An aarch64 library, against the bundled releases, which are x86-64
    """,
    "package-layout": """The runtime cannot load an AOTInductor package of this layout.

    Its loader does not find the compiled library, or it has no loader of packages.

    Example:
        A package from torch 2.13, whose members are inside one folder, on torch 2.7
    """,
    "hardware-unchecked": """An AOTInductor model was compiled for one instruction set or kind of GPU.

    A runtime says nothing of the machine that it will run on. This is a note, and leaves the verdict as it is.

    Example:
        A package compiled for AVX512, which stops with "illegal instruction" on a processor that has only AVX2
    """,
}

RULES = {id: Rule(id, "check", "error", description) for id, description in _DESCRIPTIONS.items()}
