"""What the calls of one operator have shown of its contract."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from schemachk.conform.contract.guesses import Guesses
from schemachk.conform.contract.novelty import Novelty
from schemachk.conform.contract.quantities import ONE, Quantities, Quantity, quantities_of
from schemachk.conform.contract.relations import Relation, Suggestions
from schemachk.domain.kernels.recipes import NOT_FINITE, CallRecipe

# A read out of bounds is not always noticed. So one sound call refutes a relation only against this many faults.
_FAULTS_PER_SOUND_CALL = 2
_FAULTS_OF_UNCHECKED_KERNEL = 3
_SMALL_SIZE = 24
# These values hide a stray read, so such a call is no evidence of soundness.
_HIDING_FILLS = ("zeros", "nan", "infinite")


class ContractEvidence:
    """The sound and the faulty calls of an operator. A fault is a crash, a stray access or an unwritten result.

    The examples, or else the first sound calls, suggest relations. A relation is part of the contract if calls that
    break it are faulty, and hardly any is sound.
    """

    def __init__(self, examples: Sequence[CallRecipe], optional: Sequence[str] = ()) -> None:
        """`optional` are the arguments that may be None."""
        self._examples = [quantities_of(example) for example in examples]
        self._example_keys = {example.key for example in examples}
        self.novelty = Novelty(examples)
        self._guesses = Guesses(examples, optional)
        self._sound: dict[str, Quantities] = {}
        # Most operators have no fault, so their sound calls are never looked at.
        self._unread: list[CallRecipe] = []
        self._faulty: dict[str, Quantities] = {}
        # Those with the dtypes and layouts of the examples. The others may be faulty for that reason alone.
        self._plainly_faulty: dict[str, Quantities] = {}
        # The tensors that had made-up finite values in one of them.
        self._refilled_in_faults: set[str] = set()
        # The first sound call for each combination of ranks.
        self._first_of_form: dict[object, Quantities] = {}
        self._from_examples = Suggestions([self._examples] if examples else [])
        self._suggestions = self._from_examples
        # For each relation, how many calls break it. They are counted again after new calls.
        self._faulty_counts: dict[Relation, int] = {}
        self._sound_counts: dict[Relation, int] = {}

    def is_example(self, call: CallRecipe) -> bool:
        return bool(self._example_keys) and call.key in self._example_keys

    def distance(self, call: CallRecipe) -> int:
        """A sort key: the examples come first, then the calls that are most like them."""
        return 0 if self.is_example(call) else 1 + len(self.novelty.of(call))

    def note_sound(self, call: CallRecipe) -> None:
        self._unread.append(call)

    def note_faulty(self, call: CallRecipe) -> None:
        self._read_sound_calls()
        self._sound.pop(call.key, None)
        self._faulty_counts.clear()
        self._sound_counts.clear()
        self._faulty[call.key] = quantities_of(call)
        if self.novelty.has_other_dtype_or_layout(call):
            return
        self._plainly_faulty[call.key] = self._faulty[call.key]
        tensors = call.tensors()
        if all(tensor.fill not in NOT_FINITE for tensor in tensors.values()):
            self._refilled_in_faults.update(path for path, tensor in tensors.items() if tensor.elements is None)

    def oddity(self, call: CallRecipe, is_faulty: bool) -> str | None:
        """How the call breaks the contract, if it does."""
        if self.is_example(call) or not (is_faulty or self._faulty):
            return None
        if is_faulty and (guess := self._guesses.made_up_indices(call)):
            return guess
        quantities = quantities_of(call)
        kept = self._kept(quantities, faults=int(is_faulty and call.key not in self._faulty))
        if all(map(self._is_empty, (quantities, *self._faulty.values()))):
            # Any count is too large for an empty tensor, so that relation says nothing here.
            kept = (relation for relation in kept if relation.left.kind != "number")
        relation = next(kept, None)
        if relation is None and self.is_unchecked():
            relation = next(self._departures(quantities), None)
        if relation is not None:
            return relation.describe(quantities)
        if is_faulty and self.is_unchecked():
            return self._guesses.made_up_count(call) or self._guesses.odd_tensor(call)
        return self._guesses.made_up_count(call) if is_faulty else None

    def is_unchecked(self) -> bool:
        """Whether there are examples, and several calls of about their size were faulty.

        Empty calls do not count: a kernel that checks all else may have forgotten the empty batch, which is valid.
        """
        if not self._examples:
            return False
        limit = self._longest_small_axis()
        faults = self._plainly_faulty.values()
        small = (each for each in faults if _longest_axis(each) <= limit and not self._is_empty(each))
        return len(list(islice(small, _FAULTS_OF_UNCHECKED_KERNEL))) == _FAULTS_OF_UNCHECKED_KERNEL

    def _is_empty(self, call: Quantities) -> bool:
        """An example may have an empty tensor as a placeholder, so it takes more of them than that."""
        return _count_empty(call) > max(map(_count_empty, self._examples), default=0)

    def _departures(self, call: Quantities) -> Iterator[Relation]:
        """The plain relations of the examples that a call breaks.

        A kernel that checks nothing survives many malformed calls, so sound calls do not refute these. A real defect
        also shows on a call that keeps them.
        """
        for relation in self._from_examples.broken_by(call):
            if relation.right is not None and relation.right.kind == "given":
                if relation.right.path in self._refilled_in_faults:
                    yield relation
            elif relation.is_plain:
                yield relation
        # A tensor that every example has may change what the others mean.
        for quantity in self._examples[0]:
            if quantity.kind == "rank" and quantity not in call and all(quantity in each for each in self._examples):
                yield Relation(ONE, quantity)
        for quantity, value in call.items():
            given = [example[quantity] for example in self._examples if quantity in example]
            # A number or a size may be the bound of indices. The columns of a tensor with chosen values may be fields.
            is_fields = quantity.kind == "size" and quantity.axis == quantity.rank - 1 > 0
            if given and quantity.kind in ("number", "size") and type(value) is int and value < min(given):
                yield Relation(ONE, quantity, shift=1 - min(given))
            elif given and is_fields and value not in given and self._needs_its_values(quantity.path):
                yield Relation(quantity, None, shift=value)

    def _needs_its_values(self, path: str) -> bool:
        """Whether a call that has the shapes of an example was faulty with other values in that tensor."""
        given = Quantity("given", path)
        sizes = [_sizes(example) for example in self._examples if example.get(given)]
        refilled = (each for each in self._plainly_faulty.values() if not each.get(given, True))
        return any(_sizes(each) in sizes for each in refilled)

    def relations_broken_by(self, call: CallRecipe) -> list[Relation]:
        """The relations of the contract that a faulty call breaks."""
        return [] if self.is_example(call) else list(self._kept(quantities_of(call), faults=0))

    def _kept(self, call: Quantities, faults: int) -> Iterator[Relation]:
        """`faults` counts the call itself, if it is faulty and was not noted."""
        self._read_sound_calls()
        if not self._suggestions.tiers:
            return
        limit = self._longest_small_axis()
        is_small = _longest_axis(call) <= limit
        for relation in self._suggestions.broken_by(call):
            faulty = self._count_faulty(relation, limit) + (faults if is_small or relation.is_about_rank else 0)
            sound = self._count_sound(relation) if faulty else 0
            # A bad index may land anywhere, so for values it takes a majority.
            if faulty and (sound <= faulty if relation.is_about_values else sound * _FAULTS_PER_SOUND_CALL < faulty):
                yield relation

    def _longest_small_axis(self) -> float:
        return max(_SMALL_SIZE, 2 * max(map(_longest_axis, self._suggestions.tiers[0])))

    def _count_faulty(self, relation: Relation, limit: float) -> int:
        """A large call breaks many relations by chance, and may be faulty only because it is large."""
        if relation not in self._faulty_counts:
            breakers = filter(relation.is_broken_by, self._faulty.values())
            small = [each for each in breakers if relation.is_about_rank or _longest_axis(each) <= limit]
            self._faulty_counts[relation] = len(small)
        return self._faulty_counts[relation]

    def _count_sound(self, relation: Relation) -> int:
        if relation not in self._sound_counts:
            self._sound_counts[relation] = sum(map(relation.is_broken_by, self._sound.values()))
        return self._sound_counts[relation]

    def _read_sound_calls(self) -> None:
        if not self._unread:
            return
        forms = len(self._first_of_form)
        for call in self._unread:
            tensors = call.tensors()
            if any(tensor.fill in _HIDING_FILLS and tensor.is_inexact for tensor in tensors.values()):
                continue
            self._sound[call.key] = quantities = quantities_of(call)
            if all(tensor.size for tensor in tensors.values()):
                form = tuple((path, len(tensor.shape)) for path, tensor in tensors.items())
                self._first_of_form.setdefault(form, _without_negative_indices(quantities))
        self._unread.clear()
        self._sound_counts.clear()
        if len(self._first_of_form) > forms:
            firsts = ([each] for each in self._first_of_form.values())
            self._suggestions = Suggestions([*self._from_examples.tiers, *firsts])
            self._faulty_counts.clear()


def _without_negative_indices(call: Quantities) -> Quantities:
    """A generated call may be sound by luck, so it does not prove that negative integers are valid."""
    return {quantity: max(0, value) if quantity.kind == "lowest" else value for quantity, value in call.items()}


def _sizes(call: Quantities) -> Quantities:
    return {quantity: value for quantity, value in call.items() if quantity.kind == "size"}


def _count_empty(call: Quantities) -> int:
    return sum(quantity.kind == "elements" and not value for quantity, value in call.items())


def _longest_axis(call: Quantities) -> float:
    return max((value for quantity, value in call.items() if quantity.kind == "size"), default=0)
