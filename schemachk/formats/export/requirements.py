"""What a program saved by `torch.export` needs from a runtime."""

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.features import Feature
from schemachk.domain.requirements import Requirements
from schemachk.domain.runtime import Runtime

READABLE_SCHEMAS = range(1, 9)

_LAYOUTS = {
    "export-flat": "the flat export layout of torch 2.1 to 2.7",
    "export-pickled": "the export layout of torch 2.8",
    "export-raw": "the export layout of torch 2.9 and newer",
}


class ExportInput(NamedTuple):
    """One saved argument. `by_keyword` is None in old files. `type` is empty for a type that is not checked."""

    name: str
    by_keyword: bool | None
    type: str


class ExportCall(NamedTuple):
    """A call of an operator. `inputs` is None if its arguments are not known.

    `results` is how many values the graph takes from it. `wrapper` is the higher-order operator that makes the call.
    """

    operator: str
    inputs: tuple[ExportInput, ...] | None
    results: int | None = None
    wrapper: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class ExportRequirements(Requirements):
    """The calls of an exported program, and everything else that its loader must know.

    `layout` is the key of the loader. `fields` and `module_path_nesting` are explained in `ExportLoader`.
    `python_types` must be registered by an import before the program loads.
    `stack_traces` has the Python stack of the first node that makes each of `calls`, or an empty string.
    """

    layout: str
    layout_versions: tuple[tuple[str, int], ...]
    producer: str | None = None
    calls: tuple[ExportCall, ...] = ()
    higher_order: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    dialects: tuple[str, ...] = ()
    fields: frozenset[str] = frozenset()
    python_types: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    stack_traces: tuple[str, ...] = ()
    module_path_nesting: int = 0
    has_sample_inputs: bool = True

    def particulars(self) -> dict[str, object]:
        layout = self.layout.removeprefix("export-")
        return {"layout": layout, "saved_by": self.producer, "higher_order": list(self.higher_order)}

    @property
    def loader(self) -> str:
        return self.layout

    def describe_missing_loader(self, runtime: Runtime) -> tuple[str, str]:
        if runtime.export is None:
            return "exported programs: it has no `torch.export.load`", "save it with `torch.jit.save`"
        return _LAYOUTS[self.layout], "export it with the runtime's own release of torch"

    @property
    def versions(self) -> dict[str, int]:
        return dict(self.layout_versions)
