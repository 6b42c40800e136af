"""Every rule of `diff`."""

from schemachk.rules.changes.aliasing import marks, views
from schemachk.rules.changes.arguments import argument_lists, each_argument
from schemachk.rules.changes.implementations import implementations
from schemachk.rules.changes.operators import fates
from schemachk.rules.changes.results import results
from schemachk.rules.changes.unresolved import losses

RULES = {
    rule.id: rule
    for register in (fates, losses, argument_lists, each_argument, results, marks, views, implementations)
    for rule in register.rules
}
