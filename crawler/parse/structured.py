"""What a page says of itself for machines: JSON-LD and OpenGraph."""

import json
import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser

_OPEN_GRAPH = re.compile(r"(og|article|book|profile|product|music|video):.+")
_WRAPPING = re.compile(r"\A(\s|<!--|//|/\*|\*/|<!\[CDATA\[)+")
_DEEPEST = 100


def of_page(dom: LexborHTMLParser) -> dict[str, Any]:
    return {"json_ld": _json_ld(dom), "opengraph": _open_graph(dom)}


def _json_ld(dom: LexborHTMLParser) -> list[Any]:
    """A block that is no JSON is left out. Line breaks in strings, and what follows it, are not."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    found: list[Any] = []
    for script in dom.css("script[type^='application/ld+json' i]"):
        try:
            value = _storable(decoder.raw_decode(_WRAPPING.sub("", script.text()))[0], _DEEPEST)
        except (ValueError, RecursionError):
            continue
        found += value if isinstance(value, list) else [value]
    return found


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
            return value.encode(errors="replace").decode()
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
