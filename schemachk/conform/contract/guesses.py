"""The parts of a call that the search could only guess, because no example has anything like them."""

from __future__ import annotations

from collections.abc import Sequence

from schemachk.domain.kernels.recipes import CallRecipe, TensorRecipe, argument_of, walk


class Guesses:
    """Each method says, for a message, which part of a call is such a guess."""

    def __init__(self, examples: Sequence[CallRecipe], optional: Sequence[str]) -> None:
        self._examples = [example.tensors() for example in examples]
        self._never_given = [
            name for name in optional if examples and all(each.arguments.get(name) is None for each in examples)
        ]

    def made_up_count(self, call: CallRecipe) -> str | None:
        """An optional argument of integers that is None in every example. It often repeats a size that others imply."""
        for name in self._never_given:
            for _, value in walk(call.arguments.get(name), name):
                if type(value) is int or (isinstance(value, TensorRecipe) and value.dtype in ("int32", "int64")):
                    return _made_up(name)
        return None

    def made_up_indices(self, call: CallRecipe) -> str | None:
        """A table of floats that has a column of indices in every example, and generated values here."""
        for path, tensor in call.tensors().items():
            given = self._in_examples(path)
            is_refilled = tensor.elements is None and tensor.size and len(tensor.shape) == 2
            if is_refilled and given and all(each.has_index_column for each in given):
                return f"`{path}` holds made-up values, where the examples have a column of indices"
        return None

    def odd_tensor(self, call: CallRecipe) -> str | None:
        """An optional tensor whose shape is a guess, or one of several with integers for floats, or the reverse."""
        tensors = call.tensors()
        for path, tensor in tensors.items():
            if argument_of(path) in self._never_given:
                return _made_up(argument_of(path))
            given = self._in_examples(path)
            if len(tensors) > 1 and given and all(each.is_inexact != tensor.is_inexact for each in given):
                return f"`{path}` is {tensor.dtype}, and {given[0].dtype} in the examples"
        return None

    def _in_examples(self, path: str) -> list[TensorRecipe]:
        return [example[path] for example in self._examples if path in example]


def _made_up(name: str) -> str:
    return f"`{name}` is made up, as no example gives it"
