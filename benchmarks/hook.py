"""Times the hook against one `import torch`, on a repository the size of FBGEMM.

usage: python benchmarks/hook.py [CHECKOUT CPP_FILE PYTHON_FILE KERNEL_FILE]

With no arguments it generates the repository: 1,700 files, 17 MB, 340 operators. A real checkout is not changed,
because the edits are staged in a temporary index and object store.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import (
    ENVIRONMENT,
    IMPORT_TORCH,
    ROUNDS,
    SCHEMACHK,
    Cost,
    first_and_second_run,
    print_header,
    print_row,
    run_once,
)

EDIT_NUMBERS = itertools.count()  # so that no edit is staged twice

CPP_FILLER = """
// Sums the rows of one bag.
template <typename T>
at::Tensor kernel_{0}(const at::Tensor& values, int64_t rows) {{
  TORCH_CHECK(values.dim() == 2, "values must have two dimensions");
  auto out = at::zeros({{rows, {0}}}, values.options());
  for (int64_t row = 0; row < rows; ++row) {{ out[row] += values[row % {0}]; }}
  return out;
}}
"""
PYTHON_FILLER = '''
def helper_{0}(values: torch.Tensor, rows: int = {0}) -> torch.Tensor:
    """Sums the rows of one bag, and pads the result to the width of the table."""
    out = values.new_zeros(rows, values.shape[1])
    for row in range(rows):
        out[row] += values[row % {0}]
    return out
'''


def filler(template, size, seed):
    """About `size` characters of code that declares no operator."""
    return "".join(template.format(seed * 1000 + number) for number in range(size // len(template)))


def cpp_file(number, namespace):
    """The first 80 files register four operators each."""
    includes = f'#include "ops.h"\n#include "h{number % 150}.h"\n'
    if number >= 80:
        return includes + filler(CPP_FILLER, 9_500, number)
    names = [f"op_{number}_{index}" for index in range(4)]
    arguments = f"Tensor x, Tensor? weights_{number}, int rows={number}"
    definitions = "".join(f'  m.def("{name}({arguments}, bool {name}_flag=False) -> Tensor");\n' for name in names)
    kernels = "".join(f'  DISPATCH("{name}", kernel);\n' for name in names)
    library = f"TORCH_LIBRARY_FRAGMENT({namespace}, m) {{\n{definitions}{kernels}}}\n"
    return includes + filler(CPP_FILLER, 17_000, number) + library


def python_file(number, namespace):
    """The first 20 files register one operator each."""
    if number >= 20:
        return "import torch\n" + filler(PYTHON_FILLER, 10_000, number)
    operator = f'\n@torch.library.custom_op("{namespace}::py_{number}", mutates_args=())\n'
    operator += "def op(x: torch.Tensor) -> None: ...\n"
    return "import torch\n" + filler(PYTHON_FILLER, 25_000, number) + operator


def generate(root, namespace="demo", commit=True):
    """Write the repository. Returns its folder, a C++ and a Python file that define operators, and a kernel file."""
    files = {"README.md": "", "include/ops.h": "#define DISPATCH(name, f) m.impl(name, torch::kCPU, f)\n"}
    for number in range(150):
        header = f'#pragma once\n#include "h{number // 2}.h"\n'
        files[f"include/h{number}.h"] = header + filler(CPP_FILLER, 8_000, number)
    for number in range(1_050):
        files[f"src/f{number}.cpp"] = cpp_file(number, namespace)
    for number in range(500):
        files[f"demo/m{number}.py"] = python_file(number, namespace)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    if commit:
        git(root, "init", "-q")
        git(root, "add", "-A")
        git(root, "-c", "user.name=b", "-c", "user.email=b@example.invalid", "commit", "-qm", "start")
        git(root, "gc", "-q")
    return root, "src/f1.cpp", "demo/m1.py", "src/f900.cpp"


def git(root, *words, input=None):
    run = subprocess.run(["git", *words], cwd=root, env=ENVIRONMENT, input=input, check=True, stdout=subprocess.PIPE)
    return run.stdout.decode().strip()


def stage(root, edits):
    git(root, "read-tree", "HEAD")
    for name, edit in edits.items():
        blob = git(root, "hash-object", "-w", "--stdin", input=edit((root / name).read_bytes()))
        git(root, "update-index", "--cacheinfo", f"100644,{blob},{name}")


def add_comment(data):
    return data + b"\n// note %d\n" % next(EDIT_NUMBERS)


def add_statement(data):
    return data + b"\nx = %d\n" % next(EDIT_NUMBERS)


def rename_argument(data):
    before, call, after = data.partition(b"m.def(")
    return before + call + after.replace(b"Tensor ", b"Tensor new%d_" % next(EDIT_NUMBERS), 1)


def time_hook(root, edits):
    """The median costs of a first run, of the same run again, of a run after another edit, and of `import torch`."""
    runs = []
    with first_and_second_run([*SCHEMACHK, "hook"]) as (first, later):
        for _ in range(ROUNDS):
            costs = [run_once(first, root), run_once(later, root)]
            stage(root, edits)
            runs.append([*costs, run_once(later, root), run_once(IMPORT_TORCH, root)])
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:]:
            root, cpp, python, kernel = Path(sys.argv[1]), *sys.argv[2:]
        else:
            root, cpp, python, kernel = generate(Path(folder, "project"))
        objects = (root / git(root, "rev-parse", "--git-path", "objects")).resolve()
        ENVIRONMENT.update(
            GIT_INDEX_FILE=f"{folder}/index", GIT_OBJECT_DIRECTORY=folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=str(objects)
        )
        jobs = {
            "A break in C++": {cpp: rename_argument},
            "That, and an edit to Python that defines operators": {cpp: rename_argument, python: add_statement},
            "An edit to a kernel": {kernel: add_comment},
            "An edit to the README": {"README.md": add_comment},
        }
        print_header("`import torch`")
        for job, edits in jobs.items():
            stage(root, edits)
            # Check that the hook sees the staged break, and nothing else.
            run_once([*SCHEMACHK, "hook"], root, statuses=[1 if cpp in edits else 0])
            first, second, edited, peer = time_hook(root, edits)
            print_row(f"{job}, first run", first, peer)
            print_row(f"{job}, second run", second, peer)
            print_row(f"{job}, after another edit", edited, peer)


if __name__ == "__main__":
    main()
