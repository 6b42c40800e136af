"""The library whose operators are checked, and what the user gives with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from schemachk.conform.calls_file.arguments import example_recipe
from schemachk.domain.kernels.recipes import CallRecipe
from schemachk.domain.kernels.saved_calls import SavedCall


class LibraryContents(NamedTuple):
    """What a worker has after loading the library. `added` are the `operators` that the library itself defined."""

    operators: Sequence[str]
    added: Sequence[str]
    examples: Mapping[str, Sequence[CallRecipe]]
    devices: Sequence[str]
    # The operators that have a function in the `--reference` file.
    references: Sequence[str] = ()
    torch: str = ""


class LibraryUnderTest(NamedTuple):
    """How a worker loads the operators. `libraries` are shared libraries, and `folders` are searched for `imports`."""

    imports: Sequence[str] = ()
    libraries: Sequence[str] = ()
    # The Python files among those of `--examples`.
    example_files: Sequence[str] = ()
    python: str | None = None
    folders: Sequence[str] = ()
    reference: str | None = None
    # By operator: the calls in the other files of `--examples`, and those in the file of `--against`.
    recorded: Mapping[str, Sequence[SavedCall]] = {}
    against: Mapping[str, Sequence[SavedCall]] = {}
    saves_calls: bool = False

    def start_options(self) -> dict[str, object]:
        """The arguments of the probe's `host.start`."""
        loading = {"imports": self.imports, "libraries": self.libraries, "folders": self.folders}
        return {**loading, "examples": self.example_files, "reference": self.reference}

    def read_contents(self, reply: Mapping[str, Any]) -> LibraryContents:
        """`reply` is what `host.start` returned."""
        examples = {name: [example_recipe(call) for call in calls] for name, calls in reply["examples"].items()}
        for name, calls in self.recorded.items():
            examples.setdefault(name, []).extend(CallRecipe(call.arguments) for call in calls)
        loaded = reply["operators"], reply["added"], examples, reply["devices"]
        return LibraryContents(*loaded, reply["references"], reply["torch"])
