"""What the functions of `torch.library` do, and the wrappers of them that cannot be followed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

from schemachk.domain.declarations import Condition
from schemachk.location import Location
from schemachk.sources.python.folding import items_of
from schemachk.sources.python.inference import NotInferred, infer_schema
from schemachk.sources.python.values import UNKNOWN, Arguments, External, Function, Native, Scope, Value, force
from schemachk.sources.scan_result import EXPLICIT, HOLE, IMPLICIT, ScanResult, qualified

Model = Callable[[Arguments], Value]

# In the order name, function, mutated arguments, fake kernel.
WRAPPER_PARAMETERS = ("op_name", "op_func", "mutates_args", "fake_impl")
# vLLM's plug-ins import this from vLLM, so its body is not in their trees.
VLLM_WRAPPER = {"function": "direct_register_custom_op", "namespace": "vllm"}

_KEYS = {"default": EXPLICIT, "meta": "Meta", "npu": "PrivateUse1", "privateuseone": "PrivateUse1"}
_HOMES = ("torch.library.", "torch._library.")


class Host(Protocol):
    found: ScanResult
    conditions: tuple[Condition, ...]

    def evaluate(self, node: ast.expr, scope: Scope) -> Value: ...

    def place(self, name: str) -> Location: ...


class TorchLibrary:
    def __init__(self, host: Host, wrappers: Sequence[Mapping[str, Any]]) -> None:
        self._host = host
        self._wrappers = {wrapper["function"].rpartition(".")[2]: wrapper for wrapper in wrappers}
        self._why = _BUILT_AT_RUN_TIME
        self._models: dict[str, Model] = {
            "Library": self._library,
            "_scoped_library": self._library,
            "define": self._define_function,
            "impl": self._impl_function,
            "custom_op": self._custom_op,
            "triton_op": partial(self._custom_op, has_fake=True),
            "infer_schema": self._infer_schema,
            "register_fake": self._register_fake,
            "impl_abstract": self._register_fake,
            "register_kernel": self._impl_function,
        }

    def model(self, name: str) -> Model | None:
        """That of a function from outside the project."""
        last = name.rpartition(".")[2]
        if name.startswith(_HOMES):
            return self._models.get(last)
        if last == VLLM_WRAPPER["function"] and name.startswith("vllm."):
            return partial(self._wrapper, VLLM_WRAPPER)
        if last in ("custom_op", "triton_op", VLLM_WRAPPER["function"]):
            return partial(self._unknown_wrapper, last)
        if last in ("impl", "register_fake", "register_kernel"):
            return partial(self._unknown_kernel, "Meta" if last == "register_fake" else None)
        return self._unknown_define if last == "define" else None

    def configured(self, callee: Value, site: ast.expr) -> Native | None:
        """What the configuration says of a wrapper goes before its body."""
        if not self._wrappers:
            return None
        if isinstance(callee, Function | External):
            name = callee.node.name if isinstance(callee, Function) else callee.name
        else:
            name = ast.unparse(site.func if isinstance(site, ast.Call) else site) if callee is UNKNOWN else ""
        wrapper = self._wrappers.get(name.rpartition(".")[2])
        return None if wrapper is None else Native(partial(self._wrapper, wrapper))

    def _define(self, namespace: str | None, text: Value, needs_fake: bool = False) -> str:
        host, written = self._host, _text(text)
        if host.conditions and HOLE not in written and "(" not in written:
            return written  # a wrapper that takes a name or a schema, whose test of which could not be decided
        why = self._why if f"({HOLE}" in written else _BUILT_AT_RUN_TIME
        self._why = _BUILT_AT_RUN_TIME
        host.found.define(
            namespace, written, host.place(written), "Python", frozenset(host.conditions), needs_fake, why
        )
        return qualified(namespace, written)

    def _kernel(self, namespace: str | None, operator: Value, key: Value) -> None:
        name = _operator_name(operator)
        self._host.found.kernel(namespace, name, _text(key), self._host.place(name))

    def _kernels_for(self, operator: Value, devices: Value) -> None:
        for device in ["default"] if devices is None else items_of(devices) or [devices]:
            name = _text(force(device))
            self._kernel(None, operator, _KEYS.get(name, name.upper() if name.islower() else name))

    def _library(self, arguments: Arguments) -> Native:
        namespace, key = _text(arguments.get(0, "ns")), arguments.get(2, "dispatch_key", default="")

        def impl(call: Arguments) -> None:
            chosen = call.get(2, "dispatch_key", default="")
            self._kernel(namespace, call.get(0, "op_name"), chosen or key or IMPLICIT)

        methods: dict[str, Model] = {
            "define": lambda call: self._define(namespace, call.get(0, "schema")).rpartition("::")[2],
            "impl": impl,
            "_register_fake": lambda call: self._kernel(namespace, call.get(0, "op_name"), "Meta"),
        }
        return Native(
            None, {"ns": namespace, **{name: Native(model) for name, model in methods.items()}}, ("Library", namespace)
        )

    def _define_function(self, arguments: Arguments) -> Value:
        first, schema = arguments.get(0, "qualname", "lib"), arguments.get(1, "schema")
        if isinstance(first, Native):  # the old form, which decorates a kernel
            namespace = _text(first.attributes.get("ns"))
            self._kernel(None, self._define(namespace, schema), IMPLICIT)
            return _KEEPS_FUNCTION
        self._define(None, _text(first) + (schema if isinstance(schema, str) else f"({HOLE}"))
        return None

    def _impl_function(self, arguments: Arguments) -> Value:
        first = arguments.get(0, "qualname", "lib")
        if isinstance(first, Native) and "impl" in first.attributes:  # the old form
            first.attributes["impl"].call(
                Arguments([arguments.get(1, "name"), None, arguments.get(2, "dispatch_key")], {})
            )
        elif isinstance(first, External) and not first.name.startswith("torch.ops."):
            self._kernel(HOLE, arguments.get(1, "name"), UNKNOWN)
        else:
            self._kernels_for(first, arguments.get(1, "types"))
        return _KEEPS_FUNCTION

    def _register_fake(self, arguments: Arguments) -> Value:
        self._kernel(None, arguments.get(0, "qualname"), "Meta")
        return _KEEPS_FUNCTION

    def _infer_schema(self, arguments: Arguments) -> str:
        name = arguments.get(None, "op_name")
        return ("" if name is None else _text(name)) + self._inferred(
            arguments.get(0), arguments.get(1, "mutates_args", default=()), arguments.get(None, "tags")
        )

    def _inferred(self, function: Value, mutates: Value, tags: Value = None) -> str:
        names = [tag.name for tag in map(force, items_of(tags) or [tags]) if isinstance(tag, External)]
        try:
            if not isinstance(function, Function):
                raise NotInferred("its function is not one that the project defines")
            return infer_schema(
                function, list(mutates) if isinstance(mutates, dict) else mutates, names, self._host.evaluate
            )
        except NotInferred as error:
            self._why = str(error)
            return f"({HOLE}"

    def _custom_op(self, arguments: Arguments, has_fake: bool = False) -> Value:
        def decorate(call: Arguments) -> Native:
            schema = arguments.get(None, "schema")
            if schema is None:
                schema = self._inferred(call.get(0), arguments.get(None, "mutates_args"), arguments.get(None, "tags"))
            text = _text(arguments.get(0, "name")) + (schema if isinstance(schema, str) else f"({HOLE}")
            name = self._define(None, text, needs_fake=not has_fake)
            self._kernels_for(name, arguments.get(None, "device_types"))
            if has_fake:
                self._kernel(None, name, "Meta")
            return self._operator(name)

        function = arguments.find(1, "fn")
        return Native(decorate) if function is None else decorate(Arguments([function], {}))

    def _operator(self, name: str) -> Native:
        def register_fake(call: Arguments) -> Value:
            self._kernel(None, name, "Meta")
            return call.find(0, "fn")

        def register_kernel(call: Arguments) -> Value:
            self._kernels_for(name, call.get(0, "device_types"))
            return _KEEPS_FUNCTION

        methods = {"register_fake": Native(register_fake), "register_kernel": Native(register_kernel)}
        return Native(None, {"_qualname": name, **methods}, name)

    def _wrapper(self, wrapper: Mapping[str, Any], arguments: Arguments) -> Value:
        """Without a function among the arguments, the call makes a decorator."""
        roles = [*wrapper.get("parameters", WRAPPER_PARAMETERS), "", "", "", ""]
        positions = [index if role else None for index, role in enumerate(roles)]
        name, function, mutates, fake = (arguments.get(positions[index], roles[index]) for index in range(4))
        library = arguments.get(None, "target_lib")
        namespace = wrapper.get("namespace") if library is None else _text(getattr(library, "attributes", {}).get("ns"))

        def decorate(call: Arguments) -> Value:
            kernel = call.get(0)
            text = _text(name) if name is not None else kernel.node.name if isinstance(kernel, Function) else HOLE
            defined = self._define(
                namespace or HOLE, text if "(" in text else text + self._inferred(kernel, mutates or ())
            )
            self._kernel(None, defined, UNKNOWN if fake is None else "Meta")
            return kernel

        if isinstance(name, Function):  # a bare decorator
            name, function = None, name
        if function is None and not (isinstance(name, str) and "(" in name):
            return Native(decorate)
        decorate(Arguments([function], {}))
        return _KEEPS_FUNCTION

    def _unknown_wrapper(self, wrapper: str, arguments: Arguments) -> Value:
        name = arguments.get(0, "name", "op_name")
        if isinstance(name, str):
            why = f"`{wrapper}` is from outside the project; describe it under `wrappers` in the configuration"
            self._host.found.define(HOLE, f"{name}({HOLE}", self._host.place(name), "Python", why=why)
        return UNKNOWN

    def _unknown_define(self, arguments: Arguments) -> Value:
        text = arguments.get(0, "schema")
        if isinstance(text, str) and "->" in text and "(" in text and not text.lstrip().startswith(("def ", "@")):
            head = text.partition("(")[0]
            self._host.found.define(
                HOLE, f"{head}({HOLE}", self._host.place(head), "Python", why="its library is not known"
            )
        return UNKNOWN

    def _unknown_kernel(self, key: str | None, arguments: Arguments) -> Value:
        name = arguments.get(0, "op_name")
        if isinstance(name, str):
            self._kernel(HOLE, name, key)
        return _KEEPS_FUNCTION


_BUILT_AT_RUN_TIME = "it is built at run time"
_KEEPS_FUNCTION = Native(lambda arguments: arguments.get(0))


def _text(value: Value) -> str:
    return value if isinstance(value, str) else HOLE


def _operator_name(operator: Value) -> str:
    if isinstance(operator, External) and operator.name.startswith("torch.ops."):
        return operator.name.removeprefix("torch.ops.").replace(".", "::", 1).removesuffix(".default")
    return _text(operator.attributes.get("_qualname") if isinstance(operator, Native) else operator)
