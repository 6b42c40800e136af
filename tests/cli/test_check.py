"""`check` and `inspect`."""

import io
import os
import re
import subprocess
import sys
import zipfile

import pytest
import torch

from schemachk import is_compatible
from schemachk.runtimes.releases import bundled_sources
from tests.saving import LITE, MODELS
from tests.support import FIXTURES, ROOT

GOOD, BAD = LITE / "control_flow_v8.ptl", LITE / "dead_branch_v9.ptl"
UNMEASURED = FIXTURES / "edge" / "sum_rank_7.pte"


def verdicts(result):
    return [(row["model"].replace("\\", "/").rpartition("/")[2], row["verdict"]) for row in result.json["results"]]


@pytest.fixture
def folder(write):
    weights = io.BytesIO()
    torch.save({}, weights)
    write("zoo/weights.pt", weights.getvalue())
    write("zoo/README.md", "not a model")
    write("zoo/.cache/hidden.ptl", b"")
    write("zoo/deeper/no suffix", BAD.read_bytes())
    return write("zoo/größe.pt2", (MODELS / "net_2.1.pt2").read_bytes()).parent


def test_json_has_a_result_for_each_model_and_runtime(cli):
    result = cli("check", GOOD, BAD, "--runtime", "torch@2.1", "--runtime", "torch@2.5.1", "--format", "json")
    assert [(row["model"], row["runtime"], row["verdict"]) for row in result.json["results"]] == [
        (str(GOOD), "torch@2.1", "compatible"),
        (str(GOOD), "torch@2.5.1", "compatible"),
        (str(BAD), "torch@2.1", "incompatible"),
        (str(BAD), "torch@2.5.1", "compatible"),
    ]
    (finding,) = result.json["results"][2]["findings"]
    assert {"rule": "missing-operator", "severity": "error", "operator": "aten::rms_norm"}.items() <= finding.items()
    assert result.status == 1


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ([GOOD, "--runtime", "torch@2.1"], 0),
        ([BAD, "--runtime", "torch@2.1", "--exit-zero"], 0),
        ([BAD], 0),
        ([MODELS / "no_kernel.pte"], 1),
        ([UNMEASURED, "--runtime", "executorch@1.4"], 3),
        ([UNMEASURED, "--runtime", "executorch@1.4", "--fail-on", "warning"], 1),
    ],
)
def test_exit_status(cli, words, status):
    assert cli("check", *words).status == status


def test_each_model_meets_the_releases_of_its_own_package(cli):
    results = cli("check", GOOD, MODELS / "add.pte", "--format", "json").json["results"]
    assert [row["runtime"] for row in results] == [*bundled_sources("torch"), *bundled_sources("executorch")]


def test_text_says_what_fails_when_and_what_to_do(cli):
    lines = cli("check", LITE / "two_methods.ptl", "--runtime", "torch@2.0").out.splitlines()
    assert lines[0].endswith("two_methods.ptl on torch@2.0: incompatible")
    assert lines[1].startswith("  error too-many-args aten::scaled_dot_product_attention: the model passes 7 arguments")
    assert lines[2] == "    fails: only when `attend` is called"
    assert lines[3].startswith("    fix: ")
    assert lines[-1] == "1 model checked on 1 runtime: 1 incompatible"


def test_folder_is_searched_by_content(cli, folder):
    result = cli("check", folder, "--runtime", "torch@2.1", "--format", "json")
    assert verdicts(result) == [("größe.pt2", "compatible"), ("no suffix", "incompatible")]
    assert (result.status, result.json["skipped"]) == (1, [str(folder / ".cache"), str(folder / "weights.pt")])


def test_models_in_a_folder_get_the_results_that_each_gets_alone(cli, write):
    # The two programs call the same operator, and only their dtypes decide whether it runs.
    for name, dtype in [("a", "float32"), ("b", "float64"), ("c", "float32"), ("d", "float64")]:
        zoo = write(f"zoo/{name}.pte", (FIXTURES / "edge" / f"log_softmax_{dtype}.pte").read_bytes()).parent

    def results(path):
        return cli("check", path, "--runtime", "executorch@1.4", "--format", "json").json["results"]

    together = results(zoo)
    assert [row["verdict"] for row in together] == ["compatible", "incompatible"] * 2
    assert together == [row for model in sorted(zoo.iterdir()) for row in results(model)]


def test_damaged_file_is_reported_and_the_rest_are_judged(cli, folder, write):
    write("zoo/cut.ptl", GOOD.read_bytes()[:500])
    write("zoo/empty.pte", b"")
    result = cli("check", folder, "--runtime", "torch@2.1", "--format", "json")
    assert verdicts(result)[:3] == [("cut.ptl", "unknown"), ("empty.pte", "unknown"), ("größe.pt2", "compatible")]
    assert (result.status, result.err.count("\n")) == (2, 2)


def test_jobs_that_cannot_be_done(cli, write, tmp_path):
    assert "no such file" in cli("check", tmp_path / "absent.ptl").refusal()
    assert "holds no models" in cli("check", write("notes/a.txt", "text").parent).refusal()
    assert "is damaged" in cli("inspect", write("cut.ptl", GOOD.read_bytes()[:500])).refusal()
    assert "not a bundled release" in cli("check", GOOD, "--runtime", "executorch@0.0").refusal()
    assert "has no operators" in cli("check", GOOD, "--runtime", write("none.txt", "# none\n")).refusal()


def test_allow_list_decides_the_verdict(cli, write):
    config = write("schemachk.toml", '[[allow]]\noperator = "aten::rms_norm"\nreason = "patched in"\n')
    result = cli("check", BAD, "--runtime", "torch@2.1", "--config", config, "--format", "json")
    assert (result.status, verdicts(result), len(result.json["allowed"])) == (0, [(BAD.name, "compatible")], 1)


@pytest.mark.parametrize("format", ["sarif", "github", "junit", "markdown"])
def test_reports_for_ci_name_the_model_and_the_cause(cli, format):
    report = cli("check", BAD, "--runtime", "torch@2.1", "--format", format).out.replace("\\", "")
    assert BAD.name in report and "aten::rms_norm" in report


def test_inspect(cli):
    files = [LITE / "add_out_v7.ptl", LITE / "padding_v5.ptl", MODELS / "branch_2.13.pt2", MODELS / "add.pte"]
    lite, old, exported, program = cli("inspect", *files, "--format", "json").json["models"]
    assert (lite["file"], lite["format"], lite["bytecode_version"], lite["delegates"]) == (
        str(files[0]),
        "lite-zip",
        7,
        [],
    )
    assert {"name": "aten::add.out", "num_args": 3} in lite["operators"]
    assert old["operators"] == [{"name": "aten::pad_sequence", "num_args": None}]
    assert (exported["higher_order"], exported["versions"]["schema"]) == (["cond"], 8)
    assert (program["methods"], program["operators"]) == (["forward"], [{"name": "aten::add.out", "num_args": 5}])
    assert "aten::add.out  3 arguments" in cli("inspect", files[0]).out


def test_json_run_imports_no_torch_rich_or_yaml():
    models = [str(path) for path in (GOOD, MODELS / "net.pt", MODELS / "net_2.13.pt2", MODELS / "net.pte")]
    code = f"""if True:
        import sys
        from schemachk.cli.main import main
        assert main(["check", *{models!r}, "--format", "json"]) == 0
        assert not {{"torch", "rich", "yaml", "execnet"}} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, capture_output=True)


def test_a_run_imports_only_the_formats_that_it_meets():
    code = f"""if True:
        import sys
        from schemachk.cli.main import main
        assert main(["check", {str(MODELS / "net.pte")!r}, "--format", "json"]) == 0
        print(*sys.modules, file=sys.stderr)
    """
    modules = subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, capture_output=True, text=True).stderr
    assert set(re.findall(r"schemachk\.formats\.(\w+)\.(?:reader|requirements|check|rules)", modules)) == {"executorch"}
    assert set(re.findall(r"schemachk\.rules\.(\w+)", modules)) == {"models"}


def test_linked_folders_are_followed_once(cli, write, tmp_path):
    write("store/bad.ptl", BAD.read_bytes())
    models = write("models/v1/good.ptl", GOOD.read_bytes()).parent.parent
    for link, target in {"models/latest": "v1", "models/v2": "../store", "store/loop": "../models"}.items():
        (tmp_path / link).symlink_to(target)
    result = cli("check", models, "--runtime", "torch@2.1", "--format", "json")
    assert [row["model"] for row in result.json["results"]] == [str(models / "v1/good.ptl"), str(models / "v2/bad.ptl")]
    assert (result.status, result.json["skipped"]) == (1, [str(models / "latest"), str(models / "v2/loop")])
    assert len(cli("inspect", models, "--format", "json").json["models"]) == 2


def test_whatever_could_be_a_model_is_listed(cli, write):
    models = write("models/good.ptl", GOOD.read_bytes()).parent
    for quiet in ("README.md", ".gitignore", "._good.ptl", ".git/HEAD"):
        write(f"models/{quiet}", "text")
    write("models/.old.ptl", GOOD.read_bytes())
    write("models/pointer.bin", "version https://git-lfs.github.com/spec/v1\n")
    write("models/runner", b"\x7fELF")
    write("models/x.whl", b"")
    with zipfile.ZipFile(models / "upload.zip", "w") as archive:
        archive.write(GOOD, "model.ptl")
    (models / "gone").symlink_to("absent")
    (models / "itself").symlink_to("itself")
    os.mkfifo(models / "pipe.pt")
    result = cli("check", models, "--runtime", "torch@2.1")
    skipped = re.findall(rf"(?m)^skipped: {re.escape(str(models))}/(\S+) ", result.out)
    assert skipped == [".old.ptl", "gone", "itself", "pipe.pt", "pointer.bin", "runner", "upload.zip", "x.whl"]
    assert result.status == 0 and "gone is a broken link" in result.out

    (models / "gone.pt").symlink_to("absent")
    assert cli("check", models, "--runtime", "torch@2.1").status == 2


ACCEPTING = {
    "lowered": 'rules = {{ {} = "info" }}',
    "off": 'rules = {{ {} = "off" }}',
    "allowed": '[[allow]]\noperator = "*"\nrule = "{}"\nreason = "patched in"',
}


@pytest.mark.parametrize("how", ACCEPTING)
@pytest.mark.parametrize(
    ("model", "source", "rule", "status", "what"),
    [
        (BAD, "torch@2.1", "missing-operator", "failure accepted", "1 failure"),
        (UNMEASURED, "executorch@1.4", "kernel-not-measured", "unknown accepted", "1 undecided finding"),
    ],
)
def test_what_was_accepted_is_never_called_compatible(cli, write, how, model, source, rule, status, what):
    words = ["check", model, "--runtime", source, "--config", write("schemachk.toml", ACCEPTING[how].format(rule))]
    result = cli(*words, "--format", "json")
    assert (result.status, verdicts(result)) == (0, [(model.name, "compatible")])
    text = cli(*words).out
    assert f"on {source}: {status}\n" in text and f"1 runtime: 1 {status}\n" in text
    for format in ("text", "markdown", "github", "sarif", "junit"):
        report = cli(*words, "--format", format).out
        assert f"the configuration accepted {what} ({rule})" in report and ": compatible" not in report
        assert "1 compatible" not in report


def test_failure_lowered_to_a_warning(cli, write):
    config = write("schemachk.toml", 'rules = { missing-operator = "warning" }')
    result = cli("check", BAD, "--runtime", "torch@2.1", "--config", config)
    assert result.status == 3 and "on torch@2.1: unknown with a failure accepted\n" in result.out


def test_note_that_is_turned_off_leaves_a_model_compatible(cli, write):
    config = write("schemachk.toml", 'rules = { delegate-unchecked = "off" }')
    text = cli("check", MODELS / "net_xnnpack.pte", "--runtime", "executorch@1.4", "--config", config).out
    assert ": compatible\n" in text and "accepted" not in text


@pytest.mark.parametrize("how", ACCEPTING)
def test_accepted_failure_is_not_among_the_releases_that_run_a_model(cli, write, how):
    config = write("schemachk.toml", ACCEPTING[how].format("missing-operator"))
    lines = cli("check", BAD, "--config", config).out.splitlines()
    assert lines[0] == cli("check", BAD).out.splitlines()[0]
    accepted = lines.index("  failure accepted on 1.13 to 2.3")
    assert lines[accepted + 1] == "    1.13: missing-operator aten::rms_norm: this operator is missing"
    nowhere = cli("check", MODELS / "no_kernel.pte", "--config", config)
    assert nowhere.status == 0 and ": failure accepted on executorch " in nowhere.out
    assert "runs on" not in nowhere.out and "compatible" not in nowhere.out


def test_models_that_differ_only_in_their_weights_are_checked_once(cli, tmp_path, monkeypatch):
    for name, device in {"a.pt": "cpu", "b.pt": "meta", "c.pt": "cpu"}.items():
        torch.jit.script(torch.nn.Linear(2, 2, device=device)).save(tmp_path / name)
    checked = []

    def counting(runtime, model, *others, **options):
        checked.append(os.path.basename(model.file))
        return is_compatible(runtime, model, *others, **options)

    monkeypatch.setattr("schemachk.api.models.is_compatible", counting)
    result = cli("check", tmp_path, "--runtime", "torch@1.10", "--format", "json")
    assert checked == ["a.pt", "b.pt"]
    alone = [
        cli("check", row["model"], "--runtime", "torch@1.10", "--format", "json") for row in result.json["results"]
    ]
    assert result.json["results"] == [each.json["results"][0] for each in alone]
    assert alone[0].json["results"][0]["findings"] != alone[1].json["results"][0]["findings"]
