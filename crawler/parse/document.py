"""Picks the parser for a body, and bounds what it finds."""

from msgspec.structs import replace

from crawler import limits, urls
from crawler.models import HTML_TYPES, PDF_TYPE
from crawler.parse import (
    bugs,
    charsets,
    css,
    html,
    markdown_source,
    pdf,
    sitemaps,
    sniff,
)
from crawler.parse.comparing import comparing
from crawler.parse.comparing.lines import lines_of
from crawler.parse.gzipped import GZIP_MAGIC
from crawler.parse.parsed import Document, Parsed

_MAY_BE_SITEMAP = ("xml", "zip", "compressed", "octet-stream", "text/plain")


def parse(document: Document) -> Parsed:
    media_type = document.media_type or ""
    if sniff.is_xml_sitemap(document.body):  # whatever its declared type
        parsed = sitemaps.parse(document) if document.ok else Parsed()
    elif media_type in HTML_TYPES:
        parsed = html.parse(document)
    elif media_type == PDF_TYPE and document.ok:
        parsed = pdf.parse(document)
    else:
        parsed = _parse_other(document, media_type) if document.ok else Parsed()
    options = document.options
    is_compared = document.ok and not parsed.error and comparing.has_lines(media_type, options)
    if options.keeps_digest and is_compared:
        with bugs.field("digest", parsed, document.url):
            lines = lines_of(document, parsed)
            parsed.link_info.content_digest = comparing.digest(lines, options)
    if not options.wants_content:
        parsed.text = parsed.markdown = None
    if parsed.anchors is None:  # an HTML page has dropped them already, for its anchors' sake
        parsed.links = _without_params(parsed.links, document)
    parsed.links = _bounded(parsed.links, parsed)
    if assets := parsed.link_info.assets:
        parsed.link_info.assets = _bounded(_without_params(assets, document), parsed)
    return parsed


def compared_lines(document: Document) -> list[str] | None:
    """None if it cannot be parsed, so that its bytes have to be compared."""
    parsed = Parsed()
    if comparing.compares_fields(document.media_type, document.options):
        options = replace(document.options, assets=False, checks_links=False, keeps_digest=False)
        parsed = parse(replace(document, options=options))
    return None if parsed.error else lines_of(document, parsed)


def _parse_other(document: Document, media_type: str) -> Parsed:
    parsed, url = Parsed(), document.url
    if media_type == "text/css" and document.options.assets:
        with bugs.field("assets", parsed, url):
            found = map(urls.resolver(url), css.references(_text_of(document)))
            parsed.link_info.assets = list(filter(None, found))
        return parsed
    if media_type.endswith(_MAY_BE_SITEMAP) and sniff.is_text_sitemap(document.body):
        parsed = sitemaps.parse(document)
    is_text = media_type.startswith("text/") and not document.body.startswith(GZIP_MAGIC)
    if is_text and not parsed.is_sitemap and sniff.is_markdown(media_type, url):
        return markdown_source.parse(document)
    if is_text and document.options.fields:
        with bugs.field("text", parsed, url):
            parsed.text = parsed.markdown = _text_of(document)
    return parsed


def _text_of(document: Document) -> str:
    return charsets.decode(document.content_type, document.body, document.url)


def _without_params(links: list[str], document: Document) -> list[str]:
    return [urls.drop_params(link, document.options.drop_params) for link in links]


def _bounded(links: list[str], parsed: Parsed) -> list[str]:
    links = list(dict.fromkeys(links))
    if len(links) > limits.LINKS or sum(map(len, links)) > limits.LINK_BYTES:
        parsed.error = "too-many-links"
        parsed.detail = f"over {limits.LINKS:,} links or {limits.LINK_BYTES:,} bytes of them"
        links.sort(key=lambda link: len(link) > limits.URL_LENGTH)  # these are the first to be cut
        return _within_limits(links)
    return links


def _within_limits(links: list[str]) -> list[str]:
    kept = []
    size = 0
    for link in links[: limits.LINKS]:
        size += len(link)
        if size > limits.LINK_BYTES:
            break
        kept.append(link)
    return kept
