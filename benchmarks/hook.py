"""The hook beside one `import torch`, on a repository the size of FBGEMM.

usage: python benchmarks/hook.py [CHECKOUT CPP_FILE PYTHON_FILE KERNEL_FILE]

With no arguments it generates the repository: 1,700 files, 17 MB, 340 operators. A real checkout is left as it is,
since the edits are staged in an index and an object store of their own.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import ENVIRONMENT, IMPORT_TORCH, SCHEMACHK, print_header, print_row, run_once, side_by_side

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
    return "".join(template.format(seed * 1000 + number) for number in range(size // len(template)))


def generate(root, namespace="demo", commit=True):
    files = {"README.md": "", "include/ops.h": "#define DISPATCH(name, f) m.impl(name, torch::kCPU, f)\n"}
    for n in range(150):
        files[f"include/h{n}.h"] = f'#pragma once\n#include "h{n // 2}.h"\n' + filler(CPP_FILLER, 8_000, n)
    for n in range(1_050):
        names = [f"op_{n}_{k}" for k in range(4)] if n < 80 else []
        schemas = (
            f"{name}(Tensor x, Tensor? weights_{n}, int rows={n}, bool {name}_flag=False) -> Tensor" for name in names
        )
        blocks = "".join(f'  m.def("{schema}");\n' for schema in schemas)
        blocks += "".join(f'  DISPATCH("{name}", kernel);\n' for name in names)
        library = f"TORCH_LIBRARY_FRAGMENT({namespace}, m) {{\n{blocks}}}\n" * bool(names)
        head = f'#include "ops.h"\n#include "h{n % 150}.h"\n'
        files[f"src/f{n}.cpp"] = head + filler(CPP_FILLER, 17_000 if names else 9_500, n) + library
    for n in range(500):
        operator = f'\n@torch.library.custom_op("{namespace}::py_{n}", mutates_args=())\n'
        operator += "def op(x: torch.Tensor) -> None: ...\n"
        files[f"demo/m{n}.py"] = (
            "import torch\n" + filler(PYTHON_FILLER, 25_000 if n < 20 else 10_000, n) + operator * (n < 20)
        )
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
    return (
        subprocess.run(["git", *words], cwd=root, env=ENVIRONMENT, input=input, check=True, stdout=subprocess.PIPE)
        .stdout.decode()
        .strip()
    )


def stage(root, edits):
    git(root, "read-tree", "HEAD")
    for name, edit in edits.items():
        blob = git(root, "hash-object", "-w", "--stdin", input=edit((root / name).read_bytes()))
        git(root, "update-index", "--cacheinfo", f"100644,{blob},{name}")


def comment(data):
    return data + b"\n// a note\n"


def rename_argument(data):
    head, mark, rest = data.partition(b"m.def(")
    return head + mark + rest.replace(b"Tensor ", b"Tensor new_", 1)


def main():
    with tempfile.TemporaryDirectory() as folder:
        root, cpp, python, kernel = (
            (Path(sys.argv[1]), *sys.argv[2:]) if sys.argv[1:] else generate(Path(folder, "project"))
        )
        objects = (root / git(root, "rev-parse", "--git-path", "objects")).resolve()
        ENVIRONMENT.update(
            GIT_INDEX_FILE=f"{folder}/index", GIT_OBJECT_DIRECTORY=folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=str(objects)
        )
        jobs = {
            "A break in C++": {cpp: rename_argument},
            "That, and an edit to Python that defines operators": {
                cpp: rename_argument,
                python: lambda data: data + b"\nx = 1\n",
            },
            "An edit to a kernel": {kernel: comment},
            "An edit to the README": {"README.md": comment},
        }
        print_header("`import torch`")
        for job, edits in jobs.items():
            stage(root, edits)
            run_once([*SCHEMACHK, "hook"], root, statuses=[int(cpp in edits)])  # it does see the staged break
            print_row(job, *side_by_side([*SCHEMACHK, "hook"], IMPORT_TORCH, cwd=root))


if __name__ == "__main__":
    main()
