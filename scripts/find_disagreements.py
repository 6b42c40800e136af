"""Search for models on which `check` disagrees with really loading and running them.

    python scripts/find_disagreements.py --seeds 0:100 old/bin/python new/bin/python

The interpreters share out the seeds, and save the small model of each as .pt, .ptl and .pt2. Then every interpreter
loads and runs every file, each in a fresh process. The exit status is 1 if any verdict is wrong.

With --folder, models and results are kept. A later run adds to them, and one with no interpreter only compares again.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from generated_models.corpus import Corpus


def search(corpus, pythons, seeds):
    names = [corpus.add_runtime(python) for python in pythons]
    for index, (python, name) in enumerate(zip(pythons, names, strict=True)):
        corpus.save_models(python, name, seeds[index :: len(pythons)])
    for python, name in zip(pythons, names, strict=True):
        corpus.run_models(python, name)


def report(comparisons):
    """Prints one example of each kind of disagreement, and then the totals."""
    kinds = defaultdict(list)
    for each in comparisons:
        if each.outcome in ("wrong", "unknown"):
            error = re.sub(r"\d+", "N", each.error or "runs")[:70] if each.outcome == "wrong" else ""
            rules = sorted({getattr(finding, "rule", "unreadable") for finding in each.findings})
            kinds[each.outcome, each.path.suffix, each.verdict, error, " ".join(rules)].append(each)
    for _, cases in sorted(kinds.items()):
        first, runtimes = cases[0], " ".join(sorted({case.runtime for case in cases}))
        print(f"{len(cases)} times {first.verdict}, on {runtimes}, as in {first.path}")
        print(f"  torch: {f'fails at {first.stage}: {first.error[:300]}' if first.error else 'runs'}")
        for finding in first.findings[:3]:
            print(f"  check: {getattr(finding, 'operator', None) or ''} {finding.message[:200]}")
    totals = Counter(each.outcome for each in comparisons)
    print(
        f"{len(comparisons)} verdicts: {', '.join(f'{number} {outcome}' for outcome, number in totals.most_common())}"
    )


def seed_range(text):
    return range(*map(int, text.split(":")))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pythons", nargs="*", metavar="PYTHON", help="an interpreter that has torch")
    parser.add_argument("--seeds", type=seed_range, default=range(40), metavar="START:STOP", help="default: 0:40")
    parser.add_argument("--folder", help="where to keep the models and the results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        corpus = Corpus(Path(arguments.folder or temporary).absolute())
        search(corpus, arguments.pythons, arguments.seeds)
        comparisons = list(corpus.comparisons())
    report(comparisons)
    return 1 if any(each.outcome == "wrong" for each in comparisons) else 0


if __name__ == "__main__":
    sys.exit(main())
