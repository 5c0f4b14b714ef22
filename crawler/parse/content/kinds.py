"""Tells from its tag, role and names what an element is, where it is likely not content."""

import re
from enum import Enum, auto
from functools import lru_cache

from crawler.parse.content.outline import HEADINGS, Box


class Kind(Enum):
    UNSEEN = auto()  # only for screen readers, editors or print
    CONSENT = auto()
    DIALOG = auto()
    COMMENTS = auto()
    MENU = auto()
    CONTENTS = auto()  # a table of contents
    EXTRA = auto()  # offers something else: sharing, related pages, a newsletter
    BYLINE = auto()  # an author or a date
    SIGNATURE = auto()  # under what an author wrote; where there is none, it is a function's
    FRAME = auto()  # a footer or a sidebar
    HEADER = auto()
    LINKS = auto()  # a menu if it is made of links
    HIDDEN = auto()


_TAGS = {
    "nav": Kind.MENU, "header": Kind.HEADER, "footer": Kind.FRAME, "aside": Kind.FRAME,
    "dialog": Kind.DIALOG, "noscript": Kind.HIDDEN, "form": Kind.EXTRA,
}  # fmt: skip
_ROLES = {
    "navigation": Kind.MENU, "search": Kind.MENU, "menu": Kind.MENU, "menubar": Kind.MENU,
    "toolbar": Kind.MENU, "banner": Kind.HEADER, "contentinfo": Kind.FRAME,
    "complementary": Kind.FRAME, "dialog": Kind.DIALOG, "alertdialog": Kind.DIALOG,
    "tooltip": Kind.DIALOG,
}  # fmt: skip
# The words of classes and ids. "sronly" also stands for sr-only and srOnly. The first kind wins.
_WORDS = {
    Kind.UNSEEN: "sronly visuallyhidden screenreader skiplink editsection noprint printfooter",
    Kind.CONSENT: "cookie cookies consent gdpr",
    Kind.DIALOG: "modal popup drawer",
    Kind.COMMENTS: "comment comments commentlist respond",
    Kind.MENU: "nav navbar navigation navheader navfooter menu submenu megamenu breadcrumb"
    " breadcrumbs pagination pager toolbar topbar pagetools",
    Kind.CONTENTS: "toc tableofcontents",
    Kind.EXTRA: "share sharing social related similar recommended recommendations upsell popular"
    " trending newsletter subscribe signup login advert advertisement ad ads sponsor sponsored"
    " filter filters facets cart searchform searchbox searchbar bio tags"
    " feedback postprofile userextras reactions copyright disclaimer logo tagline btn"
    " button buttons jumplink catlinks pageid docinfo",
    Kind.BYLINE: "author byline meta",
    Kind.SIGNATURE: "signature",
    Kind.FRAME: "footer sidebar",
    Kind.HEADER: "header masthead",
    Kind.LINKS: "tabs tools actions categories skip",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_HASH = re.compile(r"\b[a-zA-Z]*+\d++[a-zA-Z][a-zA-Z\d]*")
# These say what an element has or is about, how it is styled, or which part of a card it is.
_NO_NAME = re.compile(
    r"(tag|category|has|no|with|is|not|show|hide|language|highlight)[-_]|.*[:\[(]"
    r"|.*card[-_]+(header|footer)|sidebar-title$"
)
_SECTION = re.compile(r"(ref)?sect(ion|\d)|chapter|appendix|level\d|ref(name|synopsis)div")
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_PARTS_OF_TEXT = HEADINGS | {"pre", "code", "thead", "tr", "th", "dt"}
_SENTENCE_TAGS = HEADINGS | {"p", "dt", "summary", "caption"}
_LONGEST_NAMES = 300  # characters
_MOST_WORDS = 5  # in one name; a longer one describes a layout


def kind_of(box: Box) -> Kind | None:
    attributes = box.attributes
    if box.tag == "footer" and box.parent and box.parent.tag in ("blockquote", "figure"):
        return None  # it names the source
    if not attributes:
        return _TAGS.get(box.tag)
    classes = attributes.get("class") or ""
    kind = _kind_of_names(classes[:_LONGEST_NAMES])
    if not kind and "id" in attributes and _has_telling_id(box):
        kind = _kind_of_names((attributes["id"] or "")[:_LONGEST_NAMES])
    if kind and kind is not Kind.UNSEEN and _is_part_of_text(box):
        kind = None
    if "role" in attributes:
        role = attributes["role"] or ""
        if role in ("note", "doc-footnote", "doc-endnotes"):
            return None
        kind = _ROLES.get(role, kind)
    kind = kind or _TAGS.get(box.tag)
    if kind in (None, Kind.LINKS) and _is_hidden(attributes):
        return Kind.HIDDEN
    return kind


def is_only_named(box: Box) -> bool:
    """Whether nothing but its class or id speaks against it."""
    attributes = box.attributes
    return not (box.tag in _TAGS or attributes.get("role") in _ROLES or _is_hidden(attributes))


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    if "aria-hidden" in attributes and attributes["aria-hidden"] == "true":
        return True
    return "style" in attributes and bool(_NOT_DISPLAYED.search(attributes["style"] or ""))


def is_section(box: Box) -> bool:
    """A part of a document, as manuals mark it. Other sites style their `section` elements."""
    classes = box.attributes.get("class")
    return bool(_SECTION.fullmatch(classes)) if classes else box.tag == "section"


def _has_telling_id(box: Box) -> bool:
    """A section's id is made from its heading, so "cookies" is only what it is about."""
    if box.tag not in ("div", "ul", "ol", "form", "table") or is_section(box):
        return False
    return not (box.attributes["id"] or "").isupper()  # as DocBook writes those of its parts


def _is_part_of_text(box: Box) -> bool:
    """Without it, a sentence or a table would have a gap."""
    if box.tag in _PARTS_OF_TEXT:
        return True
    if box.tag == "p" and box.parent and box.parent.tag in ("td", "th"):
        return True
    if box.tag == "td":
        return not box.is_mostly_links
    if not (box.block and box.parent):
        return False
    if box.block.tag in _SENTENCE_TAGS or box.block.own_prose:
        return True
    ends = box.parent.children[0], box.parent.children[-1]
    is_in_line = box.parent.size > box.size and all(end.block for end in ends)
    return is_in_line and box.tag == "span" and not box.linked


@lru_cache(maxsize=4096)
def _kind_of_names(names: str) -> Kind | None:
    kinds = {kind for name in names.split() for kind in _kinds_of_name(name)}
    return next(kind for kind in _WORDS if kind in kinds) if kinds else None


@lru_cache(maxsize=8192)
def _kinds_of_name(name: str) -> tuple[Kind, ...]:
    if _NO_NAME.match(name):
        return ()
    words = [word.lower() for word in _WORD.findall(_HASH.sub("", name))]
    if len(words) > _MOST_WORDS:
        return ()
    words += [*map(str.__add__, words, words[1:]), "".join(words)]
    return tuple(_KIND_OF_WORD[word] for word in words if word in _KIND_OF_WORD)
