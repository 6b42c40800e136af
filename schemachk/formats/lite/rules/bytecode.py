"""Rules about what the lite interpreter does with a function's stack and types."""

from __future__ import annotations

from collections.abc import Iterator

from schemachk.formats.lite.subjects import (
    UnbalancedStatement,
    UpgradedCall,
    UserType,
    unbalanced_statements,
    upgraded_calls,
    user_types,
)
from schemachk.rules.models.findings import SAVE_AGAIN, Problem, shortened
from schemachk.text import count, quoted


@upgraded_calls.rule("upgrader-arity", "error")
def upgrader_arity(call: UpgradedCall) -> Iterator[Problem]:
    """The model needs an upgrader, and does not pass it every argument.

    A file with an old operator version runs some operators through upgraders. In the lite interpreter these ignore the
    recorded count, so a call that left out a default underflows the stack, and can crash the process.

    Example:
        torch.linspace(0, 1) saved as bytecode 7 by torch 1.10, on any later release
    """
    arity = len(call.schema.arguments)
    if call.passed != arity:
        upgrader = f"torch runs this old call through an upgrader that takes exactly {arity}"
        message = f"the model passes {count(call.passed, 'argument')}, and {upgrader}"
        yield Problem(message, SAVE_AGAIN, call.schema.name, call.method, "call")


@unbalanced_statements.rule("stack-mismatch", "error")
def stack_mismatch(statement: UnbalancedStatement) -> Iterator[Problem]:
    """An operator takes or returns a different number of values than the model was saved for.

    Bytecode keeps values on a stack, so later steps get the wrong ones. They may raise, or silently go on.

    Example:
        A model saved when demo::sort returned one tensor, on a library where it returns two
    """
    names = statement.operators
    message = f"here {quoted(names, 'or')} takes or returns another number of values than the model was saved for"
    yield Problem(message, SAVE_AGAIN, names[0] if len(names) == 1 else None, statement.method, "call")


@user_types.rule("undefined-type", "error")
def undefined_type(used: UserType) -> Iterator[Problem]:
    """The model names a NamedTuple, class or Enum where the lite loader has no definition of it.

    Such a file saves without complaint, and no runtime loads it.

    Example:
        A method that returns Optional[Stats], or an attribute that is a List[Stats]
    """
    if used.name not in used.defined:
        shown = shortened(used.spelling)
        message = f"the type `{shown}` uses `{used.name}` where the lite loader has no definition of it"
        fix = "use a plain tuple or plain values in its place; no runtime loads this file"
        yield Problem(message, fix, method=used.method, fails_at="load")
