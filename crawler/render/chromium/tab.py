"""A tab in a browser context of its own, so that it shares no storage or process with another.

Starting a process costs more than most pages do, so a tab serves one origin's pages in turn.
"""

from __future__ import annotations

import asyncio
import contextlib

import psutil

from crawler.models import Reply
from crawler.render.chromium.devtools import CallError, DevTools, Message
from crawler.render.chromium.load import Network, PageLoad
from crawler.render.chromium.request import BrowserRequest

_WINDOW: Message = {"width": 1280, "height": 1024}
_MOST_PAGES = 50  # since a process keeps some memory of each
_SECONDS_TO_CLEAR = 3.0
_SECONDS_TO_LEAVE = 20.0


class Tab:
    def __init__(
        self, devtools: DevTools, origin: str, context: Message, target: str, session: str
    ) -> None:
        self._devtools, self._context, self._target = devtools, context, target
        self.origin, self.session = origin, session
        self.renderers: set[psutil.Process] = set()
        self.is_reusable = True
        self._load: PageLoad | None = None
        self._pages = 0

    @classmethod
    async def open(cls, devtools: DevTools, origin: str) -> Tab:
        context = await devtools.call("Target.createBrowserContext")
        devtools.send("Browser.setDownloadBehavior", behavior="deny", **context)
        target = await devtools.call("Target.createTarget", url="about:blank", **context, **_WINDOW)
        attached = await devtools.call("Target.attachToTarget", flatten=True, **target)
        await devtools.call("Page.enable", attached["sessionId"])
        return cls(devtools, origin, context, target["targetId"], attached["sessionId"])

    def close(self) -> None:
        self._devtools.send("Target.disposeBrowserContext", **self._context)

    async def load(
        self, page: Reply, network: Network, timeout: float, *, is_reload: bool = False
    ) -> PageLoad:
        """It stays open until `end_page`. A reload finds what the page has stored."""
        if is_reload:
            await self.end_page()
            await self._leave_page()
        self._load = PageLoad(self._devtools, self.session, self._target, network, timeout)
        self._pages += 1
        await self._load.load(page, is_reload=is_reload)
        return self._load

    async def end_page(self) -> None:
        if load := self._load:
            await load.close()
            self._load = None
            has_frames = len(load.frames) > 1  # whose origins have storage of their own
            if load.rendered.limit or has_frames or self._pages >= _MOST_PAGES:
                self.is_reusable = False

    async def clear(self) -> bool:
        """End the page, and remove what it has stored. False if the tab is of no further use."""
        call = self._devtools.call
        with contextlib.suppress(CallError, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_CLEAR):
                await self._leave_page()
                everything = {"origin": self.origin, "storageTypes": "all"}
                await call("Storage.clearDataForOrigin", self.session, **everything)
                await call("Storage.clearCookies", **self._context)
                return True
        return False

    async def _leave_page(self) -> None:
        call = self._devtools.call
        async with asyncio.timeout(_SECONDS_TO_LEAVE):
            await call("Page.navigate", self.session, url="about:blank")
            await call("Runtime.evaluate", self.session, expression="0")  # once it has left

    def cut_short(self, limit: str) -> None:
        self.is_reusable = False
        if self._load:
            self._load.cut_short(limit)

    async def cookies(self) -> list[Message]:
        return list((await self._devtools.call("Storage.getCookies", **self._context))["cookies"])

    async def set_cookie(self, cookie: Message) -> bool:
        """False if the browser refuses it."""
        with contextlib.suppress(CallError):
            await self._devtools.call("Storage.setCookies", cookies=[cookie], **self._context)
            return True
        return False

    def on_event(self, name: str, params: Message) -> None:
        if name == "Page.javascriptDialogOpening":
            may_leave = params["type"] == "beforeunload"
            self._devtools.send("Page.handleJavaScriptDialog", self.session, accept=may_leave)
        elif self._load:
            self._load.on_event(name, params)
        elif name == "Inspector.targetCrashed":
            self.is_reusable = False

    def takes(self, asked: BrowserRequest) -> bool:
        """If the request is its page's, that deals with it."""
        if not (self._load and asked.frame in self._load.frames):
            return False
        self._load.on_request(asked)
        return True
