"""One running browser: opens tabs, hands each its events, and watches their memory."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

import psutil

from crawler import limits
from crawler.render.chromium.devtools import CallError, DevTools, Message
from crawler.render.chromium.process import Process
from crawler.render.chromium.programs import NoBrowserError, NoSandboxError, find
from crawler.render.chromium.request import BrowserRequest
from crawler.render.chromium.tab import Tab
from crawler.settings.config import Settings

_START_SECONDS = 60
_MEMORY_CHECK = 0.2  # seconds
_LONGEST_MESSAGE = 200 * limits.MIB


class Browser:
    def __init__(
        self, process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process = process
        self._devtools = DevTools(reader, writer, self._on_event)
        self._tabs: dict[str, Tab] = {}  # by session
        self._busy: list[Tab] = []
        self._idle: list[Tab] = []  # the oldest first
        self._renderers: set[psutil.Process] = set()
        self._opening = asyncio.Lock()
        self._watcher = asyncio.create_task(self._watch())

    @classmethod
    async def start(cls, settings: Settings) -> Browser:
        errors = []
        for program in find(settings.browser):
            try:
                return await cls._start(program, settings)
            except NoBrowserError as error:
                errors.append(error)
        raise next((each for each in errors if isinstance(each, NoSandboxError)), errors[0])

    @classmethod
    async def _start(cls, program: str, settings: Settings) -> Browser:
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
                browser._close(await browser._open(""))  # a failed sandbox may show only here
            return browser
        except BaseException as error:
            reason = process.why_it_failed()
            await browser.close()
            if isinstance(error, CallError | TimeoutError):
                raise reason from None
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
    async def tab_for(self, origin: str) -> AsyncIterator[Tab]:
        tab = self._take_idle(origin) or await self._open(origin)
        self._busy.append(tab)
        is_kept = False
        try:
            try:
                yield tab
            finally:
                await tab.end_page()
            is_kept = tab.is_reusable and await tab.clear()
        finally:
            self._busy.remove(tab)
            if is_kept:
                self._idle.append(tab)
            else:
                self._close(tab)

    def _take_idle(self, origin: str) -> Tab | None:
        for tab in self._idle:
            if tab.origin == origin and tab.is_reusable:
                self._idle.remove(tab)
                return tab
        if self._idle:  # so that there are never more tabs than were needed at once
            self._close(self._idle.pop(0))
        return None

    async def _open(self, origin: str) -> Tab:
        async with self._opening, asyncio.timeout(_START_SECONDS):
            earlier = await self._find_renderers()
            tab = await Tab.open(self._devtools, origin)
            self._tabs[tab.session] = tab
            # The protocol does not say which process a tab has, but no other is new.
            tab.renderers = await self._find_renderers() - earlier
        return tab

    def _close(self, tab: Tab) -> None:
        del self._tabs[tab.session]
        tab.close()

    def _on_event(self, name: str, params: Message, session: str | None) -> None:
        if session in self._tabs:
            self._tabs[session].on_event(name, params)
        elif name == "Fetch.requestPaused":
            asked = BrowserRequest(self._devtools, params)
            if not any(tab.takes(asked) for tab in self._busy):
                asked.fail()  # a service worker's, a popup's, or the browser's own

    async def _find_renderers(self) -> set[psutil.Process]:
        self._renderers = await asyncio.to_thread(self._process.renderers)
        return self._renderers

    async def _watch(self) -> None:
        known: set[int] = set()
        with contextlib.suppress(CallError):
            while not self.has_gone:
                await asyncio.wait([self._devtools.receiver], timeout=_MEMORY_CHECK)
                if not self._busy:
                    continue
                # A search reads all of the machine's processes, so it waits for a change.
                found = await self._devtools.call("SystemInfo.getProcessInfo")
                if (reported := {each["id"] for each in found["processInfo"]}) != known:
                    known = reported
                    await self._find_renderers()
                for process in self._renderers:
                    self._check_memory(process)

    def _check_memory(self, process: psutil.Process) -> None:
        """The JavaScript heap has a limit of its own, but typed arrays pass it by."""
        with contextlib.suppress(psutil.Error):
            used = process.memory_info().rss
            for tab in self._busy:
                if process in tab.renderers and used > limits.RENDER_MEMORY:
                    tab.cut_short(f"it takes more than {limits.RENDER_MEMORY // limits.MIB} MiB")
                    tab.renderers.remove(process)
                    return  # it has until the next check to stop, so that its page can be read
                if process in tab.renderers and used > limits.RENDER_MEMORY / 2:
                    tab.is_reusable = False  # or the next page would have too little
            if used > 2 * limits.RENDER_MEMORY:
                process.kill()
