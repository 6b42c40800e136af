import enum
import io
import itertools
from typing import NamedTuple

import pytest
import torch

from schemachk import ModelCompatibilityInfo
from tests.editing import VALUES, torchscript_loads, with_body
from tests.saving import MODELS, X, as_torchscript, causes, edited, judged, library, rezipped, script

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_agrees(*lines):
    model = with_body(*lines)
    assert judged(model).verdict == ("compatible" if torchscript_loads(model) else "incompatible"), lines


@pytest.mark.parametrize(
    "call",
    [
        *(f"torch.{name}(x, {{}})" for name in ("squeeze", "sum", "view", "max_pool2d", "index", "to", "pow", "split")),
        *(f"torch.{name}({{}})" for name in ("zeros", "cat", "len", "neg", "tensor", "keys", "sqrt")),
        *("torch.var(x, ints, correction={})", "torch.softmax(x, 0, {})", "torch.dropout(x, {}, b)"),
        *("torch.zeros(ints, device={})", "torch.ones(i, {})", "torch.gelu(x, approximate={})"),
    ],
)
def test_argument_types_as_torch_compiles_them(call):
    for value in VALUES:
        assert_agrees(call.format(value))


@pytest.mark.parametrize("name", ["add", "mul", "floordiv", "pow", "eq"])
def test_result_types_as_torch_compiles_them(name):
    for first, second in itertools.product("ifn", repeat=2):
        for use in ("torch.dropout(x, y, b)", "torch.cat(xs, y)", "torch.var(x, ints, y)"):
            assert_agrees(f"y = torch.{name}({first}, {second})", use)


@pytest.mark.parametrize(
    "lines",
    [
        ["torch.relu(x, x)"],
        ["torch.relu()"],
        ["torch.add(x, x, beta=2)"],
        ["torch.add(x, x, 2)"],
        ["a, c = torch.max(x, 0)", "torch.cat([a, c])"],
        ["a, c, d = torch.max(x, 0)"],
        ["a, c = torch.relu(x)"],
        ["a, c, = torch.size(x)", "torch.view(x, [a, c])"],
        ["torch.cat(torch.values(table))"],
        ["torch.cat(torch.keys(table))"],
        ['torch.relu(table["a"])', "torch.relu(xs[-1])", "torch.cat(xs, (pair)[1])"],
        ["torch.relu(ints[0])"],
        ["if b:", "  y : Optional[int] = None", "else:", "  y = i", "torch.cat(xs, y)"],
        ["if b:", "  y = torch.dim(x)", "else:", "  y = i", "torch.cat(xs, y)"],
        ["torch.cat(xs, unchecked_cast(int, maybe))"],
        ["y = x", "for k in range(i):", "  y = torch.select(y, 0, k)", "torch.relu(y)"],
        ["for k in range(i):", "  torch.relu(k)"],
        ["torch.index(x, annotate(List[Optional[Tensor]], [None, x]))"],
        ["torch.view(x, [f])"],
        ["ops.absent.thing(x)"],
        ['print("torch.absent(x) \\" \\\\")'],
    ],
    ids=lambda lines: "; ".join(lines),
)
def test_statements_as_torch_compiles_them(lines):
    assert_agrees(*lines)


class Colour(enum.Enum):
    RED = 1
    BLUE = -2


class Span(NamedTuple):
    start: int
    values: torch.Tensor


@torch.jit.script
class Counter:
    def __init__(self, start: int):
        self.total = start

    def bump(self, by: int) -> int:
        self.total += by
        return self.total


@torch.jit.interface
class Layer(torch.nn.Module):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        pass


def widest(span: Span, scale: float | None = None) -> torch.Tensor:
    return span.values.narrow(0, span.start, 1) * (2.0 if scale is None else scale)


class Everything(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.named = torch.nn.ModuleDict(
            {"lambda": torch.nn.Tanh(), "from": torch.nn.Identity(), "a-b": torch.nn.ELU()}
        )
        self.listed = torch.nn.ModuleList([torch.nn.Identity(), torch.nn.Identity()])
        self.recurrent = torch.nn.LSTM(4, 4)
        self.colour = Colour.BLUE
        self.sizes = {"größe": [1, 2]}

    def forward(self, x, index: int = 0, either: int | str = 1):
        for layer in self.named.values():
            x = layer(x)
        chosen: Layer = self.listed[index]
        counter = Counter(self.colour.value)
        with torch.no_grad():
            x = chosen.forward(x) + counter.bump(len(self.colour.name)) + float("inf") * -1e-5
        if self.colour == Colour.RED or isinstance(either, str):
            raise ValueError("größe")
        later = torch.jit.fork(widest, Span(0, x))
        rows: list[list[float]] = x[0, 0].tolist()
        output, (hidden, _) = self.recurrent(torch.tensor(rows))
        triple = (hidden, output, sorted(self.sizes["größe"]))
        while index < 2:
            index += 1
        return torch.cat(triple[:2]).sum(triple[2][0]).sum() + torch.jit.wait(later) * (1 + 2j)


def test_every_construct_is_read_and_typed():
    model = as_torchscript(torch.jit.script(Everything()))
    assert torchscript_loads(model)
    assert judged(model).findings == ()
    assert {"aten::tanh", "aten::lstm", "aten::narrow"} <= {
        use.name for use in ModelCompatibilityInfo.get(model).operators
    }


def test_frozen_model_has_typed_constants():
    frozen = torch.jit.freeze(torch.jit.script(torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.ReLU()).eval()))
    assert judged(as_torchscript(frozen)).findings == ()


def test_custom_classes_and_their_methods():
    layers = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(torch.nn.Linear(4, 4)))
    model = as_torchscript(torch.jit.script(layers))
    assert torchscript_loads(model)
    assert judged(model).findings == ()
    assert causes(judged(model, edited("torch@2.13", classes=[]))) == [
        ("missing-class", "quantized::LinearPackedParamsBase")
    ]
    renamed = rezipped(
        model,
        ".py",
        lambda source: source.replace(b"ops.quantized.linear_unpack(_packed_params)", b"(_packed_params).absent()"),
    )
    assert not torchscript_loads(renamed)
    assert causes(judged(renamed)) == [("missing-method", "quantized::LinearPackedParamsBase")]


def test_upgrader_supplies_the_old_schema():
    model = with_body("torch.linspace(0, 1)")
    for version, runs in (("7", True), ("8", False)):
        versioned = rezipped(model, "version", lambda _, version=version: version)
        assert torchscript_loads(versioned) == runs
        assert causes(judged(versioned)) == ([] if runs else [("no-overload-fits", "aten::linspace")])


def test_lists_every_cause_with_its_function():
    result = judged(with_body("y = ops.torchvision.nms(x, x, f)", "torch.absent(y)", "torch.relu(y)", "torch.relu(s)"))
    expected = [("missing-operator", "aten::absent"), ("no-overload-fits", "aten::relu")]
    assert causes(result) == [*expected, ("missing-operator", "torchvision::nms")]
    assert {finding.methods for finding in result.findings} == {("PlaceholderModule.forward",)}
    assert "import torchvision" in result.findings[-1].fix


def test_type_that_cannot_be_inferred_gives_unknown():
    with library("script_demo::anything(Tensor x) -> Tensor", lambda x: x):
        model = as_torchscript(script("def forward(self, x):\n    return torch.ops.script_demo.anything(x).relu()\n"))
        assert torch.equal(torch.jit.load(io.BytesIO(model))(X), X)
    result = judged(model, adding=["script_demo::anything(...) -> ..."])
    assert (result.verdict, causes(result)) == ("unknown", [("call-undecided", "aten::relu")])


def test_release_without_the_loader():
    (finding,) = judged(MODELS / "net.pt", "torch@2.16").findings
    assert finding.rule == "missing-loader" and "torch.jit.load" in finding.message


def test_code_that_cannot_be_read_is_never_a_pass():
    assert judged(with_body("y = [k for k in ints]")).verdict == "unknown"
    assert judged(with_body("y = (")).verdict == "unknown"


def test_long_function_is_read_to_its_end():
    branch = ["if b:", "  y = torch.relu(x)", "else:", "  y = x", "x = torch.add(x, y)"]
    assert causes(judged(with_body(*branch * 2000, "torch.relu(x, x)"))) == [("no-overload-fits", "aten::relu")]
