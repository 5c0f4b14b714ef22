"""What an element's id and classes say of it, and how to write them in a selector."""

import re
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode

Attributes = dict[str, str | None]

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These say what an element has or how it is styled, and not what it is.
_NO_NAME = re.compile(r"(tag|category|has|no|with|not)[-_]|.*([:\[(]|[lL]ayout$)")
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z_-]{0,39}")  # so it needs no escaping
_GENERATED = re.compile(r"^(css|sc|jsx|svelte|astro)-|[A-Z]{2}[a-z]?[A-Z][a-z]|[a-z][A-Z]{2}[a-z]")
_LONGEST_NAMES = 300  # characters
_LONGEST_STYLE = 1000
_MOST_COMMENTS = 20  # and texts, between two elements
_HIDING_CLASSES = frozenset(
    {"hidden", "hide", "d-none", "is-hidden", "invisible", "sr-only", "visually-hidden"}
    | {"screen-reader-text", "htmx-indicator"}
)
_SHOWN_IF_WIDE = re.compile(r"\b(sm|md|lg|xl)[:-](block|flex|grid|inline|table)")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def words(attributes: Attributes) -> frozenset[str]:
    """Of its id and classes. Each two in a row count as one too: "load-more" gives "loadmore"."""
    names = f"{attributes.get('id') or ''} {attributes.get('class') or ''}"
    return words_of(names[:_LONGEST_NAMES])


@lru_cache(maxsize=4096)
def words_of(names: str) -> frozenset[str]:
    found: list[str] = []
    for name in names.split():
        if not _NO_NAME.match(name):
            parts = [word.lower() for word in _WORD.findall(name)]
            found += [*parts, *map(str.__add__, parts, parts[1:])]
    return frozenset(found)


def is_hidden(attributes: Attributes) -> bool:
    style = attributes.get("style")
    if "hidden" in attributes or (style and _HIDING_STYLE.search(style, 0, _LONGEST_STYLE)):
        return True
    return _classes_hide((attributes.get("class") or "")[:_LONGEST_NAMES])


@lru_cache(maxsize=4096)
def _classes_hide(classes: str) -> bool:
    return not (_HIDING_CLASSES.isdisjoint(classes.split()) or _SHOWN_IF_WIDE.search(classes))


def is_stable(name: str) -> bool:
    """It has no number or hash, so the other pages of its template have it too."""
    return _IDENTIFIER.fullmatch(name) is not None and not _GENERATED.search(name)


def stable_classes(node: LexborNode) -> list[str]:
    return list(filter(is_stable, (node.attrs.get("class") or "")[:_LONGEST_NAMES].split()))


def tag_of(node: LexborNode) -> str:
    tag = node.tag or ""
    return tag if tag in HEADINGS or _IDENTIFIER.fullmatch(tag) else "*"


def short_name(node: LexborNode) -> str:
    """Such as `div#products`, `ul.results` or only `p`."""
    tag = tag_of(node)
    if is_stable(node.id or ""):
        return f"{tag}#{node.id}"
    return ".".join([tag, *stable_classes(node)[:1]])


def previous_element(node: LexborNode) -> LexborNode | None:
    previous = node.prev
    for _ in range(_MOST_COMMENTS):
        if previous is None or previous.is_element_node:
            return previous
        previous = previous.prev
    return None


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    """From its parent up to the last one below `body`."""
    parent = node.parent
    while parent and parent.is_element_node and parent.tag not in ("body", "html"):
        yield parent
        parent = parent.parent
