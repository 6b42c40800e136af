"""Turns a SOURCE, as the user typed it, into operators or a runtime.

`parse.py` decides once what the text means, and returns one of the types of `source.py`. `load.py` gives each type to
its reader. `workspace.py` has what the scans of one run share.
"""
