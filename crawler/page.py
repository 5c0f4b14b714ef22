"""What the user's program is handed."""

from __future__ import annotations

import copy
import json
import logging
import re
from functools import cached_property
from typing import Any

from msgspec import field
from selectolax.lexbor import LexborNode
from w3lib.encoding import html_to_unicode

from crawler import urls
from crawler.models import PDF_ERRORS, PDF_TYPE, Change, ExtractOptions, Fields, Record, Reply
from crawler.parse import charsets, selectors, sniff, structured
from crawler.parse.parsed import Document, Parsed
from crawler.parse.tree import Tree
from crawler.request import NO_CALLBACKS, Link, Request
from crawler.workers import on_demand
from crawler.workers.tasks import Task

log = logging.getLogger(__name__)


class MissingMetaError(KeyError):
    """A page's meta has no such key."""


class _Meta(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        error = MissingMetaError(key)
        if not self:
            error.add_note("this page has no meta, since a plain link or a seed led to it")
        raise error


class Page(Fields, dict=True):
    """A line of output, with the body at hand. Nothing is parsed until it is asked for."""

    data: dict[str, Any] | None = None
    change: Change | None = None
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    body: bytes = b""
    method: str = "GET"
    meta: dict[str, Any] = field(default_factory=dict)  # of its request
    items: list[Any] = field(default_factory=list)  # that its handler yielded, as JSON has them

    @classmethod
    def of(
        cls,
        record: Record,
        headers: dict[str, str],
        body: bytes | None,
        rendered: tuple[str, bytes] | None,
    ) -> Page:
        shared = [getattr(record, name) for name in Fields.__struct_fields__]
        page = cls(*shared)
        page.data, page.change = record.data or None, record.change or None
        page.headers, page.body, page.links = headers, body or b"", list(record.links)
        page.method = record.method or "GET"
        page.meta = _Meta(copy.deepcopy(record.meta) if record.meta else {})
        if record.structured:
            page.__dict__["structured"] = record.structured
        if rendered is not None:
            page.__dict__["_document"] = rendered
        for name in ("text", "markdown"):
            if isinstance(known := getattr(record, name), str):
                page.__dict__[name] = known
        return page

    @classmethod
    def from_archive(
        cls,
        record: Record,
        stored: tuple[str | None, bytes] | None,
        rendered: tuple[str, bytes] | None,
        reply: Reply | None = None,
    ) -> Page:
        """`stored` is its Content-Type and body, and `reply` a later one that left it standing."""
        content_type, body = stored or (None, b"")
        headers = dict(reply.headers) if reply else {}
        if content_type:
            headers["content-type"] = content_type
        return cls.of(record, headers, body, rendered)

    def set_items(self, lines: bytes | None) -> None:
        self.items = [json.loads(line) for line in (lines or b"").splitlines()]

    def use_selectors_of(self, options: ExtractOptions) -> None:
        """`main` and `strip`, for a `text` or `markdown` that is still to be made."""
        self.__dict__["_options"] = options

    def __repr__(self) -> str:
        return f"<Page {self.error or self.status} {self.url}>"

    @cached_property
    def text(self) -> str:
        """The main content of an HTML page, or the whole of a PDF or any other text."""
        if self.is_html or self.content_type == PDF_TYPE:
            return self._parse_in_worker("text").text or ""
        if sniff.is_text_type(self.content_type):
            return charsets.decode(self.headers.get("content-type"), self.body, self.url)
        return ""

    @cached_property
    def markdown(self) -> str:
        if not (self.is_html or self.content_type == PDF_TYPE):
            return self.text
        return self._parse_in_worker("markdown").markdown or ""

    @cached_property
    def html(self) -> str:
        """The markup of an HTML page, as the browser showed it if it was rendered."""
        return html_to_unicode(*self._document, url=self.url)[1] if self.is_html else ""

    def css(self, selector: str) -> list[LexborNode]:
        """The matching elements, as selectolax nodes; none if this is no HTML page."""
        return self._tree.dom.css(_checked(selector))

    def css_first(self, selector: str) -> LexborNode | None:
        return self._tree.dom.css_first(_checked(selector))

    @cached_property
    def structured(self) -> dict[str, Any]:
        """Its JSON-LD under `json_ld`, and its OpenGraph tags under `opengraph`."""
        return structured.of_page(self._tree.dom)

    def follow(self, link: LexborNode | str, **options: Any) -> Request:
        """A request for a link, given as a node or a relative URL. It takes Request's options."""
        if "callback" in options:
            raise TypeError(f"page.follow: {NO_CALLBACKS}")
        if isinstance(link, LexborNode):
            href = link.attrs.get("href", link.attrs.get("src"))
            if href is None and link.tag != "a":
                raise TypeError(f"page.follow got a <{link.tag}> with no href; select its link")
        elif isinstance(link, str):
            href = link
        else:
            advice = "; did the selector match nothing?" if link is None else ""
            raise TypeError(f"page.follow takes a node or a URL, not {type(link).__name__}{advice}")
        resolve = self._tree.resolve
        url = resolve(href) if href is not None else None
        if url and href and self.rendered:
            url += urls.route_in(href)
        return Link(url or "", **options)

    def json(self) -> Any:
        return json.loads(self.body)

    @cached_property
    def _tree(self) -> Tree:
        content_type, body = self._document
        return Tree(self.url, content_type, body if self._is_safe_to_parse() else b"")

    @cached_property
    def _document(self) -> tuple[str | None, bytes]:
        """The Content-Type and the bytes that its line was made from."""
        return self.headers.get("content-type"), self.body

    def _is_safe_to_parse(self) -> bool:
        """Only what a worker has parsed within its limits is parsed in the user's process."""
        if not self.is_html or self.error == "parse-limit":
            return False
        if sniff.is_xml_sitemap(self.body):  # the crawl read it as XML, whatever its type says
            return self._parse_in_worker("text").error != "parse-limit"
        return True

    def _parse_in_worker(self, name: str) -> Parsed:
        """Bad markup can cost minutes or gigabytes, and only a worker can be held to limits."""
        if self.error == "parse-limit":
            parsed = Parsed(error=self.error, detail=self.detail)
        elif self.body:
            own = self.__dict__.get("_options", ExtractOptions())
            options = ExtractOptions(fields=(name,), main=own.main, strip=own.strip)
            document = Document(self.url, self.content_type, *self._document, options)
            parsed = on_demand.parse(Task(document, only_fields=self.is_html))
        else:
            parsed = Parsed()
        if parsed.error in ("parse-limit", *PDF_ERRORS):
            log.warning("the %s of %s is left empty: %s", name, self.url, parsed.detail)
        return parsed


def _checked(selector: str) -> str:
    if re.search(r"::(text|attr)\b", selector):
        raise ValueError(f"{selector!r}: select the element, then take .text() or .attributes")
    return selectors.with_contains(selector)
