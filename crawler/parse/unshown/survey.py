"""Walks a page's content once, to measure it and to list its elements."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse.unshown import names
from crawler.parse.unshown.names import Attributes, word_set

PICTURES = word_set("img svg")
_DEEPEST = 60
_UNSEEN = word_set("script style noscript link meta br -comment")
_BESIDE_TAGS = word_set("nav header footer aside dialog button select textarea label")
_BESIDE_ROLES = word_set(
    "navigation search menu menubar banner contentinfo complementary dialog alertdialog tooltip"
)
_BESIDE_WORDS = word_set(
    "nav navbar navigation menu submenu megamenu breadcrumb breadcrumbs header masthead topbar"
    " footer toc modal popup dialog drawer overlay offcanvas dropdown tooltip toast"
    " cookie cookies consent gdpr ad ads adslot adunit advert advertisement adsbygoogle gpt dfp"
    " likes sponsor sponsors sponsored taboola outbrain searchbox docsearch"
    " autocomplete lightbox comment comments"
    " disqus giscus utterances respond share sharing social newsletter subscribe signup login cart"
    " minicart chat captcha recaptcha related recommended recommendations"
)
_UNSURE_WORDS = word_set("search sidebar")  # "job-search" may well be the content
_MEDIA = word_set("img svg video audio iframe embed object canvas input hr")
_QUOTING = word_set("pre code kbd samp math a")  # their text counts, but is no sign


class _Place(Enum):
    CONTENT = auto()
    UNSURE = auto()
    BESIDE = auto()


@dataclass(slots=True)
class Element:
    node: LexborNode
    tag: str
    attributes: Attributes
    start: int  # characters of content before it
    parent: "Element | None" = None
    size: int = 0  # and within it
    has_media: bool = False  # or anything else that is no text of the content, such as a menu

    @property
    def is_empty(self) -> bool:
        return not (self.size or self.has_media)

    @property
    def ends_its_parent(self) -> bool:
        parent = self.parent
        return parent is None or self.start + self.size == parent.start + parent.size


@dataclass(slots=True)
class Survey:
    elements: list[Element] = field(default_factory=list)  # in the order of the page
    size: int = 0  # characters
    pictures: int = 0
    unsure: list[LexborNode] = field(default_factory=list)  # left out, perhaps wrongly


def of_content(
    dom: LexborHTMLParser, enough: float, *, without: LexborNode | None = None
) -> Survey:
    """Leaves out menus, widgets and what is hidden. Stops once it has seen enough characters."""
    root = dom.css_first("main:not([hidden])") or dom.body
    if root is None:
        return Survey()
    return _walk(root, enough, without.mem_id if without else None, enters_unsure=False)


def of_unsure_part(part: LexborNode, enough: float) -> Survey:
    return _walk(part, enough, None, enters_unsure=True)


def is_in_content(node: LexborNode) -> bool:
    """Says no when in doubt."""
    for ancestor in islice(names.ancestors(node), _DEEPEST):
        tag, attributes = ancestor.tag or "", ancestor.attributes
        if tag == "main" or attributes.get("role") == "main":
            break
        if _place(tag, attributes) is not _Place.CONTENT:
            return False
    return True


def _walk(root: LexborNode, enough: float, left_out: int | None, *, enters_unsure: bool) -> Survey:
    survey, media = Survey(), 0
    title = root.css_first("h1")
    wrappers = {node.mem_id for node in names.ancestors(title)} if title else set()
    opened = [(Element(root, root.tag or "", root.attributes, 0), media)]
    survey.elements.append(opened[0][0])
    node = root.child
    while opened:
        if node is None or survey.size >= enough:
            element, media_before = opened.pop()
            element.size, element.has_media = survey.size - element.start, media > media_before
            node = element.node.next
            continue
        tag = node.tag or ""
        if tag == "-text":
            survey.size += len((node.text_content or "").strip())
        elif tag in _MEDIA:
            media += 1
            survey.pictures += tag in ("img", "video", "iframe")
            if tag in PICTURES:
                picture = Element(node, tag, node.attributes, survey.size, opened[-1][0])
                picture.has_media = True
                survey.elements.append(picture)
        elif tag not in _UNSEEN:
            attributes = node.attributes
            place = _place_of_wrapper(tag) if node.mem_id in wrappers else _place(tag, attributes)
            if place is _Place.BESIDE or node.mem_id == left_out:
                media += not names.is_hidden(attributes)
            elif place is _Place.UNSURE and not enters_unsure:
                survey.unsure.append(node)
                media += 1
            elif tag in _QUOTING:
                survey.size += len(node.text(strip=True))
                survey.pictures += node.css_first("img") is not None if tag == "a" else 0
                media += 1
            else:
                opened.append((Element(node, tag, attributes, survey.size, opened[-1][0]), media))
                survey.elements.append(opened[-1][0])
                node = node.child
                continue
        node = node.next
    return survey


def size_beside(dom: LexborHTMLParser, left_out: LexborNode, enough: int) -> int:
    """Of all other text, whatever the names of its elements, which can mislead."""
    size, pending = 0, [dom.body]
    while pending and size < enough:
        if node := pending.pop():
            pending.append(node.next)
            if node.is_text_node:
                size += len((node.text_content or "").strip())
            elif not (
                node.tag in _UNSEEN or node.tag in _BESIDE_TAGS or node.mem_id == left_out.mem_id
            ):
                pending.append(node.child)
    return size


def _place_of_wrapper(tag: str) -> _Place:
    """Around the page's title, "sidebar" or "header" is the name of a layout."""
    return _Place.BESIDE if tag in ("nav", "footer", "dialog") else _Place.CONTENT


def _place(tag: str, attributes: Attributes) -> _Place:
    if tag in _BESIDE_TAGS:
        return _Place.BESIDE
    if not attributes:
        return _Place.CONTENT
    if attributes.get("role") in _BESIDE_ROLES or names.is_hidden(attributes):
        return _Place.BESIDE
    return _Place.CONTENT if tag == "article" else _place_by_words(names.words(attributes))


def _place_by_words(words: frozenset[str]) -> _Place:
    if not _BESIDE_WORDS.isdisjoint(words):
        return _Place.BESIDE
    return _Place.CONTENT if _UNSURE_WORDS.isdisjoint(words) else _Place.UNSURE
