import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemachk import Error, ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from tests.saving import LITE, MODELS, as_lite, causes, library, runtime, script
from tests.support import ROOT

BAD = LITE / "dead_branch_v9.ptl"


def test_client_describes_itself_with_its_own_operators():
    with library("client::twice(Tensor x) -> Tensor", lambda x: x * 2):
        data = as_lite(script("def forward(self, x):\n    return torch.ops.client.twice(x)\n"))
        payload = RuntimeCompatibilityInfo.get().to_json()
    model, client = ModelCompatibilityInfo.get(data), RuntimeCompatibilityInfo.from_json(payload)
    assert is_compatible(client, model)
    assert is_compatible(client, ModelCompatibilityInfo.get(MODELS / "branch_2.13.pt2"))
    assert causes(is_compatible(runtime("torch@2.13"), model)) == [("missing-operator", "client::twice")]


def test_describing_the_process_registers_nothing_in_it():
    code = """if True:
        import sys
        from schemachk import RuntimeCompatibilityInfo as Info
        assert Info.get().to_json() == Info.get().to_json()
        assert "torch._dynamo" not in sys.modules
    """
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")


@pytest.mark.parametrize("source", ["torch@2.7", "executorch@1.4"])
def test_payload_keeps_every_verdict(source):
    received = RuntimeCompatibilityInfo.from_json(runtime(source).to_json())
    for model in map(ModelCompatibilityInfo.get, [*LITE.glob("*.pt*"), *MODELS.glob("*.pt*")]):
        assert is_compatible(received, model) == is_compatible(runtime(source), model)


@pytest.mark.parametrize("path", [BAD, LITE / "attention.ptl", MODELS / "net.pte"], ids=lambda path: path.name)
def test_model_may_be_a_path_bytes_or_a_file(path):
    with open(path, "rb") as file:
        forms = [path, str(path), path.read_bytes(), bytearray(path.read_bytes()), io.BytesIO(path.read_bytes()), file]
        first, *others = (ModelCompatibilityInfo.get(form).needs for form in forms)
    assert others == [first] * 5


def test_result_is_true_only_when_compatible():
    pairs = [(BAD, "torch@2.5"), (BAD, "torch@2.1"), (MODELS.parent / "edge" / "sum_rank_7.pte", "executorch@1.4")]
    results = [is_compatible(runtime(source), ModelCompatibilityInfo.get(path)) for path, source in pairs]
    assert [(result.verdict, bool(result)) for result in results] == [
        ("compatible", True),
        ("incompatible", False),
        ("unknown", False),
    ]


@pytest.mark.parametrize(
    "payload", ["", "[]", "{}", '{"kind": "snapshot", "format_version": 1, "schemas": []}', b"\xff"]
)
def test_bad_payload_is_an_error(payload):
    with pytest.raises(Error):
        RuntimeCompatibilityInfo.from_json(payload)


def test_misuse_is_named():
    with open(BAD) as text, pytest.raises(Error, match="mode 'rb'"):
        ModelCompatibilityInfo.get(text)
    with pytest.raises(TypeError, match="then a ModelCompatibilityInfo"):
        is_compatible(ModelCompatibilityInfo.get(BAD), runtime("torch@2.5"))


def test_one_model_serves_many_runtimes_and_threads():
    paths = [*LITE.glob("*.pt*"), *MODELS.glob("*.pt*")]
    sources = ["torch@1.13", "torch@2.1", "torch@2.13", "executorch@1.4"]
    jobs = [(path, source) for path in paths for source in sources]
    alone = [is_compatible(runtime(source), ModelCompatibilityInfo.get(path)) for path, source in jobs]
    shared = {path: ModelCompatibilityInfo.get(path) for path in paths}
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(lambda job: is_compatible(runtime(job[1]), shared[job[0]]), jobs * 3))
    finally:
        sys.setswitchinterval(interval)
    assert together == alone * 3
