"""Times `diff` of two full registries against torch, and parsing one against torchgen."""

import sys
import tempfile
from pathlib import Path

from timing import SCHEMACHK, inner_seconds, print_header, print_row, side_by_side

from schemachk.runtimes.releases import load_release

TORCH_DIFF = """
import sys, torch

def read(path):
    schemas = {}
    for line in open(path):
        try:
            schema = torch._C.parse_schema(line)
        except RuntimeError:
            continue
        schemas[schema.name, schema.overload_name] = schema
    return schemas

old, new = map(read, sys.argv[1:])
print([name for name in old if name not in new or not new[name].is_backward_compatible_with(old[name])])
"""

# Each prints the seconds that parsing took, after its imports. torchgen's parser refuses a tenth of the schemas.
PARSE = """
import sys, time
{}
lines = open(sys.argv[1]).read().splitlines()
start = time.perf_counter()
for line in lines:
    try:
        parse(line)
    except Exception:
        pass
print(time.perf_counter() - start)
"""
OUR_PARSER = "from schemachk import parse_schema as parse"
TORCHGEN_PARSER = "from torchgen.model import FunctionSchema as S; parse = lambda line: S.parse(line.split('::', 1)[1])"


def registry(folder, version, prefix=""):
    """Write the schemas of a release to a file. With a prefix, none of them equals a schema that schemachk bundles."""
    path = Path(folder, f"{prefix}{version}.txt")
    path.write_text("".join(f"{prefix}{operator.text}\n" for operator in load_release("torch", version).operators))
    return path


def main():
    print_header("torch")
    with tempfile.TemporaryDirectory() as folder:
        lists = [registry(folder, version) for version in ("2.5", "2.13")]
        not_bundled = [registry(folder, version, "my_") for version in ("2.5", "2.13")]
        jobs = {
            "`diff` of two full registries, as JSON": [*lists, "--format", "json"],
            "The same, as text": lists,
            "The same, as JSON, in namespaces that are not bundled": [*not_bundled, "--format", "json"],
            "`diff torch@2.5 torch@2.13`, with kernels, as JSON": ["torch@2.5", "torch@2.13", "--format", "json"],
        }
        commands = [[*SCHEMACHK, "diff", *words] for words in jobs.values()]
        peer, *costs = side_by_side([sys.executable, "-c", TORCH_DIFF, *lists], *commands, cwd=folder)
        for job, cost in zip(jobs, costs, strict=True):
            print_row(job, cost, peer)
        parsers = [[sys.executable, "-c", PARSE.format(parser), lists[1]] for parser in (OUR_PARSER, TORCHGEN_PARSER)]
        print_row("Parsing torch 2.13's schemas in process, beside torchgen", *inner_seconds(*parsers))


if __name__ == "__main__":
    main()
