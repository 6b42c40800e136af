import sys

from schemachk.cli.main import program

sys.exit(program())
