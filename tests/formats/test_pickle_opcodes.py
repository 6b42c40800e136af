"""The reader of pickle opcodes agrees with `pickletools`."""

import collections
import pickle
import pickletools

import pytest

from schemachk.containers import Damaged
from schemachk.containers.pickle_opcodes import opcodes

SHARED = [str(number) for number in range(300)]
VALUE = (
    None,
    True,
    False,
    (),
    (1,),
    (300, -70_000),
    (1 << 70, -(1 << 40), 0.5),
    "é\ud800",
    {1: [2]},
    SHARED,
    SHARED * 2,
)


@pytest.mark.parametrize("data", [pickle.dumps((VALUE, collections.OrderedDict(a=1, b=2)), 2), pickle.dumps(VALUE, 4)])
def test_same_opcodes_as_pickletools(data):
    expected = [
        (opcode.name, argument.replace(" ", ".") if opcode.name == "GLOBAL" else argument)
        for opcode, argument, _ in pickletools.genops(data)
    ]
    assert list(opcodes(data, "data.pkl")) == expected[:-1]


def test_every_cut_is_noticed():
    data = pickle.dumps((VALUE[:9], collections.OrderedDict()), 2)
    for length in range(len(data)):
        with pytest.raises(ValueError):
            list(opcodes(data[:length], "data.pkl"))


def test_an_opcode_that_torch_does_not_write():
    with pytest.raises(Damaged, match="opcode 0x49"):
        list(opcodes(pickle.dumps(1, 0), "data.pkl"))
