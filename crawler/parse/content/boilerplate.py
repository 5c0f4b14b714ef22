"""Removes what surrounds a page's content.

An element's tag, role or name only makes it a suspect. It stays if it holds much of the page's
prose, whatever it is marked, and a name alone does not remove it from among the text. The surest
kinds go first, so that the later rules measure their suspects against a cleaner page.
Boxes of one name are weighed together, so a page of classified ads keeps them.
"""

import re
from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborNode

from crawler.parse.content import article, comments, outline
from crawler.parse.content.article import PARAGRAPH, PROSE_BLOCKS, TEXT_BLOCKS
from crawler.parse.content.kinds import Kind, is_only_named, is_section, kind_of
from crawler.parse.content.neighbours import Neighbours
from crawler.parse.content.outline import HEADINGS, Box

_PLACEHOLDER = 30  # characters, in a `main` that says only "Loading…"
_SHORTEST_REPEAT = 100
_STORY = 500  # this much prose is more than a notice
_CONTAINERS = frozenset({"div", "section", "article", "ul"})
_FOLD = re.compile(r"accordion|collaps|panel|answer|faq|expand|toggle|spoiler|\btab", re.IGNORECASE)
_SUGGESTION = re.compile(
    r"(related|similar|recent|latest|popular|recommended|more|trending|other) (blog )?"
    r"(posts|articles|stories|threads|topics|products|items|news|content|reads|blogs|resources)"
    r"|you (may|might) (also )?(like|enjoy|be interested)|(customers|people) (also|who)"
    r"|recently viewed|frequently bought|recommended for you|(read|up) next|more (from|like this)"
    r"|keep reading|share this|about the author|leave a (reply|comment)",
    re.IGNORECASE,
)
_HEADING = ", ".join(sorted(HEADINGS))
_HEADING_DEPTH = 4  # how deep in a box its heading may lie
_FORUM = "[itemtype*=DiscussionForumPosting], [itemtype*=QAPage]"


def prune(body: LexborNode) -> LexborNode:
    """The element that holds the content, with the rest removed from it."""
    boxes = outline.read(body)
    main = _Page(boxes).prune()
    outline.release(boxes)
    return main


class _Page:
    def __init__(self, boxes: list[Box]) -> None:
        self.root = boxes[0]
        self.kinds: dict[Box, Kind] = {}
        mains: list[Box] = []
        for box in boxes[1:]:
            if box.tag == "main" or box.attributes.get("role") == "main":
                mains.append(box)
            elif kind := kind_of(box):
                self.kinds[box] = kind
        self.main = max(mains, key=lambda box: (box.prose, box.size), default=None)
        for box in self.main.ancestors() if self.main else ():
            self.kinds.pop(box, None)
        self.within_main = set(self.main.walk() if self.main else ())
        self.is_forum = self.root.node.css_first(_FORUM) is not None
        self.has_authors = self.is_forum or Kind.BYLINE in self.kinds.values()
        self.has_text: dict[Box, bool] = {}

    def prune(self) -> LexborNode:
        self._remove(self._suspects(self._is_frame))
        self._remove(self._suspects(self._is_extra))
        self._remove(self.root.outermost(self._is_suggestions))
        if Kind.COMMENTS in self.kinds.values() and not self.is_forum:
            neighbours = Neighbours(self.kinds, self.within_main)
            self._remove(comments.under_article(self.root, self.kinds, neighbours))
        main = self._main()
        self._remove(self._repeats(main))
        if article.is_article(main):
            self._remove(article.beside_the_text(main))
            if main.linked < main.size / 4:
                self._remove(list(filter(_is_list_of_links, self._layout(main))))
        else:
            self._remove(article.labels_under_post(main))
        return main.node

    def _remove(self, boxes: list[Box]) -> None:
        if sum(box.size for box in boxes) == self.root.size:  # it is all that the page says
            boxes = [box for box in boxes if box.is_mostly_links or not box.size]
        outline.remove(boxes)

    def _suspects(self, matches: Callable[[Box], bool]) -> list[Box]:
        """The outermost that match, but for the content that merely has such a name."""
        neighbours = Neighbours(self.kinds, self.within_main)

        def is_boilerplate(box: Box) -> bool:
            if box not in self.kinds or not matches(box):
                return False
            return not (is_only_named(box) and neighbours.is_content(box))

        found = self.root.outermost(is_boilerplate)
        content = self._content_among(found)
        for box in content:
            found += box.outermost(is_boilerplate)
        return [box for box in found if box not in content]

    def _content_among(self, suspects: list[Box]) -> set[Box]:
        """Those that only a name speaks against, and without which the page would say little."""
        alike: dict[str, list[Box]] = {}  # by their first name
        for box in suspects:
            if self.kinds[box] in (Kind.UNSEEN, Kind.CONSENT, Kind.DIALOG):
                continue
            if box.prose and box.linked < box.size / 2 and is_only_named(box):
                names = box.attributes.get("class") or box.attributes.get("id") or ""
                alike.setdefault(names.strip().partition(" ")[0], []).append(box)
        content: set[Box] = set()
        for boxes in alike.values():
            if len(boxes) == 1:
                content.update(filter(self._wraps_the_page, boxes))
            elif sum(box.prose for box in boxes) > self.root.prose / 2:
                content.update(boxes)
        return content

    def _wraps_the_page(self, box: Box) -> bool:
        """It has all the headings of a short page that does not mark its content."""
        if self.main or self.root.prose - box.prose > _STORY:
            return False
        return 0 < len(box.node.css(_HEADING)) == len(self.root.node.css(_HEADING))

    def _is_frame(self, box: Box) -> bool:
        """Whether it is a part of the site, and not of this page."""
        kind, page = self.kinds[box], self.root
        has_most_prose = box.prose > page.prose / 2
        if kind in (Kind.UNSEEN, Kind.CONSENT):
            return not (box.titles and has_most_prose)
        if kind not in (Kind.DIALOG, Kind.MENU, Kind.FRAME, Kind.HEADER):
            return False
        has_much_prose = has_most_prose if kind is Kind.DIALOG else box.prose > page.prose / 3
        if (has_much_prose and box.prose > _STORY) or (box.titles and box.size > page.size / 2):
            return False
        is_text_in_main = box in self.within_main and box.linked < box.size / 5
        if is_text_in_main and kind in (Kind.HEADER, Kind.MENU) and box.tag != "nav":
            return False
        if kind is Kind.MENU:  # a restaurant's is not made of links
            return box.tag == "nav" or box.size < page.size / 2 or box.linked > box.size / 5
        if kind is Kind.DIALOG:
            return True
        if kind is Kind.HEADER and article.heads_an_article(box):
            return False
        if box.titles:
            return box.titles < page.titles and _names_the_site(box, kind)
        if kind is Kind.HEADER:
            return not article.is_heading(box)
        return not self._is_note(box)

    def _is_note(self, box: Box) -> bool:
        """An aside among paragraphs is a note, a quotation or a list of footnotes."""
        if box.tag != "aside":
            return False
        if "footnote" in (box.attributes.get("class") or ""):
            return True
        if not box.parent or box.parent is self.root or box.linked > box.size / 2:
            return False
        return self._has_text(box.parent) or is_section(box.parent)

    def _is_extra(self, box: Box) -> bool:
        kind, page = self.kinds[box], self.root
        if kind is Kind.HIDDEN:
            return not self._is_hidden_content(box)
        if box.titles:
            return False
        if kind is Kind.LINKS:
            return box.is_mostly_links and box.size < PARAGRAPH
        if kind is Kind.CONTENTS:  # that of a chapter leads to other pages, and is its content
            return box.is_mostly_links and box.node.css_first("a[href^='#']") is not None
        if kind is Kind.BYLINE and self.is_forum:  # who said what is part of a discussion
            return False
        if kind is Kind.SIGNATURE and not self.has_authors:
            return False
        if kind not in (Kind.EXTRA, Kind.BYLINE, Kind.SIGNATURE):
            return False
        if box.tag == "form" and box.prose > 0.6 * box.size:
            return False
        if box.prose > max(page.prose / 5, _STORY) or box.prose > page.prose / 2:
            return False
        return box.size < max(0.4 * page.size, PARAGRAPH) and not box.node.css_first("pre, code")

    def _is_hidden_content(self, box: Box) -> bool:
        """Scripts show it once the page has loaded, or after a click."""
        page = self.root
        if box.size > 0.8 * page.size and box.tag != "noscript":
            return True
        if box.size > _STORY and (box.prose > page.prose / 5 or box.size > page.size / 2):
            return True
        if box.tag == "noscript":
            return False
        get = box.attributes.get
        is_fold = "aria-labelledby" in box.attributes or _FOLD.search(f"{get('class')} {get('id')}")
        return (bool(is_fold) or box.prose > PARAGRAPH) and box.prose > box.size / 2

    def _is_suggestions(self, box: Box) -> bool:
        """A box of other pages that only its heading gives away."""
        if box.tag not in _CONTAINERS or not box.linked or box.titles:
            return False
        if box.prose > 0.4 * self.root.prose or box.size > self.root.size / 2:
            return False
        first: Box | None = box
        for _ in range(_HEADING_DEPTH):
            first = first and next((child for child in first.children if child.size), None)
            if first and first.tag in HEADINGS:
                is_offer = first.size < 60 and _SUGGESTION.match(first.node.text().strip())
                return bool(is_offer) and not self._is_among_text(box)
        return False

    def _main(self) -> Box:
        page, main = self.root, self.main
        if not main:
            return _named_main(page) or page
        if not main.size or page.prose - main.prose > max(1.5 * main.prose, _STORY):
            return page
        if main.size < _PLACEHOLDER < page.prose and not main.titles:
            return page
        if not main.titles:  # its heading and introduction may stand before it
            for box in main.ancestors():
                if box.titles:
                    titled = (child for child in box.children if child.titles)
                    return main if all(child in self.kinds for child in titled) else box
        return main

    def _repeats(self, main: Box) -> list[Box]:
        """Second copies, as for another size of screen or in a carousel."""
        by_size: dict[int, list[Box]] = {}
        for box in self._layout(main):
            if box.parent and _SHORTEST_REPEAT <= box.size < box.parent.size:
                by_size.setdefault(box.size, []).append(box)
        seen, repeats = set(), set()
        for boxes in by_size.values():
            for box in boxes if len(boxes) > 1 else ():
                text = box.node.text(strip=True)
                if text in seen and not box.node.css_first("pre"):
                    repeats.add(box)
                seen.add(text)
        return main.outermost(repeats.__contains__) if repeats else []

    def _layout(self, main: Box) -> Iterator[Box]:
        """The containers that a template placed, in order, and not those in an author's text."""
        pending = [main]
        while pending:
            box = pending.pop()
            if box.tag in _CONTAINERS and box is not main:
                yield box
            if box.tag not in PROSE_BLOCKS and not self._has_text(box):
                pending += [child for child in reversed(box.children) if child.size]

    def _is_among_text(self, box: Box) -> bool:
        return box.parent is not None and self._has_text(box.parent)

    def _has_text(self, box: Box) -> bool:
        """Whether paragraphs or the like stand directly in it, as an author wrote them."""
        if box not in self.has_text:
            self.has_text[box] = any(child.tag in TEXT_BLOCKS for child in box.children)
        return self.has_text[box]


def _named_main(page: Box) -> Box | None:
    """An id is less sure than the tag, so it counts only where the rest is a list of links."""
    node = page.node.css_first("#main")
    main = node and next((box for box in page.walk() if box.node.mem_id == node.mem_id), None)
    if not main or main.titles < page.titles or main.prose <= page.prose / 2:
        return None
    return main if page.linked - main.linked > 0.7 * (page.size - main.size) else None


def _names_the_site(box: Box, kind: Kind) -> bool:
    """Whether its h1 is the site's name, on a page that has another."""
    if box.parent and box.parent.tag == "article":
        return False
    return kind is Kind.FRAME or box.node.css_first("h1 a[href], a[href] h1") is not None


def _is_list_of_links(box: Box) -> bool:
    """In a section such as "See also", the links are the text."""
    if not box.is_mostly_links or box.titles:
        return False
    if box.linked < box.size and len(box.node.css("a")) == 1:  # a label and its value
        return False
    return not any(is_section(each) for each in (box, box.parent) if each)
