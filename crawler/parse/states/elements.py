"""What tells one element of a page from another, when two states of the page are compared."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from selectolax.lexbor import LexborNode

ROW_TAGS = ("tr", "li", "article", "dt", "dd")

_ROW_CLASS = re.compile(r"(^|\s)([\w-]+[-_])?(card|item|product|result|post|entry|tile)(\s|$)")
_UNSAID = frozenset({"script", "style", "template", "noscript", "button", "select", "svg", "head"})
_DIGITS = re.compile(r"\d+")
_SHAPE_SIZE = 200  # elements, of which the first tell enough

Content = tuple[str, ...]


@dataclass(eq=False)
class Element:
    node: LexborNode
    content: Content

    @cached_property
    def kind(self) -> str:
        return kind_of(self.node)

    @cached_property
    def shape(self) -> frozenset[str]:
        inner = (node for node in self.node.traverse() if node.is_element_node)
        return frozenset(map(kind_of, islice(inner, _SHAPE_SIZE)))

    @property
    def is_called_row(self) -> bool:
        node = self.node
        has_class = _ROW_CLASS.search(node.attrs.get("class") or "") is not None
        return node.tag in ROW_TAGS or node.attrs.get("role") == "row" or has_class

    def is_built_like(self, other: "Element") -> bool:
        """As the rows of a list are, and the parts of a layout are not."""
        if self.kind != other.kind:
            return False
        return self.is_called_row or 2 * len(self.shape & other.shape) > len(
            self.shape | other.shape
        )


def children_of(parent: LexborNode) -> list[Element]:
    """Those that say or show something."""
    children = (Element(node, content_of(node)) for node in parent.iter() if node.is_element_node)
    return [child for child in children if child.content]


def content_of(element: LexborNode) -> Content:
    """Its texts and links, or else its pictures, which change as they load. Buttons change too."""
    pieces, pictures, pending = [], [], [element]
    while pending:
        node = pending.pop()
        if node.is_text_node:
            text = " ".join((node.text_content or "").split())
            if len(text) > 1 or text.isalnum():  # not the sign of a fold
                pieces.append(text)
        elif node.is_element_node and node.tag not in _UNSAID:
            if node.tag == "a" and is_address(link := node.attrs.get("href") or ""):
                pieces.append(f"<{link}>")
            elif node.tag == "img":
                source = node.attrs.get("data-src") or node.attrs.get("src") or ""
                pictures += [f"<{source}>"] if is_address(source) else []
            pending += reversed(list(node.iter(include_text=True)))
    return tuple(pieces or pictures)


def is_address(link: str) -> bool:
    return bool(link) and not link.startswith(("#", "javascript:", "data:"))


def kind_of(element: LexborNode) -> str:
    """The same for the rows of a list. Later classes often say only what state a row is in."""
    tag = element.tag or ""
    first_class = next(iter((element.attrs.get("class") or "").split()), "")
    return tag if tag in ROW_TAGS else f"{tag}.{without_numbers(first_class)}"


def without_numbers(text: str) -> str:
    return _DIGITS.sub("", text)
