"""Every rule of `lint`."""

from schemachk.rules.lint.definitions import definitions
from schemachk.rules.lint.refusals import mistakes, refusals
from schemachk.rules.lint.signatures import signatures

RULES = {rule.id: rule for register in (mistakes, refusals, signatures, definitions) for rule in register.rules}
