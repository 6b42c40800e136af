"""A call through an alias from another module is found, whatever name that module has here."""

import pytest

from schemachk.sources.python.aliases import GlobalAliases
from schemachk.sources.python.call_finder import PythonCallFinder
from schemachk.sources.python.call_reader import CallReader

FILES = {
    "kit/__init__.py": b"from .handles import op\n",
    "kit/handles.py": b"import torch\nop = torch.ops.demo.crop\n",
    "kit/renamed.py": b"from . import handles as ops\n",
    "kit/starred.py": b"from .handles import *\n",
}


@pytest.mark.parametrize(
    "code",
    [
        "import kit\nkit.op(x)",
        "import kit.handles\nkit.handles.op(x)",
        "import kit.handles as h\nh.op(x)",
        "from kit import (\n    handles as h,\n)\nh.op(x)",
        "import kit.handles\nh = kit.handles\nh.op(x)",
        "from kit import starred\nstarred.op(x)",
        "from kit.renamed import ops\nops.op(x)",
        "import kit.renamed\nkit.renamed.ops.op(x)",
    ],
)
def test_the_call_is_found(code):
    sites = PythonCallFinder({**FILES, "use.py": code.encode()}, CallReader(None)).sites()
    assert [site.operator for site in sites if site.location.file == "use.py"] == ["demo::crop"]


def test_an_attribute_of_anything_else_does_not_get_a_file_parsed():
    files = {**FILES, "use.py": b"import kit\nfor node in kit.graph():\n    print(node.op)\n"}
    assert GlobalAliases(files).used_in("use.py") == set()


@pytest.mark.parametrize(
    ("code", "is_alias"),
    [
        ("op = torch.ops.demo.crop  # the kernel\r\n", True),
        ("op = torch.ops.demo.crop; x = 1\n", True),
        ("op = torch.ops.demo \\\n    .crop\n", True),
        ("op = (\n    torch.ops.demo.crop\n)\n", True),
        ("op = getattr(torch.ops.demo, 'crop')\n", True),
        ("op = torch.compiler.allow_in_graph(\n    torch.ops.demo.crop,\n)\n", True),
        ("op = make_fallback(torch.ops.demo.crop)\n", False),
        ("TESTS = Test(\n    op=torch.ops.demo.crop,\n)\n", False),
    ],
)
def test_only_a_name_for_the_operator_itself_is_an_alias(code, is_alias):
    files = {"handles.py": f"import torch\n{code}".encode(), "use.py": b"from handles import op\nop(x)\n"}
    sites = PythonCallFinder(files, CallReader(None)).sites()
    assert GlobalAliases(files).names == ({"op"} if is_alias else set())
    assert ("use.py" in {site.location.file for site in sites}) == is_alias


@pytest.mark.parametrize(("name", "calls"), [("op", 0), ("stop", 1)])
def test_only_an_assignment_expression_of_the_same_name_hides_an_alias(name, calls):
    code = f"import torch\nop = torch.ops.demo.crop\nif {name} := other():\n    op(x)\n"
    sites = PythonCallFinder({"use.py": code.encode()}, CallReader(None)).sites()
    assert sum(site.call is not None for site in sites) == calls


def test_each_name_of_a_chained_assignment_is_an_alias():
    code = b"import torch\nfirst = second = torch.ops.demo.crop\nfirst(x)\nsecond(x)\n"
    sites = PythonCallFinder({"use.py": code}, CallReader(None)).sites()
    assert [site.location.line for site in sites if site.call] == [3, 4]
