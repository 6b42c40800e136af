"""Times each job at its usual size and at ten times that size. A ratio of 10 or less means linear growth.

Each job is a function that writes its input to a folder and returns the arguments for schemachk.
"""

import json
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hook import generate
from timing import ROOT, SCHEMACHK, side_by_side


def diff_of_lists(folder, old, new):
    paths = [folder / "old.txt", folder / "new.txt"]
    for path, lines in zip(paths, (old, new), strict=True):
        path.write_text("\n".join(lines))
    return ["diff", *paths]


def many_schemas(folder, count):
    """One schema in ten changes."""
    old = [f"demo::op{n}(Tensor x, Tensor? w{n % 500}, int k={n % 100}) -> Tensor" for n in range(count)]
    return diff_of_lists(
        folder, old, [line if n % 10 else line.replace("int k", "float k") for n, line in enumerate(old)]
    )


def many_arguments(folder, count):
    """One argument in ten gets another default."""
    old, new = (", ".join(f"int a{n}={change if n % 10 == 0 else 0}" for n in range(count)) for change in (1, 2))
    return diff_of_lists(folder, [f"demo::op({old}) -> ()"], [f"demo::op({new}) -> ()"])


def large_tree(folder, copies):
    for number in range(copies):
        generate(folder / f"part{number}", namespace=f"demo{number}", commit=False)
    return ["lint", folder]


def large_graph(folder, count):
    with (
        zipfile.ZipFile(ROOT / "fixtures/models/net_2.9.pt2") as source,
        zipfile.ZipFile(folder / "m.pt2", "w") as copy,
    ):
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("models/model.json"):
                program = json.loads(content)
                nodes = program["graph_module"]["graph"]["nodes"]
                nodes[:] = [nodes[n % len(nodes)] for n in range(count)]
                content = json.dumps(program)
            copy.writestr(name, content)
    return ["check", folder / "m.pt2", "--runtime", "torch@2.13"]


JOBS = {
    "`diff` of 5,000 and 50,000 schemas": (many_schemas, 5_000),
    "`diff` of a schema with 100 and 1,000 arguments": (many_arguments, 100),
    "`lint` of a tree the size of FBGEMM, and ten of them": (large_tree, 1),
    "`check` of a graph of 10,000 and 100,000 nodes": (large_graph, 10_000),
}


def main():
    print("\n| Job | Usual | Ten times | Time | Memory |\n|---|---|---|---|---|")
    for job, (make, size) in JOBS.items():
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            # Written in a child process: if this one grew, the commands would inherit its peak memory.
            with ProcessPoolExecutor(1) as child:
                words = list(child.map(make, (Path(small), Path(large)), (size, size * 10)))
            usual, tenfold = side_by_side(*([*SCHEMACHK, *line, "--format", "json"] for line in words), rounds=3)
        cells = [f"{cost.seconds * 1000:,.0f} ms, {cost.megabytes:,.0f} MB" for cost in (usual, tenfold)]
        ratios = [f"{after / before:.1f}" for before, after in zip(usual, tenfold, strict=True)]
        print(f"| {job} | {' | '.join(cells + ratios)} |", flush=True)


if __name__ == "__main__":
    main()
