"""What only a link check needs of a page."""

from __future__ import annotations

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawler import urls
from crawler.parse import lazy
from crawler.parse.labels import LONGEST, label_of
from crawler.parse.tree import Tree

_OTHER_SCHEME = re.compile(r"\s*(?!https?:)[a-z][\w+.\s-]*:", re.IGNORECASE)


def as_malformed(href: str) -> str | None:
    """For a link that does not resolve: how to show it, unless it is no link to the web."""
    if _OTHER_SCHEME.match(href.lstrip("".join(map(chr, range(33))))):
        return None
    return urls.without_credentials(href.strip())[:LONGEST]


def named_versions(tree: Tree) -> Iterator[str]:
    """Its canonical URL and its translations, which no reader clicks."""
    for node in tree.dom.css(
        "link[rel~=canonical i][href], link[rel~=alternate i][hreflang][href]"
    ):
        yield node.attrs["href"] or ""


def texts(tree: Tree, dropped: tuple[str, ...]) -> dict[str, str]:
    """By URL, with and without its fragment. Of several links, the first with text counts."""
    found: dict[str, str] = {}
    seen = tree.dom.css("a[href], area[href], img")
    for node in seen + tree.dom.css("link[href], meta[property='og:image']"):
        href = node.attrs.get("href") or node.attrs.get("src") or node.attrs.get("content") or ""
        if node.tag == "img":
            href = lazy.loaded(node.attributes).get("src", href)
            if not href:
                continue
        if url := tree.resolve(href):
            url = urls.drop_params(url, dropped)
            names = [url, f"{url}#{href.partition('#')[2].rstrip()}"] if "#" in href else [url]
        else:
            names = list(filter(None, [as_malformed(href)]))
        if missing := [name for name in names if not found.get(name)]:
            found |= dict.fromkeys(missing, _text_of(node))
    return found


def _text_of(node: LexborNode) -> str:
    if node.tag in ("link", "meta"):
        return f"<{node.tag} {node.attrs.get('rel') or node.attrs.get('property') or ''}>"[:LONGEST]
    return label_of(node)
