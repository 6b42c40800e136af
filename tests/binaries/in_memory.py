"""Compiled code as values, for quick tests that compile nothing.

`test_extensions.py` compiles libraries with these same symbols, and really loads them.
"""

from dataclasses import replace

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.domain.platforms import Platform
from schemachk.formats.aoti.requirements import AotiRequirements
from schemachk.formats.extension.requirements import CompiledRequirements, LibraryImports

X86_LINUX = Platform("linux", "x86_64")
TORCH_LIBRARIES = ("libtorch_cpu.so", "libc10.so")

SHIM = "aoti_torch_get_dim"
BY_NAME = "torch_call_dispatcher"  # a shim that torch 2.10 added
MUL_SCALAR = "_ZN2at4_ops10mul_Scalar4callERKNS_6TensorERKN3c106ScalarE"
MUL_SCALAR_WITH_BOOL = MUL_SCALAR + "b"  # a signature that no release has
PARSE_WITH_OLD_STRING = "_ZN5torch3jit11parseSchemaERKSsb"
PARSE_WITH_NEW_STRING = "_ZN5torch3jit11parseSchemaERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEb"


def library(*symbols, also_needs=(), needed=TORCH_LIBRARIES, member=""):
    return LibraryImports(member, (*needed, *also_needs), symbols)


def extension(*libraries, **fields):
    return CompiledRequirements(
        **{"format": "extension", "operators": (), "platform": X86_LINUX, "libraries": libraries, **fields}
    )


def needing(version, **fields):
    return extension(
        library(SHIM, also_needs=["libc.so.6"])._replace(versions={"libc.so.6": frozenset([version])}), **fields
    )


def aoti_model(**fields):
    usual = {"platform": X86_LINUX, "libraries": (library(SHIM),), "device": "cpu", "layout": "rooted"}
    return AotiRequirements(format="aoti", operators=(), **usual | fields)


def bundled(source="torch@2.13", **build_fields):
    """A bundled release. With `build_fields`, another build that has the same operators and symbols."""
    runtime = RuntimeCompatibilityInfo.get(source).runtime
    return RuntimeCompatibilityInfo(replace(runtime, build=runtime.build._replace(**build_fields)))


def checked(requirements, runtime="torch@2.13", built_with=None):
    runtime, built_with = (bundled(each) if isinstance(each, str) else each for each in (runtime, built_with))
    return is_compatible(runtime, ModelCompatibilityInfo("<value>", requirements), built_with)


def messages(result):
    return [f"{finding.rule}: {finding.message}" for finding in result.findings]


def rules(result):
    return [finding.rule for finding in result.findings]
