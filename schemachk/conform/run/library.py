"""The library whose operators are checked, and what the user gives with it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class LibraryUnderTest:
    """How a worker loads the operators. `libraries` are shared libraries, and `folders` are searched for `imports`."""

    imports: Sequence[str] = ()
    libraries: Sequence[str] = ()
    # The Python files among those of `--examples`.
    examples: str | None = None
    python: str | None = None
    folders: Sequence[str] = ()
    reference: str | None = None
    # By operator: the calls in the other files of `--examples`, and those in the file of `--against`.
    recorded: Mapping[str, Sequence[SavedCall]] = field(default_factory=dict)
    against: Mapping[str, Sequence[SavedCall]] = field(default_factory=dict)
    saves_calls: bool = False

    def __iter__(self) -> Iterator[Any]:
        return iter((self.imports, self.libraries, self.examples, self.python, self.folders))

    @property
    def example_files(self) -> Sequence[str]:
        return [self.examples] if self.examples else []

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
