"""Joins a page's new state, after a click or a scroll, with all that it has shown before.

The two trees are walked side by side. What the new one lacks is put back in its old place, so a
selector for a list's rows finds those of every state. pairing.py says which element is which.
"""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import shells
from crawler.parse.parsed import Joined
from crawler.parse.states.elements import Element, children_of, content_of, without_numbers
from crawler.parse.states.pairing import Pairing

_CONTROLS = "button, input, select, textarea, [role=button], dialog, [role=dialog]"
_PAGER = re.compile("paginat|pager|paging", re.IGNORECASE)
_LONGEST_NOTICE = 20  # texts and links


def join(earlier: bytes, later: bytes) -> Joined:
    """Both are UTF-8."""
    old, new = LexborHTMLParser(earlier), LexborHTMLParser(later)
    if not (old.body and new.body):
        return Joined()
    has_put_back, pending = False, [(old.body, new.body)]
    while pending:
        old_parent, new_parent = pending.pop()
        changed, dropped = _compare(old_parent, new_parent)
        pending += changed
        for row, before in reversed(dropped):
            _put_back(row, new_parent, before)
            has_put_back = True
    has_added = bool(_said(new.body) - _said(old.body))
    return Joined((new.html or "").encode() if has_put_back else None, has_added)


def _compare(
    old_parent: LexborNode, new_parent: LexborNode
) -> tuple[list[tuple[LexborNode, LexborNode]], list[tuple[LexborNode, LexborNode | None]]]:
    """The children that have changed, and those that are gone, each with the new one before it."""
    children = children_of(old_parent)
    pairing = Pairing(children, children_of(new_parent))
    changed, before = [], None
    dropped: list[tuple[LexborNode, LexborNode | None]] = []
    for old in children:
        pair = pairing.pairs.get(old)
        if pair is None:
            if _is_worth_keeping(old, is_row=old in pairing.rows):
                dropped.append((old.node, before))
            continue
        if pair.may_have_lost_part and old.content != pair.new.content:
            if _holds_only_elements(old) and _holds_only_elements(pair.new):
                changed.append((old.node, pair.new.node))
            elif _is_replaced(old, pair.new) and _is_worth_keeping(old, is_row=True):
                dropped.append((old.node, before))
        if pair.is_in_place:
            before = pair.new.node
    return changed, dropped


def _holds_only_elements(element: Element) -> bool:
    node = element.node
    return node.tag not in ("tr", "img") and not node.text(deep=False).strip()


def _is_replaced(old: Element, new: Element) -> bool:
    """Not if it has only grown, or is a counter such as "Showing 11 to 20 of 60"."""

    def words(element: Element) -> set[str]:
        return {each if each[0] == "<" else without_numbers(each) for each in element.content}

    return not words(old) <= words(new)


def _is_worth_keeping(child: Element, *, is_row: bool) -> bool:
    """Not a notice with its buttons, a pager, or a word that more is on its way."""
    first, *others = child.content
    if not others and (_is_mere_loading(first) or (shells.says_loading(first) and not is_row)):
        return False
    if _is_in_pager(child):
        return False
    return is_row or len(child.content) > _LONGEST_NOTICE or not child.node.css_first(_CONTROLS)


def _is_in_pager(child: Element) -> bool:
    """Numbers to press, in a box that says so."""
    texts = (piece for piece in child.content if piece[0] != "<")
    if not all(text.isdecimal() or len(text) < 4 for text in texts):
        return False
    node = child.node
    boxes = filter(None, (node, node.parent, node.parent and node.parent.parent))
    return any(box.tag == "nav" or _PAGER.search(box.attrs.get("class") or "") for box in boxes)


def _put_back(row: LexborNode, parent: LexborNode, before: LexborNode | None) -> None:
    if before:
        before.insert_after(row)
    elif parent.first_child:
        parent.first_child.insert_before(row)
    else:
        parent.insert_child(row)


def _said(body: LexborNode) -> Counter[str]:
    """A counter that has moved on says the same, and so does a page that is only loading."""
    pieces = (piece for piece in content_of(body) if not _is_mere_loading(piece))
    said = Counter(piece if piece[0] == "<" else without_numbers(piece) for piece in pieces)
    return said + Counter({"<img>": len(body.css("img"))})


def _is_mere_loading(text: str) -> bool:
    return shells.says_loading(text) and " " not in text.strip(" .…")
