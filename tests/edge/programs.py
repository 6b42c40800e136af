"""The programs of `fixtures/edge`, and ways to make variants of them."""

import shutil

from tests.editing import replaced
from tests.saving import judged
from tests.support import FIXTURES

EDGE = FIXTURES / "edge"
CUSTOM_MUL = "mine::mul.out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)"


def checked(name, on="executorch@1.4"):
    return judged(EDGE / f"{name}.pte", on)


def with_custom_mul(path):
    """The result for a program whose `aten::mul.out` is replaced by a custom operator."""
    return judged(replaced(path.read_bytes(), b"aten::mul", b"mine::mul"), "executorch@1.4", adding=[CUSTOM_MUL])


def beside(folder, program="external", data=None):
    """A copy of a program in `folder`, with the .ptd file of the fixture `data`."""
    if data:
        shutil.copy(EDGE / data / "weights.ptd", folder)
    return shutil.copy(EDGE / program / "model.pte", folder)
