"""What a body is, told from its first bytes."""

import re

from crawler import urls
from crawler.models import MARKDOWN_TYPES, PDF_TYPE
from crawler.parse.gzipped import GZIP_MAGIC, CorruptError, gunzip

SNIFFED_BYTES = 1024
_UNKNOWN_TYPES = (None, "unknown/unknown", "application/unknown")
VAGUE_TYPES = (
    *_UNKNOWN_TYPES, "application/octet-stream", "binary/octet-stream", "application/gzip",
    "application/x-gzip", "application/x-gunzip", "application/x-compressed",
)  # fmt: skip
URL_LINE = re.compile(r"\s*https?://\S+\s*", re.IGNORECASE)

_PEEK = 4096
_NOT_TEXT = bytes([0, *range(128, 256)])
_HTML = re.compile(
    rb"<(!doctype html|!--|(html|head|body|title|meta|link|base|script|style|iframe|frameset"
    rb"|div|span|table|font|h[1-6]|ul|br|a|b|p)[\s>/])",
    re.IGNORECASE,
)
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d")
_MARKDOWN_NAME = re.compile(r"(\.(mdx?|markdown)|/llms[\w-]*\.txt)$", re.IGNORECASE)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PROLOG = r"(?:\s|<\?[^>]*+>|<!--(?:(?!-->).)*+-->|<!DOCTYPE[^>\[]*+>)*+"
_ROOTS = r"(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)(?=[\s>/\[])"
_XML_SITEMAP = re.compile(rf"{_PROLOG}<(?:!DOCTYPE\s+)?{_ROOTS}", re.DOTALL)
_MEDIA_TYPE = re.compile(r"\s*([\w.+-]{1,100}/[\w.+-]{1,100})", re.ASCII)


def media_type(declared: str | None, start: bytes, url: str) -> str | None:
    """A PDF is known whatever its header says, and another body if the header says nothing."""
    if is_pdf(start):
        return PDF_TYPE
    if declared in VAGUE_TYPES and _has_markdown_name(url) and not _BINARY.search(start):
        return MARKDOWN_TYPES[0]
    if declared in _UNKNOWN_TYPES:
        declared = None
    start = start.removeprefix(b"\xef\xbb\xbf")
    if start.startswith(GZIP_MAGIC):
        return declared or "application/gzip"
    if declared or not start:
        return declared
    start = start.lstrip()
    if start.startswith(b"<?xml") or is_xml_sitemap(start):
        return "application/xhtml+xml" if b"<html" in start else "application/xml"
    if _HTML.match(start):
        return "text/html"
    return "application/octet-stream" if _BINARY.search(start) else "text/plain"


def is_xml_sitemap(body: bytes) -> bool:
    """Or an RSS or Atom feed."""
    return bool(_XML_SITEMAP.match(_peek(body)))


def is_text_sitemap(body: bytes) -> bool:
    """It starts with a URL, and most of its lines are URLs."""
    lines = [line for line in _peek(body).splitlines() if line.strip()]
    are_urls = [bool(URL_LINE.fullmatch(line)) for line in lines]
    return sum(are_urls) > len(lines) / 2 and are_urls[0]


def is_pdf(start: bytes) -> bool:
    return bool(_PDF.match(start, 0, SNIFFED_BYTES))


def is_markdown(media_type: str | None, url: str) -> bool:
    return media_type in MARKDOWN_TYPES or (media_type == "text/plain" and _has_markdown_name(url))


def _has_markdown_name(url: str) -> bool:
    return bool(_MARKDOWN_NAME.search(urls.path_of(url)))


def is_image(start: bytes) -> bool:
    return start.startswith((b"\x89PNG", b"GIF8", b"\xff\xd8\xff")) or start[8:12] == b"WEBP"


def _peek(body: bytes) -> str:
    """The ASCII at the start of a body, unpacked if it is gzipped."""
    start = body[:_PEEK]
    if start.startswith(GZIP_MAGIC):
        try:
            start = gunzip(start, _PEEK)[0]
        except CorruptError:
            return ""
    return start.translate(None, _NOT_TEXT).decode()  # decoding with "ignore" is far slower


def declared_type(content_type: str) -> str | None:
    """The media type of a Content-Type header. Of several, one on each line, the last counts."""
    declared = _MEDIA_TYPE.match(content_type.rpartition("\n")[2])
    return declared[1].lower() if declared else None


def is_text_type(media_type: str | None) -> bool:
    kind = media_type or ""
    return kind.startswith("text/") or kind.endswith(("json", "xml", "javascript"))
