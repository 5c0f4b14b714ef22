"""Replies that the crawl has already: those of sub-requests, and those of pages in a replay.

They are read from disk each time, so that they take no memory and outlast a restart.
"""

import asyncio
from weakref import WeakValueDictionary

from crawler import urls
from crawler.archive import warc
from crawler.frontier import subreplies
from crawler.frontier.frontier import Commit
from crawler.frontier.store import Store
from crawler.hosts.host import Host
from crawler.hosts.permit import Permit
from crawler.models import (
    REDIRECT_STATUSES,
    Capture,
    Fetched,
    Kind,
    Location,
    QueuedRequest,
    Reply,
    SubReply,
    request_key,
)
from crawler.parse import sniff
from crawler.policy import retry
from crawler.settings.config import Settings

Stored = list[Location | bytes]  # where a reply may be read, the best first

_READERS = 2
_MOST_FAILURES = 10_000


class StoredReplies:
    def __init__(self, store: Store, commit: Commit, settings: Settings) -> None:
        self._store, self._commit, self._frontier = store, commit, store.frontier
        self._archives = settings.archive and settings.out is not None
        self._reading = asyncio.Semaphore(_READERS)  # a body is in memory before it has room
        self.failed: dict[str, None] = {}  # the keys of the latest sub-requests that have
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def reply_for(self, host: Host, request: QueuedRequest, permit: Permit) -> Reply | None:
        """For a URL of the frontier. A route or an asset may have been fetched for another page."""
        page = await self._store.page_of(request.id) if request.is_replay else None
        own = page.location if page and page.record.digest else None
        shared = Stored()
        if (request.kind is Kind.ASSET or urls.is_route(request.url)) and request.is_plain:
            key = request_key(urls.without_route(request.url))
            shared = await self.find(key, any_age=request.is_replay)
        if not (own or shared):
            return None
        await permit.take_line(host)
        reply = await self.read_at(own, page.record.url, permit) if page and own else None
        if reply and reply.body is not None:
            if error := retry.error_of(reply.status or 0):  # a handler has asked for such pages
                reply.error, reply.detail = error, f"HTTP {reply.status}"
        else:
            permit.release_memory()
            reply = await self.read(shared, request.url, permit)
        if reply:
            host.visits.start(host.visits.by_id[request.id])
        return reply

    async def find(self, key: str, *, any_age: bool) -> Stored:
        return await self._store.call_quick(subreplies.find, self._frontier.reader, key, any_age)

    async def find_asset(self, url: str) -> Stored:
        return await self._store.call_quick(subreplies.find_asset, self._frontier.reader, url)

    async def read(self, found: Stored, url: str, permit: Permit) -> Reply | None:
        """The first that is whole and no failure."""
        for place in found:
            if reply := await self.read_at(place, url, permit):
                is_whole = reply.body is not None or reply.redirect is not None
                if is_whole and not retry.error_of(reply.status or 0):
                    return reply
                permit.release_memory()
        return None

    async def read_at(self, place: Location | bytes, url: str, permit: Permit) -> Reply | None:
        """None if it is damaged, or in another worker's folder."""
        async with self._reading:
            if reply := await asyncio.to_thread(self._read, place, url):
                await permit.hold_body(len(reply.body or b""))
            return reply

    async def save(self, key: str, reply: Reply, *, is_shared: bool) -> Location | None:
        """With the archive off, a reply that other pages may need is kept in the database."""
        if not (self._archives or is_shared):
            return None
        records = await asyncio.to_thread(warc.records, Capture.of(reply), reply.body or b"")
        item = SubReply(key, records, is_archived=self._archives)
        await self._commit(item)
        return item.location

    def note_outcome(self, key: str, fetched: Fetched) -> None:
        self.failed.pop(key, None)
        if isinstance(fetched, Reply) and retry.has_failed(fetched):
            self.failed[key] = None
            if len(self.failed) > _MOST_FAILURES:
                del self.failed[next(iter(self.failed))]

    def lock_for(self, key: str) -> asyncio.Lock:
        """So that pages that need a bundle at the same time fetch it once."""
        return self._locks.setdefault(key, asyncio.Lock())

    def _read(self, place: Location | bytes, url: str) -> Reply | None:
        if isinstance(place, bytes):
            reply = warc.reply_in(place, url)
        else:
            folder = self._frontier.files.folder
            reply = warc.read_reply(folder.path, place, url) if folder else None
        if reply is None:
            return None
        reply.media_type = sniff.declared_type(reply.headers.get("content-type", ""))
        if reply.body is not None:
            start = reply.body[: sniff.SNIFFED_BYTES]
            reply.media_type = sniff.media_type(reply.media_type, start, url)
        if reply.status in REDIRECT_STATUSES and "location" in reply.headers:
            reply.redirect = urls.resolve(reply.headers["location"].partition("\n")[0], url)
        return reply
