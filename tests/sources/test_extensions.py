# ruff: noqa: E501  (each sample of source reads best on one line)
import pytest

from schemachk.config.settings import ExtensionEntry

BLOCK = 'TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, m) {{ m.def("{}() -> ()"); }}'
FILES = {"core/ops.cpp": BLOCK.format("norm"), "moe/gpu/ops.cu": BLOCK.format("route")}
BOTH = ["_core::norm", "_moe::route"]
MOE = "\nCUDAExtension('pkg._moe', ['moe/gpu/ops.cu'])"

SCRIPTS = {
    "literals": "setup(ext_modules=[CppExtension('pkg._core', ['./core/ops.cpp'])])" + MOE,
    "keywords": "cpp_extension.SyclExtension(sources=['core/ops.cpp'], name='_core')" + MOE,
    "an alias": "from torch.utils.cpp_extension import CppExtension as E\nE('_core', ['core/ops.cpp'])" + MOE,
    "a choice of class": "e = CUDAExtension if gpu() else CppExtension\ne('_core', ['core/ops.cpp'])" + MOE,
    "os.path": "here = os.path.dirname(os.path.abspath(__file__))\nCppExtension('_core', glob.glob(os.path.join(here, 'core', '*.cpp')))"
    + MOE,
    "pathlib": "root = Path(__file__).parent.resolve()\nCppExtension('_core', [str(p) for p in (root / 'core').rglob('*.cpp')])"
    + MOE,
    "a loop": "for n in ('core', 'moe'):\n  CppExtension(f'pkg._{n}', glob.glob(n + '/**/*.c*', recursive=True))",
    "a dictionary": "[CppExtension(n, s) for n, s in {'_core': ['core/ops.cpp'], '_moe': ['moe/gpu/ops.cu']}.items()]",
    "a helper": "def make(name, *, files):\n  return CppExtension('pkg.' + name, files)\nmake('_core', files=['core/ops.cpp'])"
    + MOE,
    "a list that grows": "def find():\n  s = []\n  if gpu():\n    s.append('core/ops.cpp')\n  s += other()\n  return CppExtension('_core', s)"
    + MOE,
    "a filter": "s = [p for p in glob.glob('**/ops.*', recursive=True) if 'moe' not in p]\nCppExtension('_core', s)"
    + MOE,
    "the only unknown list": "CppExtension('_core', find_sources())" + MOE,
}


def names(operators):
    return sorted(operators.definitions)


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_extension_has_its_own_name(scan, name):
    operators = scan({**FILES, "setup.py": SCRIPTS[name]})
    assert (names(operators), operators.gaps) == (BOTH, ())


@pytest.mark.parametrize(
    "script",
    [
        "CppExtension(os.environ['NAME'], ['core/ops.cpp'])" + MOE,
        "CppExtension('_a', one())\nCppExtension('_b', two())" + MOE,
        "n = '_a' if x else '_b'\nCppExtension(n, ['core/ops.cpp'])" + MOE,
        "CppExtension('_core', ['other.cpp'])" + MOE,
        "CppExtension('_a', find_sources())\nCMakeExtension('_b')" + MOE,
        "s = None\nif gpu():\n  s = ['other.cu']\nCppExtension('_a', s)" + MOE,
    ],
)
def test_a_name_is_not_guessed(scan, script):
    operators = scan({**FILES, "setup.py": script})
    assert names(operators) == ["_moe::route"]
    assert ["`extensions`" in gap.reason for gap in operators.gaps] == [True]


@pytest.mark.parametrize(
    "script",
    [
        "CppExtension(",
        "def f(s):\n  return f(s + s) + f(s + s) + f(s) + f(s) + f(s) + f(s)\nf(['CppExtension'])",
        "s = ['CppExtension']\n" + "s = [s, s]\n" * 200 + "if x:\n  s = [s]\nCppExtension(s, s)",
        "open('ran', 'w').close()  # CppExtension",
    ],
    ids=["syntax", "recursion", "nesting", "side effect"],
)
def test_a_script_that_cannot_be_followed(scan, script, tmp_path):
    assert names(scan({**FILES, "setup.py": script})) == []
    assert not (tmp_path / "ran").exists()


def test_a_file_in_two_extensions_and_a_pasted_name(scan):
    code = 'TORCH_LIBRARY_EXPAND(C10_CONCATENATE(TORCH_EXTENSION_NAME, _ops), m) { m.def("f() -> ()"); }'
    script = "CppExtension('_a', ['ops.cpp'])\nCppExtension('_b', ['ops.cpp'])"
    assert names(scan({"ops.cpp": code, "setup.py": script})) == ["_a_ops::f", "_b_ops::f"]


def test_the_configuration_goes_first(scan):
    files = {**FILES, "setup.py": SCRIPTS["literals"]}
    assert names(scan(files, defines={"TORCH_EXTENSION_NAME": "_C"})) == ["_C::norm", "_C::route"]
    for sources in ("moe", "moe/**/*.cu", "./moe/gpu/ops.cu"):
        extensions = (ExtensionEntry("pkg._other", (sources,)),)
        assert names(scan(files, extensions=extensions)) == ["_core::norm", "_other::route"]


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ('name = "_C"', "needs `sources`"),
        ('sources = ["a"]', "needs `name`"),
        ('name = "a b"\nsources = ["a"]', "`a b` is not the name of a module"),
        ('name = "_C"\nsources = "a"', "`sources` must be a list of strings"),
        ('name = "_C"\nsource = ["a"]', "unknown key `source`"),
    ],
)
def test_a_bad_entry(cli, write, tmp_path, entry, error):
    result = cli("lint", tmp_path, "--config", write("schemachk.toml", f"[[extensions]]\n{entry}\n"))
    assert result.status == 2
    assert error in result.err
