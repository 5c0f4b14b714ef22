"""Renders a page that needs it, and makes its line anew from what the browser shows."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from weakref import WeakKeyDictionary

from crawler import urls
from crawler.fetch.client import Client
from crawler.fetch.parsing import Parsing
from crawler.hosts.host import Host
from crawler.hosts.permit import Permit
from crawler.http.cookies import CookieJar
from crawler.models import PARTIAL, Kind, Rendered, Rendering, Reply, Result, Shell, request_key
from crawler.parse import charsets
from crawler.policy.admission import Admission
from crawler.render import request_rules, rules
from crawler.render.chromium.devtools import CallError
from crawler.render.chromium.process import NoBrowserError
from crawler.render.lazy_browser import LazyBrowser
from crawler.render.page_cookies import PageCookies
from crawler.render.subrequests import Problems, SubRequests
from crawler.settings.config import Settings

_TABS_PER_HOST = min(max(os.cpu_count() or 1, 2), 4)
_TABS = 2 * _TABS_PER_HOST  # most of them wait for their hosts' turns
_THIN = 200  # characters; with no more, a page is not taken to be whole if its own site failed it
_BROWSER_DEATHS = 3  # while one page is open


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
        self._tabs_of: WeakKeyDictionary[Host, asyncio.Semaphore] = WeakKeyDictionary()

    async def render(self, host: Host, result: Result, reply: Reply, permit: Permit) -> None:
        """Changes the result, if its page needs that."""
        record = result.record
        if not (record.ok and rules.has_html(record) and result.request.kind <= Kind.PAGE):
            result.rendering = None
            return
        if urls.is_route(record.url):
            await self._share_with_routes(result, reply)
        mode = host.origins[result.request.origin].settings.render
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
        settings = host.origins[result.request.origin].settings
        permit.enter_browser(size)
        try:
            async with self._tab_for(host):
                rendered, problems = await self._run(result, reply, settings)
        except NoBrowserError as error:
            await permit.leave_browser(size)
            _leave_unrendered(result, str(error))
            return
        await permit.leave_browser(size + len(rendered.html or ""))
        await self._fill(result, reply, rendered, settings.max_size, permit)
        _note_outcome(result, rendered, problems)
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
        """If the browser dies, that costs one of its pages. The others start again."""
        request = result.request
        for _ in range(_BROWSER_DEATHS):
            browser = await self._browser.get()
            try:
                async with browser.tab_for(request.origin) as tab:
                    cookies = PageCookies(self._jar, tab, request.url)
                    await cookies.give_to_browser()
                    network = SubRequests(request, tab, cookies, self._client, self._admission)
                    rendered = await tab.render(reply, network, settings.timeout, settings.scroll)
                    if rendered.has_crashed and not await browser.has_crashed_on(tab):
                        continue
                    with contextlib.suppress(CallError):
                        await cookies.take_from_browser()
                    rendered.has_set_cookies = cookies.were_set_by_script
                    return rendered, network.problems
            except (CallError, TimeoutError):  # no tab would open
                await browser.close()
        return Rendered(limit="the browser crashed on it", has_crashed=True), Problems()

    async def _fill(
        self, result: Result, reply: Reply, rendered: Rendered, most: int, permit: Permit
    ) -> None:
        assert result.rendering
        before = result.rendering
        result.record.rendered = True
        encoding = charsets.declared_in_html(reply.headers.get("content-type"), reply.body or b"")
        # In the page's own encoding, since the queries of its links are made in that.
        html = (rendered.html or "").encode(encoding, "xmlcharrefreplace")
        rendered.html = None
        if len(html) > most:
            rendered.limit = f"it grows to more than {most:,} bytes; see max_size"
        if html:
            await self._parsing.parse_rendered(result, reply, encoding, html[:most], permit)
        has_grown = result.rendering.text_length > before.text_length
        result.rendering.adds_nothing = before.shell is Shell.MAYBE and not has_grown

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


def _note_outcome(result: Result, rendered: Rendered, problems: Problems) -> None:
    assert result.rendering
    record, shown = result.record, result.rendering
    is_empty, has_no_content = shown.shell is Shell.EMPTY, shown.shell is not Shell.NO
    is_thin = problems.failed_on_own_site and shown.text_length < _THIN
    failure = problems.failed_on_own_site or problems.failed
    target = urls.resolve_page(rendered.moved_to or "")
    if target and _is_redirect(record.url, target, rendered, is_empty=is_empty):
        record.redirect = target
        result.has_cookies |= rendered.has_set_cookies
    elif rendered.limit:
        record.error = "render-crash" if rendered.has_crashed else "render-limit"
        record.detail = rendered.limit
    elif is_thin or (has_no_content and failure):
        record.error, record.detail = "render-failed", failure
        result.has_failed = True
    elif has_no_content and problems.refused:
        record.error, record.detail = "render-refused", f"it stays empty, and {problems.refused}"
        shown.shell = Shell.EMPTY
    elif is_empty and not record.error:
        cause = problems.missing or "it may need a WebSocket, a click or a login"
        record.error, record.detail = "render-empty", f"it stays empty; {cause}"
    elif failure and not record.error:
        result.is_partial = True
        record.detail = f"{PARTIAL}: {failure}"


def _is_redirect(url: str, target: str, rendered: Rendered, *, is_empty: bool) -> bool:
    if not rendered.has_left:  # a page that keeps its filters in its address has not moved
        return urls.without_queries(target) != urls.without_queries(url)
    return target != url or is_empty or rendered.has_set_cookies  # or it only keeps itself fresh
