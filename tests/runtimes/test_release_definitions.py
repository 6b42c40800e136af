import pytest

from schemachk.domain.operators import OperatorSet
from schemachk.runtimes.release_definitions import ReleaseDefinitions
from schemachk.runtimes.releases import tables


@pytest.mark.parametrize("package", ["torch", "executorch"])
@pytest.mark.parametrize("position", [0, -1])
def test_searching_finds_what_reading_the_whole_table_does(package, position):
    def unread():
        return ReleaseDefinitions(tables(package), tables(package).releases[position])

    whole = OperatorSet(dict(unread().items()))
    names = {schema.partition("(")[0] for _, _, schema in tables(package).rows("schemas")}
    for name in [*names, "", "aten::", "aten::add.Tensor(Tensor self, Tensor(a"]:
        assert unread().get(name) == whole.definitions.get(name)
        assert (name in unread()) == (name in whole)
        assert OperatorSet(unread()).overloads(name) == whole.overloads(name)
