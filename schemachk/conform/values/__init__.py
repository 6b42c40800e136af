"""Checks the values of an operator after its search has ended: `--reference`, `--save` and `--against`."""
