"""Checks that nothing of one call reaches the next."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.domain.kernels.observations import AfterOtherCall, Returned, Updated
from schemachk.domain.kernels.recipe_source import describe_arguments, source_items
from schemachk.domain.kernels.trial import Trial
from schemachk.rules.kernels.defect import Defect
from schemachk.rules.kernels.differences import assert_close, describe_difference
from schemachk.rules.kernels.rule_sets import CALLS, LATER_CALLS
from schemachk.rules.kernels.scripts import CALL_KERNEL, describe_path, expression

_AFTER_UPDATE = """\
args = inputs()
op(**args)
for tensor, new in zip(tree_leaves(args), tree_leaves(inputs(seed={seed}))):
    if isinstance(tensor, torch.Tensor):
        tensor.copy_(new * 0.5 + 0.125 if new.is_floating_point() or new.is_complex() else new)
other_args = tree_map_only(torch.Tensor, torch.clone, args)
torch.manual_seed(0)
result = op(**args)
torch.manual_seed(0)
other = op(**other_args)
"""
_AFTER_OTHER_CALL = """\
def output():
    args = inputs()
    result = op(**args)
    return {output}

torch.set_num_threads(1)
with tempfile.TemporaryFile() as file:
    if os.fork() == 0:  # a process in which it is the first call
        torch.save(output().clone(), file)
        file.flush()
        os._exit(0)
    os.wait()
    file.seek(0)
    alone = torch.load(file)
torch.manual_seed({seed})
device = "cpu"
op(**{{{earlier}}})
torch.testing.assert_close(output(), alone, equal_nan=True)
"""


@CALLS.rule("state-kept", "error")
def state_kept(trial: Trial[Returned]) -> Iterator[Defect]:
    """The kernel keeps a result or a cache between calls, and a later call shows it.

    Two results may share memory, a cached copy of an argument may outlive a change to that argument, or the key of a
    cache may leave something out. A cache that never changes a result is not reported.

    Example:
        The kernel packs `weight` once for each address, and the optimizer then updates the weight in place.
    """
    for path in () if trial.call.has_objects else trial.seen.memory.kept:
        message = f"{describe_path(path)} is in memory that the next call returns again"
        first, second = expression(path), expression(path, result="other")
        check = f"other = op(**inputs())\nassert {first}.data_ptr() != {second}.data_ptr()\n"
        yield Defect(message, "return a new tensor from each call", CALL_KERNEL + check, kind="result")


@LATER_CALLS.also(state_kept)
def _depends_on_earlier_call(trial: Trial[Updated | AfterOtherCall]) -> Iterator[Defect]:
    seen = trial.seen
    if isinstance(seen, Updated):
        for found in seen.differences:
            message = f"after the arguments were changed in place, {describe_difference(found, 'a copy of them')}"
            fix = "do not keep values from an argument, or drop them when its `_version` changes"
            script = _AFTER_UPDATE.format(seed=trial.call.seed + 1) + assert_close(found)
            yield Defect(message, fix, script, kind="argument")
        return
    earlier = ", ".join(source_items(seen.arguments, trial.device))
    script = _AFTER_OTHER_CALL.format(output=expression(seen.path), seed=seen.seed, earlier=earlier)
    message = f"{describe_path(seen.path)} is different after a call with ({describe_arguments(seen.arguments)})"
    fix = (
        "put all that a cached value depends on in its key; if the operator is random, tag it `nondeterministic_seeded`"
    )
    yield Defect(message, fix, script, kind="history")
