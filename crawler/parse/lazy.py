"""The addresses that a page keeps in `data-` attributes, for a script to load when in view."""

import re
from collections.abc import Iterator, Mapping

IMAGES = ("img", "source", "video")
BACKGROUNDS = ("data-bg", "data-background", "data-background-image")

_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-lazyload", "data-echo")
_OTHER_NAME = re.compile(r"data-(?:[\w-]*?(srcset|src|poster)|(src)-[\w-]+)")
_ADDRESS = re.compile(r"/|\.[a-z]", re.IGNORECASE)  # unlike "true", or a colour
_PLACEHOLDERS = ("data:", "about:")

Attributes = Mapping[str, str | None]


def attributes_in(attributes: Attributes) -> Iterator[tuple[str, str, str]]:
    """Each one's name, the attribute that it is meant for, and its value."""
    for name, value in attributes.items():
        if not (value and name.startswith("data-") and _is_address(value)):
            continue
        if name in _SOURCES:
            yield name, "src", value
        elif found := _OTHER_NAME.fullmatch(name):
            yield name, found[1] or found[2], value


def background(attributes: Attributes) -> str | None:
    values = (attributes.get(name) or "" for name in BACKGROUNDS)
    value = next(filter(_is_address, values), None)
    return value and value.strip().removeprefix("url(").removesuffix(")").strip("'\" ")


def loaded(attributes: Attributes) -> dict[str, str]:
    """The attributes that its script would set."""
    found: dict[str, str] = {}
    for name, meant_for, value in attributes_in(attributes):
        if name in _SOURCES or name.removeprefix("data-").removeprefix("lazy-") == meant_for:
            found[meant_for] = value
        elif _is_placeholder(attributes.get(meant_for)):  # or else it is a variant, as for zooming
            found.setdefault(meant_for, value)
    if "src" in found and attributes.get("srcset") and _is_placeholder(attributes["srcset"]):
        found.setdefault("srcset", "")
    return found


def _is_placeholder(value: str | None) -> bool:
    return not value or value.startswith(_PLACEHOLDERS)


def _is_address(value: str) -> bool:
    is_template = "{" in value
    return bool(_ADDRESS.search(value)) and not (is_template or _is_placeholder(value))
