"""Tells a served page that waits for a script to fill a part of its content."""

import re
from functools import cached_property
from math import inf
from zlib import crc32

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import shells
from crawler.parse.content import streamed
from crawler.parse.tree import Tree
from crawler.parse.unshown import names, plain, survey, wording
from crawler.parse.unshown.names import HEADINGS, word_set
from crawler.parse.unshown.survey import Element

# In characters of content. The more a page shows, the surer a sign must be: beside an article,
# a spinner or an empty box is nearly always a widget's. What a framework marks always counts.
_LITTLE = 1000
_MUCH = 2500
_LONGEST_LINE = 70
_MOST_NAMED = 3
_MOST_UNSURE = 10  # parts

# Only a page that may have a framework's mark is read to its end.
_MAY_HAVE_MARK = re.compile(rb"-(?:trigger=|frame |fragment |island |intersect=|for=|repeat=)")
_TRIGGER = re.compile(r"(?:^|,)\s*+(load|revealed|intersect)\b")
_LOOPS = ("v-for", "ng-repeat", "data-ng-repeat")
_BINDINGS = ("x-for", "x-html", "x-text", "v-html", "v-text", "ng-bind", "ng-view", "ui-view")
_TEMPLATE_ROOTS = "#app, [v-cloak], [v-if], [ng-app], [data-ng-app], [ng-controller]"
_BOUNDARY = re.compile(r"(.*)B:([\da-f]+)")
_EXPRESSION = re.compile(r"\{\{ ?[\w$][^{}]*\}\}")
_LINES = word_set("div p span td li ul ol section main center output") | HEADINGS
_BOXES = word_set("div ul ol dl section article main table tbody")
_SPINNERS = word_set("spinner loading loader skeleton shimmer animatepulse animatespin")
_SPINNERS |= word_set("placeholderglow placeholderwave circularprogress")
_FOR_MEDIA = word_set("img image images lazy lazyload video player avatar icon thumbnail")
_LAZY_SOURCE = re.compile(r"srcset|data-.*(src|lazy|original)")
_LISTS = word_set(
    "products results items rows list listing listings posts articles entries feed catalog"
    " catalogue jobs events"
)
_NO_CONTENT = _FOR_MEDIA | word_set(
    "clear clearfix clearer spacer space divider separator line border shadow bg background anchor"
    " progress error errors message messages alert status notice notification map top pagination"
)
_NAMED_IN_SCRIPT = re.compile(
    r"""(?:getElementById|querySelector(?:All)?|\$|jQuery|mount)\(\s*+["'`]"""
    r"""(?:\w++(?=[#.]))?([#.]?[\w-]++)["'`]"""
    r"|(?<![\w.-])([\w-]++)\.(?:innerHTML|append|insertAdjacent|textContent)"
)
_WAITS_FOR_CONSENT = (
    "script[type='text/plain']:is([data-category], [data-cookieconsent], [data-cookiecategory],"
    " [data-usercentrics], [data-name], [data-service], [class*=optanon], [class*=_iub_cs])"
)


def find(tree: Tree, body: bytes) -> str | None:
    """Names its signs, in the same way for all pages of one template."""
    if plain.is_plain(tree, body):
        return None
    has_framework = _MAY_HAVE_MARK.search(body) or body.rfind(b"wire:init") >= 0
    page = _Page(_with_streamed_parts(tree), inf if has_framework else _MUCH)
    if page.content.size >= _MUCH and not has_framework:
        return None
    signs = sorted(set(page.signs()))
    if signs and any(map(shells.is_fallback, tree.dom.css("noscript"))):
        return None
    if len(signs) > _MOST_NAMED:
        rest = " ".join(signs[_MOST_NAMED:])
        signs[_MOST_NAMED:] = [f"others ({crc32(rest.encode()) % 0x10000:04x})"]
    return ", ".join(signs) or None


def waits_for_consent(dom: LexborHTMLParser) -> bool:
    """It has scripts that may not run yet, and a place in its content for them to fill."""
    return dom.css_first(_WAITS_FOR_CONSENT) is not None and bool(_Page(dom, _MUCH).signs())


def _with_streamed_parts(tree: Tree) -> LexborHTMLParser:
    """A fallback is no placeholder if its part came later in the same reply."""
    if not any("B:" in (node.id or "") for node in tree.by_tag["template"]):
        return tree.dom
    dom = tree.dom.clone()
    if dom.body:
        streamed.put_in_place(dom.body)
    return dom


class _Page:
    def __init__(self, dom: LexborHTMLParser, enough: float) -> None:
        self.dom = dom
        self.content = survey.of_content(dom, enough)

    def signs(self) -> list[str]:
        found = []
        for element in self.content.elements:
            if mark := self._framework_mark(element):
                found.append(_name(element.node, mark))
            elif (
                self.content.size < _MUCH
                and (_shows_waiting(element) or self._is_named_by_script(element))
            ) or (
                self.content.size < _LITTLE
                and (self._is_unfilled(element) or self._is_empty_place(element))
            ):
                found.append(_name(element.node))
        if self.content.size < _MUCH:
            for node in self.content.unsure[:_MOST_UNSURE]:
                found += _signs_in_unsure_part(node)
        return found

    def _framework_mark(self, element: Element) -> str | None:
        tag, attributes = element.tag, element.attributes
        if not attributes or element.size > _LITTLE:
            return None
        trigger = attributes.get("hx-trigger") or attributes.get("data-hx-trigger")
        if trigger and (match := _TRIGGER.search(trigger)):
            return f"[hx-trigger={match[1]}]"
        if tag in ("turbo-frame", "include-fragment") and attributes.get("src"):
            return None if "complete" in attributes else "[src]"
        if tag == "astro-island" and attributes.get("client") == "only":
            return "[client=only]"
        if "wire:init" in attributes or "__lazyLoad" in (attributes.get("x-intersect") or ""):
            return "[wire:lazy]"
        if tag == "template" and self.content.size < _MUCH:  # sites defer their widgets so too
            if "data-dgst" in attributes:
                return "[data-dgst]"
            boundary = _BOUNDARY.fullmatch((attributes.get("id") or "")[:100])
            if boundary and f"{boundary[1]}S:{boundary[2]}" not in self._streamed:
                return "[id*='B:']"
        return next((f"[{name}]" for name in _LOOPS if name in attributes), None)

    def _is_named_by_script(self, element: Element) -> bool:
        if not _is_empty_box(element):
            return False
        own_id, classes = element.attributes.get("id"), element.attributes.get("class") or ""
        own = [f".{name}" for name in classes.split()] + ([own_id, f"#{own_id}"] if own_id else [])
        return bool(own) and not self._named_in_scripts.isdisjoint(own)

    def _is_unfilled(self, element: Element) -> bool:
        if not element.size:
            return any(name in element.attributes for name in _BINDINGS)
        line = _line(element)
        if _EXPRESSION.search(line):
            return self._has_template_root  # or else it is a text about templates
        return element.tag not in HEADINGS and wording.TRAILS_OFF.fullmatch(line) is not None

    def _is_empty_place(self, element: Element) -> bool:
        if not _is_empty_box(element):
            return False
        has_id = "id" in element.attributes
        is_last = element.start == self.content.size
        if not _LISTS.isdisjoint(names.words(element.attributes)):
            return has_id or is_last
        if element.start in self._heading_ends:
            previous = names.previous_element(element.node)
            is_next_to_it = previous is not None and previous.tag in HEADINGS
            return has_id or (is_last and (is_next_to_it or len(self._heading_ends) == 1))
        return has_id and ((is_last and element.start > 0) or self._has_waiting_scripts)

    @cached_property
    def _heading_ends(self) -> set[int]:
        headings = (element for element in self.content.elements if element.tag in HEADINGS)
        return {heading.start + heading.size for heading in headings}

    @cached_property
    def _has_template_root(self) -> bool:
        return self.dom.css_first(_TEMPLATE_ROOTS) is not None

    @cached_property
    def _has_waiting_scripts(self) -> bool:
        return self.dom.css_first(_WAITS_FOR_CONSENT) is not None

    @cached_property
    def _streamed(self) -> set[str | None]:
        return {node.id for node in self.dom.css("[id*='S:']")}

    @cached_property
    def _named_in_scripts(self) -> set[str]:
        scripts = (node.text() for node in self.dom.css("script:not([type*=json])"))
        return {a or b for script in scripts for a, b in _NAMED_IN_SCRIPT.findall(script)}


def _signs_in_unsure_part(node: LexborNode) -> list[str]:
    """An empty box is none here: it waits for the reader to search."""
    part = survey.of_unsure_part(node, _MUCH)
    if part.size >= _MUCH:
        return []
    return [_name(element.node) for element in part.elements if _shows_waiting(element)]


def _shows_waiting(element: Element) -> bool:
    """A line that says so, a spinner, a skeleton, or a table that has only its head."""
    if element.tag == "thead":
        return element.size > 0 and _is_all_of_its_table(element.node)
    if element.tag in survey.PICTURES:
        return element.parent is not None and not element.parent.size and _spins(element)
    if element.size > _LONGEST_LINE:
        return False
    if element.attributes.get("aria-busy") == "true":
        return True
    if element.size:
        return _says_loading(element)
    return bool(element.attributes) and _names_a_spinner(names.words(element.attributes))


def _says_loading(element: Element) -> bool:
    """A heading or a topic has text after it, or is an item of a list."""
    line = _line(element)
    if not line:
        return False
    stands_alone = element.tag in _BOXES or element.ends_its_parent
    if wording.LOADING.fullmatch(line):
        return stands_alone or element.tag not in HEADINGS
    return stands_alone and element.tag != "li" and bool(wording.LOADING_OR_TOPIC.fullmatch(line))


def _spins(picture: Element) -> bool:
    attributes = picture.attributes
    if any(map(_LAZY_SOURCE.match, attributes)):  # then it waits only for another picture
        return False
    label = (attributes.get("alt") or attributes.get("aria-label") or "")[:_LONGEST_LINE]
    if wording.LOADING.fullmatch(label.lower()):
        return True
    file = (attributes.get("src") or "")[-_LONGEST_LINE:].rpartition("/")[2].partition("?")[0]
    if file.endswith((".gif", ".svg")):
        return _names_a_spinner(names.words(attributes) | names.words_of(file))
    return picture.tag == "svg" and _names_a_spinner(names.words(attributes))


def _names_a_spinner(words: frozenset[str]) -> bool:
    return not _SPINNERS.isdisjoint(words) and _FOR_MEDIA.isdisjoint(words)


def _is_empty_box(element: Element) -> bool:
    is_box = element.tag in _BOXES or "-" in element.tag
    return is_box and element.is_empty and _NO_CONTENT.isdisjoint(names.words(element.attributes))


def _is_all_of_its_table(head: LexborNode) -> bool:
    part = head.next
    while part:
        if part.tag == "thead" or (part.tag == "tbody" and any(map(_is_row, part.iter()))):
            return False
        part = part.next
    return True


def _is_row(node: LexborNode) -> bool:
    return node.tag == "tr"


def _line(element: Element) -> str:
    """Its own text in lower case, if that is short and no part of a sentence."""
    if element.tag not in _LINES or not 0 < element.size <= _LONGEST_LINE:
        return ""
    node = element.node
    if element.tag == "span":
        beside = (near.text_content or "" for near in (node.prev, node.next) if near)
        if any(map(str.strip, beside)):
            return ""
    return " ".join(node.text(deep=False).lower().split())


def _name(node: LexborNode, mark: str = "") -> str:
    """An element with no name of its own is told from others by where it stands."""
    name = names.short_name(node)
    if name != node.tag:
        return name + mark
    if previous := names.previous_element(node):
        place = f"{names.tag_of(previous)} + "
    else:
        place = f"{names.short_name(node.parent)} > " if node.parent else ""
    return place + name + mark
