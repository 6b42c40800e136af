"""The only code that imports torch.

It runs under the user's interpreter, where schemachk need not be installed. So it uses only the standard library
of Python 3.8 and torch 1.9 or newer, imports its own modules relatively, and returns JSON values.
"""


class Refusal(Exception):
    """A failure that the user can act on. Its message is shown as it is."""


def describe_failure(error: BaseException) -> str:
    """Describe any exception in one line."""
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name == "torch":
        return "torch is not installed in this interpreter"
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
