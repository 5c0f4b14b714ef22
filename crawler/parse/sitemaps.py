"""The links and dates of sitemaps (XML, text, gzipped) and of RSS and Atom feeds."""

import re
from xml.parsers import expat

from crawler import limits, urls
from crawler.parse import charsets, dates, sniff
from crawler.parse.gzipped import GZIP_MAGIC, CorruptError, gunzip
from crawler.parse.parsed import Document, Parsed

# Sites often leave & unescaped, which XML refuses. CDATA is matched only so that it is left alone.
_BARE_AMPERSAND = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});)",
    re.DOTALL,
)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DEEPEST = 100
_FEEDS = ("rss", "feed", "RDF")
_ENTRIES = ("url", "sitemap", "item", "entry")
_DATES = ("lastmod", "pubdate", "date", "updated", "modified", "published", "publication_date")
_PAGE_RELS = ("alternate", "next", "prev", "previous", "next-archive", "prev-archive")


class _RefusedError(Exception):
    """Its arguments are an error code and the cause."""


def parse(document: Document) -> Parsed:
    parsed, reader = Parsed(), _XmlReader(document.url)
    try:
        text = charsets.decode(
            document.content_type, _inflated(document.body), document.url
        ).lstrip()
        if text.startswith("<"):
            reader.read(text)
        else:
            lines = map(str.strip, text.splitlines())
            reader.links = [line for line in lines if sniff.URL_LINE.fullmatch(line)]
    except _RefusedError as refusal:
        parsed.error, parsed.detail = refusal.args
    resolve = urls.resolver(document.url)
    for link in reader.links:
        if url := resolve(link):
            parsed.links.append(url)
            if link in reader.dates:
                parsed.dates[urls.drop_params(url, document.options.drop_params)] = reader.dates[
                    link
                ]
    parsed.is_sitemap = reader.root not in _FEEDS
    parsed.link_info.is_index = reader.root == "sitemapindex"
    parsed.title = " ".join(reader.title.split())[: limits.SHORT_TEXT] or None
    return parsed


def _inflated(body: bytes) -> bytes:
    if body.startswith(GZIP_MAGIC):
        try:
            body, is_whole = gunzip(body, limits.SITEMAP_BYTES + 1)
        except CorruptError as error:
            raise _RefusedError("bad-sitemap", str(error)) from None
        if not is_whole and len(body) <= limits.SITEMAP_BYTES:
            raise _RefusedError("bad-sitemap", "its gzip stream ends early")
    if len(body) > limits.SITEMAP_BYTES:
        raise _RefusedError("too-large", f"a sitemap may have {limits.SITEMAP_BYTES:,} bytes")
    return body


class _XmlReader:
    def __init__(self, url: str) -> None:
        self._bases = [url]
        self.links: list[str] = []
        self.dates: dict[str, float] = {}  # by link
        self._first_link, self._date = 0, 0.0  # of the entry that is being read
        self.root = self.title = self._prefix = ""
        self._path: list[str] = []
        self._text: list[str] = []
        # An RSS item's guid stands in for its link.
        self._guid = ""
        self._is_permalink = self._has_link = False

    def read(self, text: str) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = self._refuse_entities
        text = _CONTROLS.sub("", text)
        text = _BARE_AMPERSAND.sub(lambda found: found[1] or "&amp;", text)
        try:
            parser.Parse(text, True)
        except expat.ExpatError as error:
            if self._path or not self.root:  # what follows the last tag does no harm
                raise _RefusedError("bad-sitemap", f"broken XML: {error}") from None

    @property
    def _is_at_entry(self) -> bool:
        return self._path[-1] in _ENTRIES and self._path[-2:-1] in ([self.root], ["channel"])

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
        element = self._path[-1]
        if self._is_at_entry:
            self._first_link, self._date = len(self.links), 0.0
        if element == "item":
            self._guid, self._has_link = "", False
        elif element == "guid":
            self._is_permalink = attributes.get("isPermaLink", "true").lower() != "false"
        is_link = element == "link" or (self.root in _FEEDS and element.endswith(":link"))
        if is_link and attributes.get("href") and attributes.get("rel", "alternate") in _PAGE_RELS:
            url = urls.resolve(attributes["href"], base)
            if url:
                self.links.append(url)

    def _end(self, _: str) -> None:
        text = "".join(self._text).strip()
        match self._path[-2:]:
            case ["url" | "sitemap", "loc"] | ["item" | "channel", "link"] if text:
                self.links.append(text)
                self._has_link = True
            case ["item", "guid"] if self._is_permalink and sniff.URL_LINE.fullmatch(text):
                self._guid = text
            case [_, "item"] if self._guid and not self._has_link:
                self.links.append(self._guid)
            case ["channel" | "feed", "title"]:
                self.title = self.title or text
        if self._path[-1].rpartition(":")[2].lower() in _DATES:
            self._date = max(self._date, dates.latest_meaning(text) or 0.0)
        elif self._date and self._is_at_entry:
            self.dates |= dict.fromkeys(self.links[self._first_link :], self._date)
        self._path.pop()
        self._bases.pop()
        self._text.clear()
