"""Times `lint` of installed torch as a source tree, against one `import torch`.

usage: python benchmarks/lint.py [FOLDER]

torch 2.13 has 11,000 files of Python and C++, of which 600 use `torch.ops`.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

from timing import IMPORT_TORCH, SCHEMACHK, first_and_second_run, print_header, print_row, side_by_side


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else find_spec("torch").submodule_search_locations[0]).resolve()
    with first_and_second_run([*SCHEMACHK, "lint", folder]) as commands:
        first, second, peer = side_by_side(*commands, IMPORT_TORCH, rounds=3)
    print_header("`import torch`")
    print_row(f"`lint` of {folder.name}, first run", first, peer)
    print_row(f"`lint` of {folder.name}, second run", second, peer)


if __name__ == "__main__":
    main()
