"""One running browser: opens tabs, hands each its events, and watches their memory."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

import psutil

from crawler import limits
from crawler.browser.devtools import CallError, DevTools, Message
from crawler.browser.process import NoBrowserError, Process, find
from crawler.browser.tab import Tab
from crawler.config import Settings

_START_SECONDS = 60
_MEMORY_CHECK = 0.2  # seconds
_LONGEST_MESSAGE = 200 * limits.MIB
_WINDOW: Message = {"width": 1280, "height": 1024}


class Browser:
    def __init__(
        self, process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process = process
        self._devtools = DevTools(reader, writer, self._on_event)
        self._tabs: dict[str, Tab] = {}  # by session, the oldest first
        self._pids: dict[int, Tab] = {}
        self._blamed: Tab | None = None
        self._opening = asyncio.Lock()
        self._watcher = asyncio.create_task(self._watch())

    @classmethod
    async def start(cls, settings: Settings) -> Browser:
        program = find(settings.browser)
        try:
            process = Process(program, settings.agent_header, sandbox=settings.sandbox)
        except (OSError, KeyError) as error:  # the latter if there is no user `nobody`
            raise NoBrowserError(f"{program} cannot be started: {error}") from None
        streams = await asyncio.open_unix_connection(sock=process.socket, limit=_LONGEST_MESSAGE)
        browser = cls(process, *streams)
        try:
            async with asyncio.timeout(_START_SECONDS):
                # On the browser itself, since a tab's own would miss workers and popups.
                await browser._devtools.call("Fetch.enable")
                async with browser.new_tab():  # a sandbox that cannot start may show only here
                    return browser
        except BaseException as error:
            reason = process.why_it_failed()
            await browser.close()
            if isinstance(error, CallError | TimeoutError):
                raise NoBrowserError(reason) from None
            raise

    @property
    def has_gone(self) -> bool:
        return self._devtools.receiver.done()

    async def close(self) -> None:
        tasks = [self._watcher, self._devtools.receiver]
        for task in tasks:
            task.cancel()
        try:
            await asyncio.wait(tasks)
        finally:
            self._process.kill()

    @contextlib.asynccontextmanager
    async def new_tab(self) -> AsyncIterator[Tab]:
        """In a context of its own, so that it shares no storage and no process with another."""
        call = self._devtools.call
        async with contextlib.AsyncExitStack() as stack:
            async with self._opening, asyncio.timeout(_START_SECONDS):
                earlier = await self._renderer_pids()
                context = await call("Target.createBrowserContext")
                stack.callback(self._devtools.send, "Target.disposeBrowserContext", **context)
                self._devtools.send("Browser.setDownloadBehavior", behavior="deny", **context)
                target = await call("Target.createTarget", url="about:blank", **context, **_WINDOW)
                session = (await call("Target.attachToTarget", flatten=True, **target))["sessionId"]
                tab = Tab(self._devtools, session, target["targetId"], context["browserContextId"])
                self._tabs[session] = tab
                stack.callback(self._forget, session)
                await call("Page.enable", session)
                # The protocol does not say which process a tab has, but no other is new.
                self._pids |= dict.fromkeys(await self._renderer_pids() - earlier, tab)
            yield tab

    async def has_crashed_on(self, tab: Tab) -> bool:
        """If the whole browser has gone, the page that was open longest is blamed."""
        with contextlib.suppress(CallError):
            await self._devtools.call("Browser.getVersion")
            return True
        self._blamed = self._blamed or next(iter(self._tabs.values()))
        return tab is self._blamed

    def _forget(self, session: str) -> None:
        gone = self._tabs.pop(session)
        self._pids = {pid: tab for pid, tab in self._pids.items() if tab is not gone}

    def _on_event(self, name: str, params: Message, session: str | None) -> None:
        if session in self._tabs:
            self._tabs[session].on_event(name, params)
        elif name == "Fetch.requestPaused":
            for tab in self._tabs.values():
                if params["frameId"] in tab.frames:
                    tab.on_request(params)
                    return
            # A service worker, a popup, or the browser's own business.
            refusal = {"requestId": params["requestId"], "errorReason": "BlockedByClient"}
            self._devtools.send("Fetch.failRequest", **refusal)

    async def _renderer_pids(self) -> set[int]:
        found = await self._devtools.call("SystemInfo.getProcessInfo")
        return {each["id"] for each in found["processInfo"] if each["type"] == "renderer"}

    async def _watch(self) -> None:
        with contextlib.suppress(CallError):
            while not self.has_gone:
                await asyncio.wait([self._devtools.receiver], timeout=_MEMORY_CHECK)
                if self._tabs:
                    for pid in await self._renderer_pids():
                        self._check_memory(pid)

    def _check_memory(self, pid: int) -> None:
        """The JavaScript heap has a limit of its own, but typed arrays pass it by."""
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            used, tab = process.memory_info().rss, self._pids.get(pid)
            if tab and used > limits.RENDER_MEMORY:
                tab.cut_short(f"it takes more than {limits.RENDER_MEMORY // limits.MIB} MiB")
            if used > 2 * limits.RENDER_MEMORY:
                process.kill()
