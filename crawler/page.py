"""What the user's program is handed."""

from __future__ import annotations

import copy
import json
import logging
import re
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from typing import Any, Protocol

from msgspec import UNSET, field
from selectolax.lexbor import LexborNode
from w3lib.encoding import html_to_unicode

from crawler import urls
from crawler.errors import ConfigError, CrawlError
from crawler.models import (
    PDF_ERRORS,
    PDF_TYPE,
    Change,
    ExtractOptions,
    Fields,
    Payload,
    Record,
    Reply,
    digest_of,
)
from crawler.parse import charsets, extract_rules, selectors, sniff, structured
from crawler.parse.parsed import Document, Parsed
from crawler.parse.tree import Tree
from crawler.request import NO_CALLBACKS, Link, Request
from crawler.workers import on_demand
from crawler.workers.tasks import Task

log = logging.getLogger(__name__)


class MissingMetaError(KeyError):
    """A page's meta has no such key."""


class Conversation(Protocol):
    """What sends the requests that a page's handler waits for."""

    async def fetch(self, url: str, payload: Payload, *, is_meant: bool = False) -> Page: ...


class Tab(Protocol):
    """The browser's, in which a page is open."""

    async def click(self, selector: str) -> Page | None: ...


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
    responses: list[Page] = field(default_factory=list)  # to its scripts' calls, in a handler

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
        if record.error == "parse-limit":
            page.__dict__["_over_limit"] = Parsed(error=record.error, detail=record.detail)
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

    @classmethod
    def from_html(
        cls,
        html: str | bytes,
        url: str = "https://example.org/",
        meta: dict[str, Any] | None = None,
    ) -> Page:
        """A page as if it had been served, to test a handler with."""
        address = urls.resolve_page(url)
        if address is None:
            raise ConfigError(f"{urls.without_credentials(url)!r} is not an http(s) URL")
        body = html.encode() if isinstance(html, str) else html
        content_type = "text/html; charset=utf-8" if isinstance(html, str) else "text/html"
        document = Document(address, "text/html", content_type, body, ExtractOptions())
        done = on_demand.parse(Task(document))
        record = Record(address, 200, done.error, done.detail, content_type="text/html")
        record.size, record.digest, record.meta = len(body), digest_of(body), meta or UNSET
        for name in ("title", "description", "language", "canonical", "noindex", "links"):
            setattr(record, name, getattr(done, name))
        return cls.of(record, {"content-type": content_type}, body, None)

    def set_items(self, lines: bytes | None) -> None:
        self.items = [json.loads(line) for line in (lines or b"").splitlines()]

    def attach(
        self,
        options: ExtractOptions,
        conversation: Conversation | None = None,
        tab: Tab | None = None,
    ) -> None:
        """To its crawl, for `main` and `strip`, and to its handler, for `fetch` and `click`."""
        self.__dict__.update(_options=options, _conversation=conversation, _tab=tab)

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

    def extract(self, rules: dict[str, Any]) -> Any:
        """By rules as in the `extract` setting. With `each` among them, it gives a list."""
        from crawler.parse import extract  # a crawl starts sooner without it

        extract_rules.check_once(rules)
        return extract.for_handler(rules, self._tree.dom, self._tree.absolute)

    def json(self) -> Any:
        return json.loads(self.body)

    def fetch(self, link: Request | LexborNode | str, **options: Any) -> Coroutine[Any, Any, Page]:
        """Send a request now, and follow its redirects. It takes a Request, or what `follow` does.

        The page may have any status, or an `error` and none.
        """
        conversation = self._conversation_for("fetch")
        if isinstance(link, Request) and options:
            raise TypeError("page.fetch got a Request, so give its options to that")
        request = link if isinstance(link, Request) else self.follow(link, **options)
        url = (
            urls.resolve(request.url, self.url) if request.url or type(request) is Request else None
        )
        if url is None:
            raise ValueError("page.fetch takes an http(s) URL")
        if request.to:
            raise TypeError(
                "page.fetch returns its page; to send it to a handler, yield the request"
            )
        return conversation.fetch(url, request.payload() or Payload())

    def submit(
        self, selector: str, values: Mapping[str, Any] | None = None, *, click: str | None = None
    ) -> Coroutine[Any, Any, Page]:
        """Fill in a form and send it as a browser does. `click` selects the button to press."""
        from crawler.parse.forms import form  # few programs need it

        conversation = self._conversation_for("submit")
        content_type, body = self._document
        forms = form.read_forms(self.url, content_type, body if self._is_safe_to_parse() else b"")
        try:
            found = form.find_form(forms, selector)
            submission = found.submit(values or {}, found.button(click) if click else None)
        except form.FormError as error:
            outcome = self.error or f"HTTP {self.status}"
            error.add_note(f"on {self.url.partition('?')[0]}, which gave {outcome}")
            raise
        url, headers, body = submission.encoded(self.url)
        return conversation.fetch(url, Payload(submission.method, body, headers), is_meant=True)

    def click(self, selector: str) -> Coroutine[Any, Any, Page | None]:
        """Press a button, and return the page's next state.

        None if it is missing, is disabled or changes nothing. One that leads to another document
        gives None too, and that is queued as a link.
        """
        self._conversation_for("click")
        tab: Tab | None = self.__dict__.get("_tab")
        if tab is None:
            raise CrawlError(
                "page.click needs a page that is open in the browser: an HTML page whose handler"
                ' has render=True, in a crawl whose render is not "never"'
            )
        return tab.click(selector)

    def _conversation_for(self, method: str) -> Conversation:
        conversation: Conversation | None = self.__dict__.get("_conversation")
        if conversation is None:
            raise CrawlError(f"page.{method} works only in a handler, while its crawl runs")
        return conversation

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
        if not self.is_html or "_over_limit" in self.__dict__:
            return False
        if sniff.is_xml_sitemap(self.body):  # the crawl read it as XML, whatever its type says
            return self._parse_in_worker("text").error != "parse-limit"
        return True

    def _parse_in_worker(self, name: str) -> Parsed:
        """Bad markup can cost minutes or gigabytes, and only a worker can be held to limits."""
        parsed: Parsed
        if "_over_limit" in self.__dict__:
            parsed = self.__dict__["_over_limit"]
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


class FailedPage(Page, dict=True):
    """What `fetch` gives for a failure. It notes whether the handler has asked how it went.

    One that has not may take an error page for the last page of a list, and end in silence.
    """

    def when_checked(self, callback: Callable[[], object]) -> None:
        self.__dict__["_when_checked"] = callback

    def __getattribute__(self, name: str) -> Any:
        # One that submits its form knows what it has, as when it logs in.
        if name in ("status", "error", "detail", "submit") and "_when_checked" in self.__dict__:
            self.__dict__["_when_checked"]()
        return super().__getattribute__(name)

    def __repr__(self) -> str:
        outcome = super().__getattribute__("error") or super().__getattribute__("status")
        return f"<Page {outcome} {self.url}>"


def _checked(selector: str) -> str:
    if re.search(r"::(text|attr)\b", selector):
        raise ValueError(f"{selector!r}: select the element, then take .text() or .attributes")
    return selectors.with_contains(selector)
