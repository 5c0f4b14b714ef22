"""Removes what belongs to the site and not to the page: its header, footer and menus, and boxes
of other pages.

This asks for less than the search for the main content does. What never changes does no harm
here, and a missed edit is worse than a false alarm, so whatever is in doubt stays.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawler.parse.comparing.teasers import Teasers, has_price
from crawler.parse.content import content, outline
from crawler.parse.content.outline import HEADINGS, Box

# These match the words of one class or id, or of a heading, in lower case and with spaces between.
_PREFIX = r"(?:(?:site|page|global|main|top|bottom|app|wp block template part) ?)?"
_HEADER = re.compile(rf"{_PREFIX}(?:header|masthead|top ?bar)(?: wrap\w*| container)?")
_FOOTER = re.compile(rf"{_PREFIX}(?:footer|colophon|copyright)(?: wrap\w*| container)?")
_IN_FOOTER = re.compile(r"(?<!card )\bfooter\b|^site info$")
_MENU = re.compile(r"\b(?:nav|navbar|navigation|(?:sub|mega)?menu|pagination|pager)\b")
_SIDE = re.compile(r"(?!.*\b(?:has|no|with) ).*(?:side ?bar|\baside\b|widget area).*|secondary")
_RESTLESS = re.compile(
    r"(?:.* )?(?:breadcrumbs?|(?:re|h)?captcha|honeypot|cookie (?:banner|bar|consent|notice))"
    r"|doc info|printfooter|last ?mod|gform validation container|wp calendar table"
)
_ADVERT = re.compile(r"ads?|adsbygoogle|advert(?:isement)?|ad (?:banner|slot|unit|container)")
_PAGES = (
    r"(?:blog )?(?:posts|articles|stories|entries|comments|threads|topics|products|items|news"
    r"|pages|changes|reads)\b"
)
_RELATED = re.compile(
    rf"\b(?:related|similar|recommended|more|other) {_PAGES}|^related(?: content| post)?$"
    r"|\b(?:up|cross) ?sells?\b"
    r"|^you (?:may|might) (?:also )?(?:like|enjoy)|^(?:customers|people) (?:also|who)"
    r"|^recently viewed|^(?:read|up) next$|^recommended for you$"
)
_LATEST = re.compile(
    rf"\b(?:recent|latest|new(?:est)?|popular|trending|top|random) {_PAGES}|\btag ?cloud\b"
    r"|^(?:archives?|categories|most (?:read|popular)|trending)$"
    r"|^(?:widget|wp block) (?:archives?|categories|calendar|rss)\b"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_NAMES = 300  # characters
_LONGEST_HEADING = 60
_MOST_WORDS = 5  # in the heading of a box; a longer one is an author's
_PARAGRAPH = 200
_STORY = 500
_SECTIONS = frozenset({"article", "section", "aside", "li", "form", "blockquote", "figure"})
_ALERTS = "[role=alert], .alert"

_PARTS = {
    "header": _HEADER.fullmatch, "footer": _FOOTER.fullmatch, "menu": _MENU.search,
    "side": _SIDE.fullmatch, "restless": _RESTLESS.fullmatch, "advert": _ADVERT.fullmatch,
    "in footer": _IN_FOOTER.search, "related": _RELATED.search, "latest": _LATEST.search,
}  # fmt: skip
_TAGS = {"header": "header", "footer": "footer", "nav": "nav", "aside": "side"}
_ROLES = {
    "banner": "header", "contentinfo": "footer", "navigation": "nav", "complementary": "side",
}  # fmt: skip


def remove(body: LexborNode, *, is_front_page: bool) -> None:
    boxes = outline.read(body)
    found = list(_Page(boxes, is_front_page).frame())
    for box in found:
        for alert in _alerts_in(box):
            box.node.insert_before(alert)
    content.remove([box.node for box in found])
    outline.release(boxes)


def _alerts_in(box: Box) -> list[LexborNode]:
    """A notice is meant for the reader of each page, wherever it stands."""
    return outermost(box.node, box.node.css(_ALERTS))


def outermost(root: LexborNode, nodes: list[LexborNode]) -> list[LexborNode]:
    """Those of the nodes that lie in `root` and within no other of them."""
    wanted = {node.mem_id for node in nodes}
    found, pending = [], [root] if nodes else []
    while pending:
        node = pending.pop()
        if node.mem_id in wanted:
            found.append(node)
        else:
            pending += reversed(list(node.iter()))
    return found


class _Page:
    def __init__(self, boxes: list[Box], is_front_page: bool) -> None:
        self.root, self.is_front_page = boxes[0], is_front_page
        self.teasers = Teasers(boxes)
        self.main = _main(boxes)
        self.around_main = {self.main, *self.main.ancestors()} if self.main else {self.root}
        self.has_article = any(box.tag == "article" and box.titles for box in boxes)
        self.headed: dict[Box, str] = {}
        self._read_headings(boxes)

    def frame(self) -> Iterator[Box]:
        # With each box, whether it is beside the content, and whether it is in a section of it.
        pending = [(self.root, False, False)]
        while pending:
            box, is_beside, is_in_section = pending.pop()
            if box in self.around_main:
                is_beside, is_in_section = self.main not in (None, box), False
            else:
                parts = _parts(box)
                if box in self.headed:
                    parts = parts | {self.headed[box]}
                if parts and self._is_frame(box, parts, is_beside, is_in_section):
                    yield box
                    continue
                if box.tag == "article" and box.titles:
                    is_beside = False
                elif "side" in parts and not (box.titles or _is_in_article(box)):
                    is_beside = is_beside or not self._is_the_subject(box)
                if is_beside and self.teasers.is_bare_list(box):
                    yield box
                    continue
                is_in_section = is_in_section or box.tag in _SECTIONS
            pending += ((child, is_beside, is_in_section) for child in box.children)

    def _is_frame(
        self, box: Box, parts: frozenset[str], is_beside: bool, is_in_section: bool
    ) -> bool:
        if "header" in parts and not is_in_section and self._is_site_header(box, is_beside):
            return True
        if box.titles or (not self.main and box.prose > max(self.root.prose / 2, _STORY)):
            return False  # it is named after what it holds, or its end tag is missing
        if "restless" in parts:
            return True
        if "footer" in parts and not is_in_section:
            return (is_beside and self.main is not None) or not _offers_something(box)
        if "in footer" in parts and is_beside and not has_price(box):
            return True
        if "nav" in parts or ("menu" in parts and box.linked > box.size / 2 and not has_price(box)):
            return is_beside or not self._is_the_subject(box)
        if "advert" in parts:  # on a site of small ads, they are the content
            return is_beside or not (has_price(box) or box.node.css_first("h2, h3, h4"))
        if "latest" in parts and (is_beside or _is_in_sidebar(box)):
            return True
        if "related" in parts or ("latest" in parts and self._has_other_subject(box)):
            return self.teasers.fill(box) and not self._is_the_text(box)
        return False

    def _is_site_header(self, box: Box, is_beside: bool) -> bool:
        if box.titles:
            names_the_site = box.node.css_first("h1 a[href], a[href] h1") is not None
            has_other_title = box.titles < self.root.titles
            if self.main:
                return is_beside and (has_other_title or names_the_site)
            return has_other_title and box.prose <= self.root.prose / 2
        if self.main:
            return is_beside
        return box.prose < _STORY and not has_price(box) and not box.node.css_first("h2, h3")

    def _is_the_subject(self, box: Box) -> bool:
        """Whether its links are most of the content, as on a page that is a table of contents."""
        if not self.main:
            return box.size > 0.9 * self.root.size
        if len(box.node.css("a[href]")) < 3:  # two lead to its neighbours
            return False
        return box.size > self.main.size / 2 and self.main.prose - box.prose < _PARAGRAPH

    def _is_the_text(self, box: Box) -> bool:
        """As a forum's thread is, under the heading "Recommended posts"."""
        if self.has_article and not _is_in_article(box):
            return False
        return box.prose > max((self.main or self.root).prose / 2, _PARAGRAPH)

    def _has_other_subject(self, box: Box) -> bool:
        """The latest posts are what a front page or a page of news is there for."""
        if self.has_article:
            return True
        page = self.main or self.root
        says_more = page.size > 2 * box.size or page.prose - box.prose > _PARAGRAPH
        return says_more and not self.is_front_page

    def _read_headings(self, boxes: list[Box]) -> None:
        """Notes each heading such as "Recent posts", and the teasers under it."""
        named: dict[Box, str] = {}
        for box in boxes:
            if box.tag in HEADINGS and (part := _part_of_heading(box)):
                while box.parent and box.parent.size == box.size:
                    box = box.parent
                named[box] = part
        for parent in {box.parent for box in named if box.parent}:
            heading, tag = None, None
            for box in parent.children:
                if box in named:
                    heading, tag = box, None
                elif heading and box.size:
                    tag = tag or box.tag
                    if box.tag == tag and self.teasers.fill(box):
                        self.headed[heading] = self.headed[box] = named[heading]
                    else:
                        heading = None


def _part_of_heading(heading: Box) -> str | None:
    if heading.titles or heading.size > _LONGEST_HEADING:
        return None
    words = _WORD.findall(heading.node.text())
    if len(words) > _MOST_WORDS:
        return None
    parts = _parts_of_words(" ".join(words).lower())
    return next((part for part in ("related", "latest") if part in parts), None)


def _main(boxes: list[Box]) -> Box | None:
    """None if it is not marked, or if most of the page's text lies outside the mark."""
    marked = (box for box in boxes if box.tag == "main" or box.attributes.get("role") == "main")
    main = max(marked, key=lambda box: box.size, default=None)
    if not (main and main.size):
        return None
    return main if main.titles or boxes[0].prose - main.prose <= max(main.prose, _STORY) else None


def _is_in_article(box: Box) -> bool:
    return any(outer.tag == "article" for outer in box.ancestors())


def _is_in_sidebar(box: Box) -> bool:
    return any("side" in _parts(each) and not each.titles for each in (box, *box.ancestors()))


def _offers_something(box: Box) -> bool:
    return box.size < _PARAGRAPH and (has_price(box) or box.node.css_first("button") is not None)


def _parts(box: Box) -> frozenset[str]:
    """What its tag, role, classes and id say that it is."""
    get = box.attributes.get
    parts = _parts_of_names(f"{get('class') or ''} {get('id') or ''}"[:_LONGEST_NAMES])
    marked = _ROLES.get(get("role") or "") or _TAGS.get(box.tag)
    return parts | {marked} if marked else parts


@lru_cache(maxsize=4096)
def _parts_of_names(names: str) -> frozenset[str]:
    found = (_parts_of_words(" ".join(_WORD.findall(name)).lower()) for name in names.split())
    return frozenset().union(*found)


@lru_cache(maxsize=8192)
def _parts_of_words(words: str) -> frozenset[str]:
    if words.startswith(("tag ", "category ")) and words != "tag cloud":  # what a post is about
        return frozenset()
    return frozenset(part for part, matches in _PARTS.items() if matches(words))
