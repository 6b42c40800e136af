"""What the rules say about an AOTInductor model. `test_aoti.py` compiles one, and really runs it."""

import pytest

from schemachk import RuntimeCompatibilityInfo
from schemachk.domain.operators import Gap
from schemachk.domain.platforms import Platform
from schemachk.formats.aoti.requirements import ProxyCall, ProxyInput
from tests.binaries.in_memory import SHIM, aoti_model, bundled, checked, library, messages, rules

SCALE = ProxyCall("demo::scale", (ProxyInput("x", "as_tensor"), ProxyInput("by", "as_float")), 1)


@pytest.fixture
def check_call(write):
    """The result for a model that makes one proxy call, on a release that also has this schema."""

    def check(call, schema, version="2.13"):
        runtime = bundled(f"torch@{version}").adding(RuntimeCompatibilityInfo.get(write("ops.txt", schema)))
        return checked(aoti_model(layout=None, proxy_calls=(call,)), runtime)

    return check


@pytest.mark.parametrize(
    ("arguments", "newer", "on_2_6"),
    [
        ("Tensor x, float by", [], []),
        ("Tensor? x, Scalar by", [], []),
        ("Tensor x, float by, int more=0", [], ["too-few-args"]),
        ("Tensor x, float by, int more", ["no-default"], ["too-few-args"]),
        ("Tensor x", ["argument-dropped"], ["too-many-args"]),
        ("Tensor x, float factor=1.0", ["argument-dropped"], ["call-undecided"]),
        ("Tensor x, float a=1.0, float by=1.0", [], ["call-undecided", "too-few-args"]),
        ("Tensor x, int by", ["argument-type"], ["argument-type"]),
        ("Tensor x, complex by", ["call-undecided"], ["call-undecided"]),
    ],
)
def test_arguments_bind_by_name_except_on_the_first_releases(check_call, arguments, newer, on_2_6):
    schema = f"demo::scale({arguments}) -> Tensor"
    assert rules(check_call(SCALE, schema)) == rules(check_call(SCALE, schema, "2.7")) == newer
    assert sorted(rules(check_call(SCALE, schema, "2.6"))) == on_2_6


@pytest.mark.parametrize(
    ("tag", "declared", "verdict"),
    [
        ("as_sym_ints", "int[]", "compatible"),
        ("as_optional_tensors", "Tensor?[]", "compatible"),
        ("as_none", "int?", "compatible"),
        ("as_scalar_type", "ScalarType", "compatible"),
        ("as_ints", "int", "incompatible"),
        ("as_string", "Device", "incompatible"),
        ("as_none", "int", "unknown"),
        ("as_sym_float", "float", "unknown"),
        ("as_custom_obj", "int", "unknown"),
    ],
)
def test_each_tag_fits_its_own_types(check_call, tag, declared, verdict):
    call = ProxyCall("demo::f", (ProxyInput("a", tag),), 0)
    assert check_call(call, f"demo::f({declared} a) -> ()").verdict == verdict


def test_a_call_is_described_in_the_words_of_the_file(check_call):
    assert messages(check_call(SCALE, "demo::scale(Tensor x, int by) -> (Tensor, Tensor)")) == [
        "argument-type: the model passes `float by` for `int by`",
        "result-mismatch: the model takes 1 result, and the operator gives 2",
    ]


def test_every_call_is_checked_even_after_one_that_cannot_be():
    calls = (SCALE._replace(operator="_operator.add"), SCALE._replace(operator="higher_order::call_torchbind"), SCALE)
    assert rules(checked(aoti_model(proxy_calls=calls))) == ["missing-operator", "call-undecided", "call-undecided"]


def test_a_layout_names_the_releases_that_load_it():
    assert messages(checked(aoti_model(layout="rooted-without-source"), "torch@2.12"))[0].startswith(
        "package-layout: this runtime cannot load a package of this layout; 2.13 to 2."
    )


def test_a_layout_proves_nothing_about_a_package_that_was_not_wholly_read():
    model = aoti_model(gaps=(Gap(None, "it was zipped again"),))
    assert rules(checked(model, "torch@2.7")) == ["model-not-read"]


def test_a_release_that_was_not_measured_loads_its_own_packages():
    future = bundled(version="9.0.0")
    assert rules(checked(aoti_model(), future)) == ["loader-unknown"]
    assert checked(aoti_model(), future, built_with=future)
    assert checked(aoti_model(layout=None), future)


@pytest.mark.parametrize(
    ("fields", "accelerator", "expected"),
    [
        ({"instruction_set": "AVX2"}, None, "hardware-unchecked: it was compiled for a processor with AVX2"),
        ({"device": "cuda", "instruction_set": "AVX2"}, "ROCm 7", "hardware-unchecked: it was compiled for one kind"),
        ({"device": "xpu", "instruction_set": "AVX2"}, "CUDA 13.0", "device-unavailable: it was compiled for xpu, and"),
        ({"device": "mps"}, "CUDA 13.0", "device-unavailable: it was compiled for mps, and whether"),
    ],
)
def test_the_device_gives_one_finding(fields, accelerator, expected):
    (message,) = messages(checked(aoti_model(**fields), bundled(accelerator=accelerator)))
    assert message.startswith(expected)


def test_only_torch_has_a_package_loader(write):
    model = aoti_model(device="cuda")
    for source in ("executorch@1.4", write("ops.txt", "demo::f() -> ()")):
        result = checked(model, RuntimeCompatibilityInfo.get(source))
        assert messages(result) == ["loader-unknown: this runtime does not say which symbols of torch it exports"]


def test_nothing_else_is_said_about_another_platform():
    model = aoti_model(platform=Platform("linux", "riscv64"), proxy_calls=(SCALE,))
    assert rules(checked(model, "torch@2.7")) == ["platform-differs"]


def test_a_package_without_libraries_is_not_said_to_import_nothing():
    assert rules(checked(aoti_model(platform=None, libraries=()))) == []


def test_inspect_lists_the_shims_that_call_operators():
    model = aoti_model(libraries=(library(SHIM, "aoti_torch_cpu_cumsum"),))
    assert model.particulars()["shims"] == ["aoti_torch_cpu_cumsum"]
