"""Python kernels, fakes and `custom_op` functions, and the operators whose calls the compiler deletes."""

import textwrap

import pytest

from tests.repositories import library

HEAD = 'import torch\nfrom torch import Tensor\nlib = torch.library.Library("demo", "FRAGMENT")\n'
OPS = library("f(Tensor x, int n=1, *, bool flag=False) -> int")
CUSTOM = '@torch.library.custom_op("demo::g", mutates_args=())\ndef g(x: Tensor, n: int) -> int: ...\n'
SILENT = '@torch.library.custom_op("demo::{0}", mutates_args=())\ndef {0}(x: Tensor) -> None: ...\n'


@pytest.fixture
def check(lint):
    def run(code, target="2.13", ops=OPS, **files):
        files = {"ops.cpp": ops, "a.py": HEAD + textwrap.dedent(code), **{f"{k}.py": v for k, v in files.items()}}
        return [each for each in lint(files, target=target) if each.severity != "info"]

    return run


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("x, *, flag=False", "takes 1 argument by position, where the schema has 2"),
        ("x, n=1", "does not take the keyword `flag`"),
        ("x, flag=1", "gets `flag` both by position and by keyword"),
        ("x, n=1, *, flag=False, more", "needs `more`, which the dispatcher does not pass"),
        (
            "x, n, flag",
            "needs a default for `n` and `flag`, because torch omits an argument that equals its default",
        ),
        ("x, n=2, flag=False", "runs with `n=2` when it is called with the schema's default, 1"),
        ("a, b=1, flag=False, more=None", None),
        ("x, /, n=ONE, *, flag=False", None),
        ("*args, **kwargs", None),
    ],
)
def test_the_parameters(check, parameters, message):
    findings = check(f'@torch.library.register_fake("demo::f")\ndef _({parameters}): ...\n')
    assert [each.message for each in findings] == ([f"this fake {message}"] if message else [])


@pytest.mark.parametrize(
    "registration",
    [
        'lib.impl("f", k, "CPU")',
        'lib.impl("f", fn=k)',
        'lib._register_fake("f", k)',
        'torch.library.impl("demo::f", "cpu", k)',
        'torch.library.impl(lib, "f", "CPU")(k)',
        'torch.library.register_kernel(torch.ops.demo.f.default, "cpu")(k)',
        'torch.library.register_fake("demo::f", k)',
        'for name, function in {"f": k}.items():\n    lib.impl(name, function, "Meta")',
        CUSTOM + "g.register_fake(k)",
        CUSTOM + 'g.register_kernel("cuda")(k)',
        'torch.library.custom_op("demo::g", k, mutates_args=(), schema="(Tensor x, int n) -> int")',
        'lib.impl("aten::add.Tensor", k, "PrivateUse1")',
    ],
)
def test_each_way_to_register_is_checked_at_the_function(check, registration):
    (finding,) = check(f"from kernels import k\n{registration}\n", kernels="\n\ndef k(x): ...\n")
    assert (finding.rule, finding.location.file[-10:], finding.location.line) == (
        "python-kernel-mismatch",
        "kernels.py",
        3,
    )


@pytest.mark.parametrize(
    "code",
    [
        'def k(keyset, x, n=1, flag=False): ...\nlib.impl("f", k, "CPU", with_keyset=True)',
        'class A:\n    def k(self, x, n=1, flag=False): ...\nlib.impl("f", A().k, "CPU")',
        '@torch.library.register_fake("demo::f")\n@adds_arguments\ndef _(context, x): ...',
        'def k(scale, x, n=1, flag=False): ...\nlib.impl("f", functools.partial(k, 2), "CPU")',
        'lib.impl("f", torch.library.fallthrough_kernel, "Autograd")',
    ],
)
def test_a_function_that_gets_other_arguments_is_not_reported(check, code):
    assert check(f"import functools\n{code}\n") == []


def test_a_kernel_for_another_release_is_not_reported(check):
    assert check('if torch.__version__ < "2":\n    lib.impl("aten::add.Tensor", lambda x: 1, "XLA")') == []


def test_an_inferred_schema_that_is_not_used_is_not_blamed_on_another(check):
    code = "def h(n: list[int]) -> int: ...\nprint(lib.define and torch.library.infer_schema(h, mutates_args=()))\n"
    assert check(code + 'lib.define("other() -> int")', "2.5") == []


def test_a_kernel_may_fit_any_build(check):
    ops = f"#ifdef A\n{OPS}#else\n{library('f(Tensor x) -> int')}#endif\n"
    assert check('lib.impl("f", lambda x: 1, "CPU")', ops=ops) == []


@pytest.mark.parametrize(
    ("code", "refuses", "takes"),
    [
        (CUSTOM.replace("n: int", "n: list[int]"), "2.6", "2.7"),
        (CUSTOM.replace("n: int", "n: list[Tensor] | None"), "2.14", "2.15"),
        (CUSTOM.replace("n: int", "n: str = 'a'"), "2.4", "2.5"),
        (CUSTOM.replace("n: int", "n: 'int'"), "2.4", "2.5"),
        (CUSTOM.replace("custom_op", "triton_op"), "2.5", "2.6"),
        (CUSTOM, "2.3", "2.4"),
    ],
)
def test_releases_refuse_different_functions(check, code, refuses, takes):
    assert [each.rule for each in check(code, refuses)] == ["custom-op-refused"]
    assert check(code, takes) == []
    assert check(f"if torch.__version__ >= '{takes}':\n{textwrap.indent(code, '    ')}", refuses) == []


def test_a_refused_function_is_an_error_and_not_unresolved(cli, write):
    report = cli("lint", write("a.py", HEAD + CUSTOM.replace("()", "('y',)", 1)), "--format", "json").json
    assert ([each["rule"] for each in report["findings"]], report["unresolved"]) == (["custom-op-refused"], [])


@pytest.mark.parametrize(
    "code",
    [
        "class Cache: ...\n" + CUSTOM.replace("n: int", "n: Cache"),
        "try:\n" + textwrap.indent(CUSTOM.replace("n: int", "n"), "    ") + "except ValueError:\n    pass\n",
    ],
)
def test_a_function_that_may_be_fine_is_not_refused(check, code):
    assert check(code) == []


@pytest.mark.parametrize(
    "registration",
    [
        "torch.fx.node.has_side_effect(torch.ops.demo.log.default)",
        "from torch.fx import has_side_effect\nhas_side_effect(log._opoverload)",
        "torch.fx.node._side_effectful_functions.add(torch.ops.demo.log.default)",
        "log.register_effect(torch.library.EffectType.ORDERED)",
        'torch.library._register_effectful_op("demo::log", ORDERED)',
    ],
)
def test_an_operator_with_a_side_effect_is_kept(check, registration):
    findings = check(f"{SILENT.format('log')}{SILENT.format('fill')}{registration}\n")
    assert [(each.rule, each.operator) for each in findings] == [("no-result-no-write", "demo::fill")]


SCOPED = 'with torch.library._scoped_library("demo", "FRAGMENT") as scoped:\n    scoped.define("h() -> int")\n'


@pytest.mark.parametrize(
    ("code", "rules"),
    [
        (SCOPED + SCOPED, []),
        (SCOPED + SCOPED.replace("h()", "h(int n)"), []),
        (SCOPED + 'lib.define("h() -> int")', []),
        ('lib.define("h() -> int")\n' + SCOPED, ["defined-twice"]),
        (SCOPED + textwrap.indent(SCOPED, "    "), ["defined-twice"]),
        (CUSTOM + CUSTOM.replace("custom_op", "triton_op"), []),
    ],
)
def test_a_definition_that_is_gone_may_be_repeated(check, code, rules):
    assert [each.rule for each in check(code)] == rules


@pytest.mark.parametrize(
    ("name", "text", "targets"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["torchvision>=0.1", "torch>=2.5"]', "2.5 and torch 2.16"),
        ("pyproject.toml", '[project]\ndependencies = ["torch"]', "2.16"),
        ("pyproject.toml", '[build-system]\nrequires = ["torch>=2.5"]', "2.16"),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "^2.6"', "2.6 and torch 2.16"),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['torch>=2.5; os_name==\"nt\"', 'torch>=2.8']",
            "2.5 and torch 2.16",
        ),
        ("requirements.txt", "\ufeff# torch>=2.1\r\ntorch >= 2.5.1, <2.9  # why\r\n", "2.5 and torch 2.8"),
        ("requirements.txt", "torch==2.7.1+cpu", "2.7"),
        ("requirements.txt", "torch~=2.6.0", "2.6"),
        ("requirements.txt", "torch>=9", "2.16"),
        ("setup.cfg", "[options]\ninstall_requires =\n    numpy\n    torch>=2.6\n", "2.6 and torch 2.16"),
        (
            "setup.py",
            'setup(install_requires=["a[b]", "torch>=2.6"], extras={"x": ["torch>=2"]})',
            "2.6 and torch 2.16",
        ),
        (
            "setup.py",
            "NEEDS = [\n  # 'torch>=2'\n  'torch>=2.7',\n]\nsetup(install_requires=NEEDS)",
            "2.7 and torch 2.16",
        ),
    ],
)
def test_the_requirements_choose_the_targets(cli, write, tmp_path, monkeypatch, name, text, targets):
    monkeypatch.chdir(tmp_path)
    write(name, text)
    write("src/a.py", HEAD + CUSTOM.replace("n: int", "n: list[int]"))
    result = cli("lint", "src")
    assert f"checked for torch {targets}\n" in result.out
    assert result.status == (1 if targets.startswith(("2.5", "2.6")) else 0)
    assert cli("lint", "src", "--target", "torch@2.13").status == 0
