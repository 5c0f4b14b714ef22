"""The images, styles and scripts that a page needs."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parse import css, embeds, lazy
from crawler.parse.tree import rels

SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(,+|[^,]*)")

_RELS = {"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload"}
_ATTRIBUTES = {
    "img": ("src", "srcset"), "script": ("src",), "source": ("srcset",), "input": ("src",),
    "video": ("poster",), "image": ("href", "xlink:href"), "body": ("background",),
    "use": ("href", "xlink:href"), "link": ("imagesrcset",),
}  # fmt: skip
_ELEMENTS = ", ".join([*_ATTRIBUTES, "object", "embed", "style", "meta[property='og:image']"])
_STYLED = ", ".join(
    ["[style*='url(' i]", "[style*='image-set(' i]", *(f"[{name}]" for name in lazy.BACKGROUNDS)]
)


def of(dom: LexborHTMLParser) -> Iterator[str]:
    for node in dom.css(_ELEMENTS):
        if node.tag == "style":
            yield from css.references(node.text())
        elif node.tag == "meta":
            yield from filter(None, [node.attrs.get("content")])
        elif node.tag == "link" and rels(node) & _RELS:
            href = node.attrs.get("href")
            if href:
                yield href
        elif node.tag in embeds.TAGS:
            yield from embeds.media(node)
        for attribute, value in _addresses(node):
            if attribute.endswith("srcset"):
                yield from (candidate[1] for candidate in SRCSET_CANDIDATE.finditer(value))
            elif value.strip() and not value.startswith("#"):
                yield value
    for node in dom.css(_STYLED):
        yield from css.references(node.attrs.get("style") or "")
        yield from filter(None, [lazy.background(node.attributes)])


def _addresses(node: LexborNode) -> Iterator[tuple[str, str]]:
    names, attributes = _ATTRIBUTES.get(node.tag or "", ()), node.attributes
    yield from ((name, attributes.get(name) or "") for name in names)
    if node.tag in lazy.IMAGES:
        for _, meant_for, value in lazy.attributes_in(attributes):
            if meant_for in names:
                yield meant_for, value
