"""The strings, paths and lists that a `setup.py` computes, and the functions that it commonly uses for that."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TypeAlias


class _Marker(Enum):
    EXTENSION_CLASS = "CppExtension or one like it"


EXTENSION_CLASS = _Marker.EXTENSION_CLASS
# The folder of the script, in an absolute path.
ROOT = "/<project>"

# None is an unknown value, and in a list any number of them. A `Path` is a string, and a dictionary a list of pairs.
Value: TypeAlias = "str | bool | _Marker | tuple[Value, ...] | None"

_SAME_VALUE = {
    "str",
    "Path",
    "module.Path",
    "module.fspath",
    "as_posix",
    "items",
    "copy",
    "sorted",
    "list",
    "tuple",
    "set",
}
_ABSOLUTE = {"module.abspath", "module.realpath", "abspath", "realpath", "resolve", "absolute"}
_MAX_WILDCARDS = 4


def items_of(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (None,)


def either(one: Value, other: Value) -> Value:
    """The value after an `if` whose branches gave these two."""
    if one is other or one == other:
        return one
    if isinstance(one, tuple) or isinstance(other, tuple):
        return tuple(dict.fromkeys((*items_of(one), *items_of(other))))
    return None


def call_known(name: str, arguments: Sequence[Value], keywords: Mapping[str, Value], files: Sequence[str]) -> Value:
    """The result of a function, a method, a `.property` or an operator. `files` start at the script's folder.

    The first argument of a method is its object. A function that is called through a module is named `module.NAME`.
    """
    match name, arguments:
        case _, [value] if name in _SAME_VALUE:
            return value
        case "Add" | "extend", [left, right] if isinstance(left, tuple) or isinstance(right, tuple):
            return (*items_of(left), *items_of(right))
        case "Sub", [tuple() as items, tuple() as removed] if None not in removed:
            unwanted = set(removed)
            return tuple(item for item in items if item not in unwanted)
        case ".curdir", _:
            return "."
        case "append" | "insert", [items, item]:
            return (*items_of(items), item)
        case "remove", [tuple() as items, str() as item]:
            return tuple(each for each in items if each != item)
        case "In" | "NotIn", [str() as item, tuple() as items] if item in items or None not in items:
            return (item in items) == (name == "In")
        case "join", [str() as separator, tuple() as items] if all(isinstance(item, str) for item in items):
            return separator.join(map(str, items))
    texts = [argument for argument in arguments if isinstance(argument, str)]
    return _of_texts(name, texts, "recursive" in keywords, files) if len(texts) == len(arguments) else None


def _of_texts(name: str, texts: list[str], is_recursive: bool, files: Sequence[str]) -> Value:
    match name, texts:
        case "Add", [left, right]:
            return left + right
        case "Eq" | "NotEq", [left, right]:
            return (left == right) == (name == "Eq")
        case "In" | "NotIn", [part, whole]:
            return (part in whole) == (name == "In")
        case "startswith", [text, start]:
            return text.startswith(start)
        case "endswith", [text, end]:
            return text.endswith(end)
        case "Mod", [text, item] if text.count("%") == text.count("%s") == 1:
            return text.replace("%s", item)
        case "format", [text, item] if text.count("{") == text.count("{}") == 1:
            return text.replace("{}", item)
        case "Div" | "module.join" | "joinpath" | "Path", [first, *others]:
            return posixpath.join(first, *others)
        case "module.dirname" | "dirname" | ".parent", [path]:
            return posixpath.dirname(path)
        case "module.basename" | "basename" | ".name", [path]:
            return posixpath.basename(path)
        case ".stem", [path]:
            return posixpath.splitext(posixpath.basename(path))[0]
        case "module.getcwd" | "module.cwd", []:
            return ROOT
        case _, [path] if name in _ABSOLUTE:
            return posixpath.normpath(posixpath.join(ROOT, path))
        case "module.relpath" | "relative_to", [path, *start] if len(start) <= 1:
            return posixpath.relpath(posixpath.join(ROOT, path), posixpath.join(ROOT, *start))
        case "module.glob" | "module.iglob" | "glob", [pattern]:
            return _glob(pattern if is_recursive else pattern.replace("**", "*"), files)
        case "glob" | "rglob", [folder, pattern]:
            return _glob(posixpath.join(folder, "**" if name == "rglob" else "", pattern), files)
    return None


def _glob(pattern: str, files: Sequence[str]) -> Value:
    prefix = f"{ROOT}/" if pattern.startswith(ROOT) else ""
    parts = re.split(r"(\*\*/|\*+|\?)", posixpath.normpath(pattern).removeprefix(prefix))
    if "[" in pattern or len(parts) // 2 > _MAX_WILDCARDS:
        return None
    wildcards = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
    regex = "".join(wildcards.get(part, "[^/]*") if index % 2 else re.escape(part) for index, part in enumerate(parts))
    return tuple(prefix + path for path in sorted(filter(re.compile(regex).fullmatch, files)))
