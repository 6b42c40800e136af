"""An ordinary model, on the runtime that saved it, runs and gets no warning."""

import pytest

from tests.saving import REAL_MODELS, causes, judged

# A narrow ResNet-18 has the same graph as a full one.
MAKERS = {"resnet18": lambda: REAL_MODELS["resnet18"](width=2), "transformer": REAL_MODELS["Transformer"]}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", [form for form in REAL_MODELS["WRITERS"] if "xnnpack" not in form])
@pytest.mark.parametrize("name", MAKERS)
def test_runs_and_is_compatible(name, form, tmp_path):
    path, sample = str(tmp_path / form), REAL_MODELS["MODELS"][name][1]()
    REAL_MODELS["WRITERS"][form](MAKERS[name]().eval(), sample, path)
    assert REAL_MODELS["call"](path, sample).isfinite().all()
    result = judged(path, "executorch@1.4" if form.endswith(".pte") else "torch@2.13")
    assert (result.verdict, causes(result)) == ("compatible", [])
