"""Saves and runs generated models under any release of torch, with a fresh fork of this process for each.

usage: python in_torch.py save|run < JOBS > RESULTS

Both hold one JSON value on each line. This file needs only Python 3.8 and torch, so any interpreter can run it.
"""

import importlib.util
import json
import os
import signal
import sys
import warnings
from contextlib import suppress

import torch

SECONDS_FOR_ONE_MODEL = 300


def sample():
    return torch.arange(8.0).reshape(2, 4) / 4 + torch.eye(2, 4)


def first_tensor(result):
    return (result[0] if isinstance(result, (tuple, list)) else result).flatten().tolist()


def build(recipe, folder):
    path = os.path.join(folder, f"m{recipe['seed']}.py")
    with open(path, "w", encoding="utf-8") as file:
        file.write(recipe["source"])
    spec = importlib.util.spec_from_file_location("shop", path)
    sys.modules["shop"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["shop"])
    torch.manual_seed(0)
    return sys.modules["shop"].Net().eval()


def quantized(model, how):
    if how == "none":
        return model
    tools = torch.quantization
    if how != "static":
        return tools.quantize_dynamic(model, dtype=torch.float16 if "float16" in how else torch.qint8)
    model.layer = tools.QuantWrapper(model.layer)
    model.layer.qconfig = tools.default_qconfig
    tools.prepare(model, inplace=True)(sample())
    return tools.convert(model.eval())


def save_jit(recipe, folder):
    """Yields the path of each file, with what the model gave before it was saved."""
    model = quantized(build(recipe, folder), recipe["quantization"])
    module = (
        torch.jit.script(model) if recipe["capture"] == "script" else torch.jit.trace(model, sample(), strict=False)
    )
    if recipe["pass"] == "optimize_for_mobile":
        module = importlib.import_module("torch.utils.mobile_optimizer").optimize_for_mobile(module)
    elif recipe["pass"] != "none":
        module = getattr(torch.jit, recipe["pass"])(module)
    expected = first_tensor(module(sample()))
    stem = os.path.join(folder, f"m{recipe['seed']}")
    extra = {"_extra_files": {"notes.json": "{}"}} if recipe["extra_files"] else {}
    module.save(f"{stem}.pt", **extra)
    yield f"{stem}.pt", expected

    form = recipe["lite_form"]
    has_flatbuffers = hasattr(torch._C, "_load_mobile_module_from_file")
    options = {"_use_flatbuffer": True} if form == "flatbuffer" and has_flatbuffers else {}
    module._save_for_lite_interpreter(f"{stem}.ptl", **extra, **options)
    if form.isdigit() and torch._C._backport_for_mobile(f"{stem}.ptl", f"{stem}.v{form}.ptl", int(form)):
        os.remove(f"{stem}.ptl")
        stem += f".v{form}"
    yield f"{stem}.ptl", expected


def save_export(recipe, folder):
    model = build(recipe, folder)
    inputs, options = (sample(), *sys.modules["shop"].examples()), {}
    if len(inputs) > 1 and torch.__version__ < "2.4":  # it would not save them
        return
    if len(inputs) == 1 and recipe["dynamic_shapes"] and hasattr(torch.export, "Dim"):
        options["dynamic_shapes"] = ({0: getattr(torch.export.Dim, "AUTO", None) or torch.export.Dim("rows")},)
    program = torch.export.export(model, inputs, **options)
    if recipe["decompose"] and hasattr(program, "run_decompositions"):
        program = program.run_decompositions()
    path = os.path.join(folder, f"m{recipe['seed']}.pt2")
    torch.export.save(program, path, extra_files={"notes.json": "{}"} if recipe["extra_files"] else None)
    yield path, first_tensor(program.module()(*inputs))


def save(job, report):
    for path, expected in {"jit": save_jit, "export": save_export}[job["kind"]](job["recipe"], job["folder"]):
        if not is_damaged_by_saving(path, job["recipe"]):
            report({"path": path, "expected": expected})


def is_damaged_by_saving(path, recipe):
    """Some of torch's writers drop the conjugate flag of a tensor. Nothing in such a file shows that it is wrong."""
    with open(path, "rb") as file:
        return ".conj()" in recipe["source"] and b"conj" not in file.read()


def run(job, report):
    path = job["path"]
    report({"stage": "load"})
    if path.endswith(".pt2"):
        program = torch.export.load(path)
        others = program.example_inputs[0][1:] if program.example_inputs else ()

        def model(x):
            return program.module()(x, *others)
    elif path.endswith(".ptl"):
        loaded = torch._C._load_for_lite_interpreter(path, None)

        def model(x):
            return loaded.forward((x,))
    else:
        model = torch.jit.load(path)
    report({"stage": "call"})
    result = torch.tensor(first_tensor(model(sample())))
    # The tolerance allows for another quantization engine.
    if not torch.allclose(result, torch.tensor(job["expected"]), rtol=0.05, atol=0.1, equal_nan=True):
        raise ValueError("the result is wrong")
    report({"stage": "done"})


def shortened(error):
    """TorchScript puts the cause after a long traceback."""
    text = str(error)
    return text if len(text) < 400 else f"{text[:120]} ... {text[-280:]}"


def in_fork(action, job):
    """Everything that `action` reported, and then its error or the signal that ended it."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(SECONDS_FOR_ONE_MODEL)

        def report(value):
            os.write(writing, json.dumps(value).encode() + b"\n")

        try:
            action(job, report)
        except BaseException as error:
            cause = error.__cause__ or error.__context__ or ""
            report({"error": " ".join(f"{type(error).__name__}: {shortened(error)} {shortened(cause)}".split())})
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        reports = [json.loads(line) for line in pipe]
    status = os.waitpid(child, 0)[1]
    return [*reports, {"error": f"signal {os.WTERMSIG(status)}"}] if os.WIFSIGNALED(status) else reports


def import_exporter():
    """Export takes seconds to import, which each fork would pay again."""
    with suppress(Exception):
        torch.export.export(torch.nn.ReLU(), (sample(),)).run_decompositions()
    import_export_loader()


def import_export_loader():
    """Only what every load imports. Anything more could register an operator that a fresh process lacks."""
    with suppress(ImportError):
        importlib.import_module("torch._export.serde.serialize")


def main(command):
    jobs = [json.loads(line) for line in sys.stdin]
    results = os.fdopen(os.dup(1), "w")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # threads do not survive a fork
    is_export_ready = False
    for job in jobs:
        if job["kind"] == "export" and not is_export_ready:
            (import_exporter if command == "save" else import_export_loader)()
            is_export_ready = True
        print(json.dumps(in_fork(save if command == "save" else run, job)), file=results, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
