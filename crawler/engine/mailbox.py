"""What passes between a running crawl and the user's program. It outlasts a lost connection."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable

from crawler import limits
from crawler.page import Page
from crawler.seeds import Seed

_MOST_PAGES = 16
_MOST_BYTES = 32 * limits.MIB


class Mailbox:
    def __init__(self) -> None:
        self.added: deque[Seed] = deque()  # any thread may append; removed once they are saved
        self.delivered: list[str] = []
        self.is_read = False  # someone iterates over the pages
        self.is_stopping = False
        self.on_change: Callable[[], None] = lambda: None
        self._pages: deque[Page] = deque()  # the first may be in the user's hands
        self._bytes = 0
        self._has_mail = asyncio.Event()
        self._is_closed = False

    @property
    def is_full(self) -> bool:
        return len(self._pages) >= _MOST_PAGES or self._bytes >= _MOST_BYTES

    @property
    def is_empty(self) -> bool:
        return not (self._pages or self.added or self.delivered)

    def holds(self, url: str) -> bool:
        return url in self.delivered or any(page.url == url for page in self._pages)

    def put(self, page: Page) -> None:
        self._pages.append(page)
        self._bytes += len(page.body)
        self._has_mail.set()

    def close(self) -> None:
        self._is_closed = True
        self._has_mail.set()

    async def next(self) -> Page | None:
        """None once the run is over."""
        while not (self._pages or self._is_closed):
            self._has_mail.clear()
            await self._has_mail.wait()
        return None if self._is_closed or self.is_stopping else self._pages[0]

    def finish(self, url: str, size: int) -> None:
        """The user's loop has come back for the page after this one."""
        self._pages.popleft()
        self._bytes -= size
        self.delivered.append(url)
        self.on_change()
