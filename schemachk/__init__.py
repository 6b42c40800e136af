"""Know before shipping whether a PyTorch operator change or a saved model will break."""

from importlib import import_module

__version__ = "0.1.0"

# Not from `typing`: under `python -m schemachk`, an import here would search the current folder first.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from schemachk.api.changes import diff as diff
    from schemachk.api.compatibility import CompatibilityResult as CompatibilityResult
    from schemachk.api.compatibility import ModelCompatibilityInfo as ModelCompatibilityInfo
    from schemachk.api.compatibility import RuntimeCompatibilityInfo as RuntimeCompatibilityInfo
    from schemachk.api.compatibility import compatible_releases as compatible_releases
    from schemachk.api.compatibility import is_compatible as is_compatible
    from schemachk.api.conform import check_kernels as check_kernels
    from schemachk.api.doctor import doctor as doctor
    from schemachk.api.record import record as record
    from schemachk.errors import Error as Error
    from schemachk.errors import InputError as InputError
    from schemachk.errors import ProbeError as ProbeError
    from schemachk.errors import SchemaError as SchemaError
    from schemachk.results.doctor import Diagnosis as Diagnosis
    from schemachk.results.finding import Finding as Finding
    from schemachk.schema.model import Argument as Argument
    from schemachk.schema.model import Return as Return
    from schemachk.schema.model import Schema as Schema
    from schemachk.schema.parser import parse_schema as parse_schema

# Each name loads on first use, so that a command pays only for what it runs.
_HOMES = {
    "Argument": "schema.model",
    "CompatibilityResult": "api.compatibility",
    "Diagnosis": "results.doctor",
    "Error": "errors",
    "Finding": "results.finding",
    "InputError": "errors",
    "ModelCompatibilityInfo": "api.compatibility",
    "ProbeError": "errors",
    "Return": "schema.model",
    "RuntimeCompatibilityInfo": "api.compatibility",
    "Schema": "schema.model",
    "SchemaError": "errors",
    "check_kernels": "api.conform",
    "compatible_releases": "api.compatibility",
    "diff": "api.changes",
    "doctor": "api.doctor",
    "is_compatible": "api.compatibility",
    "parse_schema": "schema.parser",
    "record": "api.record",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
