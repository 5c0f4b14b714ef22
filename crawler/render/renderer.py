"""Renders a page that needs it, and makes its line anew from what the browser shows."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from crawler import urls
from crawler.fetch.client import Client
from crawler.fetch.parsing import Parsing
from crawler.hosts.host import Host
from crawler.hosts.permit import Permit
from crawler.http.cookies import CookieJar
from crawler.models import Kind, Rendered, Rendering, Reply, Result, Shell, request_key
from crawler.parse import charsets, merging
from crawler.parse.content.served import put_back
from crawler.parse.parsed import Parsed
from crawler.policy.admission import Admission
from crawler.render import outcome, request_rules, rules
from crawler.render.chromium.devtools import CallError
from crawler.render.chromium.programs import NoBrowserError
from crawler.render.lazy_browser import LazyBrowser
from crawler.render.outcome import Problems
from crawler.render.page_cookies import PageCookies
from crawler.render.subrequests import SubRequests
from crawler.settings.config import Settings

if TYPE_CHECKING:
    from crawler.render.chromium.tab import Tab

_TABS_PER_HOST = min(max(os.cpu_count() or 1, 2), 4)
_TABS = 2 * _TABS_PER_HOST  # most of them wait for their hosts' turns
_RETRIES = 2  # after a crash
_AS_SERVED = "it shows less in the browser, so it stands as it was served"
_PUT_BACK = "its scripts remove some of its text, which is kept after the rest"


class Renderer:
    def __init__(
        self,
        browser: LazyBrowser,
        jar: CookieJar,
        client: Client,
        parsing: Parsing,
        admission: Admission,
    ) -> None:
        self._browser, self._client, self._parsing = browser, client, parsing
        self._admission, self._jar = admission, jar
        self._tabs = asyncio.Semaphore(_TABS)
        self._retrying = asyncio.Lock()
        self._tabs_of: WeakKeyDictionary[Host, asyncio.Semaphore] = WeakKeyDictionary()

    async def render(self, host: Host, result: Result, reply: Reply, permit: Permit) -> None:
        """Changes the result, if its page needs that."""
        record = result.record
        if not (record.ok and rules.has_html(record) and result.request.kind <= Kind.PAGE):
            result.rendering = None
            return
        if urls.is_route(record.url):
            await self._share_with_routes(result, reply)
        mode = host.origin(urls.origin_of(record.url)).settings.render
        if mode != "always" and not result.rendering:
            return
        result.rendering = result.rendering or Rendering()
        if mode == "never":
            result.rendering.is_turned_off = True
            _leave_unrendered(result, rules.NEVER)
        else:
            await self._render_in_turn(host, result, reply, permit)
        result.etag = result.modified = None  # a 304 would say nothing of the page's data

    async def _render_in_turn(
        self, host: Host, result: Result, reply: Reply, permit: Permit
    ) -> None:
        size = len(reply.body or b"")
        settings = host.origin(urls.origin_of(reply.url)).settings
        permit.park(size)
        try:
            async with self._tab_for(host):
                rendered, problems = await self._run(result, reply, settings)
        except NoBrowserError as error:
            await permit.unpark(size)
            _leave_unrendered(result, str(error))
            return
        await permit.unpark(size + len(rendered.html or ""))
        await self._fill(result, reply, rendered, problems, settings.max_size, permit)
        if any(map(urls.is_route, [result.record.redirect or "", *result.record.links])):
            await self._share_with_routes(result, reply)

    @contextlib.asynccontextmanager
    async def _tab_for(self, host: Host) -> AsyncIterator[None]:
        own_tabs = self._tabs_of.setdefault(host, asyncio.Semaphore(_TABS_PER_HOST))
        async with contextlib.AsyncExitStack() as tabs:
            host.visits.waiting_for_tab += 1  # so that its pages do not pile up here
            try:
                await tabs.enter_async_context(own_tabs)
                await tabs.enter_async_context(self._tabs)
            finally:
                host.visits.waiting_for_tab -= 1
                host.visits.changed.set()
            yield

    async def _run(
        self, result: Result, reply: Reply, settings: Settings
    ) -> tuple[Rendered, Problems]:
        """A crash may be another page's fault, or a lack of memory, so retries go one at a time."""
        rendered, problems = await self._try(result, reply, settings)
        if not rendered.has_crashed:
            return rendered, problems
        async with self._retrying:
            for _ in range(_RETRIES):
                rendered, problems = await self._try(result, reply, settings)
                if not rendered.has_crashed:
                    break
        return rendered, problems

    async def _try(
        self, result: Result, reply: Reply, settings: Settings
    ) -> tuple[Rendered, Problems]:
        browser = await self._browser.get()
        try:
            async with browser.tab_for(urls.origin_of(reply.url)) as tab:
                return await self._run_in(tab, result, reply, settings)
        except (CallError, TimeoutError):  # no tab would open
            await browser.close()
            return Rendered(limit="the browser crashed on it", has_crashed=True), Problems()

    async def _run_in(
        self, tab: Tab, result: Result, reply: Reply, settings: Settings
    ) -> tuple[Rendered, Problems]:
        """A page that has stored something and reloads gets that once, as it may be waiting for it.

        If it has added a cookie, it is the server that must be asked again.
        """
        request = replace(result.request, url=reply.url)  # a POST's redirects may have moved it
        cookies = PageCookies(self._jar, tab, request.url)
        await cookies.give_to_browser()
        network = SubRequests(request, tab, cookies, self._client, self._admission)
        for is_reload in (False, True):
            rendered = await tab.render(
                reply, network, settings.timeout, settings.scroll, is_reload=is_reload
            )
            with contextlib.suppress(CallError):
                await cookies.take_from_browser()
            rendered.has_set_cookies = cookies.were_set_by_script
            rendered.has_added_cookie = cookies.were_added_by_script
            wants_reload = rendered.has_stored and outcome.is_reload(request.url, rendered)
            if rendered.has_added_cookie or not wants_reload:
                break
        return rendered, network.problems

    async def _fill(
        self,
        result: Result,
        reply: Reply,
        rendered: Rendered,
        problems: Problems,
        max_size: int,
        permit: Permit,
    ) -> None:
        """The line gets the content of one version of the page, and the links of both."""
        assert result.rendering
        shell, parse = result.rendering.shell, self._parsing.parse_version
        served = await parse(reply, reply.headers.get("content-type"), reply.body or b"", permit)
        if shell is Shell.EMPTY:
            served.shell = shell
        html = _take_html(rendered, reply, max_size)
        shown = await parse(reply, *html, permit) if html else Parsed(shell=Shell.EMPTY)

        lost = outcome.lost_lines(served, shown)
        if outcome.stands_as_served(served, shown, rendered, lost):
            page, other = served, shown
            result.record.detail = _AS_SERVED
        else:
            if html and lost:
                html = _with_lines(*html, lost)
                shown = await parse(reply, *html, permit)
                result.record.detail = _PUT_BACK
            page, other = (shown, served) if html else (served, shown)
            result.record.rendered, result.html = True, html
        merging.add(page, other)
        page.noindex |= served.noindex
        page.link_info.nofollow |= served.link_info.nofollow
        await self._parsing.refill(result, reply, page, permit)
        has_grown = page.text_length > served.text_length
        result.rendering.adds_nothing = shell is Shell.MAYBE and not has_grown
        outcome.note(result, rendered, problems, was_served_whole=outcome.has_content(served))
        result.has_left_content = outcome.has_left_content(served, rendered)

    async def _share_with_routes(self, result: Result, reply: Reply) -> None:
        """All routes of a document have the same reply, so it is fetched and archived once."""
        if result.request.is_plain and not request_rules.is_no_store(reply) and not reply.is_stored:
            key = request_key(urls.without_route(reply.url))
            reply.is_stored = True
            if location := await self._client.stored.save(key, reply, is_shared=True):
                result.location, result.warc = location, b""


def _leave_unrendered(result: Result, problem: str) -> None:
    assert result.rendering
    result.record.rendered, result.rendering.problem = False, problem
    if result.rendering.shell is Shell.EMPTY:
        result.record.detail = f"it is empty without its scripts, and {problem}"
        result.anchors = None  # so that no link to it counts as a missing anchor


def _take_html(rendered: Rendered, reply: Reply, max_size: int) -> tuple[str, bytes] | None:
    """After its Content-Type. In the page's own encoding, since its links' queries are in that."""
    encoding = charsets.declared_in_html(reply.headers.get("content-type"), reply.body or b"")
    html = (rendered.html or "").encode(encoding, "xmlcharrefreplace")
    rendered.html = None
    if len(html) > max_size:
        rendered.limit = f"it grows to more than {max_size:,} bytes; see max_size"
    return (f"{reply.media_type}; charset={encoding}", html[:max_size]) if html else None


def _with_lines(content_type: str, html: bytes, lines: list[str]) -> tuple[str, bytes]:
    encoding = content_type.rpartition("charset=")[2]
    markup = put_back(html.decode(encoding, "replace"), lines)
    return content_type, markup.encode(encoding, "xmlcharrefreplace")
