"""What a page says of itself for machines: JSON-LD and OpenGraph."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from selectolax.lexbor import LexborHTMLParser

_OPEN_GRAPH = re.compile(r"(og|article|book|profile|product|music|video):.+")
_BETWEEN_VALUES = re.compile(
    r"(?:[\s,;]|<!--|-->|(?://\s*)?<!\[CDATA\[|\]\]>|/\*.*?\*/|//[^\n]*)*+", re.DOTALL
)
_MOST_LENIENT = 50_000  # characters of a page, since json5 may take a second or two for as many
_DEEPEST = 100
_DECODER = json.JSONDecoder(strict=False)  # which allows line breaks in strings


def of_page(dom: LexborHTMLParser) -> dict[str, Any]:
    return {"json_ld": _json_ld(dom), "opengraph": _open_graph(dom)}


def _json_ld(dom: LexborHTMLParser) -> list[Any]:
    found: list[Any] = []
    allowance = _MOST_LENIENT
    for script in dom.css("script[type^='application/ld+json' i]"):
        block = script.text()
        values, is_whole = _values(block, _DECODER.raw_decode)
        if not is_whole and len(block) <= allowance:
            allowance -= len(block)
            values = max(values, _values(block, _decode_leniently)[0], key=len)
        for value in values:
            found += value if isinstance(value, list) else [value]
    return found


def _values(block: str, decode: Callable[[str, int], tuple[Any, int]]) -> tuple[list[Any], bool]:
    """Its objects and arrays up to the first that cannot be read, and whether those are all."""
    values: list[Any] = []
    position = 0
    while True:
        if gap := _BETWEEN_VALUES.match(block, position):
            position = gap.end()
        if not block.startswith(("{", "["), position):
            return values, True
        try:
            value, position = decode(block, position)
            values.append(_storable(value, _DEEPEST))
        except (ValueError, RecursionError):
            return values, False


def _decode_leniently(block: str, start: int) -> tuple[Any, int]:
    """As JavaScript would: with comments, trailing commas and single quotes."""
    import json5  # most crawls never need it

    value, error, end = json5.parse(block, start=start, strict=False, consume_trailing=False)
    if error:
        raise ValueError(error)
    return value, end


def _storable(value: Any, levels: int) -> Any:
    """JSON can hold half a character, and numbers that no database takes."""
    if not levels:
        raise ValueError("it nests too deeply")
    match value:
        case dict():
            return {_storable(k, 1): _storable(v, levels - 1) for k, v in value.items()}
        case list():
            return [_storable(item, levels - 1) for item in value]
        case str():
            whole = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            return whole.encode(errors="replace").decode()
        case float() if not math.isfinite(value):
            return None
        case int() if abs(value) >= 2**63:
            return str(value)
    return value


def _open_graph(dom: LexborHTMLParser) -> dict[str, str | list[str]]:
    """A property that stands more than once, as images may, gives a list."""
    found: dict[str, dict[str, None]] = {}
    for meta in dom.css("meta[content]"):
        name = (meta.attrs.get("property") or meta.attrs.get("name") or "").strip()
        if _OPEN_GRAPH.fullmatch(name):
            found.setdefault(name, {})[meta.attrs["content"] or ""] = None
    return {name: list(each) if len(each) > 1 else next(iter(each)) for name, each in found.items()}
