"""What passes between the user's program and a run. It outlasts a lost connection."""

import asyncio
import contextlib
from collections import deque

from crawler.archive.crawl_files import CrawlFiles
from crawler.hosts.permit import Permit
from crawler.models import GivenRequest, Reply, Result, StoredPage
from crawler.page import Page


class Control:
    def __init__(self) -> None:
        self.added = deque[GivenRequest]()  # seeds; any thread may append, and a commit removes
        self.commit_needed = asyncio.Event()
        self.output = OutputQueue(self.commit_needed)
        self.is_stopping = False  # any thread may set it, and then has the loop call `notify`
        self.deadline: float | None = None  # on the loop's clock
        self._stop = asyncio.Event()

    def notify(self) -> None:
        self.commit_needed.set()
        if self.is_stopping:
            self._stop.set()
            self.output.close()

    @property
    def is_past_deadline(self) -> bool:
        return self.deadline is not None and asyncio.get_running_loop().time() >= self.deadline

    async def wait_for_stop(self) -> bool:
        """Says whether it is the deadline that has come."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self.deadline):
                if not self.is_stopping:
                    await self._stop.wait()
        return self.is_past_deadline or not self.is_stopping


class OutputQueue:
    """Saved pages on their way to the user's loop."""

    def __init__(self, commit_needed: asyncio.Event) -> None:
        self.is_read = False  # someone iterates over the pages
        self.finished: list[str] = []  # a commit removes them
        self.is_returned = asyncio.Event()  # the user's loop holds no page, or has been left
        self.is_returned.set()
        self._commit_needed = commit_needed
        self._pages: deque[tuple[str, Page, asyncio.Event]] = deque()
        self._has_page = asyncio.Event()
        self._is_closed = False

    @property
    def is_empty(self) -> bool:
        return not self._pages

    def take_over(self, undelivered: list[StoredPage], files: CrawlFiles) -> None:
        """From an earlier run. After a lost connection, some of them are here already."""
        held = {*self.finished, *(url for url, _, _ in self._pages)}
        for stored in undelivered:
            if stored.record.unique_url not in held:
                self._put(stored, _from_archive(stored, files))

    async def deliver(
        self, stored: StoredPage, result: Result, reply: Reply, permit: Permit, files: CrawlFiles
    ) -> None:
        """Returns once the user's loop is done with the page, so a slow loop slows the crawl."""
        record = stored.record
        if reply.has_body_of(record) and stored.rendering is result.rendering:
            page = Page.of(record, reply.headers, reply.body, result.html)
        else:  # an earlier page stands
            if record.digest:
                permit.release_memory()
                await permit.hold_body(record.size or 0)
            page = _from_archive(stored, files, reply)
        await self._put(stored, page).wait()

    async def deliver_judged(self, stored: StoredPage, result: Result, files: CrawlFiles) -> None:
        page = Page.from_archive(
            stored.record, result.document or files.body_of(stored), result.html
        )
        await self._put(stored, page).wait()

    def _put(self, stored: StoredPage, page: Page) -> asyncio.Event:
        done = asyncio.Event()
        if self._is_closed:
            done.set()
        else:
            page.set_items(stored.items)
            self._pages.append((stored.record.unique_url, page, done))
            self._has_page.set()
        return done

    async def next(self) -> Page | None:
        """None once the run is over."""
        while not (self._pages or self._is_closed):
            self._has_page.clear()
            await self._has_page.wait()
        if self._is_closed:
            return None
        self.is_returned.clear()
        return self._pages[0][1]

    def finish(self) -> None:
        """The user's loop has come back for the page after this one."""
        url, _, done = self._pages.popleft()
        done.set()
        self.is_returned.set()
        self.finished.append(url)
        self._commit_needed.set()

    def close(self) -> None:
        """What is still here is delivered by the next run."""
        self._is_closed = True
        self._has_page.set()
        for _, _, done in self._pages:
            done.set()


def _from_archive(stored: StoredPage, files: CrawlFiles, reply: Reply | None = None) -> Page:
    return Page.from_archive(stored.record, files.body_of(stored), files.rendered_of(stored), reply)
