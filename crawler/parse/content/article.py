"""Finds what a template has put beside an article, where no tag or name gives it away."""

from itertools import islice

from crawler.parse.content.kinds import is_section
from crawler.parse.content.neighbours import has_controls
from crawler.parse.content.outline import HEADINGS, Box

PARAGRAPH = 200  # characters
TEXT_BLOCKS = frozenset({"p", "pre", "dl", "table", "blockquote", "h2", "h3", "h4", "h5", "h6"})
PROSE_BLOCKS = frozenset({"p", "pre", "dl", "table", "blockquote", "ul", "ol"})
POST = ".entry-content, .e-content, [itemprop=articleBody]"  # as microformats mark it
_LABELS = 100  # characters, as in "Posted on May 1 in Tea by Ann"
_HEADER_DEPTH = 2  # how deep in an article its header may lie


def is_article(main: Box) -> bool:
    """Much of its prose is one run of paragraphs, unlike that of a shop or a list of teasers."""
    enough = max(0.3 * main.prose, PARAGRAPH)
    boxes = [main]
    for box in boxes:  # which grows meanwhile
        run = sum(child.prose for child in box.children if child.tag in PROSE_BLOCKS)
        if box.own_prose + run >= enough:
            return True
        boxes += [child for child in box.children if child.prose >= enough]
    return False


def beside_the_text(main: Box) -> list[Box]:
    """What lies outside the innermost container with nearly all the prose, and is no part of it."""
    found: list[Box] = []
    is_after_title = False
    box = main
    while box.children and not box.own:
        inner = max(box.children, key=lambda child: child.prose)
        if inner.prose < 0.8 * main.prose or inner.size < main.size / 2:
            break
        others = [child for child in box.children if child is not inner]
        if inner.tag in PROSE_BLOCKS or any(_continues(other, inner) for other in others):
            break
        position = box.children.index(inner)
        for other in others[:position]:
            is_header = other.tag == "header" and heads_an_article(other)
            if other.titles or is_header or is_heading(other):
                is_after_title = is_after_title or not inner.titles
            elif not ((is_after_title and _is_plain(other)) or _is_document_part(other)):
                found.append(other)
        found += [
            other for other in others[position:] if not (other.titles or _is_document_part(other))
        ]
        box = inner
    return found


def labels_under_post(main: Box) -> list[Box]:
    """The box with a post's date and tags. A short post is no article, but may be marked as one."""
    posts = main.node.css(POST)
    if len(posts) != 1:
        return []
    post = next((box for box in main.walk() if box.node.mem_id == posts[0].mem_id), None)
    if not (post and post.size and post.parent) or post is main:
        return []
    siblings = post.parent.children
    return list(filter(_only_labels_a_post, siblings[siblings.index(post) + 1 :]))


def _only_labels_a_post(box: Box) -> bool:
    if box.prose or box.titles or box.size - box.linked > _LABELS or _is_document_part(box):
        return False
    return box.node.css_first("a[rel~=tag]") is not None


def _is_plain(box: Box) -> bool:
    return box.linked < box.size / 2 and not has_controls(box)


def _is_document_part(box: Box) -> bool:
    """It has code, data, or text under a heading, where a template has links and pictures."""
    if box.is_mostly_links:
        return False
    if box.node.css_first("pre, code, th, dl"):
        return True
    has_heading = box.node.css_first("h2, h3, h4") is not None
    return has_heading and _is_plain(box) and not box.node.css_first("img")


def _continues(box: Box, text: Box) -> bool:
    """Whether it is more of the same text: a paragraph, or another section or post."""
    if not box.size:
        return False
    if box.tag in TEXT_BLOCKS or (is_section(box) and is_section(text)):
        return True
    classes = box.attributes.get("class")
    is_alike = box.tag == text.tag and classes == text.attributes.get("class")
    return is_alike and (box.prose > 0 or (bool(classes) and not box.is_mostly_links))


def heads_an_article(box: Box) -> bool:
    """In a list of posts, each one's title is a link, and may be all that there is of it."""
    for outer in islice(box.ancestors(), _HEADER_DEPTH):
        if outer.tag == "article":
            return outer.size == box.size or any(inner.tag in HEADINGS for inner in box.walk())
    return False


def is_heading(box: Box) -> bool:
    """The header of a section or a card, and not of the site."""
    if box.size > 2 * PARAGRAPH or box.linked > box.size / 2:
        return False
    return any(inner.tag in HEADINGS for inner in box.walk())
