# ruff: noqa: E501  (each sample of source reads best on one line)
import shutil
import subprocess

import pytest

from schemachk.location import Location
from schemachk.sources.cpp.lexer import string_value, tokens

CROP = "demo::crop(Tensor x) -> Tensor"


def block(body, before=""):
    return f"{before}\nTORCH_LIBRARY(demo, m) {{\n{body}\n}}\n"


def texts(operators):
    return sorted(operator.text for operator in operators)


WAYS_TO_WRITE_CROP = {
    "literal": block('m.def("crop(Tensor x) -> Tensor");'),
    "adjacent": block('m.def("crop(" // a "note"\n /* "int n, " */ "Tensor x)"\n" -> Tensor");'),
    "raw": block('m.def(R"s(crop(\n#no directive\nTensor x) -> Tensor)s");'),
    "continued string": block('m.def("crop(Tensor \\\nx) -> Tensor");'),
    "escapes": block(r'm.def("crop(\n\tTensor \x78) -> Tensor");'),
    "selective": block('m.def(TORCH_SELECTIVE_SCHEMA("demo::crop(Tensor x) -> Tensor"));'),
    "torch::schema": block('m.def(torch::schema("crop(Tensor x) -> Tensor", c10::AliasAnalysisKind::FROM_SCHEMA));'),
    "constant": block("m.def(kCrop);", 'constexpr const char* kCrop = "crop(Tensor x)" " -> Tensor";'),
    "std::string": block('m.def((std::string("crop") + "(Tensor x) -> Tensor").c_str());'),
    "stringized": block("OP(crop);", '#define OP(name) \\\n  m.def(#name "(Tensor x) -> Tensor") /* a\nb */'),
    "pasted": block("P(CR, OP);", '#define P(a, b) a##b\n#define CROP m.def("crop(Tensor x) -> Tensor")'),
    "variadic": block('OP("crop(Tensor x)" " -> Tensor");', "#define OP(s, ...) m.def(s, ##__VA_ARGS__)"),
    "redefined": block('#undef N\n#define N "crop"\nm.def(N "(Tensor x) -> Tensor");', '#define N "pad"'),
    "dead branches": block(
        '#if 0\nm.def("a() -> ()");\n#elif ON\nm.def("crop(Tensor x) -> Tensor");\n#else\nm.def("b() -> ()");\n#endif',
        "#define ON 1",
    ),
    "class": block('m.class_<A>("A").def("size", &A::size);\nm.def("crop(Tensor x) -> Tensor");'),
    "awkward literals": block(
        'm.def("crop(Tensor x) -> Tensor");',
        "int n = 1'000; char a = '\"', b = '{'; auto s = \"TORCH_LIBRARY(a, m) {\";",
    ),
    "pybind": block('m.def("crop(Tensor x) -> Tensor");') + 'PYBIND11_MODULE(x, m) { m.def("f(int a) -> int", &f); }',
    "stable": 'STABLE_TORCH_LIBRARY_FRAGMENT(demo, lib) { lib.def("crop(Tensor x) -> Tensor"); }',
    "expand": '#define NS demo\nTORCH_LIBRARY_EXPAND(NS, ops) { ops.def("crop(Tensor x) -> Tensor"); }',
    "default": '#ifndef NS\n#define NS demo\n#endif\nTORCH_LIBRARY(NS, m) { m.def("crop(Tensor x) -> Tensor"); }',
    "helper": block(
        "add<float>(m, 1);",
        'template <class T> void add(torch::Library &lib, int n) { lib.def("crop(Tensor x) -> Tensor"); }',
    ),
    "legacy": 'static auto r = torch::RegisterOperators("demo::crop(Tensor x) -> Tensor", &crop);',
    "legacy variable": 'static torch::RegisterOperators r("demo::crop(Tensor x) -> Tensor", &crop);',
    "legacy options": 'auto r = c10::RegisterOperators().op(c10::RegisterOperators::options().schema("demo::crop(Tensor x) -> Tensor").kernel<K>(key));',
    "jit": 'torch::jit::RegisterOperators r({torch::jit::Operator("demo::crop(Tensor x) -> Tensor", [](Stack& s) { pop(s); }, kind())});',
    "jit generator": 'RegisterOperators r({OperatorGenerator(TORCH_SELECTIVE_SCHEMA("demo::crop(Tensor x) -> Tensor"), crop, kind())});',
    "jit function": 'void init() { torch::jit::registerOperator(torch::jit::Operator("demo::crop(Tensor x) -> Tensor", crop, kind())); }',
    "pasted opener": '#define CAT(a, b) a##b\nCAT(TORCH_, LIBRARY)(demo, m) { m.def("crop(Tensor x) -> Tensor"); }',
    "known calls": block(
        'init(1);\nprintf("a");\nif (x) { { a::b(); } }\nm.def("crop(Tensor x) -> Tensor");', "void init(int);"
    ),
    "jinja tags": block('{%- set a = 1 %}\n{# m.def("no() -> ()"); #}\nm.def("crop(Tensor x) -> Tensor");'),
    "unbalanced macros": '#define BEGIN TORCH_LIBRARY(demo, m) {\n#define END }\nBEGIN m.def("crop(Tensor x) -> Tensor"); END',
    "namespaced": "namespace a { namespace {" + block('m.def("crop(Tensor x) -> Tensor");') + "} }",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("way", WAYS_TO_WRITE_CROP)
def test_each_spelling_gives_the_same_operator(scan, way, newline):
    operators = scan({"ops.cpp": ("\ufeff" + WAYS_TO_WRITE_CROP[way].replace("\n", newline)).encode()})
    assert (texts(operators), operators.gaps) == ([CROP], ())


def test_lines_are_counted_through_comments_and_continuations(scan):
    source = block(
        '/* a\nb */ m.def(R"(a(\n) -> ())");\nOP(b);\nm.def("c() -> ()")\n.def("d() -> ()");',
        '#define OP(n) \\\n m.def(#n "() -> ()")',
    )
    assert [operator.location.line for operator in scan({"ops.cu": source.encode()})] == [5, 7, 8, 9]


def test_headers_helpers_and_wrappers_in_other_files(scan):
    operators = scan(
        {
            "include/demo/base.h": '#pragma once\n#include "demo/ops.h"\n#define ARGS "(Tensor x) -> Tensor"',
            "include/demo/ops.h": "#include <demo/base.h>\n#define OP(n) TORCH_LIBRARY_FRAGMENT(demo, m) { m.def(#n ARGS); }",
            "other/base.h": '#define ARGS "(int wrong) -> int"',
            "src/crop.hip": '#include "demo/ops.h"\nOP(crop)',
            "src/more.mm": 'void more(torch::Library& lib) { lib.def("pad() -> ()"); }',
            "src/list.inc": 'm.def("flip() -> ()");',
            "src/main.cc": block('ns::more(m);\n#include "list.inc"'),
        }
    )
    assert (texts(operators), operators.gaps) == ([CROP, "demo::flip() -> ()", "demo::pad() -> ()"], ())


@pytest.mark.parametrize(
    "source",
    [
        block('#ifdef ROCM\nm.def("f(int a) -> ()");\n#else\nm.def("f() -> ()");\n#endif'),
        block('m.def("f("\n#if CUDA_VERSION >= 12000\n"int a"\n#endif\n") -> ()");'),
        block('m.def("f(" A ") -> ()");', '#ifdef ROCM\n#define A "int a"\n#else\n#define A ""\n#endif'),
        block('m.def("f(" A ") -> ()");', '#ifdef ROCM\n#define A "int a"\n#endif\n#ifndef A\n#define A ""\n#endif'),
        '#ifdef R\nTORCH_LIBRARY(demo, m) { m.def("f(int a) -> ()");\n#else\nTORCH_LIBRARY(demo, m) { m.def("f() -> ()");\n#endif\n}',
    ],
)
def test_every_branch_is_read(scan, source):
    operators = scan({"ops.cpp": source})
    assert (texts(operators), operators.gaps) == (["demo::f() -> ()", "demo::f(int a) -> ()"], ())


def test_many_independent_branches_need_few_builds(scan):
    body = "".join(f'#ifdef HAS_{n}\nm.def("f{n}() -> ()");\n#endif\n' for n in range(300))
    operators = scan({"ops.cpp": block(body)})
    assert (len(operators), operators.gaps) == (300, ())


def test_kernels_have_their_dispatch_keys(scan):
    source = block('m.def("a() -> ()", &a); m.def("b() -> ()", {at::Tag::x}); m.impl("b", torch::kCPU, &b);') + (
        'TORCH_LIBRARY_IMPL(demo, Meta, m) { m.impl("b", TORCH_FN(b)); }\n'
        'TORCH_LIBRARY_FRAGMENT(demo, m) { m.impl("demo::b", torch::dispatch(c10::DispatchKey::CUDA, &b)); }'
    )
    assert scan({"ops.cpp": source}).kernels == {
        "demo::a": {"CompositeImplicitAutograd"},
        "demo::b": {"CPU", "CUDA", "Meta"},
    }


@pytest.mark.parametrize(
    ("rest", "is_kernel"),
    [
        *((kernel, True) for kernel in ("&two_stage", "two_stage", "&tag", "&f, {at::Tag::core}", "[](Tag t) {}")),
        *((tags, False) for tags in ("{at::Tag::core}", "tags", "PT2_TAG", "kTags", "std::vector<at::Tag>{a}")),
    ],
)
def test_a_kernel_is_told_from_tags(scan, rest, is_kernel):
    assert bool(scan({"ops.cpp": block(f'm.def("f() -> ()", {rest});')}).kernels) == is_kernel


def test_a_lambda_does_not_end_a_chain_of_legacy_operators(scan):
    source = 'auto r = RegisterOperators().op("demo::a() -> ()", []() { f(); }).op("demo::b() -> ()", &b);'
    assert texts(scan({"ops.cpp": source})) == ["demo::a() -> ()", "demo::b() -> ()"]


@pytest.mark.parametrize("name", ["ops.cpp.in", "ops.cu.jinja", "ops.j2"])
def test_a_template_is_read_under_its_own_suffix(scan, name):
    operators = scan({name: WAYS_TO_WRITE_CROP["literal"], "page.html.j2": block('m.def("no() -> ()");')})
    assert (texts(operators), operators.gaps) == ([CROP], ())


def test_a_namespace_from_the_build_needs_its_value(scan):
    files = {"ops.cpp": 'TORCH_LIBRARY(TORCH_EXTENSION_NAME, m) { m.def("crop(Tensor x) -> Tensor"); }'}
    assert "`defines`" in scan(files).gaps[0].reason
    assert texts(scan(files, defines={"TORCH_EXTENSION_NAME": "demo"})) == [CROP]


DOUBLING = "#define A0 x\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
HELPERS = "".join(f"void f{n}(torch::Library& m) {{ f{n + 1}(m); }}\n" for n in range(1500))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (block('m.def("f", &f);'), "inferred from a C++ function"),
        (block('m.def(fast ? "f() -> ()" : "g() -> ()");'), "not made of string literals"),
        (block('m.def("f_{{ kind }}() -> ()");'), "demo::f_*"),
        (block("m.def(S);", "#define S S"), "not made of string literals"),
        (block("A(1);", "#define A(x) B(x)\n#define B(x) A(x)"), "`A` is recursive"),
        (block("ADD_OPS(float);"), "`ADD_OPS` is not defined"),
        (block("add_op(crop);"), "may be a macro"),
        (block('TORCH_ADD("f() -> ()");'), "`TORCH_ADD` is not defined"),
        ('OUTSIDE_BLOCK(demo, m) { m.def("f() -> ()"); }', "library is not known"),
        ('void f() { get_library().def("f() -> ()"); }', "library is not known"),
        ('auto r = torch::RegisterOperators();\nauto s = r.op("demo::f() -> ()", &f);', "library is not known"),
        ("torch::jit::RegisterOperators r(make_operators());", "cannot be read"),
        ('TORCH_LIBRARY({{ ns }}, m) { m.def("f() -> ()"); }', "filled in by the build"),
        (block("add_ops(m);"), "passed to `add_ops`"),
        (block('#include "generated.inc"'), "not in the project"),
        (block('m.def("f(Tensor) -> ()");'), "is not valid"),
        ('void add(torch::Library& m) { m.def("f() -> ()"); }', "no library block"),
        ("auto m = MAKE_TORCH_LIBRARY(demo);", "made at run time"),
        ('torch::Library m(torch::Library::Kind::DEF, "demo", {}, "", 0);', "made at run time"),
        (block('m.template def<const char*>("f() -> ()");'), "this form of `def`"),
        (block("Registrar{m}.add();"), "cannot be followed"),
        ("TORCH_LIBRARY(demo, m) {", "ends inside a block"),
        ("/* \n" + block('m.def("f() -> ()");'), "ends inside a comment"),
        (block("A40;", DOUBLING), "limit of 500,000 tokens"),
        (block("F(" * 200 + ")" * 200, "#define F(x) x"), "limit of 64"),
        (block('#include "bad.cpp"'), "limit of 200"),
        (block("D(" * 40 + "x" + ")" * 40, "#define C(a, b) a##b\n#define D(x) C(x, x)"), "500,000 tokens"),
        (block("D(" * 40 + '"x"' + ")" * 40, "#define S(a) #a\n#define D(x) S(x)"), "500,000 tokens"),
        (block("m.def(" + "A " * 999 + ");", f'#define A "{"x" * 99_999}"'), "500,000 tokens"),
        (block("M;" * 999, "#define M 1\n" * 999), "500,000 tokens"),
        ("".join(f"#define M{n}_ TORCH_LIBRARY\n" for n in range(300)), "limit of 200 macros"),
        (block("") + "\n#undef A" * 25_001, "25,000 directives"),
        (
            HELPERS + 'void f1500(torch::Library& m) { m.def("f() -> ()"); }' + block("f0(m);"),
            "64 blocks and functions",
        ),
        (b"// caf\xe9\n", "not UTF-8"),
        (block('m.def("f() -> ()");').encode("utf-16-le"), "not UTF-8"),
    ],
    ids=lambda value: value[:20] if len(value) < 35 else "",
)
def test_what_cannot_be_read_is_named_and_the_rest_is_read(scan, source, reason):
    operators = scan({"bad.cpp": source, "good.cpp": WAYS_TO_WRITE_CROP["literal"]})
    assert texts(operators) == [CROP]
    assert any(gap.location.file == "bad.cpp" and reason in gap.reason for gap in operators.gaps), operators.gaps


@pytest.mark.skipif(not shutil.which("cpp"), reason="needs the C preprocessor")
def test_macros_expand_as_in_the_real_preprocessor(scan):
    macros = """
#define STR_(...) #__VA_ARGS__
#define STR(...) STR_(__VA_ARGS__)
#define CAT_(a, b) a ## b
#define CAT(a, b) CAT_(a, b)
#define THREE(a, b, c) a ## b ## c
#define BITS 4
#define EACH(f) f(one) f(two)
#define DEF(name) m.def(STR(CAT(name, BITS)) "(" STR(Tensor x,   int  n=BITS) ") -> ()");
#define ALIAS DEF
"""
    source = block(
        'EACH(DEF) ALIAS(three) DEF(THREE(, a, b)) DEF(THREE(c, , d)) m.def(STR_(BITS(str s="a\\\\b") -> ()));', macros
    )
    expanded = subprocess.run(["cpp", "-P"], input=source, capture_output=True, text=True, check=True).stdout
    words = [token.text for token in tokens(expanded, Location("", 1), frozenset())]
    assert "DEF" not in words and any(map(string_value, words))
    ours = texts(scan({"ops.cpp": source}))
    assert len(ours) == 6
    assert ours == texts(scan({"ops.cpp": expanded}))
