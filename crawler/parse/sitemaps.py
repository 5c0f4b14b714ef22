"""The links of sitemaps (XML, text, gzipped) and of RSS and Atom feeds."""

import re
import zlib
from xml.parsers import expat

from w3lib.encoding import html_to_unicode

from crawler import limits, urls
from crawler.gzipped import GZIP_MAGIC, peek
from crawler.parse.parsed import Document, Parsed

_PROLOG = r"(?:\s|<\?[^>]*+>|<!--(?:(?!-->).)*+-->|<!DOCTYPE[^>\[]*+>)*+"
_ROOTS = r"(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)(?=[\s>/\[])"
_XML_START = re.compile(rf"{_PROLOG}<(?:!DOCTYPE\s+)?{_ROOTS}", re.DOTALL)
_TEXT_START = re.compile(r"\s*https?://\S+[ \t]*(\r|\n|\Z)", re.IGNORECASE)
# What sites get wrong and XML refuses. CDATA is matched only so that it is left alone.
_SLIPS = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});)",
    re.DOTALL,
)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DEEPEST = 100


class _RefusedError(Exception):
    """Its arguments are an error code and the cause."""


def is_sitemap(body: bytes, *, is_text: bool) -> bool:
    """XML counts whatever its declared type; a list of URLs only if it came as text or data."""
    text = peek(body).decode("ascii", "ignore").replace("\0", "")
    return bool(_XML_START.match(text) or (is_text and _TEXT_START.match(text)))


def parse(document: Document) -> Parsed:
    parsed, reader = Parsed(), _XmlReader(document.url)
    try:
        text = html_to_unicode(document.content_type, _inflated(document.body))[1].lstrip()
        if text.startswith("<"):
            reader.read(text)
        else:
            lines = map(str.strip, text.splitlines())
            reader.links = [line for line in lines if _TEXT_START.match(line)]
    except _RefusedError as refusal:
        parsed.error, parsed.detail = refusal.args
    parsed.links = list(filter(None, map(urls.resolver(document.url), reader.links)))
    parsed.leads.is_index = reader.root == "sitemapindex"
    parsed.title = " ".join(reader.title.split())[: limits.SHORT_TEXT] or None
    return parsed


def _inflated(body: bytes) -> bytes:
    if body.startswith(GZIP_MAGIC):
        rest, body = body, b""
        while rest.startswith(GZIP_MAGIC) and len(body) <= limits.SITEMAP_BYTES:
            stream = zlib.decompressobj(31)
            try:
                body += stream.decompress(rest, limits.SITEMAP_BYTES + 1 - len(body))
            except zlib.error as error:
                raise _RefusedError("bad-sitemap", f"broken gzip: {error}") from None
            if not stream.eof and len(body) <= limits.SITEMAP_BYTES:
                raise _RefusedError("bad-sitemap", "its gzip stream ends early")
            rest = stream.unused_data
    if len(body) > limits.SITEMAP_BYTES:
        raise _RefusedError("too-large", f"a sitemap may have {limits.SITEMAP_BYTES:,} bytes")
    return body


class _XmlReader:
    def __init__(self, url: str) -> None:
        self._bases = [url]
        self.links: list[str] = []
        self.root = self.title = self._prefix = ""
        self._path: list[str] = []
        self._text: list[str] = []

    def read(self, text: str) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = self._refuse_entities
        try:
            parser.Parse(_SLIPS.sub(lambda slip: slip[1] or "&amp;", _CONTROLS.sub("", text)), True)
        except expat.ExpatError as error:
            if self._path or not self.root:  # what follows the last tag does no harm
                raise _RefusedError("bad-sitemap", f"broken XML: {error}") from None

    def _refuse_entities(self, *_: object) -> None:
        raise _RefusedError("bad-sitemap", "it defines XML entities")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self.root:
            prefix, colon, self.root = name.rpartition(":")
            self._prefix = prefix + colon
        self._path.append(name.removeprefix(self._prefix))
        self._text.clear()
        base = self._bases[-1]
        if "xml:base" in attributes:
            base = urls.resolve(attributes["xml:base"], base) or base
        self._bases.append(base)
        if len(self._path) > _DEEPEST:
            raise _RefusedError("bad-sitemap", f"it nests deeper than {_DEEPEST} elements")
        is_page = attributes.get("rel", "alternate") in ("alternate", "next")
        if self._path[-1] == "link" and is_page and attributes.get("href"):
            self.links += filter(None, [urls.resolve(attributes["href"], base)])

    def _end(self, _: str) -> None:
        text = "".join(self._text).strip()
        match self._path[-2:]:
            case ["url" | "sitemap", "loc"] | ["item" | "channel", "link"] if text:
                self.links.append(text)
            case ["channel" | "feed", "title"]:
                self.title = self.title or text
        self._path.pop()
        self._bases.pop()
        self._text.clear()
