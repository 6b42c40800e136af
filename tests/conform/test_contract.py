"""Which faulty calls are malformed, given an operator's examples and its other calls."""

from random import Random

import pytest
import torch

from schemachk.conform.contract.evidence import ContractEvidence
from schemachk.conform.contract.novelty import Novelty
from schemachk.conform.inputs.dimensions import candidate_dimensions
from schemachk.conform.inputs.edits import refilled
from schemachk.conform.inputs.obstacles import Obstacles
from schemachk.conform.inputs.shrink import shrink
from schemachk.domain.kernels.observations import RaisedError
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe, TensorRecipe
from schemachk.probe.kernels.errors import is_deliberate
from schemachk.schema.parser import parse_schema


def floats(*shape, **changes):
    return TensorRecipe(shape, **changes)


def integers(length, lowest, highest, **changes):
    return TensorRecipe((length,), "int64", "unit", span=(lowest, highest), **changes)


def gather(**changes):
    """Weighted sums of the rows of `table` that `ids` names, one for each segment, `count` at a time."""
    valid = {
        "table": floats(10, 4),
        "ids": integers(7, 0, 9),
        "weights": floats(7),
        "offsets": integers(3, 0, 7, is_sorted=True),
        "count": 2,
    }
    return CallRecipe(valid | changes)


@pytest.fixture
def evidence():
    evidence = ContractEvidence([gather()])
    sound = [
        gather(table=floats(20, 4), ids=integers(7, 0, 19)),
        gather(table=floats(10, 8)),
        gather(table=floats(10, 1), count=1),
        gather(table=floats(10, 32), offsets=integers(9, 0, 7, is_sorted=True)),
        gather(ids=integers(14, 0, 9), weights=floats(14), offsets=integers(3, 0, 14, is_sorted=True)),
        gather(ids=integers(70, 0, 9), weights=floats(70), offsets=integers(3, 0, 70, is_sorted=True)),
    ]
    for call in sound:
        evidence.note_sound(call)
    return evidence


@pytest.mark.parametrize(
    ("changes", "oddity"),
    [
        ({"table": floats(40)}, "`table.dim()` is 1"),
        ({"weights": floats(6)}, "`ids.size(0)` is 7 and `weights.size(0)` is 6"),
        ({"ids": integers(7, -1, 9)}, "`ids` can hold -1"),
        ({"ids": integers(7, 0, 10)}, "`ids` can hold 10 and `table.size(0)` is 10"),
        ({"offsets": integers(3, 0, 7)}, "`offsets` is not in order"),
        ({"offsets": integers(3, 0, 8, is_sorted=True)}, "`offsets` can hold 8 and `ids.size(0)` is 7"),
        ({"weights": floats(0)}, "`weights` is empty"),
        ({"count": 0}, "`count` is 0"),
        ({"count": 11}, "`count` is 11 and `table.size(0)` is 10"),
    ],
)
def test_a_fault_that_breaks_a_relation_is_outside(evidence, changes, oddity):
    assert evidence.oddity(gather(**changes), is_faulty=True) == oddity
    assert evidence.oddity(gather(**changes), is_faulty=False) is None


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"table": floats(10, 4097)},
        {"table": floats(5000, 4)},
        {"table": floats(10, 4, dtype="float16", layout="transposed")},
        {"ids": integers(4097, 0, 9), "weights": floats(4097), "offsets": integers(3, 0, 4097, is_sorted=True)},
    ],
)
def test_a_fault_that_is_only_larger_or_in_another_layout_is_inside(evidence, changes):
    assert evidence.oddity(gather(**changes), is_faulty=True) is None


def test_many_large_faults_do_not_make_a_relation(evidence):
    for rows in range(100, 120):
        evidence.note_faulty(gather(table=floats(10, rows)))
    assert evidence.oddity(gather(table=floats(10, 100)), is_faulty=True) is None


def test_a_sound_call_refutes_a_relation(evidence):
    evidence.note_sound(gather(table=floats(10, 4, 2)))
    assert evidence.oddity(gather(table=floats(10, 4, 2, dtype="float16")), is_faulty=True) is None


def test_for_a_kernel_that_checks_nothing_sound_calls_do_not_refute_the_examples(evidence):
    for size in range(1, 7):
        evidence.note_sound(gather(weights=floats(size)))
    short_weights = gather(weights=floats(6, dtype="float16"))
    assert evidence.oddity(short_weights, is_faulty=True) is None
    for highest in (11, 12, 13):
        evidence.note_faulty(gather(ids=integers(7, 0, highest)))
    assert evidence.oddity(short_weights, is_faulty=True) == "`ids.size(0)` is 7 and `weights.size(0)` is 6"
    assert evidence.oddity(gather(table=floats(10, 4097, layout="transposed")), is_faulty=True) is None


def test_faults_in_another_dtype_do_not_make_smaller_calls_malformed():
    evidence = ContractEvidence([CallRecipe({"x": floats(5, 16)})])
    for rows in (1, 2, 3):
        evidence.note_sound(CallRecipe({"x": floats(rows, 16)}))
        evidence.note_faulty(CallRecipe({"x": floats(5, 16 + rows, dtype="float16")}))
    assert evidence.oddity(CallRecipe({"x": floats(1, 16)}), is_faulty=False) is None


def test_a_fault_on_an_empty_batch_alone_is_inside():
    def call(*shape):
        return CallRecipe({"x": floats(*shape), "level": 1})

    evidence = ContractEvidence([call(4, 6)])
    for rows in (1, 2, 3):
        evidence.note_sound(call(rows, 6))
        evidence.note_sound(call(rows, 1))
        evidence.note_faulty(call(0, 6 * rows))
    assert evidence.oddity(call(0, 6), is_faulty=True) is None


def test_a_fault_with_a_count_that_no_example_gives_is_outside():
    evidence = ContractEvidence([gather()], optional=["total", "bias"])
    assert evidence.oddity(gather(total=1), is_faulty=True) == "`total` is made up, as no example gives it"
    assert evidence.oddity(gather(total=1), is_faulty=False) is None
    assert evidence.oddity(gather(bias=floats(4)), is_faulty=True) is None


def test_a_fault_with_made_up_values_in_a_column_of_indices_is_outside():
    boxes = floats(3, 5, elements="boxes", highest_index=2)
    evidence = ContractEvidence([gather(boxes=boxes)])
    made_up = gather(boxes=refilled(boxes, "normal"))
    assert evidence.oddity(made_up, is_faulty=True).startswith("`boxes` holds made-up values")
    assert evidence.oddity(made_up, is_faulty=False) is None
    assert evidence.oddity(gather(boxes=boxes.shaped((300, 5))), is_faulty=True) is None


def test_a_fault_with_a_batch_too_small_for_a_column_of_indices_is_outside():
    def pool(batch_size):
        return CallRecipe({"boxes": floats(21, 5, elements="boxes", highest_index=2), "batch_size": batch_size})

    evidence = ContractEvidence([pool(3)])
    assert evidence.oddity(pool(2), is_faulty=True) == "`boxes` can hold 2 and `batch_size` is 2"
    assert evidence.oddity(pool(4), is_faulty=True) is None


def test_for_a_kernel_that_checks_nothing_a_guessed_tensor_is_outside():
    evidence = ContractEvidence([gather()], optional=["bias"])
    float_ids, with_bias = gather(ids=floats(7)), gather(bias=floats(4))
    assert evidence.oddity(float_ids, is_faulty=True) is None
    for highest in (11, 12, 13):
        evidence.note_faulty(gather(ids=integers(7, 0, highest)))
    assert evidence.oddity(float_ids, is_faulty=True) == "`ids` is float32, and int64 in the examples"
    assert evidence.oddity(with_bias, is_faulty=True) == "`bias` is made up, as no example gives it"
    assert evidence.oddity(with_bias, is_faulty=False) is None
    assert evidence.oddity(gather(table=floats(10, 4, dtype="float16")), is_faulty=True) is None


def shrunk(call, shows_defect):
    schema = parse_schema("demo::gather(Tensor table, Tensor ids, Tensor weights, Tensor offsets, int count) -> Tensor")
    return shrink(OperatorUnderTest(schema), call, Novelty([gather()]), shows_defect, 200).tensors()


def test_shrinking_undoes_the_changes_to_an_example_that_do_not_matter():
    call = gather(table=floats(10, 4, fill="nan"), weights=floats(7, fill="nan", dtype="float16"))
    tensors = shrunk(call, lambda call: call.tensors()["table"].fill == "nan")
    assert (tensors["table"].fill, tensors["weights"].fill, tensors["weights"].dtype) == ("nan", "normal", "float32")


def test_shrinking_keeps_the_ranks_dtypes_and_equal_sizes_of_the_examples():
    tensors = shrunk(gather(table=floats(10, 64, layout="transposed")), lambda call: call.tensors()["table"].size > 9)
    assert (len(tensors["table"].shape), tensors["ids"].dtype, tensors["offsets"].dtype) == (2, "int64", "int64")
    assert tensors["ids"].shape == tensors["weights"].shape and tensors["table"].size < 40


def test_a_permutation_stays_one_when_it_is_resized():
    assert integers(4, 0, 3, elements="[2, 0, 3, 1]", total=6).shaped((5,)).fill == "ramp"
    assert integers(4, 0, 3, elements="[3, 0, 3, 1]", total=7).shaped((5,)).elements is not None


def test_offsets_follow_the_dimension_that_they_divide():
    grown = [dimension.resized(gather(), 14) for dimension in candidate_dimensions(gather())]
    assert gather(ids=integers(14, 0, 9), weights=floats(14), offsets=integers(3, 0, 14, is_sorted=True)) in grown


def test_the_furthest_refusal_is_not_the_commonest():
    obstacles = Obstacles(Random(0))
    for size in range(1, 11):
        for dtype in ("float32", "int64", "bool"):
            obstacles.add(CallRecipe({"x": floats(*[size] * (size % 3), dtype=dtype)}), RaisedError("dtype"), (), 0)
        obstacles.add(CallRecipe({"x": floats(*[size] * (2 + size % 2), dtype="uint8")}), RaisedError("rank"), (), 0)
        obstacles.add(CallRecipe({"x": floats(size, dtype="uint8")}), RaisedError("header"), (), 0)
    assert obstacles.furthest() == "header"


@pytest.mark.parametrize(
    ("fake", "expected"),
    [
        ("torch._check(x.dim() == 2)", True),
        ("torch._check_value(False)", True),
        ("assert x.dim() == 2", True),
        ("raise TypeError('x must be half')", True),
        ("raise NotImplementedError", False),
        ("x.shape[1]", False),
        ("rows, columns = x.shape", False),
        ("{torch.half: 2}[x.dtype]", False),
        ("x.view(2, 2)", False),
        ("x.new_empty(3, 2) @ x.new_empty(3, 2)", False),
    ],
)
def test_only_a_check_is_a_deliberate_refusal(fake, expected):
    try:
        exec(fake, {"__name__": "library", "torch": torch, "x": torch.empty(3, device="meta")})
    except Exception as error:
        assert is_deliberate(error.with_traceback(error.__traceback__.tb_next)) == expected
    else:
        pytest.fail("it did not raise")
