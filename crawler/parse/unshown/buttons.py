"""Finds a button that leads to more content, or that accepts a notice which hides the content."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.models import Button
from crawler.parse.tree import Tree
from crawler.parse.unshown import names, placeholders, plain, selecting, survey, wording
from crawler.parse.unshown.names import Attributes, word_set

_LONGEST_LABEL = 60
_LITTLE_CONTENT = 200  # characters
_LONGEST_FRAME = 1500  # a menu and a footer
_LONGEST_NOTICE = 1500
_LONGEST_ODD_LABEL = 30  # of a button that only its class speaks for
_FEW_PICTURES = 3
_SHORTEST_LIST = 3
_NEAR = 4  # ancestors or siblings
_DEEPEST = 60
_MOST_EXAMINED = 50  # of the buttons whose label or name fits
_MOST_TRIED = 5  # of the buttons that pass, since each costs passes over the page

_CONTROLS = (
    "button, input[type=button], a:not([href*='/']), a[href^=javascript], [role=button], [onclick],"
    " [hx-get], div[class*=more i]"
)
_AROUND_LABEL = re.compile(r"^[\W_]+|[^\w\u0900-\u097f]+$")
_LOADS = ("hx-get", "hx-post", "data-hx-get", "wire:click", "data-page", "data-next", "data-url")
_COUNT = re.compile(r"\d\D+\d")  # "Showing 20 of 60"
_MORE = word_set("loadmore moreresults moreposts moreproducts")
_PAGER = word_set("pagination pager paging paginate paginator pagenav")
_MENU_TAGS = word_set("header footer aside dialog")
_MENU_ROLES = word_set("menu menubar banner contentinfo complementary dialog tablist")
_NOT_FOR_CONTENT = word_set(
    "carousel slider slide slides slideshow swiper slick owl splide glide flickity gallery lightbox"
    " calendar datepicker wizard step steps quiz player testimonial testimonials menu navbar"
    " dropdown modal popup drawer facet facets filters related"
)
_FOLDS = word_set(
    "readmore toggle toggler expand expander collapse collapsed collapsible accordion truncate"
    " truncated clamp desc description"
)
_NOTICES = word_set("cookie cookies consent gdpr cmp onetrust didomi agegate ageverification")
_ACCEPTING = word_set("acceptall allowall acceptcookies cookieaccept acceptbtn")


class _Control(NamedTuple):
    node: LexborNode
    attributes: Attributes
    label: str
    says: str  # its label in lower case, without arrows or dots
    words: frozenset[str]


def find(tree: Tree, body: bytes) -> Button | None:
    if plain.is_plain(tree, body):
        return None
    controls = list(_controls(tree.dom))
    accepting = list(islice(filter(_accepts, controls), _MOST_EXAMINED))
    for control in islice(filter(_can_be_pressed, accepting), _MOST_TRIED):
        notice = _notice_around(control.node)
        if not (notice and _hides_content(notice, tree.dom)):
            continue
        if selector := _selector(control, accepting, tree.dom):
            return Button(selector, control.label, is_notice=True)
    for promises, is_in_place in (  # the surest first
        (_promises_loading, _is_for_content),
        (_promises_next, _is_for_content),
        (_promises_more, _is_for_content),
        (_says_load_more, _acts_on_the_page),  # the names around it may have misled
    ):
        promising = list(filter(is_in_place, islice(filter(promises, controls), _MOST_EXAMINED)))
        for control in islice(filter(_leads_to_more, promising), _MOST_TRIED):
            if selector := _selector(control, promising, tree.dom):
                return Button(selector, control.label, is_notice=False)
    return None


def _selector(control: _Control, others: list[_Control], dom: LexborHTMLParser) -> str | None:
    """A page may have one button above a list and below it, or for each width of screen."""
    copies = (other for other in others if other is not control and other.label == control.label)
    return selecting.selector_of([control.node, *(copy.node for copy in copies)], dom)


def _controls(dom: LexborHTMLParser) -> Iterator[_Control]:
    for node in {node.mem_id: node for node in dom.css(_CONTROLS)}.values():
        if _is_link(node):
            continue
        attributes = node.attributes
        text = " ".join("".join(selecting.texts(node)).split())
        keys = ("aria-label", "title", "value")
        name = " ".join(next(filter(None, map(attributes.get, keys)), "").split())
        label = text if any(map(str.isalpha, text)) else name or text
        if len(text) <= 2 * _LONGEST_LABEL:
            label = label[:_LONGEST_LABEL]
            says = _AROUND_LABEL.sub("", label.lower())
            yield _Control(node, attributes, label, says, names.words(attributes))


def _is_link(node: LexborNode) -> bool:
    if node.tag != "a":
        return False
    href = (node.attrs.get("href") or "").strip().lower()
    return href not in ("", "#", "#!", "#0") and not href.startswith("javascript:")


def _can_be_pressed(control: _Control) -> bool:
    around = _around(control)
    for node in (control.node, *around[:1]):
        attributes = node.attributes
        is_disabled = "disabled" in attributes or attributes.get("aria-disabled") == "true"
        if is_disabled or "disabled" in names.words(attributes):
            return False
    return not any(names.is_hidden(node.attributes) for node in (control.node, *around))


def _promises_loading(control: _Control) -> bool:
    is_named = bool(control.words & _MORE) and len(control.label) <= _LONGEST_ODD_LABEL
    return is_named or _says_load_more(control)


def _says_load_more(control: _Control) -> bool:
    return wording.LOAD_MORE.fullmatch(control.says) is not None


def _promises_next(control: _Control) -> bool:
    is_marked = "next" in control.words or control.label in wording.NEXT_ARROWS
    return is_marked or wording.NEXT.fullmatch(control.says) is not None


def _promises_more(control: _Control) -> bool:
    return "showmore" in control.words or wording.SHOW_MORE.fullmatch(control.says) is not None


def _acts_on_the_page(control: _Control) -> bool:
    return not (_is_wrapper(control.node) or _navigates(control))


def _is_for_content(control: _Control) -> bool:
    if _words_near(control) & _NOT_FOR_CONTENT or not _acts_on_the_page(control):
        return False
    return _is_in_pager(control) or not any(map(_is_menu, _around(control)))


def _leads_to_more(control: _Control) -> bool:
    if control.attributes.get("aria-hidden") == "true" or not _can_be_pressed(control):
        return False
    if _promises_loading(control) or any(name in control.attributes for name in _LOADS):
        return True
    if _promises_next(control):
        has_text = any(map(str.isalpha, "".join(selecting.texts(control.node))))
        is_called_next = has_text and wording.NEXT.fullmatch(control.says) is not None
        is_in_form = any(node.tag == "form" for node in _around(control, _NEAR))
        return _is_in_pager(control) or (is_called_next and not is_in_form)
    return not _opens_a_fold(control) and _follows_a_list(control.node)


def _around(control: _Control, most: int = _DEEPEST) -> list[LexborNode]:
    return list(islice(names.ancestors(control.node), most))


def _words_near(control: _Control) -> frozenset[str]:
    return control.words.union(*(names.words(node.attributes) for node in _around(control, _NEAR)))


def _is_wrapper(node: LexborNode) -> bool:
    """The link or the button in it is what counts."""
    if node.tag in ("a", "button", "input"):
        return False
    is_blank = not "".join(selecting.texts(node)).strip()
    return is_blank or node.css_first("a, button, input") is not None


def _navigates(control: _Control) -> bool:
    """It is in a link, or it sends a form."""
    get, around = control.attributes.get, _around(control)
    if any(map(_is_link, around)) or "location" in (get("onclick") or ""):
        return True
    if "__doPostBack" in (get("href") or ""):
        return True
    if any(name in control.attributes for name in ("onclick", *_LOADS)):
        return False
    submits = control.node.tag == "button" and get("type") != "button"
    forms = (node for node in around if node.tag == "form")
    return submits and any(not {"hx-get", "hx-post"} & form.attributes.keys() for form in forms)


def _is_in_pager(control: _Control) -> bool:
    labels = (node.attrs.get("aria-label") or "" for node in _around(control, _NEAR))
    is_called_so = any("pagina" in label[:_LONGEST_LABEL].lower() for label in labels)
    return is_called_so or bool(_words_near(control) & _PAGER)


def _is_menu(node: LexborNode) -> bool:
    if node.tag == "footer" and node.parent and node.parent.tag in ("section", "main"):
        return False
    get = node.attrs.get
    is_carousel = get("aria-roledescription") == "carousel"
    return node.tag in _MENU_TAGS or get("role") in _MENU_ROLES or is_carousel


def _opens_a_fold(control: _Control) -> bool:
    toggles = ("aria-expanded", "aria-haspopup", "data-toggle", "data-bs-toggle")
    is_in_nav = any(node.tag == "nav" for node in _around(control, _NEAR))
    is_toggle = any(name in control.attributes for name in toggles)
    return is_in_nav or is_toggle or bool(_words_near(control) & _FOLDS)


def _follows_a_list(button: LexborNode) -> bool:
    """A count, a progress bar or another button may stand between them."""
    place = button
    for _ in range(_NEAR):
        places = (place, *islice(names.ancestors(place), _NEAR))
        before = next(filter(None, map(names.previous_element, places)), None)
        if before is None:
            return False
        if _ends_with_a_list(before):
            return True
        if not _may_stand_between(before):
            return False
        place = before
    return False


def _may_stand_between(node: LexborNode) -> bool:
    if node.tag == "button":
        return True
    text = " ".join("".join(selecting.texts(node)).split())
    if len(text) > _LONGEST_LABEL or names.is_hidden(node.attributes):
        return False
    is_bar = node.tag in ("progress", "hr", "br") or "progress" in names.words(node.attributes)
    return is_bar or (node.tag not in ("ul", "ol", "table") and _COUNT.search(text) is not None)


def _ends_with_a_list(node: LexborNode) -> bool:
    """And none of the list's rows waits, hidden, to be shown."""
    last: LexborNode | None = node
    for _ in range(_NEAR):
        if (
            last is None
            or names.is_hidden(last.attributes)
            or _FOLDS & names.words(last.attributes)
        ):
            return False
        if _is_last_row(last):
            return True
        child = last.last_child
        last = child if child is None or child.is_element_node else names.previous_element(child)
    return False


def _is_last_row(last: LexborNode) -> bool:
    row: LexborNode | None = last
    for _ in range(_SHORTEST_LIST - 1):
        row = names.previous_element(row) if row else None
        if row is None or row.tag != last.tag:
            return False
        if names.stable_classes(row)[:1] != names.stable_classes(last)[:1]:
            return False
    return last.tag not in ("p", "br", "span") or "class" in last.attrs


def _accepts(control: _Control) -> bool:
    says_so = wording.ACCEPT.fullmatch(control.says) or control.words & _ACCEPTING
    return bool(says_so) and not wording.IN_PART.search(control.says)


def _notice_around(button: LexborNode) -> LexborNode | None:
    """The widest element that is named as a notice, or else the nearest that reads like one."""
    around = list(islice(names.ancestors(button), 2 * _NEAR))
    for node in reversed(around):
        if _NOTICES & names.words(node.attributes) and not node.css_first("main"):
            return node
    for node in around[:_NEAR]:
        text = node.text(separator=" ", strip=True)
        if len(text) <= _LONGEST_NOTICE and wording.NOTICE.search(text.lower()):
            return node
    return None


def _hides_content(notice: LexborNode, dom: LexborHTMLParser) -> bool:
    beside = survey.of_content(dom, _LITTLE_CONTENT, without=notice)
    if beside.size < _LITTLE_CONTENT and beside.pictures < _FEW_PICTURES:
        return survey.size_beside(dom, notice, _LONGEST_FRAME) < _LONGEST_FRAME
    return placeholders.waits_for_consent(dom)
