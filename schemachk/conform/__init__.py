"""Calls the kernels of an operator to find defects. `inputs/` makes the calls, and `run/` runs and checks them."""
