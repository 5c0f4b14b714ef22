"""What tells one element of a page from another, when two states of the page are compared."""

import re
from collections import Counter
from typing import NamedTuple

from selectolax.lexbor import LexborNode

ROW_TAGS = ("tr", "li", "article", "dt", "dd")
CONTROLS = "button, input, select, textarea, [role=button], dialog, [role=dialog]"

_UNSAID = frozenset({"script", "style", "template", "noscript", "button", "select", "svg", "head"})
_CELLS = ("td", "th")
_DIGITS = re.compile(r"\d+")


class Content(NamedTuple):
    texts: tuple[str, ...]  # outside its buttons, whose labels change as they are pressed
    addresses: tuple[str, ...]  # of its links and pictures

    @property
    def is_empty(self) -> bool:
        return not (self.texts or self.addresses)


def content_of(element: LexborNode) -> Content:
    texts, addresses, pending = [], [], [element]
    while pending:
        node = pending.pop()
        if node.is_text_node:
            if text := " ".join((node.text_content or "").split()):
                texts.append(text)
        elif node.is_element_node and node.tag not in _UNSAID:
            if node.tag in ("a", "img"):
                address = (
                    node.attrs.get("href") or node.attrs.get("data-src") or node.attrs.get("src")
                )
                if address and not address.startswith(("#", "javascript:", "data:")):
                    addresses.append(address)
            pending += reversed(list(node.iter(include_text=True)))
    return Content(tuple(texts), tuple(addresses))


def kind_of(element: LexborNode) -> str:
    """The same for the rows of a list. Later classes often say only what state a row is in."""
    tag = element.tag or ""
    if tag in ROW_TAGS:
        return tag
    if (name := element.id) and not _DIGITS.search(name):
        return f"#{name}"
    first_class = next(iter((element.attrs.get("class") or "").split()), "")
    return f"{tag}.{without_numbers(first_class)}"


def longest_list_in(element: LexborNode) -> int:
    """The most elements of one kind that have one parent, at any depth."""
    kinds = Counter(
        (node.parent.mem_id, kind_of(node))
        for node in element.traverse()
        if node.parent and node.is_element_node and node.tag not in _CELLS
    )
    return max(kinds.values(), default=0)


def without_numbers(text: str) -> str:
    return _DIGITS.sub("", text)
