"""Runs `conform` as a user does, and the scripts of its findings."""

import json
import os
import subprocess
import sys

from tests.support import FIXTURES, ROOT, Result

KERNELS = FIXTURES / "kernels"
COMMAND = [sys.executable, "-m", "schemachk", "conform"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}

# Importing torch is most of a script's time, so each runs in a fork of a process that has done that.
_FORKING = """
import json, os, resource, sys, traceback
import torch, torch._dynamo
torch.set_num_threads(1)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for script in json.load(sys.stdin):
    if os.fork() == 0:
        report = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        try:
            exec(script, {"__name__": "__main__"})
        except Exception as error:
            line = traceback.extract_tb(error.__traceback__)[1].lineno
            print(json.dumps([type(error).__name__, line]), file=report, flush=True)
        os._exit(0)
    print(json.dumps(os.waitstatus_to_exitcode(os.wait()[1])), flush=True)
"""


def conform(*words, cwd=None, **environment):
    command = [*COMMAND, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | environment, capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


class Report:
    def __init__(self, *words, **options):
        result = conform(*words, "--format", "json", **options)
        assert result.err == ""
        self.status = result.status
        self.document = result.json
        self.findings = self.document["findings"]
        self.operators = {operator["name"]: operator for operator in self.document["operators"]}

    def rules(self, operator):
        """The rules of its errors and warnings."""
        assert operator in self.operators
        return {f["rule"] for f in self.findings if f["operator"] == operator and f["severity"] != "info"}

    def finding(self, operator, rule):
        (found,) = (f for f in self.findings if (f["operator"], f["rule"]) == (operator, rule))
        return found


def endings(scripts):
    """For each script: None if it passes, the name and line of what it raises, or the status with which it dies."""
    done = subprocess.run(
        [sys.executable, "-c", _FORKING], input=json.dumps(scripts), env=ENVIRONMENT, capture_output=True, text=True
    )
    found, raised = [], None
    for row in map(json.loads, done.stdout.splitlines()):
        if isinstance(row, list):
            raised = tuple(row)
        else:
            found.append(raised or row or None)
            raised = None
    assert len(found) == len(scripts), done.stderr
    return found


def assert_scripts_fail(findings):
    """Each must fail because of the defect, and not while it loads the library."""
    for finding, ending in zip(findings, endings([finding["repro"] for finding in findings]), strict=True):
        assert ending is not None, finding["repro"]
        if isinstance(ending, tuple):
            start = finding["repro"][: finding["repro"].index("def inputs")].count("\n")
            assert ending[1] > start and ending[0] not in ("NameError", "KeyError"), (ending, finding["repro"])
