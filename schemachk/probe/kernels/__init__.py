"""Runs kernels and says what they did. What is right or wrong is for `schemachk.conform` to decide.

A value within a call is named by a path: `x` or `xs[1]` for an argument, the empty text for the result, and `[0]` for
a part of the result.
"""
