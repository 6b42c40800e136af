"""The rule about a Python function that torch refuses to make an operator from."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.rules.lint.rule_sets import LintProblem, TargetedFunction, function_rules


@function_rules.rule("custom-op-refused", "error")
def custom_op_refused(subject: TargetedFunction) -> Iterator[LintProblem]:
    """The target release refuses a `custom_op`, a `triton_op` or a function that it is to infer a schema from.

    Importing the module raises. The causes are a wrong `mutates_args`, a missing or unsupported annotation or default,
    and a keyword-only tensor. Releases differ: `list[int]` raises up to torch 2.6, where `typing.List[int]` works.

    Example:
        @torch.library.custom_op("demo::fill", mutates_args=("output",))
        def fill(x: Tensor, out: Tensor) -> None: ...
    """
    operator, target = subject.operator, subject.target
    refused = [each for each in operator.features if each.feature in target.refused]
    if operator.is_guarded:  # the guard may keep this release away, but it cannot help if no release accepts it
        refused = [each for each in refused if each.feature in subject.always_refused]
    # Under `from __future__ import annotations`, every annotation has the same fault. One finding is enough.
    for advice in dict.fromkeys(each.advice for each in refused):
        first, *others = dict.fromkeys(each.description for each in refused if each.advice == advice)
        feature = next(each for each in refused if each.description == first)
        more = f", and {len(others)} more like it" if others else ""
        detail = f"{feature.feature}: {feature.subject}" if feature.subject else feature.feature
        who = "torch" if feature.feature in subject.always_refused else target.name
        yield LintProblem(f"{who} refuses {first}{more}", advice, detail)
