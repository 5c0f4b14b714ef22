"""Joins a page's new state, after a click or a scroll, with all that it has shown before.

The two trees are walked side by side. What the new one lacks is put back in its old place, so a
selector for a list's rows finds those of every state. Where it is unclear whether an element was
changed or replaced, both are kept.
"""

import re
from collections import Counter, defaultdict, deque
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import shells
from crawler.parse.parsed import Joined
from crawler.parse.states.elements import (
    CONTROLS,
    ROW_TAGS,
    Content,
    content_of,
    kind_of,
    longest_list_in,
    without_numbers,
)

_PAGER = re.compile("paginat|pager|paging", re.IGNORECASE)


class _Child(NamedTuple):
    node: LexborNode
    kind: str
    content: Content


def join(earlier: bytes, later: bytes) -> Joined:
    """Both are UTF-8."""
    old, new = LexborHTMLParser(earlier), LexborHTMLParser(later)
    if not (old.body and new.body):
        return Joined()
    has_put_back, pending = False, [(old.body, new.body)]
    while pending:
        parents = pending.pop()
        changed, dropped = _compare(*parents)
        pending += changed
        for row, before in reversed(dropped):
            _put_back(row, parents[1], before)
            has_put_back = True
    has_added = bool(_said(new.body) - _said(old.body))
    return Joined((new.html or "").encode() if has_put_back else None, has_added)


def _compare(
    old_parent: LexborNode, new_parent: LexborNode
) -> tuple[list[tuple[LexborNode, LexborNode]], list[tuple[LexborNode, LexborNode | None]]]:
    """The children that have changed, and those that are gone, each with the new one before it."""
    old, new = _children(old_parent), _children(new_parent)
    same: dict[Content, deque[_Child]] = defaultdict(deque)
    for child in new:
        same[child.content].append(child)
    twins = [same[child.content].popleft() if same[child.content] else None for child in old]
    matched = {twin.node.mem_id for twin in twins if twin}
    others: dict[str, deque[_Child]] = defaultdict(deque)
    for child in new:
        if child.node.mem_id not in matched:
            others[child.kind].append(child)
    unmatched = Counter(child.kind for child, twin in zip(old, twins, strict=True) if not twin)
    most_of_kind = unmatched | Counter({kind: len(each) for kind, each in others.items()})

    changed, dropped, before = [], [], None
    for child, twin in zip(old, twins, strict=True):
        if not twin and others[child.kind]:
            other = others[child.kind].popleft()
            if _has_grown(child.content, other.content):
                twin = other
            elif _is_frame(child, other, most_of_kind[child.kind]):
                changed.append((child.node, other.node))
                twin = other
            elif most_of_kind[child.kind] == 1 and _is_counter(child, other):
                twin = other
        if twin:
            before = twin.node
        elif _is_worth_keeping(child, is_row=most_of_kind[child.kind] > 1):
            dropped.append((child.node, before))
    return changed, dropped


def _children(parent: LexborNode) -> list[_Child]:
    elements = (node for node in parent.iter() if node.is_element_node)
    children = (_Child(node, kind_of(node), content_of(node)) for node in elements)
    return [child for child in children if not child.content.is_empty]


def _has_grown(old: Content, new: Content) -> bool:
    return not (Counter(old.texts + old.addresses) - Counter(new.texts + new.addresses))


def _is_frame(old: _Child, new: _Child, siblings: int) -> bool:
    """It stays while what it holds is replaced, unlike a row, which is one of a longer list."""
    if old.node.tag in ROW_TAGS and siblings > 1:
        return False
    if old.node.tag == "tr" or any(_has_own_text(child.node) for child in (old, new)):
        return False
    if not any(node.is_element_node for node in old.node.iter()):
        return False  # as a picture
    return siblings == 1 or max(map(longest_list_in, (old.node, new.node))) > siblings


def _has_own_text(element: LexborNode) -> bool:
    return bool(element.text(deep=False).strip())


def _is_counter(old: _Child, new: _Child) -> bool:
    """As "Showing 11 to 20 of 60"."""
    if old.node.tag in ROW_TAGS or old.content.addresses != new.content.addresses:
        return False
    return [*map(without_numbers, old.content.texts)] == [*map(without_numbers, new.content.texts)]


def _is_worth_keeping(child: _Child, *, is_row: bool) -> bool:
    """Not a notice with its buttons, a pager, or a word that the list is on its way."""
    node, texts = child.node, child.content.texts
    if len(texts) == 1 and not child.content.addresses and shells.says_loading(texts[0]):
        return False
    if _is_in_pager(node):
        return False
    return (
        is_row or node.tag in ROW_TAGS or longest_list_in(node) > 3 or not node.css_first(CONTROLS)
    )


def _is_in_pager(node: LexborNode) -> bool:
    """Numbers to press, in a box that says so."""
    if not all(text.strip("….").isdecimal() or len(text) < 4 for text in content_of(node).texts):
        return False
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
    content = content_of(body)
    return Counter([*map(without_numbers, content.texts), *content.addresses])
