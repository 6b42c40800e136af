"""Runs kernels and says what they did. `schemachk.rules.kernels` decides what is right or wrong.

A value within a call is named by a path: `x` or `xs[1]` for an argument, the empty string for the result, and `[0]` for
a part of the result.
"""
