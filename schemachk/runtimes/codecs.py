"""Derives from type annotations how a value is written as JSON, read back and validated.

A field that is added to one of the described classes is therefore saved with no further work.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from schemachk.location import Location


class Codec(NamedTuple):
    """The JSON form of one type.

    `shape` is in the notation of `json_validation`. `decode` trusts that its value has that shape. Its second argument
    is the file that is being read, for values that report their errors later.
    """

    shape: Any
    encode: Callable[[Any], Any]
    decode: Callable[[Any, Location | None], Any]


def codec_for(annotation: Any) -> Codec:
    """Supports str, int, bool, `X | None`, tuples, sequences, frozen sets, mappings by string, and named tuples."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in (str, int, bool):
        return Codec(annotation, _unchanged, _unchanged)
    if len(arguments) == 2 and arguments[1] is NoneType:
        return optional(codec_for(arguments[0]))
    if origin is Sequence or (origin is tuple and arguments[1:] == (...,)):
        return list_of(codec_for(arguments[0]))
    if origin is frozenset and arguments == (str,):
        return Codec([str], sorted, lambda names, _: frozenset(names))
    if origin is Mapping and arguments[0] is str:
        return mapping_of(codec_for(arguments[1]))
    if hasattr(annotation, "_fields"):
        return record(annotation)
    raise TypeError(f"{annotation} has no JSON form; give the field a codec in schemachk/runtimes/snapshot.py")


def optional(codec: Codec) -> Codec:
    return Codec(
        (codec.shape, None),
        lambda value: None if value is None else codec.encode(value),
        lambda data, file: None if data is None else codec.decode(data, file),
    )


def list_of(item: Codec) -> Codec:
    """Decodes to a tuple."""
    if item.decode is _unchanged:
        return Codec([item.shape], list, lambda data, _: tuple(data))
    return Codec(
        [item.shape],
        lambda values: [item.encode(value) for value in values],
        lambda data, file: tuple(item.decode(entry, file) for entry in data),
    )


def mapping_of(item: Codec) -> Codec:
    """Writes the keys in sorted order."""
    return Codec(
        {str: item.shape},
        lambda mapping: {key: item.encode(mapping[key]) for key in sorted(mapping)},
        lambda data, file: {key: item.decode(entry, file) for key, entry in data.items()},
    )


def record(
    cls: type, codecs: Mapping[str, Codec] = {}, keys: Mapping[str, str] = {}, without: Sequence[str] = ()
) -> Codec:
    """A named tuple or a dataclass, as an object with one key for each field.

    `codecs` and `keys` replace the codec and the JSON key of some fields. A field with a default may be absent or
    null, so old files still open. Unknown keys are ignored, so files from a later release open too.

    The fields in `without` are left out. Then the class cannot be built, and `decode` returns its other arguments.
    """
    annotations = {name: annotation for name, annotation in get_type_hints(cls).items() if name not in without}
    fields = [(name, keys.get(name, name), codecs.get(name) or codec_for(annotations[name])) for name in annotations]
    with_default = _fields_with_default(cls)

    shape = {}
    for name, key, codec in fields:
        is_nullable = isinstance(codec.shape, tuple)
        shape[key] = (codec.shape, None) if name in with_default and not is_nullable else codec.shape

    def encode(value: Any) -> dict[str, Any]:
        return {key: codec.encode(getattr(value, name)) for name, key, codec in fields}

    def decode(data: dict[str, Any], file: Location | None) -> Any:
        arguments = {
            name: codec.decode(data.get(key), file)
            for name, key, codec in fields
            if data.get(key) is not None or name not in with_default
        }
        return arguments if without else cls(**arguments)

    return Codec(shape, encode, decode)


def _fields_with_default(cls: Any) -> set[str]:
    if not dataclasses.is_dataclass(cls):
        return set(cls._field_defaults)
    return {
        field.name
        for field in dataclasses.fields(cls)
        if field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    }


def _unchanged(value: Any, _: Location | None = None) -> Any:
    return value
