import pytest

import schemachk


@pytest.fixture
def changes(write):
    """The findings between two lists of schemas."""

    def between(old, new, **options):
        return schemachk.diff(write("old.txt", old), write("new.txt", new), **options)

    return between
