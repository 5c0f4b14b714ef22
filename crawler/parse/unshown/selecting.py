"""Writes a short selector that matches one button, on every page of its template."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse.unshown import names

_MOST_NODES = 40  # in a button
_LONGEST_WORDS = 60
_MOST_CLASSES = 4
_MOST_ANCESTORS = 4
_TELLING = names.word_set("more loadmore next older accept agree allow")
_ATTRIBUTES = ("aria-label", "data-testid", "data-role", "data-action", "title", "value", "rel")
_VARYING = re.compile(r"[\d()]+|\s{2,}|[^\S ]")  # such as the count in "Show 20 more"


def selector_of(button: LexborNode, dom: LexborHTMLParser) -> str | None:
    """It may match copies of the button too, as in a pager above a list and one below it."""
    own = list(_own_selectors(button))
    tries = own + [(f"{scope} {css}", words) for scope in _scopes(button) for css, words in own]
    if button.parent:
        siblings = [node.mem_id for node in button.parent.iter() if node.is_element_node]
        place = siblings.index(button.mem_id) + 1
        position = "last-child" if place == len(siblings) else f"nth-child({place})"
        tries.append((f"{names.short_name(button.parent)} > {names.tag_of(button)}:{position}", ""))
    found: dict[str, list[LexborNode]] = {}
    for css, words in tries:
        if css not in found:
            found[css] = dom.css(css)
        # The real `:contains()` takes quadratic time on elements that are nested.
        matches = (node for node in found[css] if not words or words in "".join(texts(node)))
        first = next(matches, None)
        is_first = first is not None and first.mem_id == button.mem_id
        if is_first and all(_is_copy(other, button) for other in matches):
            return f"{css}:contains({_quoted(words)})" if words else css
    return None


def texts(button: LexborNode) -> list[str]:
    """Its first pieces of text, which in a real button are all."""
    pieces, pending = [], [button.child]
    for _ in range(_MOST_NODES):
        if not pending:
            break
        if node := pending.pop():
            pending.append(node.next)
            if node.is_text_node:
                pieces.append((node.text_content or "")[:1000])
            elif node.tag not in ("svg", "style", "script"):
                pending.append(node.child)
    return pieces


def _own_selectors(button: LexborNode) -> Iterator[tuple[str, str]]:
    """Each with the words that it must contain. The likeliest to last come first."""
    tag, classes = names.tag_of(button), names.stable_classes(button)
    if names.is_stable(button.id or ""):
        yield f"#{button.id}", ""
    telling = [name for name in classes if _TELLING & names.words_of(name)]
    for name in telling[:_MOST_CLASSES]:
        yield f"{tag}.{name}", ""
    pieces = (piece.strip() for text in texts(button) for piece in _VARYING.split(text))
    words = max(pieces, key=len, default="")[:_LONGEST_WORDS]
    if words.isprintable() and any(map(str.isalpha, words)):
        if tag in ("button", "a"):
            yield tag, words
        elif classes or "role" in button.attrs:  # or else all that is around it matches too
            yield f"{tag}.{classes[0]}" if classes else f"{tag}[role=button]", words
    for name in _ATTRIBUTES:
        value = button.attrs.get(name) or ""
        if 0 < len(value) <= _LONGEST_WORDS and value.isprintable() and not _VARYING.search(value):
            yield f"{tag}[{name}={_quoted(value)}]", ""


def _scopes(button: LexborNode) -> Iterator[str]:
    """Its nearest ancestor that has a name, and the way down from there."""
    way = ""
    for ancestor in islice(names.ancestors(button), _MOST_ANCESTORS):
        name = names.short_name(ancestor)
        way = f"{name} > {way}"
        if name not in (ancestor.tag, "*"):
            yield way.strip()
            return


def _is_copy(other: LexborNode, button: LexborNode) -> bool:
    keys = ("aria-label", "value", "class")
    has_same_attributes = all(other.attrs.get(key) == button.attrs.get(key) for key in keys)
    return has_same_attributes and texts(other) == texts(button)


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))
