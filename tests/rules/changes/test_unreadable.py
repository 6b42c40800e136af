"""How `diff` treats code that it cannot read, where that code is in both versions."""

import schemachk
from tests.repositories import CROP, PAD, library

COMPUTED = "m.def(make_schema());\n}"


def between(write, old, new):
    return schemachk.diff(write("old/ops.cpp", old), write("new/ops.cpp", new))


def test_only_a_new_computed_schema_can_hide_a_removed_operator(write):
    both, one = library(CROP, PAD), library(CROP).replace("}", COMPUTED)
    assert [finding.rule for finding in between(write, both, one)] == ["operator-unresolved"]
    assert [finding.rule for finding in between(write, both.replace("}", COMPUTED), one)] == ["operator-removed"]


def test_each_change_of_unread_code_has_its_own_lasting_detail(write):
    """Allow lists store the detail, so these values must never change."""

    def detail(name):
        old, new = (library(CROP).replace("}", f"m.def({each}());}}") for each in ("first", name))
        (finding,) = between(write, old, new)
        return finding.detail

    assert (detail("second"), detail("third")) == ("49480b52daaab9e6", "2b51bd4470d9a8a2")
