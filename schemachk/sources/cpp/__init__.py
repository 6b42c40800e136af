"""Reads operator declarations from C++, CUDA, HIP and Objective-C++, without a compiler.

`reader.py` is the entry point. It picks the files that can register operators, and takes each through these steps:

1. `lexer.py`, `conditionals.py` and `files.py` split the file into code and directives. `includes.py` finds headers.
2. `regions.py` cuts out the code that registers operators, and expands its macros with `macros.py`.
3. `calls.py` finds the `def` and `impl` calls in that code. `stray_defs.py` finds any `def` that this missed.
4. `recording.py` gives each call its namespace, and records a declaration, a kernel or a gap.

The function that a call is given is looked up only on demand, by `signatures.py`. For that, `outline.py` lists the
declarations of a file, `units.py` joins those of its headers, `declarators.py` parses one, `names.py` finds what a
name means, and `torch_types.py` gives the schema type of a C++ type.

`extensions.py` tells which extension a file is compiled into, with the help of `setup_script.py` and `setup_values.py`.
`unread_code.py` collects the code behind a gap, for its fingerprint, with the help of `outline.py` and `jinja.py`.
`unit_calls.py` and `all_signatures.py` keep the calls and signatures of each file in the cache.
`inert_edits.py` lets the hook skip the scan.
"""
