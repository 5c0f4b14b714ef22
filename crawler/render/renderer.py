"""Decides whether a page is rendered, and opens it in a tab. versions.py then makes its line."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from enum import Enum, auto
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from crawler import urls
from crawler.fetch.client import Client
from crawler.fetch.parsing import Parsing
from crawler.fetch.visited import Visited
from crawler.frontier.store import Store
from crawler.hosts.host import Host
from crawler.http.cookies import CookieJar
from crawler.models import Kind, Rendering, Reply, Result, Shell, request_key
from crawler.render import outcome, request_rules, rules, versions
from crawler.render.chromium.devtools import CallError
from crawler.render.chromium.programs import NoBrowserError
from crawler.render.guesses import Guesses
from crawler.render.lazy_browser import LazyBrowser
from crawler.render.open_page import OpenPage
from crawler.render.page_cookies import PageCookies
from crawler.render.subrequests import SubRequests
from crawler.settings.config import Settings

if TYPE_CHECKING:
    from crawler.render.chromium.tab import Tab

_TABS_PER_HOST = min(max(os.cpu_count() or 1, 2), 4)
_TABS = 2 * _TABS_PER_HOST  # most of them wait for their hosts' turns
_RETRIES = 2  # after a crash


class Wish(Enum):
    """What a page's handler wants of the browser."""

    NOTHING = auto()
    RESPONSES = auto()  # if it is rendered in any case
    TAB = auto()


class Renderer:
    def __init__(
        self, browser: LazyBrowser, jar: CookieJar, client: Client, parsing: Parsing, store: Store
    ) -> None:
        self._browser, self._client, self._parsing = browser, client, parsing
        self._store, self._jar, self._guesses = store, jar, Guesses()
        self._tabs = asyncio.Semaphore(_TABS)
        self._retrying = asyncio.Lock()
        self._tabs_of: WeakKeyDictionary[Host, asyncio.Semaphore] = WeakKeyDictionary()

    async def render(
        self, visited: Visited, wish: Wish = Wish.NOTHING, tab_owner: AsyncExitStack | None = None
    ) -> OpenPage | None:
        """Changes the result, if its page needs that. With `Wish.TAB`, `tab_owner` gets the tab."""
        result, record = visited.result, visited.result.record
        if not (record.ok and rules.has_html(record) and result.request.kind <= Kind.PAGE):
            result.rendering = None
            return None
        if urls.is_route(record.url):
            await self._share_with_routes(result, visited.reply)
        settings = visited.host.origin(urls.origin_of(record.url)).settings
        is_asked_for = settings.render == "always" or wish is Wish.TAB or result.link_info.clicks
        if not (is_asked_for or result.rendering):
            return None
        rendering = result.rendering = result.rendering or Rendering()
        page = None
        if settings.render == "never":
            rendering.is_turned_off = True
            _leave_unrendered(result, rules.NEVER)
        else:
            is_guess = not (is_asked_for or rendering.shell) and await self._is_mere_guess(result)
            if not rendering.is_spared:
                page = await self._render_in_turn(visited, settings, wish, tab_owner, is_guess)
        if page or rendering.shell or is_asked_for or record.rendered is False:
            result.etag = result.modified = None  # a 304 would say nothing of the page's data
        return page

    async def _is_mere_guess(self, result: Result) -> bool:
        """Not if rendering has added to it before. A replay spares the pages that were spared."""
        assert result.rendering
        earlier = await self._store.page_of(result.request.id) if result.request.digest else None
        if earlier and earlier.rendering and result.is_replayed:
            result.rendering.is_spared = earlier.rendering.is_spared
        return not (earlier and earlier.record.rendered)

    async def _render_in_turn(
        self,
        visited: Visited,
        settings: Settings,
        wish: Wish,
        tab_owner: AsyncExitStack | None,
        is_guess: bool,
    ) -> OpenPage | None:
        result, permit, size = visited.result, visited.permit, len(visited.reply.body or b"")
        assert result.rendering
        url, sign, page = result.record.url, result.rendering.sign or "", None
        async with AsyncExitStack() as tab:
            permit.park(size)
            await tab.enter_async_context(self._turn_at(visited.host))
            if is_guess and self._guesses.is_wrong(url, sign):  # only now, as others have ended
                result.rendering.is_spared = True
            else:
                try:
                    page = await self._open(visited, settings, wish, tab)
                except NoBrowserError as error:
                    _leave_unrendered(result, str(error))
            if page and tab_owner and wish is Wish.TAB:
                tab_owner.push_async_exit(tab.pop_all())
        await permit.unpark(size + len(page.markup) if page else size)
        if page:
            await versions.fill(visited, page, self._parsing, is_guess=is_guess)
            if sign and not result.rendering.needs_retry:
                self._guesses.note(url, sign, has_added=not result.rendering.adds_nothing)
            if any(map(urls.is_route, [result.record.redirect or "", *result.record.links])):
                await self._share_with_routes(result, visited.reply)
        return page

    @contextlib.asynccontextmanager
    async def _turn_at(self, host: Host) -> AsyncIterator[None]:
        own_tabs = self._tabs_of.setdefault(host, asyncio.Semaphore(_TABS_PER_HOST))
        async with AsyncExitStack() as tabs:
            host.visits.waiting_for_tab += 1  # so that its pages do not pile up here
            try:
                await tabs.enter_async_context(own_tabs)
                await tabs.enter_async_context(self._tabs)
            finally:
                host.visits.waiting_for_tab -= 1
                host.visits.changed.set()
            yield

    async def _open(
        self, visited: Visited, settings: Settings, wish: Wish, tab_owner: AsyncExitStack
    ) -> OpenPage | None:
        """A crash may be another page's fault, or a lack of memory, so retries go one at a time."""
        async with AsyncExitStack() as retrying:
            for retries_left in reversed(range(1 + _RETRIES)):
                async with AsyncExitStack() as own:
                    page = await self._try(visited, settings, wish, own)
                    if page and not (page.rendered.has_crashed and retries_left):
                        tab_owner.push_async_exit(own.pop_all())
                        return page
                if retries_left == _RETRIES:
                    await retrying.enter_async_context(self._retrying)
        outcome.note_no_tab(visited.result)
        return None

    async def _try(
        self, visited: Visited, settings: Settings, wish: Wish, tab_owner: AsyncExitStack
    ) -> OpenPage | None:
        browser = await self._browser.get()
        try:
            origin = urls.origin_of(visited.reply.url)
            tab = await tab_owner.enter_async_context(browser.tab_for(origin))
            page = await self._load(tab, visited, settings, wish)
        except (CallError, TimeoutError):  # no tab would open
            await browser.close()
            return None
        await page.show_all()
        return page

    async def _load(self, tab: Tab, visited: Visited, settings: Settings, wish: Wish) -> OpenPage:
        """A page that has stored something and reloads gets that once, as it may be waiting for it.

        If it has added a cookie, it is the server that must be asked again.
        """
        reply, admission = visited.reply, self._store.frontier.admission
        request = replace(visited.result.request, url=reply.url)  # where a POST has led
        cookies = PageCookies(self._jar, tab, request.url)
        await cookies.give_to_browser()
        network = SubRequests(request, reply.sent_at, tab, cookies, self._client, admission)
        for is_reload in (False, True):
            network.responses = None if wish is Wish.NOTHING else []
            load = await tab.load(reply, network, settings.timeout, is_reload=is_reload)
            with contextlib.suppress(CallError):
                await cookies.take_from_browser()
            rendered = load.rendered
            rendered.has_set_cookies = cookies.were_set_by_script
            rendered.has_added_cookie = cookies.were_added_by_script
            wants_reload = rendered.has_stored and outcome.is_reload(request.url, rendered)
            if rendered.has_added_cookie or not wants_reload:
                break
        return OpenPage(visited, settings, self._parsing, load, network, cookies)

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
