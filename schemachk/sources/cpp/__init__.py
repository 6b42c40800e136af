"""Reads operator declarations from C++, CUDA, HIP and Objective-C++, without a compiler.

`reader.py` is the entry point. It picks the files that can register operators, and takes each through these steps:

1. `lexer.py`, `conditionals.py` and `files.py` split the file into code and directives. `includes.py` finds headers.
2. `regions.py` cuts out the code that registers operators, and expands its macros with `macros.py`.
3. `calls.py` finds the `def` and `impl` calls in that code. `stray_defs.py` finds any `def` that this missed.
4. `recording.py` gives each call its namespace, and records a declaration, a kernel or a gap.

`unread_code.py` collects the code behind a gap, for its fingerprint, with the help of `outline.py` and `jinja.py`.
`inert_edits.py` lets the hook skip the scan.
"""
