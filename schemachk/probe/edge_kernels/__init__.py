"""Measures what ExecuTorch's kernels do with each dtype, rank and dim order, by comparing them with ATen.

`samples` lists the calls to try. `trials` turns each into a one-call program and ATen's answer, for many dtypes and
dim orders. `runner` runs the programs. Only `runner` needs ExecuTorch, so one set of trials can serve many releases.
"""
