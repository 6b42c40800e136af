"""Names from a model stay text in every report."""

import json
import struct
import zipfile
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.saving import LITE, MODELS, rezipped

NAME = "[red]x[/bad]\x1b[2J\x9b\x07\x00\r\n::error::y\n<b>]]>|`[a](b)\u202e\ud800"


def pickled(value):
    if isinstance(value, str):
        data = value.encode(errors="surrogatepass")
        return b"X" + struct.pack("<I", len(data)) + data
    return b"J" + struct.pack("<i", value) if isinstance(value, int) else b"(" + b"".join(map(pickled, value)) + b"t"


def lite():
    instructions = (("OP", 0, 0), (NAME, 0, 0), ("INTERFACE_CALL", 0, 0))
    tables = {"instructions": instructions, "operators": ((NAME, NAME, 1),), "constants": (NAME,), "types": (NAME,)}
    program = pickled((8, (NAME, tuple(tables.items())))) + b"."
    return rezipped((LITE / "attention.ptl").read_bytes(), "bytecode.pkl", lambda _: program)


def export():
    def edit(text):
        program = json.loads(text) | {"torch_version": NAME, "verifiers": [NAME]}
        graph = program["graph_module"]["graph"]
        graph["custom_obj_values"] = {
            prefix: {"class_fqn": prefix + NAME} for prefix in ("", "__torch__.torch.classes.")
        }
        for node, prefix in zip(graph["nodes"], ("", "torch.ops.", "torch.ops.higher_order."), strict=False):
            node["target"] = prefix + NAME
        graph["nodes"][-1]["inputs"][0]["name"] = NAME
        return json.dumps(program)

    return rezipped((MODELS / "net_2.13.pt2").read_bytes(), "model.json", edit)


def delegated():
    data = (MODELS / "net_xnnpack.pte").read_bytes()
    return data.replace(b"XnnpackBackend", b"\x1b\n::error::<b>").replace(b"forward", b"\x1b[/b]\n\xff")


def with_member(folder):
    def make(path):
        path.write_bytes((LITE / "attention.ptl" if not folder else MODELS / "net.pt").read_bytes())
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(folder + NAME[:-1].replace("\0", "") + ".py", "(")

    return make


MAKERS = {
    "lite": lambda path: path.write_bytes(lite()),
    "export": lambda path: path.write_bytes(export()),
    "delegate": lambda path: path.write_bytes(delegated()),
    "stray member": with_member(""),
    "unreadable member": with_member("net/code/"),
}


@pytest.fixture(params=MAKERS)
def model(request, tmp_path):
    MAKERS[request.param](tmp_path / "model")
    return tmp_path / "model"


def is_inert(text):
    return all(character.isprintable() or character in "\n\t" for character in text)


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github", "junit", "markdown"])
def test_check(cli, model, format):
    runtimes = "--runtime", "torch@2.13", "--runtime", "executorch@1.4"
    result = cli("check", model, LITE / "attention.ptl", *runtimes, "--format", format)
    assert result.status and "::error::" in result.out.replace("\\", "")
    assert is_inert(result.out + result.err)
    assert not any(row.lstrip().startswith("::error::") for row in (result.out + result.err).splitlines())
    if format in ("json", "sarif"):
        assert result.json
    elif format == "junit":
        assert not list(ElementTree.fromstring(result.out).iter("b"))
    elif format == "markdown":
        html = MarkdownIt().enable("table").render(result.out)
        assert "<b>" not in html and "<a " not in html


@pytest.mark.parametrize("format", ["text", "json"])
def test_inspect(cli, model, format):
    result = cli("inspect", model, "--format", format)
    text = result.out + result.err
    assert "::error::" in text and is_inert(text)
    assert not any(row.lstrip().startswith("::error::") for row in text.splitlines())
