"""Finds the readers' comments under an article. In a forum or a manual, comments are content."""

from crawler.parse.content.article import POST
from crawler.parse.content.kinds import Kind
from crawler.parse.content.neighbours import Neighbours
from crawler.parse.content.outline import Box

_SHORT_ARTICLE = 200  # characters
_LONG_ARTICLE = 2500


def under_article(page: Box, kinds: dict[Box, Kind], neighbours: Neighbours) -> list[Box]:
    found = page.outermost(lambda box: kinds.get(box) is Kind.COMMENTS and not box.titles)
    if not found:
        return []
    threads = [box for box in found if _is_thread(box, kinds)]
    if len(threads) < len(found) and _does_text_follow(page, found):
        found = threads  # the others are part of that text
    elif len(found) == 1 and not threads and neighbours.is_content(found[0]):
        return []
    return found if found and _has_article(page, found) else []


def _is_thread(box: Box, kinds: dict[Box, Kind]) -> bool:
    """It has dates, a form or named parts, unlike a programmer's comment."""
    if box.node.css_first("time, form, textarea"):
        return True
    return sum(kinds.get(part) is Kind.COMMENTS and not part.block for part in box.walk()) > 2


def _does_text_follow(page: Box, comments: list[Box]) -> bool:
    inside = _with_descendants(comments)
    has_begun = False
    for box in page.walk():
        if box in inside:
            has_begun = True
        elif has_begun and box.own and not box.in_link:
            return True
    return False


def _has_article(page: Box, comments: list[Box]) -> bool:
    """A post that is marked as one may be of any length."""
    inside = _with_descendants(comments)
    around = {box for comment in comments for box in comment.ancestors()}
    posts = {node.mem_id for node in page.node.css(POST)}
    for box in page.walk() if posts else ():
        if box.node.mem_id in posts and box.size and box not in inside and box not in around:
            return True
    said = sum(box.prose for box in comments)
    rest = page.prose - said
    if rest < _SHORT_ARTICLE:
        return False
    if rest > min(said, _LONG_ARTICLE):
        return True
    articles = page.outermost(lambda box: box.tag == "article" and box not in inside)
    return any(box.titles and box.prose > rest / 2 for box in articles)


def _with_descendants(boxes: list[Box]) -> set[Box]:
    return {inner for box in boxes for inner in box.walk()}
