"""For random edits, `diff` says that Python breaks exactly when some real call of the old operator does."""

import itertools
import random

import pytest
import torch

import schemachk

TYPES = {"int": lambda n: n, "float": lambda n: n + 0.5, "str": str, "int[]": lambda n: [n]}
NAMESPACES = (f"edit{number}" for number in itertools.count())


def random_argument(rng, name):
    return {"name": name, "type": rng.choice(list(TYPES)), "default": rng.choice([None, 1, 2])}


def edited(rng, arguments, star):
    arguments = [dict(argument) for argument in arguments]
    index = rng.randrange(len(arguments))
    match rng.randrange(6):
        case 0:
            arguments.insert(rng.randint(0, len(arguments)), random_argument(rng, "fresh"))
        case 1:
            del arguments[index]
        case 2:
            rng.shuffle(arguments)
        case 3:
            arguments[index]["name"] = "renamed"
        case 4:
            arguments[index]["default"] = rng.choice([None, 1, 2])
        case 5:
            star = rng.randint(0, len(arguments))
    return arguments, star


def signature(arguments, star):
    written = [
        f"{a['type']} {a['name']}" + (f"={TYPES[a['type']](a['default'])!r}" if a["default"] else "") for a in arguments
    ]
    if written[star:]:
        written = [*written[:star], "*", *written[star:]]
    return f"f({', '.join(written)}) -> str"


def define(arguments, star):
    """An operator that returns the value that each of its arguments received."""
    library = torch.library.Library(next(NAMESPACES), "DEF")
    library.define(signature(arguments, star))

    def kernel(*positional, **keywords):
        defaults = {a["name"]: TYPES[a["type"]](a["default"]) for a in arguments if a["default"]}
        return repr(defaults | dict(zip((a["name"] for a in arguments), positional, strict=False)) | keywords)

    library.impl("f", kernel, "CompositeExplicitAutograd")
    return library, getattr(torch.ops, library.ns).f.default


def every_call(arguments, star):
    values = [(a["name"], TYPES[a["type"]](10 + index)) for index, a in enumerate(arguments)]
    for split in range(star + 1):
        for chosen in itertools.product([False, True], repeat=len(values) - split):
            yield [value for _, value in values[:split]], dict(itertools.compress(values[split:], chosen))


def received(operator, call):
    try:
        return eval(operator(*call[0], **call[1]))
    except RuntimeError:
        return None


@pytest.mark.parametrize("seed", range(4))
def test_python_breaks_exactly_when_a_real_call_does(seed, changes):
    rng = random.Random(seed)
    outcomes = []
    while len(outcomes) < 60:
        old = [random_argument(rng, name) for name in "abc"], rng.randint(0, 3)
        new = edited(rng, *old)
        try:
            findings = changes(f"m::{signature(*old)}", f"m::{signature(*new)}")
        except schemachk.SchemaError:
            continue
        (_old_library, before), (_new_library, after) = define(*old), define(*new)
        names = {a["name"] for a in new[0]}
        meanings = {a["name"]: a["name"] if a["name"] in names else "renamed" for a in old[0]}
        breaks = False
        for call in every_call(*old):
            if (was := received(before, call)) is not None:
                now = received(after, call)
                breaks |= now is None or any(now.get(meanings[name], value) != value for name, value in was.items())
        said = any("python" in finding.breaks.backward for finding in findings)
        assert said == breaks, (signature(*old), signature(*new))
        outcomes.append(breaks)
    assert set(outcomes) == {True, False}
