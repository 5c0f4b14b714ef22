"""Hashes of what a page says and shows, which tell whether any of it is new on its host."""

import re
from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler import urls
from crawler.parse import css
from crawler.parse.content import content
from crawler.traps import patterns

_NO_CONTENT = (
    "nav, footer, [role=navigation], [role=contentinfo], #footer, .footer, style, template,"
    " script:not([type$='json']), select"
)
_BLOCKS = ", ".join(sorted(content.BLOCKS | {"pre", "title", "script"}))
_MEDIA = "img, video, audio, source, iframe, embed, object"
_END_OF_BLOCK = "\x1e"
_NUMBER = re.compile(r"(?<![\d.,:])\d{1,4}(?![.,:]?\d)")
_MOST_HASHES = 1000


def is_needed(url: str, links: list[str]) -> bool:
    """Only where a trap is near, since this costs about as much as the parse."""
    return patterns.any_may_be_trap(urls.origin_of(url), [url, *links])


def of_page(dom: LexborHTMLParser, url: str, resolve: Callable[[str], str | None]) -> list[int]:
    """This changes the tree."""
    host = urls.host_of(urls.origin_of(url))
    content.remove([node for node in dom.css(_NO_CONTENT) if node.tag not in ("html", "body")])
    pieces = list(filter(None, map(resolve, _media(dom))))
    # The text of a link within the site belongs to the page that it leads to.
    content.remove([link for link in dom.css("a[href]") if _stays_on(host, link, resolve)])
    pieces += _blocks(dom, patterns.date_numbers(url))
    pieces = list(dict.fromkeys(pieces))
    if len(pieces) > _MOST_HASHES:
        pieces[_MOST_HASHES - 1 :] = ["\n".join(pieces[_MOST_HASHES - 1 :])]
    return [patterns.hash_of(host, piece) for piece in pieces]


def _media(dom: LexborHTMLParser) -> Iterator[str]:
    for node in dom.css(_MEDIA):
        attributes = node.attributes
        is_pixel = attributes.get("width") in ("0", "1") or attributes.get("height") in ("0", "1")
        if not is_pixel:
            for name, value in attributes.items():
                if value and name.startswith(("src", "data")):  # lazy loaders use data-*
                    yield value.strip().partition(" ")[0]
    for node in dom.css("[style*='url(' i]"):
        yield from css.references(node.attrs.get("style") or "")


def _stays_on(host: str, link: LexborNode, resolve: Callable[[str], str | None]) -> bool:
    href = link.attrs.get("href") or ""
    if "//" not in href:
        return not href.startswith("#")
    url = resolve(href)
    return url is None or urls.host_of(urls.origin_of(url)) == host


def _blocks(dom: LexborHTMLParser, date_numbers: set[int]) -> list[str]:
    def masked(number: re.Match[str]) -> str:
        return "#" if int(number[0]) in date_numbers else number[0]

    for node in dom.css(_BLOCKS):
        node.insert_before(_END_OF_BLOCK)
    text = dom.root.text(separator=" ") if dom.root else ""
    if date_numbers:
        text = _NUMBER.sub(masked, text)
    blocks = (" ".join(block.split()) for block in text.split(_END_OF_BLOCK))
    return [block for block in blocks if any(map(str.isalnum, block))]
