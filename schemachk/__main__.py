"""`python -m schemachk`."""

import os
import sys

# `-m` puts the current folder first on the path. A file there, such as `json.py`, must not replace a module of ours.
if os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], os.curdir):
    del sys.path[0]

from schemachk.cli.main import program

sys.exit(program())
