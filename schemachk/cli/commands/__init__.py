"""One module for each command, named after it.

Its docstring is the help: a summary line, then anything more. `configure(parser)` adds its arguments, and
`run(arguments)` returns an `Outcome`.
"""
