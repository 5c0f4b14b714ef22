"""A page's elements with the amount of text in each, measured in one pass.

Prose is code, and the text outside links in blocks that are long enough to hold a sentence.
"""

import re
from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborNode

BLOCKS = frozenset(
    "address article aside blockquote br caption dd details div dl dt figcaption figure footer "  # noqa: SIM905
    "form h1 h2 h3 h4 h5 h6 header hr li main ol p section summary table tr ul".split()
)
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
CONTROLS = frozenset({"button", "iframe", "input", "select", "textarea"})
_LINES = (BLOCKS - {"br"}) | {"pre", "nav", "noscript", "dialog"}
_SENTENCE = 60  # characters
_SYLLABLES = re.compile("[\u3040-\u9fff\uac00-\ud7af]+")  # Chinese, Japanese and Korean


class Box:
    """An element. Sizes are in characters, and all but the `own` ones include its descendants."""

    # Defaults stand here since a page has thousands of boxes, and most never change them.
    own = 0  # the text directly in it
    own_prose = 0
    size = 0
    linked = 0  # the text of links
    prose = 0  # code, and the text outside links in blocks as long as a sentence
    titles = 0  # how many h1 elements
    depth = 0
    in_link = False
    is_removed = False
    block: "Box | None" = None  # the block around it, if it is not one itself

    def __init__(self, node: LexborNode, tag: str, parent: "Box | None") -> None:
        self.node = node
        self.tag = tag
        self.parent = parent
        self.attributes = node.attributes
        self.children: list[Box] = []
        if parent:
            self.depth = parent.depth + 1
            if tag not in _LINES:
                self.block = parent.block or parent
            if parent.in_link or (tag == "a" and "href" in self.attributes):
                self.in_link = True

    @property
    def is_mostly_links(self) -> bool:
        return self.linked > 0.7 * self.size

    def walk(self) -> Iterator["Box"]:
        """Itself and its descendants, in the page's order."""
        pending = [self]
        while pending:
            box = pending.pop()
            yield box
            if box.children:
                pending += reversed(box.children)

    def ancestors(self) -> Iterator["Box"]:
        box = self.parent
        while box:
            yield box
            box = box.parent

    def outermost(self, matches: Callable[["Box"], bool]) -> list["Box"]:
        """The descendants that match and lie within no other that does."""
        pending, found = [self], []
        for box in pending:  # which grows meanwhile
            for child in box.children:
                if matches(child):
                    found.append(child)
                elif child.children:
                    pending.append(child)
        return found


def read(root: LexborNode) -> list[Box]:
    """The root's box, and then those of all elements within it."""
    boxes = [Box(root, root.tag or "", None)]
    for box in boxes:  # which grows meanwhile
        own = 0
        if box.tag in ("pre", "code"):  # a highlighter's class "comment" is no part of a page
            own = len(box.node.text())
        elif box.tag == "nav" and not box.node.css_first("h1, p, main, [role=main]"):
            box.size = box.linked = len(box.node.text(strip=True))  # a menu, often a huge one
        else:
            for node in box.node.iter(include_text=True):
                tag = node.tag
                if tag == "-text":
                    own += _length((node.text_content or "").strip())
                elif tag and tag[0] != "-" and tag not in CONTROLS:
                    box.children.append(Box(node, tag, box))
            boxes += box.children
        if own:
            box.own = box.size = own
            if box.in_link:
                box.linked = own
            else:
                (box.block or box).own_prose += own
    for box in reversed(boxes):
        if box.size:
            _add_to_parent(box)
    return boxes


def _length(text: str) -> int:
    """A character that is a whole syllable says about as much as three letters."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * sum(map(len, _SYLLABLES.findall(text)))


def release(boxes: list[Box]) -> None:
    """Parents and children refer to each other, which would keep the whole tree in memory."""
    for box in boxes:
        box.children.clear()


def _add_to_parent(box: Box) -> None:
    if box.own_prose >= _SENTENCE or box.tag == "pre":
        box.prose += box.own_prose
    else:
        box.own_prose = 0
    if box.tag == "h1":
        box.titles += 1
    if parent := box.parent:
        parent.size += box.size
        parent.linked += box.linked
        parent.prose += box.prose
        parent.titles += box.titles


def remove(boxes: list[Box]) -> None:
    """Takes them out of the page, and their sizes out of their ancestors'."""
    changed: set[Box] = set()
    for box in boxes:
        box.is_removed = True
        box.node.decompose(recursive=False)
        parent = box.parent
        while parent and parent not in changed:
            changed.add(parent)
            parent = parent.parent
    for box in sorted(changed, key=lambda box: -box.depth):
        box.children = [child for child in box.children if not child.is_removed]
        box.size, box.prose = box.own, box.own_prose
        box.linked = box.own if box.in_link else 0
        box.titles = 1 if box.tag == "h1" else 0
        for child in box.children:
            box.size += child.size
            box.linked += child.linked
            box.prose += child.prose
            box.titles += child.titles
