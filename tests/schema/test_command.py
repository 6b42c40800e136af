def test_json(cli):
    report = cli("parse", "m::f.out(Tensor x, int n = 2, *, Tensor(a!) out)->Tensor(a!)", "--format", "json").json
    (schema,) = report["schemas"]
    assert (report["format_version"], schema["name"]) == (1, "m::f.out")
    assert schema["text"] == "m::f.out(Tensor x, int n=2, *, Tensor(a!) out) -> Tensor(a!)"
    assert [(a["name"], a["default"], a["is_out"]) for a in schema["arguments"]] == [
        ("x", None, False),
        ("n", "2", False),
        ("out", None, True),
    ]
    assert schema["returns"][0]["alias"] == {"before": ["a"], "after": ["a"]}


def test_text_explains_each_argument(cli):
    result = cli("parse", "m::f(t[] items, *, Tensor(a!) out) -> ()")
    assert result.status == 0
    assert "`t` is a type variable" in result.out
    assert "keyword-only, out argument, written" in result.out


def test_an_error_marks_its_column(cli):
    result = cli("parse", "m::f(Tensr x) -> ()")
    assert result.status == 2
    assert result.err.splitlines() == [
        "error: column 6: `Tensr` is not a schema type",
        "  m::f(Tensr x) -> ()",
        "       ^^^^^",
        "  help: write `Tensor`",
    ]
