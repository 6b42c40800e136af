"""A finding names the line of the user's model code, where the file has debug records."""

import inspect

import pytest
import torch
from torch import nn

from tests.saving import X, as_export, as_lite, as_torchscript, rezipped

pytestmark = pytest.mark.filterwarnings("ignore")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(4)

    def forward(self, x):
        x = x.to(torch.float16).float()
        x = self.norm(x)
        return x.to(torch.float8_e5m2).float()


def line_of(text):
    lines, first = inspect.getsourcelines(Net.forward)
    return first + next(index for index, line in enumerate(lines) if text in line)


def locations(cli, *words):
    (result,) = cli("check", *words, "--format", "json").json["results"]
    found = {finding["rule"]: finding["location"] for finding in result["findings"]}
    return {rule: location and (location["file"], location["line"]) for rule, location in found.items()}


@pytest.mark.parametrize("save", [as_torchscript, as_lite])
@pytest.mark.parametrize(
    "capture", [torch.jit.script, lambda model: torch.jit.trace(model, X)], ids=["script", "trace"]
)
def test_torchscript_and_lite(cli, write, save, capture):
    assert locations(cli, write("model.pt", save(capture(Net()))), "--runtime", "torch@1.13") == {
        "missing-operator": (__file__, line_of("self.norm")),
        "missing-dtype": (__file__, line_of("float8")),
    }


def test_export(cli, write):
    ops = write("ops.txt", "aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor\n")
    (result,) = cli("check", write("m.pt2", as_export(Net())), "--runtime", ops, "--format", "json").json["results"]
    (finding,) = (finding for finding in result["findings"] if finding["operator"] == "aten::rms_norm")
    assert (finding["location"]["file"], finding["location"]["line"]) == (__file__, line_of("self.norm"))


@pytest.mark.parametrize("records", [None, b"", b"\x80\x02K\x01.", b"\x80\x02(K\x01K\x02t."])
def test_missing_or_damaged_records_give_no_line(cli, write, records):
    model = rezipped(as_torchscript(torch.jit.script(Net())), "debug_pkl", lambda _: records)
    found = locations(cli, write("model.pt", model), "--runtime", "torch@1.13")
    assert found == {"missing-operator": None, "missing-dtype": None}
