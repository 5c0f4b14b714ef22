"""All that an HTML page shows of its own, with a line for each block.

Links and images are written as in Markdown, and controls in brackets. Styling leaves no trace.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler import urls
from crawler.models import ExtractOptions, digest_of
from crawler.parse import headers, html, lazy, selectors
from crawler.parse.comparing import frame, hidden, volatile
from crawler.parse.comparing.ignoring import Ignored
from crawler.parse.content import content, marks, streamed
from crawler.parse.parsed import Document
from crawler.parse.tree import Tree

Attributes = dict[str, str | None]

_UNSEEN = ["script", "style", "template", "datalist"]
_BLOCKS = content.BLOCKS | {"nav", "dialog", "fieldset", "legend", "option", "center", "noscript"}
_STRUCK = ("del", "s", "strike")
_EMBEDS = ("iframe", "frame", "embed", "object", "video", "audio", "source")
_CLOCK_INPUTS = ("date", "datetime-local", "time")  # which often start at the present
_BACKGROUND = re.compile(r"""background[^;]{0,200}?url\(\s*["']?([^"')]+)""", re.IGNORECASE)
_PIXEL_SIZES = ("0", "1", "2", "0px", "1px")
_FRONT_PAGE = re.compile(r"/(index\.\w+)?")
_END_OF_LINE = "\n"


def lines(document: Document, ignored: Ignored) -> list[str]:
    tree = Tree(document.url, document.content_type, document.body)
    writer = _Writer(tree, document.options, ignored)
    writer.lines += title_lines(html.title_of(tree.dom), ignored)
    for node in tree.by_tag["meta"]:
        is_refresh = (node.attrs.get("http-equiv") or "").lower() == "refresh"
        if is_refresh and (target := headers.refresh_target(node.attrs.get("content"))):
            writer.lines.append(f"refresh: {writer.address(target)}")
    for part in _own_parts(tree.dom, document):
        writer.write(part)
    return writer.lines


def title_lines(title: str | None, ignored: Ignored) -> list[str]:
    title = ignored.from_text(title or "").strip()
    return [f"title: {title}"] if title else []


def _own_parts(dom: LexborHTMLParser, document: Document) -> list[LexborNode]:
    """Removes the rest from the tree. The user's `main` and `strip` hold here too."""
    options = document.options
    body = dom.body or dom.root
    assert body
    streamed.put_in_place(body)
    chosen = dom.css(selectors.with_contains(options.main)) if options.main else []
    stripped = [node for each in options.strip for node in dom.css(selectors.with_contains(each))]
    if any(node.tag in ("html", "body") for node in stripped):
        return []
    content.remove(stripped)
    marks.keep_all(body)
    body.strip_tags(_UNSEEN)
    content.remove(body.css("noscript img, noscript iframe"))  # counters, and copies of lazy ones
    if chosen:
        parts = [body] if chosen[0].tag == "html" else frame.outermost(body, chosen)
        for part in parts:
            hidden.remove_unread(part)
        return parts
    hidden.remove_unread(body)
    is_front_page = "?" not in document.url and _FRONT_PAGE.fullmatch(urls.path_of(document.url))
    frame.remove(body, is_front_page=bool(is_front_page))
    return [body]


class _Writer:
    def __init__(self, tree: Tree, options: ExtractOptions, ignored: Ignored) -> None:
        self._tree, self._ignored = tree, ignored
        self._dropped = (*options.drop_params, urls.SESSION_IDS)
        self.lines: list[str] = []
        self._words: list[str] = []

    def write(self, root: LexborNode) -> None:
        pending: list[LexborNode | str] = [_END_OF_LINE, root]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                if node == _END_OF_LINE:
                    self._end_line()
                else:
                    self._words.append(node)
            elif node.is_text_node:
                self._words.append(node.text_content or "")
            elif node.is_element_node:
                pending += reversed(self._parts(node))

    def address(self, link: str, *, is_asset: bool = False) -> str:
        if link.startswith("data:"):
            return f"data:{digest_of(link.encode())[-16:]}"
        url = urls.drop_params(self._tree.absolute(link), self._dropped)
        return self._ignored.from_text(volatile.without_tokens(url, is_asset=is_asset))

    def _end_line(self) -> None:
        if self._words:
            line = " ".join("".join(self._words).split())
            self._words.clear()
            if line := line and volatile.without_clocks(line):
                self.lines.append(line)

    def _parts(self, node: LexborNode) -> list[LexborNode | str]:
        """What an element comes to: its children, and the text that stands for the rest of it."""
        tag, attributes = node.tag or "", node.attributes
        if tag == "img":
            return [self._image(attributes)]
        if tag == "input":
            return [_input(attributes)]
        if tag == "time" and attributes.get("datetime") and volatile.is_age(node.text()):
            return [f" {attributes['datetime']} "]
        if tag in ("pre", "textarea") and not node.css_first("a[href], br, div"):
            self._end_line()
            self.lines += filter(None, map(str.rstrip, node.text().splitlines()))
            return []
        parts: list[LexborNode | str] = list(node.iter(include_text=True))
        if tag == "a":
            parts = self._link(parts, attributes)
        elif tag in ("button", "option"):
            label = parts if node.text(strip=True) else [_label(attributes), *parts]
            parts = [" [", *label, _state(attributes), "] "]
        elif tag in ("td", "th"):
            parts.append(" | ")
        elif tag in _STRUCK:
            parts = ["~~", *parts, "~~"]
        elif tag == "sup":
            parts.insert(0, "^")
        elif tag in _EMBEDS:
            parts = [self._embed(tag, attributes), *parts]
        elif tag in ("progress", "meter"):
            parts.insert(0, f" [{attributes.get('value')} of {attributes.get('max') or 1}] ")
        elif attributes.get("role") == "img":
            parts.insert(0, f" {_label(attributes)} ")
        if attributes:
            if background := _background(attributes):
                parts.insert(0, f" ![]({self.address(background, is_asset=True)}) ")
            if hidden.MARK in attributes:
                parts.insert(0, " (hidden) ")
        return [_END_OF_LINE, *parts, _END_OF_LINE] if tag in _BLOCKS else parts

    def _link(
        self, label: list[LexborNode | str], attributes: Attributes
    ) -> list[LexborNode | str]:
        href = (attributes.get("href") or "").strip()
        is_anchor = href.startswith("#") and not urls.route_in(href)  # often a generated id
        if not href or is_anchor or href.startswith("javascript:"):
            return label
        return ["[", *label, f"]({self.address(href)})"]

    def _image(self, attributes: Attributes) -> str:
        if attributes.get("width") in _PIXEL_SIZES and attributes.get("height") in _PIXEL_SIZES:
            return ""
        loaded = attributes | lazy.loaded(attributes)
        source = loaded.get("src") or ""
        if loaded.get("srcset") and (not source or source.startswith("data:")):
            source = (loaded["srcset"] or "").strip().partition(" ")[0]
        address = source and self.address(source, is_asset=True)
        return f" ![{attributes.get('alt') or ''}]({address}) "

    def _embed(self, tag: str, attributes: Attributes) -> str:
        loaded = attributes | lazy.loaded(attributes)
        if source := loaded.get("src") or loaded.get("data"):
            return f" [{tag}]({self.address(source)}) "
        inline = LexborHTMLParser(attributes.get("srcdoc") or "") if "srcdoc" in loaded else None
        if inline and inline.body:
            inline.body.strip_tags(_UNSEEN)
            return f" {inline.body.text(separator=' ')} "
        return ""


def _input(attributes: Attributes) -> str:
    kind = (attributes.get("type") or "text").lower()
    if kind == "hidden":
        return ""
    if kind in ("checkbox", "radio"):
        said = "x" if "checked" in attributes else " "
    elif kind in _CLOCK_INPUTS and "readonly" not in attributes:
        said = kind
    else:
        said = attributes.get("value") or attributes.get("placeholder") or _label(attributes)
    return f" [{said}{_state(attributes)}] "


def _label(attributes: Attributes) -> str:
    return attributes.get("aria-label") or attributes.get("alt") or attributes.get("title") or ""


def _state(attributes: Attributes) -> str:
    is_disabled = "disabled" in attributes or attributes.get("aria-disabled") == "true"
    return " (disabled)" if is_disabled else ""


def _background(attributes: Attributes) -> str | None:
    found = _BACKGROUND.search(attributes.get("style") or "")
    return lazy.background(attributes) or (found[1] if found else None)
