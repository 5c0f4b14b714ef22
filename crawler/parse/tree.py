"""An HTML page, parsed."""

import re
from codecs import BOM_UTF8

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from crawler import urls
from crawler.parse import shadow

Root = LexborHTMLParser | LexborNode

# Found in one pass over the tree, since each pass costs a tenth of the parse.
# Each selector costs too, so `[href]` stands for area, link and base.
_OTHER_TAGS = ("iframe", "frame", "object", "embed", "meta", "main", "template")
_ELEMENTS = f":is(a, [href], [id], {', '.join(_OTHER_TAGS)})"
_INNER_ELEMENTS = "a, area, iframe, object, embed"
# In HTML these would swallow the rest of the page.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe)(\s[^<>]*)?/>")
_SCRIPT = re.compile(rb"<[sS][cC][rR][iI][pP][tT]")  # quicker than IGNORECASE


class Tree:
    """A parsed page, and how its links resolve."""

    def __init__(
        self, url: str, content_type: str | None, body: bytes, *, flattens: bool = True
    ) -> None:
        encoding, text = html_to_unicode(content_type, body, url=url)
        is_xhtml = "xhtml" in (content_type or "")
        if is_xhtml:
            text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
        # The parser keeps the page as UTF-8. No other copy should stay in memory beside the tree.
        is_same = encoding == "utf-8" and "\ufffd" not in text and not body.startswith(BOM_UTF8)
        markup = body if is_same and not is_xhtml else text.encode(errors="ignore")
        del text
        self.dom = _dom(markup)
        self.may_have_script = _SCRIPT.search(markup) is not None
        self._read_all()
        if flattens and any("shadowrootmode" in node.attrs for node in self.others):
            shadow.flatten(self.dom)
            self._read_all()
        bases = (node for node in self.others if node.tag == "base" and "href" in node.attrs)
        base = next((node.attrs.get("href") for node in bases), None)
        self.base = urls.resolve(base or "", url) or urls.without_route(url)
        self.encoding: str = encoding
        self.resolve = urls.resolver(self.base, encoding)

    def _read_all(self) -> None:
        self.hrefs: list[str] = []  # of the links that a reader can click
        self.ids: list[str] = []
        self.names: list[str] = []  # of `a` elements, which a fragment can point at too
        self.others: list[LexborNode] = []
        self.roots: list[Root] = [self.dom]  # and the frames that it holds inline
        for root in self.roots:  # which grows meanwhile
            self._read(root)

    def _read(self, root: Root) -> None:
        for node in root.css(_ELEMENTS if root is self.dom else _INNER_ELEMENTS):
            tag, attributes = node.tag, node.attributes
            if "id" in attributes and root is self.dom:
                self.ids.append(attributes["id"] or "")
            if tag == "a" or tag == "area":
                if "href" in attributes:
                    self.hrefs.append(attributes["href"] or "")
                elif "xlink:href" in attributes:
                    self.hrefs.append(attributes["xlink:href"] or "")
                if "name" in attributes and root is self.dom:
                    self.names.append(attributes["name"] or "")
            elif tag in _OTHER_TAGS or ("href" in attributes and tag != "use"):
                self.others.append(node)
                if tag == "iframe" and (srcdoc := node.attrs.get("srcdoc")):
                    self.roots.append(_dom(srcdoc))

    def absolute(self, link: str) -> str:
        """With its fragment. A link that is not http(s) stays as it is."""
        _, mark, fragment = link.strip().partition("#")
        url = self.resolve(link)
        return url + mark + fragment.replace(" ", "%20") if url else link


def rels(node: LexborNode) -> set[str]:
    return set((node.attrs.get("rel") or "").lower().split())


def _dom(markup: str | bytes) -> LexborHTMLParser:
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
