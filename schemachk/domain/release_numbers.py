"""Release numbers, such as `2.5` and `2.5.1`."""


def minor(version: str) -> str:
    """`2.5` for `2.5.1+cpu`."""
    return ".".join(version.split(".")[:2])


def numeric_order(release: str) -> tuple[int, ...]:
    """The sort key that puts 2.9 before 2.10."""
    return tuple(int(number) for number in release.split("."))
