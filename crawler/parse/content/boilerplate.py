"""Removes what surrounds a page's content.

An element's tag, role or name only makes it a suspect. It stays if it holds much of the page's
prose, whatever it is marked. The surest kinds go first, so that the later rules measure their
suspects against a cleaner page.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawler.parse.content import outline
from crawler.parse.content.kinds import Kind, is_section, kind_of
from crawler.parse.content.outline import HEADINGS, Box

_PARAGRAPH = 200  # characters
_SHORTEST_REPEAT = 100
_STORY = 500  # this much prose is more than a notice
_LONG_ARTICLE = 2500
_TEXT_BLOCKS = frozenset({"p", "pre", "dl", "table", "blockquote", "h2", "h3", "h4", "h5", "h6"})
_PROSE_BLOCKS = frozenset({"p", "pre", "dl", "table", "blockquote", "ul", "ol"})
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
        self.has_text: dict[Box, bool] = {}

    def prune(self) -> LexborNode:
        self._remove(self.root.outermost(lambda box: box in self.kinds and self._is_frame(box)))
        self._remove(self.root.outermost(lambda box: box in self.kinds and self._is_extra(box)))
        self._remove(self.root.outermost(self._is_suggestions))
        self._remove(self._comments())
        main = self._main()
        self._remove(self._repeats(main))
        if _is_article(main):
            self._remove(_beside_the_text(main))
            if main.linked < main.size / 4:
                self._remove(list(filter(_is_list_of_links, self._layout(main))))
        return main.node

    def _remove(self, boxes: list[Box]) -> None:
        if sum(box.size for box in boxes) == self.root.size:  # it is all that the page says
            boxes = [box for box in boxes if box.is_mostly_links or not box.size]
        outline.remove(boxes)

    def _is_frame(self, box: Box) -> bool:
        """Whether it is a part of the site, and not of this page."""
        kind, page = self.kinds[box], self.root
        if kind not in (Kind.NOTICE, Kind.DIALOG, Kind.MENU, Kind.FRAME, Kind.HEADER):
            return False
        has_most_prose = box.prose > page.prose / 2
        if kind is Kind.NOTICE:
            return not (box.titles and has_most_prose)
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
        if box.titles:
            return box.titles < page.titles and _names_the_site(box, kind)
        if kind is Kind.HEADER:
            return not _is_heading(box)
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
            return box.is_mostly_links and box.size < _PARAGRAPH
        if kind is Kind.CONTENTS:  # that of a chapter leads to other pages, and is its content
            return box.is_mostly_links and box.node.css_first("a[href^='#']") is not None
        if kind is Kind.BYLINE and self.is_forum:  # who said what is part of a discussion
            return False
        if kind not in (Kind.EXTRA, Kind.BYLINE):
            return False
        if box.tag == "form" and box.prose > 0.6 * box.size:
            return False
        if box.prose > max(page.prose / 5, _STORY) or box.prose > page.prose / 2:
            return False
        return box.size < max(0.4 * page.size, _PARAGRAPH) and not box.node.css_first("pre, code")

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
        return (bool(is_fold) or box.prose > _PARAGRAPH) and box.prose > box.size / 2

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

    def _comments(self) -> list[Box]:
        """Those under an article. In a forum, they are the content."""
        page = self.root
        if Kind.COMMENTS not in self.kinds.values():
            return []
        found = page.outermost(lambda box: self.kinds.get(box) is Kind.COMMENTS and not box.titles)
        said = sum(box.prose for box in found)
        rest = page.prose - said
        if rest < _PARAGRAPH or self.is_forum:
            return []
        if rest > min(said, _LONG_ARTICLE):
            return found
        inside = {box for comment in found for box in comment.walk()}
        articles = page.outermost(lambda box: box.tag == "article" and box not in inside)
        return found if any(box.titles and box.prose > rest / 2 for box in articles) else []

    def _main(self) -> Box:
        page, main = self.root, self.main
        if not main or not main.size or page.prose - main.prose > max(1.5 * main.prose, _STORY):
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
            if box.tag not in _PROSE_BLOCKS and not self._has_text(box):
                pending += [child for child in reversed(box.children) if child.size]

    def _is_among_text(self, box: Box) -> bool:
        return box.parent is not None and self._has_text(box.parent)

    def _has_text(self, box: Box) -> bool:
        """Whether paragraphs or the like stand directly in it, as an author wrote them."""
        if box not in self.has_text:
            self.has_text[box] = any(child.tag in _TEXT_BLOCKS for child in box.children)
        return self.has_text[box]


def _names_the_site(box: Box, kind: Kind) -> bool:
    """Whether its h1 is the site's name, on a page that has another."""
    if box.parent and box.parent.tag == "article":
        return False
    return kind is Kind.FRAME or box.node.css_first("h1 a[href], a[href] h1") is not None


def _is_heading(box: Box) -> bool:
    """The header of a section or a card, and not of the site."""
    if box.size > 2 * _PARAGRAPH or box.linked > box.size / 2:
        return False
    return any(inner.tag in HEADINGS for inner in box.walk())


def _is_list_of_links(box: Box) -> bool:
    """In a section such as "See also", the links are the text."""
    if not box.is_mostly_links or box.titles:
        return False
    return not any(is_section(each) for each in (box, box.parent) if each)


def _is_article(main: Box) -> bool:
    """Much of its prose is one run of paragraphs, unlike that of a shop or a list of teasers."""
    enough = max(0.3 * main.prose, _PARAGRAPH)
    boxes = [main]
    for box in boxes:  # which grows meanwhile
        run = sum(child.prose for child in box.children if child.tag in _PROSE_BLOCKS)
        if box.own_prose + run >= enough:
            return True
        boxes += [child for child in box.children if child.prose >= enough]
    return False


def _beside_the_text(main: Box) -> list[Box]:
    """What lies outside the innermost container with nearly all the prose, but for the title."""
    found: list[Box] = []
    box = main
    while box.children and not box.own:
        inner = max(box.children, key=lambda child: child.prose)
        if inner.prose < 0.8 * main.prose or inner.size < main.size / 2:
            break
        others = [child for child in box.children if child is not inner]
        if inner.tag in _PROSE_BLOCKS or any(_continues(other, inner) for other in others):
            break
        before = set(box.children[: box.children.index(inner)])
        titles = {other for other in before if _is_heading(other)}
        found += [other for other in others if not other.titles and other not in titles]
        box = inner
    return found


def _continues(box: Box, text: Box) -> bool:
    """Whether it is more of the same text: a paragraph, or another section or post."""
    if not box.size:
        return False
    if box.tag in _TEXT_BLOCKS or (is_section(box) and is_section(text)):
        return True
    is_alike = box.tag == text.tag and box.attributes.get("class") == text.attributes.get("class")
    return is_alike and box.prose > 0
