"""The values that `conform` and its rules share: operators, calls, and what was observed of a call.

A path names one value in a call: `x` or `xs[1]` is an argument, the empty string is the result, and `[0]` is a part
of the result.
"""
