"""Makes trials by hand, so that the rules of `conform` can be tested without torch."""

import json

from schemachk.domain.kernels.observations import FakeRaised, FakeReturned, InputTensor, RaisedError, Returned
from schemachk.domain.kernels.operator import OperatorUnderTest
from schemachk.domain.kernels.recipes import CallRecipe, TensorRecipe
from schemachk.domain.kernels.trial import Trial
from schemachk.domain.kernels.values import ListInfo, ScalarInfo, TensorInfo
from schemachk.rules.kernels.judge import find_defects
from schemachk.schema.parser import parse_schema

UNARY = "lib::op(Tensor x) -> Tensor"
# Its type is not an interned string, just as a string from JSON is not.
NONE = ScalarInfo(json.loads('"None"'))


def tensor(**changes):
    """A contiguous 2 by 3 tensor, with another storage than `X`."""
    return TensorInfo("float32", "cpu", (2, 3), (3, 1), storage=1000)._replace(**changes)


X = tensor(storage=2000)


def argument(before=X, after=None, is_written=False):
    return InputTensor(before, after or before, is_written)


def several(*values):
    """The results of an operator that returns a tuple or a list."""
    return {"": ListInfo(len(values)), **{f"[{index}]": value for index, value in enumerate(values)}}


def fake_raises(type, message=""):
    return FakeRaised(RaisedError(type, message))


def returned(results=None, *, fake=None, inputs=None, **references):
    """`results` and `fake` are one value, or values by path. By default the fake kernel agrees with the real one."""
    inputs = {"x": argument()} if inputs is None else inputs
    results = _by_path(results or tensor())
    if fake is None or isinstance(fake, dict | TensorInfo | ScalarInfo):
        fake = FakeReturned({}, _by_path(fake or results))
    return Returned(inputs, results, fake, references)


def trial(seen, schema=UNARY, *, device="cpu", arguments=None, **operator):
    call = CallRecipe(arguments or {"x": TensorRecipe((2, 3))})
    operator.setdefault("keys", ("Meta",))
    return Trial(OperatorUnderTest(parse_schema(schema), **operator), call, call.arguments, device, seen)


def defects(*args, judge=find_defects, **kwargs):
    """The rule and the defect for everything that is found in `trial(...)`."""
    found = list(judge(trial(*args, **kwargs)))
    for _, defect in found:
        compile(defect.script, "repro", "exec")
        assert defect.fix
    return found


def messages(*args, **kwargs):
    return [(rule.id, defect.message) for rule, defect in defects(*args, **kwargs)]


def rule_ids(*args, **kwargs):
    return [rule.id for rule, _ in defects(*args, **kwargs)]


def only_defect(*args, **kwargs):
    ((_, defect),) = defects(*args, **kwargs)
    return defect


def _by_path(results):
    return results if isinstance(results, dict) else {"": results}
