"""An HTML page, parsed."""

import re
from codecs import BOM_UTF8
from collections import defaultdict

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from crawler import urls
from crawler.parse import shadow

# A pass over the tree costs a twentieth of the parse, and so does each selector that it tries.
# So one test comes before those for all the elements that never have children.
_OTHERS = "iframe, object, main, :empty:is(meta, link, base, area, frame, embed, template)"
_INNER_OTHERS = "area, iframe, object, embed"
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
        if flattens and any("shadowrootmode" in node.attrs for node in self.by_tag["template"]):
            shadow.flatten(self.dom)
            self._read_all()
        bases = [node.attrs["href"] for node in self.by_tag["base"] if "href" in node.attrs]
        base = urls.resolve(bases[0] or "", url) if bases else None
        self.base = base or urls.without_route(url)
        self.encoding: str = encoding
        self.resolve = urls.resolver(self.base, encoding)

    def _read_all(self) -> None:
        self.ids = [node.id or "" for node in self.dom.css("[id]")]
        self.hrefs: list[str] = []  # of the links that a reader can click
        self.names: list[str] = []  # of `a` elements, which a fragment can point at too
        self.others: list[LexborNode] = []  # which say something of the page, or embed another
        self.by_tag: dict[str | None, list[LexborNode]] = defaultdict(list)  # the same
        self.roots = [self.dom]  # and the frames that it holds inline
        for root in self.roots:  # which grows meanwhile
            self._read(root)

    def _read(self, root: LexborHTMLParser) -> None:
        for node in root.css(_OTHERS if root is self.dom else _INNER_OTHERS):
            tag = node.tag
            self.others.append(node)
            self.by_tag[tag].append(node)
            if tag == "iframe" and (srcdoc := node.attrs.get("srcdoc")):
                self.roots.append(_dom(srcdoc))
        for link in root.css("a, area") if self.by_tag["area"] else root.tags("a"):
            attributes = link.attributes
            if "href" in attributes:
                self.hrefs.append(attributes["href"] or "")
            elif "xlink:href" in attributes:
                self.hrefs.append(attributes["xlink:href"] or "")
            if "name" in attributes and root is self.dom:
                self.names.append(attributes["name"] or "")

    def absolute(self, link: str) -> str:
        """With its fragment. A link that is not http(s) stays as it is."""
        _, mark, fragment = link.strip().partition("#")
        url = self.resolve(link)
        return url + mark + fragment.replace(" ", "%20") if url else link


def rels(node: LexborNode) -> set[str]:
    return set((node.attrs.get("rel") or "").lower().split())


def _dom(markup: str | bytes) -> LexborHTMLParser:
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
