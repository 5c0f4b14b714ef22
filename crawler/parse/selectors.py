"""CSS selectors with two additions: `:contains()`, and a start with `+`, `~` or `>`."""

import re

from selectolax.lexbor import LexborNode

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_CONTAINS = re.compile(rf"{_STRING}|:contains\(\s*(?:({_STRING})|([^()\"']+?))\s*\)")
_PIECES = re.compile(rf"{_STRING}|.", re.DOTALL)
_MARK = "mannerly-here"


def with_contains(selector: str) -> str:
    """The parser's own pseudo-class looks only at an element's direct text."""

    def translate(match: re.Match[str]) -> str:
        if not (match[1] or match[2]):
            return match[0]
        words = match[1] or f'"{match[2]}"'
        return f":is(:lexbor-contains({words}), :has(:lexbor-contains({words})))"

    return _CONTAINS.sub(translate, selector) if ":contains(" in selector else selector


def for_browser(selector: str) -> tuple[str, list[str]]:
    """With `[mannerly-has-N]` for each `:contains()`, and the words that each of those asks for."""
    phrases: list[str] = []

    def translate(match: re.Match[str]) -> str:
        if not (match[1] or match[2]):
            return match[0]
        phrases.append(re.sub(r"\\(.)", r"\1", match[1][1:-1]) if match[1] else match[2])
        return f"[mannerly-has-{len(phrases) - 1}]"

    return _CONTAINS.sub(translate, selector), phrases


def select(selector: str, node: LexborNode) -> list[LexborNode]:
    """What lies within the node, or where a leading combinator says, as seen from it."""
    selector = with_contains(selector)
    parts = _parts(selector) if re.search(r"(^|,)\s*[+~>]", selector) else []
    if not (node.parent and any(part[:1] in "+~>" for part in parts)):
        found = {match.mem_id: match for match in node.css(selector)}
        if node.tag != "html":
            found.pop(node.mem_id, None)
        return list(found.values())
    node.attrs[_MARK] = ""
    try:
        matches = node.parent.css(", ".join(f"[{_MARK}] {part}" for part in parts))
    finally:
        del node.attrs[_MARK]
    return list({match.mem_id: match for match in matches}.values())


def _parts(selector: str) -> list[str]:
    """Split at the commas that are in no string and no brackets."""
    parts, depth = [""], 0
    for piece in _PIECES.findall(selector):
        if piece == "," and not depth:
            parts.append("")
            continue
        if piece in ("(", "["):
            depth += 1
        elif piece in (")", "]"):
            depth -= 1
        parts[-1] += piece
    return [part.strip() for part in parts]
