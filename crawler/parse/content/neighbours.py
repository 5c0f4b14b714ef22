"""Tells from what it holds and what stands around it that a box is content, whatever its name.

"signature", "sidebar" and "comment" are also what manuals call parts of their text.
"""

from enum import Flag, auto
from itertools import islice

from crawler.parse.content.kinds import Kind
from crawler.parse.content.outline import CONTROLS, HEADINGS, Box

_CONTROL = ", ".join(sorted(CONTROLS | {"form"}))
_SUBHEADINGS = HEADINGS - {"h1"}
_PARAGRAPHS = frozenset({"p", "pre", "dl", "table", "blockquote"})
_LEVELS = 2  # how far out to look for neighbours
_PART_DEPTH = 3  # how deep in a box its parts may lie
_LABEL = 20  # characters, as in "Advertisement"
_TABLE_CONTROLS = 200  # characters, as in "Showing 1 to 10 of 57 entries"


class _Seen(Flag):
    NOTHING = 0
    TITLE = auto()
    HEADING = auto()
    PARAGRAPH = auto()
    PROSE = auto()  # at any depth


class Neighbours:
    """Reads each row of siblings once, however many suspects stand in it."""

    def __init__(self, suspects: dict[Box, Kind], within_main: set[Box]) -> None:
        self.suspects = suspects
        self.within_main = within_main
        self.before: dict[Box, _Seen] = {}
        self.after: dict[Box, _Seen] = {}

    def is_content(self, box: Box) -> bool:
        kind = self.suspects[box]
        if kind is Kind.UNSEEN or not box.size:
            return False
        if kind not in (Kind.CONSENT, Kind.DIALOG, Kind.MENU) and _wraps_data(box):
            return True
        if self._continues_text(box, kind) or self._is_part_of_content(box, kind):
            return True
        if kind in (Kind.BYLINE, Kind.MENU) and _lists_entries(box):
            before, _ = self._around(box)
            if _Seen.PARAGRAPH in before:
                return True
        if box.linked > 0.9 * box.size:
            return False
        return self._is_among_text(box, kind) and not has_controls(box)

    def _continues_text(self, box: Box, kind: Kind) -> bool:
        """It is plain text after the page's own, even if nothing follows it."""
        if kind is Kind.SIGNATURE or not _is_plain_text(box):
            return False
        before, _ = self._around(box)
        if box in self.within_main:
            return bool(before)
        # Where nothing marks the content's end, a footer or a sidebar follows it in just this way.
        return kind is not Kind.FRAME and bool(before & (_Seen.HEADING | _Seen.PARAGRAPH))

    def _is_part_of_content(self, box: Box, kind: Kind) -> bool:
        """A suspect that has stayed names its parts after itself, as a "menu" its "menu-item"."""
        around = islice(box.ancestors(), _PART_DEPTH)
        whole = next((each for each in around if self.suspects.get(each) is kind), None)
        if not whole or whole.titles or whole.linked > whole.size / 5:
            return False
        return not box.linked and not has_controls(box)

    def _is_among_text(self, box: Box, kind: Kind) -> bool:
        before, after = self._around(box)
        if _Seen.HEADING in before and kind not in (Kind.BYLINE, Kind.MENU, Kind.DIALOG):
            return True
        if box.size - box.linked < _LABEL:
            return False
        if _Seen.PARAGRAPH in before and _Seen.PARAGRAPH in after:
            return True
        if kind in (Kind.BYLINE, Kind.MENU) and not box.prose:
            return False
        is_text = box.linked < box.size / 2 or _is_one_line(box)
        return is_text and bool(before) and _Seen.PROSE in after

    def _around(self, box: Box) -> tuple[_Seen, _Seen]:
        """What stands before and after it. At the start or end of its parent, look further out."""
        before = after = _Seen.NOTHING
        for _ in range(_LEVELS):
            while box.parent and box.parent.size == box.size:
                box = box.parent
            if not box.parent:
                break
            if box not in self.before:
                self._read(box.parent.children, self.before)
                self._read(box.parent.children[::-1], self.after)
            loose = _Seen.PARAGRAPH if box.parent.own_prose else _Seen.NOTHING
            before = before or self.before[box] | loose
            after = after or self.after[box] | loose
            box = box.parent
        return before, after

    def _read(self, siblings: list[Box], passed: dict[Box, _Seen]) -> None:
        """Notes for each what the ones before it are."""
        seen = _Seen.NOTHING
        for box in siblings:
            passed[box] = seen
            if box.titles:
                seen |= _Seen.TITLE
            if box.size and box not in self.suspects:
                if box.tag in _SUBHEADINGS:
                    seen |= _Seen.HEADING
                if box.tag in _PARAGRAPHS or box.own_prose:
                    seen |= _Seen.PARAGRAPH
                if box.prose:
                    seen |= _Seen.PROSE


def has_controls(box: Box) -> bool:
    return box.node.css_first(_CONTROL) is not None


def _is_plain_text(box: Box) -> bool:
    """Sentences, a table, or more than a label under a heading, with few links and no controls."""
    if box.linked > box.size / 5 or has_controls(box):
        return False
    if box.prose > box.size / 2 or _wraps_data(box):
        return True
    headings = box.outermost(lambda inner: inner.tag in HEADINGS)
    return bool(headings) and box.size - sum(each.size for each in headings) >= _LABEL


def _lists_entries(box: Box) -> bool:
    """As a manual lists its authors, or a chapter its sections, with one in each row."""
    if box.tag == "table":
        return len(box.node.css("tr")) >= len(box.node.css("a[href]"))
    return box.tag == "dl"


def _is_one_line(box: Box) -> bool:
    return all(child.block for child in box.children)


def _wraps_data(box: Box) -> bool:
    """It is little more than code, or a table with a header."""
    if not box.node.css_first("pre, th, thead"):
        return False
    parts = [box] if _is_data(box) else box.outermost(_is_data)
    size = sum(part.size for part in parts)
    return size > 0 and box.size - size < max(size, _TABLE_CONTROLS)


def _is_data(box: Box) -> bool:
    return box.tag == "pre" or (box.tag == "table" and box.node.css_first("th, thead") is not None)
