"""Finds the fragment that leads a browser to each heading's section. None is ever made up.

It is noted on the heading before the page is pruned, since that removes permalinks and empty
anchors.
"""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

MARK = "data-mannerly-anchor"

_HEADINGS = "h1, h2, h3, h4, h5, h6"
_TARGETS = "[id], a[name]"
# As Docutils, DocBook, AsciiDoc and Texinfo name theirs.
_SECTION = re.compile(
    r"(?:sub)*section|(?:ref|simple)?sect(?:ion|\d)?|chapter|appendix\w*|preface|part|refentry"
    r"|refsynopsisdiv|refnamediv|unnumbered\w*|[a-z]+-level-extent"
)
_FARTHEST = 12  # elements around a heading, or before it


def mark_all(dom: LexborHTMLParser) -> None:
    for node in dom.css(f"[{MARK}]"):
        del node.attrs[MARK]
    targets = _targets(dom)
    for heading in dom.css(_HEADINGS):
        names = [
            name
            for node in _candidates(heading)
            for name in (node.id, node.attrs.get("name"))
            if name and targets.get(name) == node.mem_id
        ]
        linked = [name for name in _linked_from(heading) if name in names]
        if names:
            heading.attrs[MARK] = (linked or names)[0]


def _targets(dom: LexborHTMLParser) -> dict[str | None, int]:
    """A name leads to the first element with that id, or else to the first `a` of that name."""
    by_name = {node.attrs["name"]: node.mem_id for node in reversed(dom.css("a[name]"))}
    return by_name | {node.id: node.mem_id for node in reversed(dom.css("[id]"))}


def _candidates(heading: LexborNode) -> list[LexborNode]:
    """The best first. An index's targets are numbered anew with each edition, so they come last."""
    inside = sorted(heading.css(_TARGETS)[:_FARTHEST], key=lambda node: not _has_text(node))
    around = list(_opened_by(heading))
    found = [
        heading,
        *inside,
        *filter(_is_section, around),
        *_anchors_before(heading, around),
        *_permalink_after(heading),
        *(node for node in around if _is_wrapper(node, heading)),
    ]
    return sorted(found, key=lambda node: "indexterm" in _classes(node))


def _opened_by(heading: LexborNode) -> Iterator[LexborNode]:
    """The elements around it whose first heading it is, from the inside out."""
    node = heading.parent
    for _ in range(_FARTHEST):
        first = node.css_first(_HEADINGS) if node and node.tag not in ("body", "main") else None
        if not (node and first and first.mem_id == heading.mem_id):
            return
        yield node
        node = node.parent


def _is_section(node: LexborNode) -> bool:
    return node.tag in ("section", "article") or any(map(_SECTION.fullmatch, _classes(node)))


def _is_wrapper(node: LexborNode, heading: LexborNode) -> bool:
    """It starts with the heading, and holds no other section. Around an h1, that is the layout."""
    if not node.id or heading.tag == "h1":
        return False
    ranks = [other.tag or "" for other in node.css(_HEADINGS)]
    is_only = all(rank > ranks[0] for rank in ranks[1:])
    return is_only and node.text(strip=True).startswith(heading.text(strip=True))


def _anchors_before(heading: LexborNode, around: list[LexborNode]) -> Iterator[LexborNode]:
    """With nothing to read between them and the heading, the nearest first."""
    for start in (heading, *around):
        for passed, node in enumerate(_before(start)):
            if passed == _FARTHEST or _has_text(node) or _has_picture(node):
                return
            if node.is_element_node:
                yield from (each for each in node.css(_TARGETS) if each.tag in ("a", "span"))


def _before(start: LexborNode) -> Iterator[LexborNode]:
    node = start.prev
    while node:
        if node.is_element_node or _has_text(node):
            yield node
        node = node.prev


def _permalink_after(heading: LexborNode) -> list[LexborNode]:
    node = heading.next
    while node and not (node.is_element_node or _has_text(node)):
        node = node.next
    is_link = node and node.tag == "a" and (node.attrs.get("href") or "").startswith("#")
    return [node] if node and is_link and len(node.text(strip=True)) < 2 else []


def _linked_from(heading: LexborNode) -> Iterator[str]:
    """A permalink says which of several names the site wants to be cited by."""
    for link in islice([*heading.css("a[href*='#']"), *_permalink_after(heading)], _FARTHEST):
        fragment = (link.attrs["href"] or "").partition("#")[2]
        yield from (fragment, unquote(fragment))


def _classes(node: LexborNode) -> list[str]:
    return (node.attrs.get("class") or "").split()


def _has_text(node: LexborNode) -> bool:
    if node.is_text_node:
        return bool((node.text_content or "").strip())
    return node.is_element_node and bool(node.text(strip=True))


def _has_picture(node: LexborNode) -> bool:
    return node.css_first("img, video, iframe") is not None
