"""What an ExecuTorch program needs from a runtime."""

from dataclasses import dataclass
from typing import NamedTuple

from schemachk.domain.executorch import Tensor, TensorForm, Value, kernel_key, tensors_in
from schemachk.domain.requirements import Requirements

XNNPACK = "XnnpackBackend"


class KernelCall(NamedTuple):
    """A call of a kernel. As in the file, `values` has the schema's arguments and one more for the result.

    `uses_later_results` is true if the program reads any result but the first, such as the indices of a maximum.
    """

    operator: str
    values: tuple[Value, ...]
    uses_later_results: bool = False

    @property
    def num_args(self) -> int:
        return len(self.values)

    @property
    def forms(self) -> list[TensorForm]:
        return [tensor.form for value in self.values for tensor in tensors_in(value)]

    @property
    def has_dim_order_in_name_only(self) -> bool:
        """Whether it has tensors that are not contiguous, and sizes of 1 make them all the same as if they were."""
        tensors = [tensor for value in self.values for tensor in tensors_in(value) if not tensor.form.is_contiguous]
        return bool(tensors) and all(tensor.is_stored_like_contiguous for tensor in tensors)

    @property
    def key(self) -> str:
        """The dtypes and dim orders by which the runtime looks up a kernel."""
        return kernel_key(value.form for value in self.values if isinstance(value, Tensor))

    @property
    def selection_key(self) -> str:
        """The key that a selective build lists. Unlike `key`, it includes the first tensor of each list."""
        return kernel_key(tensors[0].form for tensors in map(tensors_in, self.values) if tensors)


class Instruction(NamedTuple):
    """A step of a method, with the indices of its values. Only a kernel call has an `operator`.

    The file does not say which arguments a delegate writes, so they are all among its `results`.
    """

    operator: str
    arguments: list[int]
    results: list[int]


class View(NamedTuple):
    """Two tensors that share their memory."""

    base: Tensor
    view: Tensor


class DataFile(NamedTuple):
    """A `.ptd` file. `entries` has each key, with its tensor unless it is a delegate's data.

    `layout_version` is 1 for the files that ExecuTorch wrote before 0.7, and 2 for later ones. A file that could not be
    read has only a `damage`.
    """

    name: str
    layout_version: int = 0
    entries: tuple[tuple[str, Tensor | None], ...] = ()
    damage: str | None = None


class Method(NamedTuple):
    """A method, with its distinct calls. `xnnpack_nodes` is the highest kind of node in its XNNPACK graphs.

    `external_data` has each key that it looks up in a `.ptd` file, with its tensor unless a delegate uses it.
    `scrambling_views` read the elements of their base in another order than torch does.
    """

    name: str
    calls: tuple[KernelCall, ...]
    delegates: tuple[str, ...]
    xnnpack_nodes: int = 0
    external_data: tuple[tuple[str, Tensor | None], ...] = ()
    scrambling_views: tuple[View, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class ExecuTorchRequirements(Requirements):
    """The methods of a program. There are none if its version cannot be read.

    `data_files` are the `.ptd` files beside it. They are read only if it needs one.
    """

    program_version: int
    methods: tuple[Method, ...] = ()
    data_files: tuple[DataFile, ...] = ()

    @property
    def package(self) -> str:
        return "executorch"

    def particulars(self) -> dict[str, object]:
        external = {key for method in self.methods for key, _ in method.external_data}
        return {"methods": [method.name for method in self.methods], "external_data": sorted(external)}

    @property
    def versions(self) -> dict[str, int]:
        return {"program": self.program_version}
