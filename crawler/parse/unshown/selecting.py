"""Writes a short selector that matches one button, on every page of its template."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse.unshown import names, wording

_MOST_NODES = 40  # in a button
_LONGEST_WORDS = 60
_MOST_CLASSES = 4
_MOST_ANCESTORS = 4
_MOST_JOINED = 3
_MOST_SIBLINGS = 1000  # since `:nth-child()` takes quadratic time
_TELLING = names.word_set("more loadmore next older accept agree allow")
_ATTRIBUTES = ("aria-label", "data-testid", "data-role", "data-action", "title", "value", "rel")
_VARYING = re.compile(r"[\d()]+|\s{2,}|[^\S ]")  # such as the count in "Show 20 more"


def selector_of(buttons: list[LexborNode], dom: LexborHTMLParser) -> str | None:
    """Matches a button and its copies, of which a browser may show any one, and nothing else."""
    wanted = {button.mem_id for button in buttons}
    selectors: list[str] = []
    missing = set(wanted)
    for button in buttons[:_MOST_JOINED]:
        if button.mem_id in missing:
            best, most = "", set[int]()
            for selector, matched in _selectors(button, wanted, dom):
                if len(matched) > len(most):
                    best, most = selector, matched
                if missing <= matched:
                    break
            selectors.append(best)
            missing -= most
    return ", ".join(filter(None, selectors)) or None


def _selectors(
    button: LexborNode, wanted: set[int], dom: LexborHTMLParser
) -> Iterator[tuple[str, set[int]]]:
    """Those that match it and no element but the wanted ones, each with what it matches."""
    own = list(_own_selectors(button))
    tries = own + [(f"{scope} {css}", words) for scope in _scopes(button) for css, words in own]
    nodes = button.parent.iter() if button.parent else ()
    siblings = [node.mem_id for node in nodes if node.is_element_node]
    if button.parent and len(siblings) <= _MOST_SIBLINGS:
        place = siblings.index(button.mem_id) + 1
        position = "last-child" if place == len(siblings) else f"nth-child({place})"
        tries.append((f"{names.short_name(button.parent)} > {names.tag_of(button)}:{position}", ""))
    found: dict[str, list[LexborNode]] = {}
    for css, words in tries:
        if css not in found:
            found[css] = dom.css(css)
        # The real `:contains()` takes quadratic time on elements that are nested.
        matches = (node for node in found[css] if not words or words in "".join(texts(node)))
        matched = {node.mem_id for node in islice(matches, len(wanted) + 1)}
        if button.mem_id in matched and matched <= wanted:
            yield f"{css}:contains({_quoted(words)})" if words else css, matched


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
    if words in wording.NEXT_ARROWS or (words.isprintable() and any(map(str.isalpha, words))):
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


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))
