"""Models of the functions in `torch.library`, and of wrappers from other projects. They record what is registered."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from schemachk.domain.usage import Lifetime
from schemachk.sources.python.folding import items_of
from schemachk.sources.python.hot_lines import SIDE_EFFECT_WORDS
from schemachk.sources.python.inference import NotInferred, infer_schema
from schemachk.sources.python.usage_recorder import InterpreterState, UsageRecorder, operator_name
from schemachk.sources.python.values import (
    UNKNOWN,
    CallArguments,
    External,
    Modelled,
    ProjectFunction,
    Value,
    force,
)
from schemachk.sources.scan_result import EXPLICIT, HOLE, IMPLICIT, qualified

Model = Callable[[CallArguments], Value]

# A wrapper's parameters for the name, the function, the mutated arguments and the fake kernel, in this order.
WRAPPER_PARAMETERS = ("op_name", "op_func", "mutates_args", "fake_impl")
# vLLM's plug-ins import this from vLLM, so its body is not in their trees.
VLLM_WRAPPER = {"function": "direct_register_custom_op", "namespace": "vllm"}

_KEY_OF_DEVICE = {"default": EXPLICIT, "meta": "Meta", "npu": "PrivateUse1", "privateuseone": "PrivateUse1"}
_TORCH_MODULES = ("torch.library.", "torch._library.")
_SIDE_EFFECT_SET_METHODS = ("._side_effectful_functions.add", "._side_effectful_functions.update")


class TorchLibrary:
    """The models. Each takes the arguments of a call, and returns a value for the interpreter."""

    def __init__(self, interpreter: InterpreterState, wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._interpreter = interpreter
        self._wrappers = {wrapper["function"].rpartition(".")[2]: wrapper for wrapper in wrappers}
        self._usage = UsageRecorder(interpreter)
        self._why = _BUILT_AT_RUN_TIME
        self._models: dict[str, Model] = {
            "Library": self._library,
            "_scoped_library": partial(self._library, is_scoped=True),
            "define": self._define_function,
            "impl": self._impl_function,
            "custom_op": partial(self._custom_op, "custom_op"),
            "triton_op": partial(self._custom_op, "triton_op"),
            "infer_schema": self._infer_schema,
            "register_fake": self._register_fake,
            "impl_abstract": self._register_fake,
            "register_kernel": self._impl_function,
        }

    def model(self, name: str) -> Model | None:
        """The model of a function from outside the project, by its dotted name."""
        last = name.rpartition(".")[2]
        if last in SIDE_EFFECT_WORDS or name.endswith(_SIDE_EFFECT_SET_METHODS):
            return self._side_effect
        if name.startswith(_TORCH_MODULES):
            return self._models.get(last)
        if last == VLLM_WRAPPER["function"] and name.startswith("vllm."):
            return partial(self._wrapper, VLLM_WRAPPER)
        if last in ("custom_op", "triton_op", VLLM_WRAPPER["function"]):
            return partial(self._unknown_wrapper, last)
        if last in ("impl", "register_fake", "register_kernel"):
            return partial(self._unknown_kernel, "Meta" if last == "register_fake" else None)
        return self._unknown_define if last == "define" else None

    def configured(self, callee: Value, site: ast.expr) -> Modelled | None:
        """The model of a wrapper that the configuration describes. It is used even if the wrapper's code is there."""
        if not self._wrappers:
            return None
        if isinstance(callee, ProjectFunction | External):
            name = callee.node.name if isinstance(callee, ProjectFunction) else callee.name
        else:
            name = ast.unparse(site.func if isinstance(site, ast.Call) else site) if callee is UNKNOWN else ""
        wrapper = self._wrappers.get(name.rpartition(".")[2])
        return None if wrapper is None else Modelled(partial(self._wrapper, wrapper))

    def _define(
        self, namespace: str | None, text: Value, needs_fake: bool = False, lifetime: Lifetime | None = None
    ) -> str:
        interpreter, written = self._interpreter, _text(text)
        if interpreter.conditions and HOLE not in written and "(" not in written:
            return written  # a wrapper accepts a name or a schema, and this is the branch for schemas
        why = self._why if f"({HOLE}" in written else _BUILT_AT_RUN_TIME
        self._why = _BUILT_AT_RUN_TIME
        self._record(namespace, written, why, needs_fake)
        self._usage.defines(qualified(namespace, written), written)
        if lifetime:
            interpreter.found.python.lifetimes[interpreter.location_of(written)] = lifetime
        return qualified(namespace, written)

    def _record(self, namespace: str | None, text: str, why: str, needs_fake: bool = False) -> None:
        interpreter = self._interpreter
        is_gap = HOLE in text or HOLE in qualified(namespace, text)
        code = interpreter.unread_code() if is_gap else ""
        location, conditions = interpreter.location_of(text), frozenset(interpreter.conditions)
        interpreter.found.define(namespace, text, location, "Python", conditions, needs_fake, why, code)

    def _kernel(self, namespace: str | None, operator: Value, key: Value) -> None:
        name = operator_name(operator)
        self._interpreter.found.kernel(namespace, name, _text(key), self._interpreter.location_of(name))

    def _kernels_for(self, operator: Value, devices: Value) -> None:
        for device in ["default"] if devices is None else items_of(devices) or [devices]:
            name = _text(force(device))
            self._kernel(None, operator, _KEY_OF_DEVICE.get(name, name.upper() if name.islower() else name))

    def _taking_function(self, name: str, function: Value, is_fake: bool = False, takes_keyset: Value = False) -> Value:
        """Records `function` as a kernel. If there is none, returns a decorator that records the one that it gets."""

        def decorate(call: CallArguments) -> Value:
            self._usage.kernel(name, call.find(0), is_fake, takes_keyset)
            return call.get(0)

        if force(function) is None:
            return Modelled(decorate)
        decorate(CallArguments([function], {}))
        return function

    def _library(self, arguments: CallArguments, is_scoped: bool = False) -> Modelled:
        namespace, key = _text(arguments.get(0, "ns")), arguments.get(2, "dispatch_key", default="")
        lifetime = self._usage.block_lifetime() if is_scoped else None
        if not is_scoped and arguments.get(1, "kind") == "DEF":
            self._usage.namespace_owner(namespace)

        def define(call: CallArguments) -> str:
            return self._define(namespace, call.get(0, "schema"), lifetime=lifetime).rpartition("::")[2]

        def impl(call: CallArguments, key: Value = key) -> Value:
            operator, chosen = call.get(0, "op_name"), call.get(2, "dispatch_key", default="") or key or IMPLICIT
            self._kernel(namespace, operator, chosen)
            name, takes_keyset = qualified(namespace, operator_name(operator)), call.get(None, "with_keyset")
            return self._taking_function(name, call.find(1, "fn"), chosen == "Meta", takes_keyset)

        def register_fake(call: CallArguments) -> Value:
            return impl(CallArguments([call.get(0, "op_name"), call.get(1, "fn")], {}), "Meta")

        methods: dict[str, Model] = {
            "define": define,
            "impl": impl,
            "_register_fake": register_fake,
            "_register_effectful_op": lambda call: self._usage.side_effect(call.get(0, "op_name"), namespace),
        }
        return Modelled(
            None,
            {"ns": namespace, **{name: Modelled(model) for name, model in methods.items()}},
            ("Library", namespace),
        )

    def _define_function(self, arguments: CallArguments) -> Value:
        first, schema = arguments.get(0, "qualname", "lib"), arguments.get(1, "schema")
        if isinstance(first, Modelled):  # the old form, which decorates a kernel
            name = self._define(_text(first.attributes.get("ns")), schema)
            self._kernel(None, name, IMPLICIT)
            return self._taking_function(name, None)
        text = _text(first) + (schema if isinstance(schema, str) else f"({HOLE}")
        library = getattr(arguments.get(None, "lib"), "attributes", {})
        if "define" in library and text.startswith(f"{_text(library.get('ns'))}::"):
            library["define"].call(CallArguments([text], {}))  # it lasts as long as that library
        else:
            self._define(None, text)
        return None

    def _impl_function(self, arguments: CallArguments) -> Value:
        first = arguments.get(0, "qualname", "lib", "op")
        if isinstance(first, Modelled) and "impl" in first.attributes:  # the old form
            call = CallArguments([arguments.get(1, "name"), None, arguments.get(2, "dispatch_key")], {})
            return first.attributes["impl"].call(call)
        if isinstance(first, External) and not first.name.startswith("torch.ops."):
            self._kernel(HOLE, arguments.get(1, "name"), UNKNOWN)
            return _KEEPS_FUNCTION
        devices = arguments.get(1, "types", "device_types")
        self._kernels_for(first, devices)
        return self._taking_function(operator_name(first), arguments.find(2, "func"), devices in ("Meta", "meta"))

    def _register_fake(self, arguments: CallArguments) -> Value:
        operator = arguments.get(0, "qualname", "op")
        self._kernel(None, operator, "Meta")
        return self._taking_function(operator_name(operator), arguments.find(1, "func"), is_fake=True)

    def _side_effect(self, arguments: CallArguments) -> Value:
        given = arguments.get(0, "op", "fn")
        for operator in items_of(given) or [given]:
            self._usage.side_effect(force(operator))
        return given

    def _infer_schema(self, arguments: CallArguments) -> str:
        name, mutates = arguments.get(None, "op_name"), arguments.get(1, "mutates_args", default=())
        return ("" if name is None else _text(name)) + self._inferred(
            arguments.get(0), mutates, arguments.get(None, "tags")
        )

    def _inferred(self, function: Value, mutates: Value, tags: Value = None) -> str:
        mutates = list(mutates) if isinstance(mutates, dict) else mutates
        names = [tag.name for tag in map(force, items_of(tags) or [tags]) if isinstance(tag, External)]
        try:
            if not isinstance(function, ProjectFunction):
                raise NotInferred("its function is not one that the project defines")
            schema = infer_schema(function, mutates, names, self._interpreter.evaluate)
        except NotInferred as error:
            schema, self._why = f"({HOLE}", str(error)
        self._usage.inferred(schema, function, mutates)
        return schema

    def _custom_op(self, maker: str, arguments: CallArguments) -> Value:
        has_fake = maker == "triton_op"

        def decorate(call: CallArguments) -> Modelled:
            schema = arguments.get(None, "schema")
            if schema is None:
                schema = self._inferred(call.get(0), arguments.get(None, "mutates_args"), arguments.get(None, "tags"))
            text = _text(arguments.get(0, "name")) + (schema if isinstance(schema, str) else f"({HOLE}")
            self._usage.makes_operator(maker, text, arguments)
            name = self._define(None, text, not has_fake, Lifetime(is_replaceable=True))
            if arguments.get(None, "schema") is not None:
                self._usage.kernel(name, call.find(0), is_fake=False)
            self._kernels_for(name, arguments.get(None, "device_types"))
            if has_fake:
                self._kernel(None, name, "Meta")
            return self._operator(name)

        function = arguments.find(1, "fn")
        return Modelled(decorate) if function is None else decorate(CallArguments([function], {}))

    def _operator(self, name: str) -> Modelled:
        def register_fake(call: CallArguments) -> Value:
            self._kernel(None, name, "Meta")
            return self._taking_function(name, call.find(0, "fn"), is_fake=True)

        def register_kernel(call: CallArguments) -> Value:
            self._kernels_for(name, call.get(0, "device_types"))
            return self._taking_function(name, call.find(1, "fn"))

        methods = {
            "register_fake": Modelled(register_fake),
            "register_kernel": Modelled(register_kernel),
            "register_effect": Modelled(lambda _: self._usage.side_effect(name)),
        }
        return Modelled(None, {"_qualname": name, "_opoverload": name, **methods}, name)

    def _wrapper(self, wrapper: Mapping[str, Any], arguments: CallArguments) -> Value:
        """If no function is among the arguments, the call returns a decorator."""
        roles = [*wrapper.get("parameters", WRAPPER_PARAMETERS), "", "", "", ""]
        positions = [index if role else None for index, role in enumerate(roles)]
        name, function, mutates, fake = (arguments.get(positions[index], roles[index]) for index in range(4))
        library = arguments.get(None, "target_lib")
        namespace = wrapper.get("namespace") if library is None else _text(getattr(library, "attributes", {}).get("ns"))

        def decorate(call: CallArguments) -> Value:
            kernel = call.get(0)
            text = (
                _text(name) if name is not None else kernel.node.name if isinstance(kernel, ProjectFunction) else HOLE
            )
            defined = self._define(
                namespace or HOLE, text if "(" in text else text + self._inferred(kernel, mutates or ())
            )
            self._kernel(None, defined, UNKNOWN if fake is None else "Meta")
            self._usage.kernel(defined, fake, is_fake=True)
            return kernel

        if isinstance(name, ProjectFunction):  # a bare decorator
            name, function = None, name
        if function is None and not (isinstance(name, str) and "(" in name):
            return Modelled(decorate)
        decorate(CallArguments([function], {}))
        return _KEEPS_FUNCTION

    def _unknown_wrapper(self, wrapper: str, arguments: CallArguments) -> Value:
        name = arguments.get(0, "name", "op_name")
        if isinstance(name, str):
            why = f"`{wrapper}` is from outside the project; describe it under `wrappers` in the configuration"
            self._record(HOLE, f"{name}({HOLE}", why)
        return UNKNOWN

    def _unknown_define(self, arguments: CallArguments) -> Value:
        text = arguments.get(0, "schema")
        if isinstance(text, str) and "->" in text and "(" in text and not text.lstrip().startswith(("def ", "@")):
            head = text.partition("(")[0]
            self._record(HOLE, f"{head}({HOLE}", "its library is not known")
        return UNKNOWN

    def _unknown_kernel(self, key: str | None, arguments: CallArguments) -> Value:
        name = arguments.get(0, "op_name")
        if isinstance(name, str):
            self._kernel(HOLE, name, key)
        return _KEEPS_FUNCTION


_BUILT_AT_RUN_TIME = "it is built at run time"
_KEEPS_FUNCTION = Modelled(lambda arguments: arguments.get(0))


def _text(value: Value) -> str:
    return value if isinstance(value, str) else HOLE
