"""What the shared rules of `check` look at. Each kind of subject is followed by its rule set.

A format presents a subject with `yield from needed_operators.check(NeededOperator(...))`. A rule is a function under
`@needed_operators.rule(id, level)`, in any file of this folder.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from schemachk.domain.features import Feature
from schemachk.domain.operators import Operator
from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Build, Runtime, Versions
from schemachk.results.check import ModelFinding
from schemachk.rules.models.findings import TRY_IT, CheckRules, Problem
from schemachk.schema.binding import Convention, Slot, bind
from schemachk.schema.model import Argument, Schema
from schemachk.schema.types import Type

if TYPE_CHECKING:
    from schemachk.schema.calls import CallCheck

_RULES = "schemachk.rules.models"

AnyRequirements = TypeVar("AnyRequirements", bound=Requirements, covariant=True)


class ModelOnRuntime(Generic[AnyRequirements]):
    """A whole model, and the runtime that it must run on. `built_with` is what the model was saved against."""

    def __init__(self, requirements: AnyRequirements, runtime: Runtime, built_with: Runtime | None = None) -> None:
        self.requirements = requirements
        self.runtime = runtime
        self.built_with = built_with

    @property
    def is_for_other_package(self) -> bool:
        return self.requirements.loader is not None and self.runtime.package not in (None, self.requirements.package)

    def refusing_range(self, kind: str) -> Versions | None:
        """The versions of this kind that the runtime loads, if the model's version is not among them."""
        loader = self.runtime.loaders.get(self.requirements.loader or "") or {}
        loaded, version = loader.get(f"{kind}_version"), self.requirements.versions.get(kind)
        if loaded is None or version is None or loaded.admits(version):
            return None
        return loaded

    @property
    def class_methods(self) -> frozenset[str] | None:
        """The methods of the runtime's custom classes, if it lists them and has every class that the model names."""
        has_classes = set(self.requirements.classes) <= (self.runtime.operators.classes or set())
        return self.runtime.methods if has_classes else None

    def definition(self, name: str) -> Operator | None:
        """The runtime's definition of that overload, or None if it has none or several."""
        definitions = self.runtime.operators.definitions.get(name, ())
        return definitions[0] if len(definitions) == 1 else None

    def former_schemas(self, schema: Schema) -> list[Schema]:
        """The schemas that this overload had when the model was saved, if they are known and are different."""
        if self.built_with is None:
            return []
        definitions = self.built_with.operators.definitions.get(schema.name, ())
        return [former.schema for former in definitions if former.schema != schema]


# Every model is given to one of these two, so a format does not need to do that.
models = CheckRules[ModelOnRuntime[Requirements]](_RULES)
models_of_other_packages = CheckRules[ModelOnRuntime[Requirements]](_RULES)


class NeededOperator:
    """An operator that the model calls, and the runtime's `definitions` of it.

    With `any_overload`, the name has no overload, and the loader picks one. A format can give its own `message` and
    `fix` for the case that the operator is missing. `is_certain` is false if the model only seems to call it.
    """

    def __init__(
        self,
        name: str,
        runtime: Runtime,
        method: str | None = None,
        *,
        any_overload: bool = False,
        message: str | None = None,
        fix: str | None = None,
        is_certain: bool = True,
    ) -> None:
        operators = runtime.operators
        self.name = name
        self.runtime = runtime
        self.definitions = operators.overloads(name) if any_overload else operators.definitions.get(name, ())
        self.method = method
        self.message = message
        self.fix = fix
        self.is_certain = is_certain


needed_operators = CheckRules[NeededOperator](_RULES)


class PositionalCall(NamedTuple):
    """A saved call of which the file records only how many values it passes.

    Some formats fill in no defaults. For those, `explanation` ends the message about a wrong count.
    """

    schema: Schema
    passed: int
    fix: str
    method: str | None = None
    fills_defaults: bool = True
    explanation: str = ""


positional_calls = CheckRules[PositionalCall](_RULES)


class NamedCall(NamedTuple):
    """A saved call that names its arguments, and how they bind to the runtime's schema.

    `results` is how many values the model takes from the call. `is_direct` is false if a higher-order operator makes
    the call.
    """

    schema: Schema
    names: Sequence[str]
    convention: Convention
    binding: "CallCheck"
    results: int | None
    fix: str
    is_direct: bool = True

    @property
    def missing(self) -> list[Argument]:
        """The required arguments that the call does not name."""
        if self.is_direct:  # the loader looks each one up by name, even if another value is in its position
            required = [argument for argument in self.schema.arguments if argument.default is None]
        else:
            required = [self.schema.arguments[index] for index in self.binding.missing]
        return [argument for argument in required if argument.name not in self.names]


# Calls that Python makes, and calls that compiled code makes through the dispatcher.
python_calls = CheckRules[NamedCall](_RULES)
boxed_calls = CheckRules[NamedCall](_RULES)


class ChangedCall(NamedTuple):
    """A saved call that binds both to the `old` schema, from when the model was saved, and to the runtime's `new` one.

    The targets map the position of each value in the call to the index of the argument that gets it.
    """

    old: Schema
    new: Schema
    old_targets: Mapping[int, int]
    new_targets: Mapping[int, int]
    method: str | None


changed_calls = CheckRules[ChangedCall](_RULES, "schemachk.rules.built_with")


def check_changed_call(
    old: Schema, new: Schema, slots: Sequence[Slot], convention: Convention, method: str | None = None
) -> Iterator[ModelFinding]:
    """Presents the call if it binds to both schemas. If it does not, other rules report that."""
    before, after = bind(old, slots, convention), bind(new, slots, convention)
    if not (before.refused or before.missing or after.refused or after.missing):
        yield from changed_calls.check(ChangedCall(old, new, before.targets, after.targets, method))


class WrongValue(NamedTuple):
    """A value of a saved call whose type its argument does not take, according to the call checker.

    `given` is the type. For a boxed call it is text: the value's tag and name.
    """

    operator: str
    argument: Argument
    given: Type | str
    method: str | None = None


wrong_values = CheckRules[WrongValue](_RULES)
wrong_boxed_values = CheckRules[WrongValue](_RULES)


class UnpackedResult(NamedTuple):
    """An assignment that the loader compiles, such as `a, b = f(x)`. `operator` is None if `f` is not one."""

    operator: str | None
    taken: int
    returned: int


unpacked_results = CheckRules[UnpackedResult](_RULES)


class MethodCall(NamedTuple):
    """A call of a method of a custom class. `owner` is the class, if the file says which it is.

    `known` holds the runtime's methods, each as `class.method`. `method` is the caller, in the model.
    """

    name: str
    owner: str | None
    known: frozenset[str]
    method: str | None = None


method_calls = CheckRules[MethodCall](_RULES)


class NeededType(NamedTuple):
    """A type that the loader must parse. `is_readable` is None if that was not measured for the runtime.

    `loader` is how a message names the loader.
    """

    spelling: str
    loader: str
    is_readable: bool | None
    method: str | None = None
    crashes_loader: bool = False


needed_types = CheckRules[NeededType](_RULES)


class RunningCall(NamedTuple):
    """A call that fails only when it runs. `always_runs` is false if it is in a branch, or may not be reached."""

    operator: str
    always_runs: bool

    def problem(self, message: str, fix: str, constant: object = None) -> Problem:
        """`constant` is the saved value that the problem is about."""
        if not self.always_runs:
            message += "; the call may never run"
        detail = None if constant is None else str(constant)
        return Problem(message, fix, self.operator, fails_at="call", is_certain=self.always_runs, detail=detail)


class NeededDevice(NamedTuple):
    """A kind of device, such as `cuda`, that the model needs: for the `call` that names it, or else for its tensors.

    `can_be_mapped` is true if the loader has a `map_location`.
    """

    device: str
    build: Build
    call: RunningCall | None = None
    can_be_mapped: bool = False


# The devices that a model's tensors are on, and the devices that code was compiled for.
tensor_devices = CheckRules[NeededDevice](_RULES)
compiled_devices = CheckRules[NeededDevice](_RULES)


class NeededKernel(NamedTuple):
    """A call, and the dispatch keys of its operator. `is_measured` is false if they are those of another build."""

    call: RunningCall
    keys: frozenset[str]
    build: Build
    is_measured: bool


needed_kernels = CheckRules[NeededKernel](_RULES)


class NeededDtype(NamedTuple):
    """A dtype that a `call` passes, or else that a saved tensor has. The runtime has `available` dtypes."""

    name: str
    number: int | None
    available: int | None
    call: RunningCall | None = None


needed_dtypes = CheckRules[NeededDtype](_RULES)


class NeededFeature(NamedTuple):
    """A feature that the model needs. `shown` is the part of the model that needs it, such as a type."""

    feature: Feature
    is_supported: bool | None
    shown: str | None = None
    method: str | None = None
    call: RunningCall | None = None


needed_features = CheckRules[NeededFeature](_RULES)


class NeededPythonType(NamedTuple):
    """A type of the user's that Python must know: for the result of `method`, or else in order to load the model."""

    name: str
    method: str | None = None


needed_python_types = CheckRules[NeededPythonType](_RULES)


class NeededDialect(NamedTuple):
    """A dialect that a graph is written in. `known` are the dialects that the runtime can verify."""

    name: str
    known: Sequence[str]


needed_dialects = CheckRules[NeededDialect](_RULES)


class NotChecked(NamedTuple):
    """Something that a format could not check, and why. It makes the verdict unknown."""

    reason: str
    fix: str = TRY_IT
    operator: str | None = None
    method: str | None = None


undecided_calls = CheckRules[NotChecked](_RULES)
unknown_loaders = CheckRules[NotChecked](_RULES)
unread_parts = CheckRules[NotChecked](_RULES)
