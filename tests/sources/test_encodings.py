import pytest

PROJECT = {
    "ops.cpp": '#include "args.h"\nTORCH_LIBRARY(demo, m) { m.def("a(" ARGS ") -> ()"); } // café\n',
    "args.h": '#define ARGS "int n"\n',
    "ops.py": 'import torch\nfrom names import NAME\ntorch.library.define(NAME, "() -> ()")\n',
    "names.py": 'NAME = "demo::b"\n',
    "kernels.yaml": "- func: demo::c() -> ()\n",
}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_a_byte_order_mark_is_read(scan, encoding):
    files = {name: ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding) for name, text in PROJECT.items()}
    operators = scan(files)
    assert sorted(each.text for each in operators) == ["demo::a(int n) -> ()", "demo::b() -> ()", "demo::c() -> ()"]
    assert operators.gaps == ()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", PROJECT)
def test_utf16_without_one_is_unreadable(scan, name, encoding):
    spots = scan({**PROJECT, name: PROJECT[name].encode(encoding)}).blind_spots
    assert any(gap.location.file == name and "UTF-16" in gap.reason for gap in spots)
    assert any(gap.location.file == name and spot.fingerprint for gap, spot in spots.items())
