"""Picks the parser for a body, and bounds what it finds."""

from w3lib.encoding import html_to_unicode

from crawler import limits, urls
from crawler.models import HTML_TYPES
from crawler.parse import css, html, sitemaps
from crawler.parse.parsed import Document, Parsed

_MAY_BE_SITEMAP = ("xml", "zip", "compressed", "octet-stream", "text/plain")


def parse(document: Document) -> Parsed:
    media_type = document.media_type or ""
    if sitemaps.is_sitemap(document.body, is_text=media_type.endswith(_MAY_BE_SITEMAP)):
        parsed = sitemaps.parse(document) if document.ok else Parsed()
    elif media_type in HTML_TYPES:
        parsed = html.parse(document)
    elif media_type == "text/css" and document.shape.assets and document.ok:
        parsed = Parsed()
        found = map(urls.resolver(document.url), css.references(text_of(document)))
        parsed.leads.assets = list(filter(None, found))
    else:
        parsed = Parsed()
        if media_type.startswith("text/") and document.shape.fields and document.ok:
            parsed.text = parsed.markdown = text_of(document)
    parsed.links = _tidied(parsed.links, document, parsed)
    parsed.leads.assets = _tidied(parsed.leads.assets, document, parsed)
    return parsed


def text_of(document: Document) -> str:
    return html_to_unicode(document.content_type, document.body, url=document.url)[1]


def _tidied(links: list[str], document: Document, parsed: Parsed) -> list[str]:
    dropped = document.shape.drop_params
    links = list(dict.fromkeys(urls.drop_params(link, dropped) for link in links))
    links.sort(key=lambda link: len(link) > limits.URL_LENGTH)  # these are the first to be cut
    if len(links) > limits.LINKS or sum(map(len, links)) > limits.LINK_BYTES:
        parsed.error = "too-many-links"
        parsed.detail = f"over {limits.LINKS:,} links or {limits.LINK_BYTES:,} bytes of them"
        room = limits.LINK_BYTES
        return [link for link in links[: limits.LINKS] if (room := room - len(link)) >= 0]
    return links
