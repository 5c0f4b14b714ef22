"""The images, styles and scripts that a page needs."""

import re
from collections.abc import Iterator

from crawler.parse import css
from crawler.parse.tree import Root, rels

SRCSET_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(,+|[^,]*)")

_RELS = {"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload"}
_ATTRIBUTES = {
    "img": ("src", "srcset"), "script": ("src",), "source": ("srcset",), "input": ("src",),
    "video": ("poster",), "object": ("data",), "embed": ("src",), "image": ("href", "xlink:href"),
    "body": ("background",), "use": ("href", "xlink:href"), "link": ("imagesrcset",),
}  # fmt: skip


def of(dom: Root) -> Iterator[str]:
    for node in dom.css(", ".join([*_ATTRIBUTES, "style", "meta[property='og:image']"])):
        if node.tag == "style":
            yield from css.references(node.text())
        elif node.tag == "meta":
            yield from filter(None, [node.attrs.get("content")])
        elif node.tag == "link" and rels(node) & _RELS:
            href = node.attrs.get("href")
            if href:
                yield href
        for attribute in _ATTRIBUTES.get(node.tag or "", ()):
            value = node.attrs.get(attribute) or ""
            if attribute.endswith("srcset"):
                yield from (candidate[1] for candidate in SRCSET_CANDIDATE.finditer(value))
            elif value.strip() and not value.startswith("#"):
                yield value
    for node in dom.css("[style*='url(' i], [style*='image-set(' i]"):
        yield from css.references(node.attrs.get("style") or "")
