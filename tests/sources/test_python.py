# ruff: noqa: E501  (each sample of source reads best on one line)
import itertools

import pytest
import torch

from schemachk import parse_schema

CROP = "demo::crop(Tensor x) -> Tensor"
HEAD = 'import torch\nfrom torch import Tensor\nlib = torch.library.Library("demo", "FRAGMENT")\n'
KERNEL = "def crop(x: Tensor) -> Tensor: ...\n"


def texts(operators):
    return sorted(operator.text for operator in operators)


WAYS_TO_WRITE_CROP = {
    "flag": 'done = False\ndef f():\n    global done\n    if x:\n        done = True\n        return\n    if not done:\n        lib.define("crop(Tensor x) -> Tensor")\nf()',
    "type hint": 'if TYPE_CHECKING:\n    IS_ON: bool = False\nif IS_ON:\n    lib.define("crop(Tensor x) -> Tensor")',
    "alias": 'd = lib.define\nd("crop(Tensor x) -> Tensor")',
    "getattr": 'getattr(lib, "define")("crop(Tensor x) -> Tensor")',
    "loop variable": 'def add(s):\n    lib.define(s)\nfor f in (add,):\n    f("crop(Tensor x) -> Tensor")',
    "table of wrappers": 'def add(s):\n    lib.define(s)\nALL = {\n    "a": add,\n}\nfor _, f in ALL.items():\n    f("crop(Tensor x) -> Tensor")',
    "spaced": 'lib.define ("crop(Tensor x) -> Tensor")',
    "or": 'unknown() or lib.define("crop(Tensor x) -> Tensor")',
    "while": 'while not lib.define("crop(Tensor x) -> Tensor"): pass',
    "async": 'async def f():\n    async with x:\n        lib.define("crop(Tensor x) -> Tensor")',
    "second handler": 'try:\n    import x\nexcept A:\n    raise\nexcept B:\n    lib.define("crop(Tensor x) -> Tensor")',
    "finally": 'def f():\n    try:\n        return\n    finally:\n        lib.define("crop(Tensor x) -> Tensor")',
    "after a star": 'print(*x, lib.define("crop(Tensor x) -> Tensor"))',
    "meant to fail": 'lib.define("crop(Tensor x) -> Tensor")\nwith pytest.raises(RuntimeError):\n    lib.define("1no()")',
    "suppressed": 'with suppress(E):\n    raise E\nlib.define("crop(Tensor x) -> Tensor")',
    "one line": 'def f(s): lib.define(s)\nf("crop(Tensor x) -> Tensor")',
    "method keywords": 'lib.define("crop-2".split("-", maxsplit=1)[0] + "(Tensor x) -> Tensor")',
    "define": 'lib.define("crop(Tensor x) -> Tensor")',
    "keyword": 'lib.define(schema="crop(Tensor x) -> Tensor")',
    "function": 'from torch import library as tl\ntl.define("demo::crop", "(Tensor x) -> Tensor")',
    "renamed": 'from torch.library import define as d\nd("demo::crop", "(Tensor x) -> Tensor")',
    "f-string": 'n = "pad"\nn = "crop"\ns = f"{n}(Tensor x)"\nn = "flip"\nlib.define(s + " -> Tensor")',
    "formats": 'lib.define("{}(%s) -> {r}".format("crop", r="Tensor") % " ".join(["Tensor", "x"]))',
    "augmented": 's = "crop("\ns += "Tensor x) -> Tensor"\nlib.define(s)',
    "loop": 'for n, s in {"crop": "(Tensor x)"}.items():\n    lib.define(f"{n}{s} -> Tensor")',
    "comprehension": '[lib.define(f"{n}(Tensor x) -> Tensor") for n in ("crop", "no") if n != "no"]',
    "uncalled": 'def setup():\n    lib.define("crop(Tensor x) -> Tensor")',
    "dead": 'if False:\n    lib.define("no() -> ()")\nelse:\n    lib.define("crop(Tensor x) -> Tensor")',
    "name or schema": 'def op(s):\n    if is_schema(s):\n        lib.define(s)\nop("crop(Tensor x) -> Tensor")\nop("crop")',
    "once": '_op = None\ndef get():\n    global _op\n    if _op is None:\n        _op = lib.define("crop(Tensor x) -> Tensor")\ndef run(x):\n    get()',
    "lambda": 'op = lambda n, r="Tensor": lib.define(f"{n}(Tensor x) -> {r}")\nop("crop")',
    "map": 'list(map(lib.define, ["crop(Tensor x) -> Tensor"]))',
    "two loops": '{lib.define(a + b) for a in ["crop"] for b in ["(Tensor x) -> Tensor"]}',
    "walrus": 'assert (name := lib.define("crop(Tensor x) -> Tensor"))',
    "scoped": 'with torch.library._scoped_library("demo", "DEF") as m:\n    m.define("crop(Tensor x) -> Tensor")',
    "custom_op": '@torch.library.custom_op("demo::crop", mutates_args=())\n' + KERNEL,
    "called": KERNEL + 'torch.library.custom_op("demo::crop", crop, mutates_args=())',
    "partial": 'import functools\nop = functools.partial(torch.library.custom_op, mutates_args=())\n@op("demo::crop")\n'
    + KERNEL,
    "fallback": 'try:\n    from torch.library import custom_op\nexcept ImportError:\n    def custom_op(*a, **k): return lambda f: f\n@custom_op("demo::crop", mutates_args=())\n'
    + KERNEL,
    "decorator": "def op(f):\n    lib.define(f.__name__ + torch.library.infer_schema(f, mutates_args=()))\n    return f\n@op\n"
    + KERNEL,
    "passed on": 'def op(*a, **k):\n    return torch.library.custom_op(*a, **k)\n@op("demo::crop", mutates_args=())\n'
    + KERNEL,
    "class": 'class L:\n    def __init__(self, ns):\n        self.lib = torch.library.Library(ns, "DEF")\n    def add(self, s):\n        self.lib.define(s)\nL("demo").add("crop(Tensor x) -> Tensor")',
    "decoys": 'class G:\n    def define(self, s): ...\nG().define("no() -> ()")\n"""lib.define("no() -> ()")"""\nlib.define("crop(Tensor x) -> Tensor")',
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("way", WAYS_TO_WRITE_CROP)
def test_each_spelling_gives_the_same_operator(scan, way, newline):
    operators = scan({"ops.py": ("\ufeff" + HEAD + WAYS_TO_WRITE_CROP[way]).replace("\n", newline).encode()})
    assert (texts(operators), operators.gaps) == ([CROP], ())


def test_libraries_constants_and_wrappers_in_other_files(scan):
    operators = scan(
        {
            "src/pkg/__init__.py": "from .base import register",
            "src/pkg/names.py": 'NS = "demo"\nSIZE = 2 * 112',
            "src/pkg/base.py": """
                import torch
                from pkg.names import *
                lib = torch.library.Library(NS, "DEF")
                def register(function, name=None):
                    lib.define((name or function.__name__) + torch.library.infer_schema(function, mutates_args=()))
                """,
            "src/pkg/sub/a.py": 'from .. import base\nbase.lib.define("pad() -> ()")',
            "src/pkg/sub/b.py": "from pkg import register, names\n\ndef crop(size: int = names.SIZE) -> None: ...\nregister(crop)",
        }
    )
    assert (texts(operators), operators.gaps) == (["demo::crop(SymInt size=224) -> ()", "demo::pad() -> ()"], ())
    assert str(operators.definitions["demo::crop"][0].location) == "src/pkg/sub/b.py:4"


ON_SEARCH_PATH = {
    "pkg/__init__.py": "",
    "pkg/tools/guard.py": HEAD + "def add(s):\n    lib.define(s)",
    "pkg/ops.py": 'from guard import add\nadd("crop(Tensor x) -> Tensor")',
}


def test_a_wrapper_on_the_search_path_is_followed_if_one_module_fits(scan):
    operators = scan({**ON_SEARCH_PATH, "pkg/other/guard.py": "def unrelated(): ..."})
    assert (texts(operators), operators.gaps) == ([CROP], ())


def test_its_calls_are_unresolved_if_several_modules_fit(scan):
    operators = scan({**ON_SEARCH_PATH, "pkg/other/guard.py": "def add(s): ..."})
    assert texts(operators) == []
    assert any(str(gap.location) == "pkg/ops.py:2" and "more than one" in gap.reason for gap in operators.gaps)


@pytest.mark.parametrize(
    "start", ["import torch as th\n@th.library.custom_op", "from compat import custom_op\n@custom_op"]
)
def test_a_file_that_never_says_torch_library_is_read(scan, start):
    source = f'{start}("demo::f", mutates_args=())\ndef f() -> None: ...'
    assert texts(scan({"ops.py": source, "compat.py": "from torch.library import custom_op"})) == ["demo::f() -> ()"]


def test_a_wrapper_from_outside_is_configured(scan):
    files = {
        "ops.py": f"from torch import Tensor\nfrom kit import add_op\n{KERNEL}add_op('crop', crop)\n@add_op\ndef pad() -> None: ..."
    }
    wrapper = {"function": "kit.add_op", "namespace": "demo"}
    assert texts(scan(files, wrappers=(wrapper,))) == [CROP, "demo::pad() -> ()"]


def test_the_wrapper_of_vllm_is_known(scan):
    source = f"from torch import Tensor\nfrom vllm.utils import direct_register_custom_op\n{KERNEL}direct_register_custom_op(op_name='crop', op_func=crop, mutates_args=['x'])"
    assert texts(scan({"ops.py": source})) == ["vllm::crop(Tensor(a0!) x) -> Tensor"]


def test_kernels_have_their_dispatch_keys(scan):
    source = """
lib.define("a() -> ()")
lib.impl("a", f, "CPU")
@torch.library.impl(lib, "a", "XPU")
def f(): ...
torch.library.register_kernel("demo::a", ["cuda"], f)
torch.library.register_fake(torch.ops.demo.a.default)(f)
@torch.library.custom_op("demo::b", mutates_args=(), device_types="cpu")
def b() -> None: ...
@b.register_kernel("cuda")
def _(): ...
"""
    assert scan({"ops.py": HEAD + source}).kernels == {
        "demo::a": {"CPU", "XPU", "CUDA", "Meta"},
        "demo::b": {"CPU", "CUDA"},
    }


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('import os\nlib.define(f"f_{os.name}() -> ()")', "demo::f_*"),
        ('if torch.version.hip:\n    n = "a"\nelse:\n    n = "b"\nlib.define(n + "() -> ()")', "demo::*"),
        ('names = ["a"]\nnames.append(more)\nfor n in names:\n    lib.define(n + "() -> ()")', "demo::*"),
        ('n = "a"\nwhile more():\n    n += "a"\nlib.define(n + "() -> ()")', "demo::*"),
        ('N = "a"\ndef rename():\n    global N\n    N = "b"\nrename()\nlib.define(N + "() -> ()")', "demo::*"),
        ('from elsewhere import other\nother.define("f() -> ()")', "library is not known"),
        ('@torch.library.custom_op("demo::f", mutates_args=())\ndef f(x: Unknown) -> None: ...', "annotation of `x`"),
        ('@torch.library.custom_op("demo::f", mutates_args=())\ndef f(x: int = g()) -> None: ...', "default of `x`"),
        ('def f(n):\n    return f(n + "a")\nlib.define(f("a"))', "demo::*"),
        ('s = "a"\n' + "s = s + s\n" * 60 + "lib.define(s)", "demo::*"),
        ("lib.define(" + "+".join(["'a'"] * 3000) + ")", "this file"),
        ("for a in range(9999):\n  for b in range(9999):\n    lib.impl('a', f)", "limit of"),
        ('exec("lib.define(s)")', "`exec` runs code"),
        ("def f[T](:", "run schemachk with that one"),
        ("def f(:", "not valid Python"),
    ],
    ids=lambda value: value[:20] if len(value) < 25 else "",
)
def test_what_cannot_be_read_is_named_and_the_rest_is_read(scan, source, reason):
    operators = scan({"bad.py": HEAD + source, "good.py": HEAD + WAYS_TO_WRITE_CROP["define"]})
    assert texts(operators) == [CROP]
    assert any(gap.location.file == "bad.py" and reason in gap.reason for gap in operators.gaps), operators.gaps


IMPORTS = """
import collections.abc, typing, torch
from typing import *
from torch import Tensor, types
Alias = Optional[Tensor]
"""
BASES = [
    "Tensor",
    "torch.Tensor",
    "int",
    "float",
    "bool",
    "str",
    "types.Number",
    "torch.dtype",
    "torch.device",
    "complex",
]
FORMS = ["{}", "Optional[{}]", "None | {}", "Union[{}, None]", "List[{}]", "list[{}]", "typing.Sequence[{}]", "'{}'"]
FORMS += ["collections.abc.Sequence[{}]", "list[Optional[{}]]", "Optional[List[{}]]", "list[{}] | None", "tuple[{}]"]
FORMS += ["Tuple[{0}, {0}]", "tuple[{}, ...]", "list[list[{}]]", "List['{}']"]
DEFAULTS = [
    "int = -1",
    "float = 1e-5",
    "float = 2",
    "bool = True",
    "str = 'a b'",
    "torch.dtype = torch.half",
    "int = 1 << 4",
]
DEFAULTS += ["torch.device = torch.device('cpu')", "Alias = None", "list[int] = [1]", "Union[int, float, bool] = 1.5"]
SIGNATURES = [
    *((f"(x: {form.format(base)}) -> None", ()) for base, form in itertools.product(BASES, FORMS)),
    *((f"() -> {form.format(base)}", ()) for base, form in itertools.product(BASES, FORMS)),
    *((f"(a: Tensor, *, x: {default}) -> Tensor", ()) for default in DEFAULTS),
    *(
        ("(a: Tensor, n: int, b: Alias, *, c: list[Tensor]) -> None", mutates)
        for mutates in ("unknown", ["b"], ("a", "c"), {"c"}, {}, ["n"], ["z"])
    ),
    *((signature, ()) for signature in ("(x) -> None", "(x: int)", "(*x: int) -> None", "(x: int, /) -> None")),
]


def test_inference_agrees_with_torch(scan):
    functions = IMPORTS + "".join(f"def f{n}{signature}: ...\n" for n, (signature, _) in enumerate(SIGNATURES))
    calls = "".join(
        f"torch.library.custom_op('demo::f{n}', f{n}, mutates_args={mutates!r})\n"
        for n, (_, mutates) in enumerate(SIGNATURES)
    )
    ours = scan({"ops.py": functions + calls})
    exec(functions, real := {})
    differences = []
    for n, (signature, mutates) in enumerate(SIGNATURES):
        try:
            theirs = parse_schema(f"demo::f{n}" + torch.library.infer_schema(real[f"f{n}"], mutates_args=mutates))
        except ValueError:
            theirs = None
        mine = next((operator.schema for operator in ours.definitions.get(f"demo::f{n}", ())), None)
        is_for_later_releases = theirs is None and "Tensor[]?" in str(mine)  # `lint` tells which ones
        if mine != theirs and not is_for_later_releases:
            differences.append((signature, str(mine), str(theirs)))
    assert not differences
    assert len(ours) > 100


@pytest.mark.parametrize(
    ("signature", "mutates", "tag"),
    [
        ("(a: Tensor, b: int) -> Tensor", ["a"], "inplace"),
        ("(a: Tensor, *, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor]", ["b", "c"], "out"),
    ],
)
def test_tags_change_the_results_as_in_torch(scan, signature, mutates, tag):
    source = f"{IMPORTS}def f{signature}: ...\n"
    exec(source, names := {})
    theirs = torch.library.infer_schema(names["f"], mutates_args=mutates, tags=getattr(torch.Tag, tag))
    ours = scan(
        {"ops.py": f"{source}torch.library.custom_op('demo::f', f, mutates_args={mutates}, tags=[torch.Tag.{tag}])"}
    )
    assert [operator.schema for operator in ours] == [parse_schema(f"demo::f{theirs}")]


@pytest.mark.parametrize("names", ["(  # noqa (why)\n    add,\n)", "(add)", "\\\n    add"])
@pytest.mark.parametrize("others", [0, 45])
def test_the_users_of_a_wrapper_are_found_among_any_number_of_wrappers(scan, names, others):
    wrapper = HEAD + 'def add(s):\n    lib.define(s)\nadd("crop(Tensor x) -> Tensor")'
    files = {f"{name}.py": wrapper for name in ("a", *(f"b{n}" for n in range(others)), "z")}
    files |= {f"use_{name}.py": f'from\t{name} import{names}\nadd("{name}() -> ()")' for name in "az"}
    assert set(texts(scan(files))) == {CROP, "demo::a() -> ()", "demo::z() -> ()"}


@pytest.mark.parametrize(
    "source",
    [
        KERNEL + 'torch.library.custom_op("demo::f", crop, mutates_args=[["x"]])',
        'lib.define("f{}() -> ()".format(**{1: 2}))',
        f'lib.define(f"f(int a={{0x{"f" * 5000}}}) -> ()")',
        f'@torch.library.custom_op("demo::f", mutates_args=())\ndef f(x: "{"-" * 9000}1") -> None: ...',
    ],
    ids=["nested", "keys", "digits", "annotation"],
)
def test_a_value_of_the_wrong_kind_is_unresolved(scan, source):
    operators = scan({"ops.py": HEAD + source})
    assert (texts(operators), len(operators.gaps)) == ([], 1)


def test_a_define_passed_to_an_unknown_function_is_named(scan):
    operators = scan({"base.py": HEAD, "ops.py": "from base import lib\nfrom other import each\neach(lib.define)"})
    assert [str(gap.location) for gap in operators.gaps] == ["ops.py:3"]


def test_code_that_only_leads_to_a_registration_is_not_parsed(scan):
    files = {"m0.py": HEAD + 'def f0(name):\n    lib.define(name + "(Tensor x) -> Tensor")\nf0("crop")'}
    files |= {f"m{n + 1}.py": f"from m{n} import f{n}\ndef f{n + 1}(x):\n    f{n}(x)\n" for n in range(4)}
    operators = scan({**files, "m4.py": files["m4.py"] + "def ("})
    assert (texts(operators), [gap.location.file for gap in operators.gaps]) == ([CROP], ["m2.py"])
