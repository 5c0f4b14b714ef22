"""Tells whether the handlers' code has been edited since they made the stored items."""

import contextlib
import hashlib
import inspect
import re
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType


def digest_of(handlers: Iterable[object]) -> str:
    """Of their code, and of the constants and the functions of their own module that it names.

    Comments, line numbers and the rest of the program do not count.
    """
    seen: dict[int, object] = {}
    parts = (part for handler in handlers for part in _parts(handler, seen))
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:16]


def _parts(value: object, seen: dict[int, object]) -> Iterator[str]:
    if inspect.ismethod(value):
        value = value.__func__
    if isinstance(value, FunctionType) and id(value) not in seen:
        seen[id(value)] = value
        yield from _parts([value.__code__, value.__defaults__], seen)
        for used in _used_by(value):
            if not isinstance(used, FunctionType) or used.__module__ == value.__module__:
                yield from _parts(used, seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names}"
        yield from _parts(value.co_consts, seen)
    elif isinstance(value, dict | list | tuple) and id(value) not in seen:
        seen[id(value)] = value
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _parts(each, seen)
    elif isinstance(value, str | int | float | re.Pattern):
        yield repr(value)


def _used_by(function: FunctionType) -> Iterator[object]:
    """Numbers and lists count only if they are named as constants, since they may be results."""
    named = {name: function.__globals__.get(name) for name in _names_in(function.__code__)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            named[name] = cell.cell_contents
    for name, value in named.items():
        if name.isupper() or isinstance(value, FunctionType | str | dict | tuple | re.Pattern):
            yield value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
