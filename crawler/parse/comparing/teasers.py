"""Tells a list of other pages from a box that has something to say."""

import re

from crawler.parse.content.outline import HEADINGS, Box

_NO_PAGE = re.compile(
    r"^\s*(?:#|$|mailto:|tel:|javascript:)|download"
    r"|\.(?:pdf|zip|t?gz|xz|bz2|exe|msi|dmg|deb|rpm|apk|iso|whl|csv|docx?|xlsx?|epub|mp[34])\b",
    re.IGNORECASE,
)
_CURRENCY = r"(?:[$€£¥₹₽₩円元]|\b(?:USD|EUR|GBP|CHF|kr|zł)\b)"
_PRICE = re.compile(rf"{_CURRENCY}\s*\d|\d\s*{_CURRENCY}")
_LABEL = re.compile(r"\w:(?:\s|$)")  # as in "Venue: "
_LINKED_HEADING = ", ".join(f"{tag} a[href], a[href] {tag}" for tag in sorted(HEADINGS))


class Teasers:
    def __init__(self, boxes: list[Box]) -> None:
        self._linking: set[Box] = set()  # those with a link to a page in them
        for box in reversed(boxes):
            if box in self._linking or _leads_to_a_page(box):
                self._linking.add(box)
                if box.parent:
                    self._linking.add(box.parent)

    def fill(self, box: Box) -> bool:
        """Whether it is little more than teasers, which may have excerpts and prices."""
        while box in self._linking:
            if box.linked > box.size / 2 or box.node.css_first(_LINKED_HEADING):
                return True
            entries = _entries(box)
            if not entries or box.own_prose:
                return False
            if all(entry in self._linking and entry.tag != "p" for entry in entries):
                return True
            inner = max(entries, key=lambda entry: entry.size)
            if inner.size < 0.7 * sum(entry.size for entry in entries):
                return False
            box = inner
        return False

    def is_bare_list(self, box: Box) -> bool:
        """Whether it is a row of titles of pages, with no more than a date or a count for each."""
        if box not in self._linking or box.own_prose:
            return False
        entries = _entries(box)
        fewest = 2 if box.tag in ("ul", "ol") else 3
        if len(entries) < fewest or len({entry.tag for entry in entries}) > 1:
            return False
        if not all(map(self._is_title, entries)):
            return False
        if all(_PRICE.search(entry.node.text()) for entry in entries):
            return False
        beside_links = _text_beside_links(box)
        return not (_PRICE.search(beside_links) or _LABEL.search(beside_links))

    def _is_title(self, entry: Box) -> bool:
        if entry not in self._linking:
            return False
        return entry.linked >= entry.size / 4 or entry.node.css_first(_LINKED_HEADING) is not None


def has_price(box: Box) -> bool:
    return bool(_PRICE.search(_text_beside_links(box)))


def _entries(box: Box) -> list[Box]:
    return [child for child in box.children if child.size and child.tag not in HEADINGS]


def _leads_to_a_page(box: Box) -> bool:
    if box.tag != "a" or "download" in box.attributes:
        return False
    return not _NO_PAGE.search(box.attributes.get("href") or "")


def _text_beside_links(box: Box) -> str:
    owners = (inner for inner in box.walk() if inner.own and not inner.in_link)
    return " ".join(inner.node.text(deep=False) for inner in owners)
