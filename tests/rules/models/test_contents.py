"""What a TorchScript or lite model holds besides operators: dtypes, devices and kinds of value."""

import enum
import io
import json
from typing import NamedTuple

import pytest
import torch
from torch import nn

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo
from schemachk.domain import features
from schemachk.runtimes import releases
from tests.saving import X, as_lite, as_torchscript, causes, judged, load_lite, rezipped, runtime, script

pytestmark = pytest.mark.filterwarnings("ignore")

SAVERS = {"pt": as_torchscript, "zip": as_lite, "flatbuffer": lambda module: as_lite(module, 9)}
every_format = pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
both_lite_formats = pytest.mark.parametrize("version", [8, 9])
CPU_BUILD = "torch@installed"


class Mode(enum.Enum):
    FAST = 1


class Anchor(NamedTuple):
    level: int


def holding(*lines, annotation=None, **attributes):
    """A scripted module with these attributes, whose `forward` runs these lines and returns `x`."""
    annotations = dict.fromkeys(attributes, annotation) if annotation else {}
    holder = type("Holder", (nn.Module,), {"__module__": "holders", "__annotations__": annotations})()
    vars(holder).update(attributes)
    module = torch.jit.script(holder)
    module.define("def forward(self, x):\n" + "".join(f"    {line}\n" for line in (*lines, "return x")))
    return module


def really_runs(data):
    try:
        if b"bytecode.pkl" in data or data[4:8] == b"PTMF":
            load_lite(data).forward((X,))
        else:
            torch.jit.load(io.BytesIO(data))(X)
    except (RuntimeError, NotImplementedError):
        return False
    return True


def stages(result):
    return [(finding.rule, finding.fails_at) for finding in result.findings]


@every_format
def test_weight_of_a_newer_dtype(save):
    model = save(holding(table=torch.ones(2).to(torch.uint16)))
    assert ModelCompatibilityInfo.get(model).requirements.dtypes == ("uint16",)
    assert stages(judged(model, "torch@2.2")) == [("missing-dtype", "load")]
    assert judged(model, "torch@2.3").verdict == "compatible"


@every_format
@pytest.mark.parametrize(
    "call", ["x.to(27)", "torch.empty([2], dtype=27)", "x.to(self.kind)", "x.sum(dtype=self.kind)"]
)
def test_dtype_that_a_call_passes(save, call):
    model = save(holding(f"x = {call}", kind=torch.uint16))
    assert stages(judged(model, "torch@2.2")) == [("missing-dtype", "call")]
    assert judged(model, "torch@2.3").verdict == "compatible"


@every_format
@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["x = x.cuda()"], "incompatible"),
        (["x = x.to('cuda:0')"], "incompatible"),
        (["x = torch.ones([2], device=self.place)"], "incompatible"),
        (["x = torch.cudnn_convolution_relu(x, x, None, [1], [0], [1], 1)"], "incompatible"),
        (["if x.dim() == 9:", "    x = x.cuda()"], "unknown"),
        (["if x.is_cuda:", "    x = x + 1", "else:", "    x = x.cuda()"], "unknown"),
        (["if x.is_cuda:", "    x = x + 1", "x = x.cuda()"], "incompatible"),
        (["if x.is_cuda:", "    x = x.to('cuda:1')"], "compatible"),
        (["if x.device == self.place:", "    x = x + 1"], "compatible"),
    ],
)
def test_cuda_in_the_code(save, lines, verdict):
    model = save(holding(*lines, place=torch.device("cuda:0")))
    assert judged(model, CPU_BUILD).verdict == verdict
    assert verdict == "unknown" or really_runs(model) == (verdict == "compatible")
    assert judged(model, "torch@2.13").verdict == "compatible"


@pytest.mark.parametrize(("call", "verdict"), [("x = self.part(x)", "incompatible"), ("pass", "unknown")])
def test_a_submodule_fails_for_certain_only_if_it_is_called(call, verdict):
    holder = type("Holder", (nn.Module,), {"__module__": "holders"})()
    holder.part = holding("x = x.cuda()")
    module = torch.jit.script(holder)
    module.define(f"def forward(self, x):\n    {call}\n    return x\n")
    assert judged(as_torchscript(module), CPU_BUILD).verdict == verdict


@pytest.mark.parametrize("save", [as_torchscript, as_lite])
def test_weights_on_cuda(save):
    on_cpu = save(holding(weight=torch.ones(2)))
    model = rezipped(on_cpu, "data.pkl", lambda data: data.replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0"))
    (finding,) = judged(model, CPU_BUILD).findings
    assert (finding.rule, finding.fails_at, really_runs(model)) == ("device-unavailable", "load", False)
    assert "map_location" in finding.fix
    assert ModelCompatibilityInfo.get(model).requirements.devices == ("cuda",)


@both_lite_formats
@pytest.mark.parametrize(
    ("annotation", "value", "rule"),
    [
        (None, Mode.FAST, "unsupported-feature"),
        (list[Anchor], [Anchor(1)], "undefined-type"),
        (dict[str, int | str], {"a": 1}, "unsupported-type"),
        (dict[str, list[int]], {"a": [1]}, None),
    ],
)
def test_attributes_of_a_lite_model(version, annotation, value, rule):
    module = holding(annotation=annotation, held=value)
    model = as_lite(module, version)
    assert causes(judged(model)) == ([(rule, None)] if rule else [])
    assert really_runs(model) == (rule is None)
    assert judged(as_torchscript(module)).verdict == "compatible"


@pytest.mark.parametrize(
    ("line", "operator"),
    [
        ("torch.autograd.grad([self.leaf * 2], [self.leaf])", "aten::grad"),
        ("torch.ops.aten.dict([('a', x)])", "aten::dict.str"),
    ],
)
def test_operators_that_only_the_full_interpreter_runs(line, operator):
    module = holding(f"print({line})", leaf=torch.ones(1, requires_grad=True))
    assert causes(judged(as_lite(module))) == [("unsupported-feature", operator)]
    assert not really_runs(as_lite(module))
    assert judged(as_torchscript(module)).verdict == "compatible"


def test_a_conjugated_tensor_silently_loses_its_sign_before_2_0():
    model = as_torchscript(holding(phase=torch.full([1], 2j).conj()))
    assert (judged(model, "torch@1.13").verdict, judged(model, "torch@2.1").verdict) == ("incompatible", "compatible")


def test_the_output_of_optimize_for_inference():
    model = as_torchscript(torch.jit.optimize_for_inference(torch.jit.script(nn.Conv2d(1, 2, 1).eval())))
    assert (stages(judged(model)), really_runs(model)) == ([("unsupported-feature", "load")], False)


def test_a_call_in_a_branch_that_never_runs_cannot_fail():
    module = torch.jit.script(nn.MultiheadAttention(4, 2).eval())
    caller = type("Holder", (nn.Module,), {"__module__": "holders"})()
    caller.attention = module
    caller = torch.jit.script(caller)
    caller.define("def with_weights(self, x):\n    return self.attention(x, x, x, need_weights=True)[0]\n")
    caller.define("def without(self, x):\n    return self.attention(x, x, x, need_weights=False)[0]\n")
    (finding,) = judged(as_lite(caller, 5), "torch@2.1").findings
    assert (finding.rule, finding.methods) == ("too-many-args", ("without",))


@every_format
def test_inputs(save):
    module = script("def forward(self, image: Tensor, sizes: List[int]):\n    return image\n")
    inputs = ModelCompatibilityInfo.get(save(module)).requirements.inputs
    assert [given[:3] for given in inputs] == [("forward", "image", "Tensor"), ("forward", "sizes", "List[int]")]


def snapshot_without_facts(source, version):
    """As the first release of schemachk took it."""
    snapshot = json.loads(runtime(source).to_json())
    snapshot["build"]["version"] = version
    older = {key: value for key, value in snapshot.items() if key not in ("dtype_count", "features", "export_features")}
    return RuntimeCompatibilityInfo.from_json(older)


@pytest.mark.parametrize(("version", "verdict"), [("2.1.0+cpu", "incompatible"), ("2.1.0a0", "unknown")])
def test_an_older_snapshot_is_unknown_only_where_the_model_needs_a_fact(version, verdict):
    older = snapshot_without_facts("torch@2.1", version)
    for attributes in ({"table": torch.ones(2).to(torch.uint16)}, {"mode": Mode.FAST}):
        assert judged(as_lite(holding(**attributes)), older).verdict == verdict
    assert judged(as_lite(holding(weight=torch.ones(2).half())), older).verdict == "compatible"


def test_the_probe_measures_every_feature_as_it_is_bundled():
    live, bundled = runtime("torch@installed").runtime, runtime("torch@2.13").runtime
    assert live.dtype_count == bundled.dtype_count and live.features.items() < bundled.features.items()
    assert live.export_features.items() < bundled.export_features.items()
    keys = {feature.key for feature in vars(features).values() if isinstance(feature, features.Feature)}
    assert keys == {*bundled.features, features.EXPORT_WHILE_LOOP.key}
    for source in releases.bundled_sources("torch"):
        assert runtime(source).runtime.dtype_count
        assert {*runtime(source).runtime.features, features.ISNAN_OF_FLOAT.key} == set(bundled.features)


def test_a_flatbuffer_loader_drops_a_signature_that_it_cannot_read():
    returning = as_lite(script("def forward(self, x):\n    return x, ()\n"), 9)
    assert (judged(returning).verdict, really_runs(returning)) == ("compatible", True)
    with_default = as_lite(script("def forward(self, x, n: int = 1):\n    return x, ()\n"), 9)
    assert causes(judged(with_default)) == [("call-undecided", None)]


@pytest.mark.parametrize(
    ("line", "writer"),
    [
        ("self.cache.add_(1)", "aten::add_.Scalar"),
        ("self.cache[0].copy_(x.sum([0, 1, 2]) * x.dim())", "aten::copy_"),
        ("x = (x + self.cache).relu_()", None),
        ("x = x.clone().add_(self.cache)", None),
    ],
)
def test_a_flatbuffer_that_writes_to_its_own_tensor_can_crash(line, writer):
    module = holding(line, cache=torch.zeros(4, 4))
    assert causes(judged(as_lite(module, 9))) == ([("call-undecided", writer)] if writer else [])
    assert judged(as_lite(module)).verdict == "compatible"


def test_batch_norm_writes_to_its_counter_only_in_training():
    for training, verdict in ((False, "compatible"), (True, "unknown")):
        assert judged(as_lite(torch.jit.script(nn.BatchNorm2d(1).train(training)), 9)).verdict == verdict


@pytest.mark.parametrize("save", [as_torchscript, as_lite])
def test_isnan_of_a_float_is_compatible_only_where_it_was_seen_to_work(save):
    module = script("def forward(self, x):\n    return x + 1 if torch.isnan(float(x.sum())) else x\n")
    assert torch.equal(module(X), X)
    verdicts = [judged(save(module), f"torch@{release}").verdict for release in ("2.5", "2.9", "2.13")]
    assert verdicts == ["incompatible", "unknown", "compatible"]
