"""Puts the parts of a page that React sent late where its script would put them."""

import re

from selectolax.lexbor import LexborNode

_SEGMENT = re.compile(r"(.*)S:([\da-f]+)")
_SEGMENTS = "div[hidden][id*='S:'], table[hidden] [id*='S:'], table[hidden][id*='S:']"


def put_in_place(body: LexborNode) -> None:
    """A `template` marks each place: "B:1" before a fallback, or "P:1" alone, for "S:1"."""
    segments = body.css(_SEGMENTS)
    if not segments:
        return
    places = {node.id: node for node in body.css("template[id]")}
    are_ends_marked = True  # if one is not, looking for each would take long
    for segment in segments:
        match = _SEGMENT.fullmatch(segment.id or "")
        if not match:
            continue
        prefix, number = match.groups()
        boundary = places.pop(f"{prefix}B:{number}", None)
        place = boundary or places.pop(f"{prefix}P:{number}", None)
        if place and not _holds(segment, place):
            if boundary and are_ends_marked:
                are_ends_marked = _remove_fallback(boundary)
            for node in list(segment.iter(include_text=True)):
                place.insert_before(node, move=True)
        elif "hidden" in segment.attrs:
            del segment.attrs["hidden"]


def _holds(outer: LexborNode, inner: LexborNode) -> bool:
    parent = inner.parent
    while parent and parent.mem_id != outer.mem_id:
        parent = parent.parent
    return parent is not None


def _remove_fallback(boundary: LexborNode) -> bool:
    """Returns whether it has an end: the comment "/$". Boundaries within it start with "$"."""
    fallback, depth = [], 1
    node = boundary.next
    while node and depth:
        if node.is_comment_node:
            mark = node.comment_content or ""
            if mark == "/$":
                depth -= 1
            elif mark.startswith("$"):
                depth += 1
        fallback.append(node)
        node = node.next
    if depth:
        return False
    for node in fallback:
        node.decompose(recursive=False)
    return True
