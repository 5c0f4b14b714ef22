"""Tells whether a page that was fetched again has changed in a way that a reader would notice."""

import asyncio

from msgspec.structs import replace

from crawler.frontier.store import Store
from crawler.health import signs
from crawler.models import Edit, ExtractOptions, Reply, Result, StoredPage
from crawler.parse.comparing import comparing
from crawler.parse.parsed import Document, Place, unpack_anchors
from crawler.settings.config import Settings
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

_AT_ONCE = 4  # earlier versions in memory


class Comparer:
    def __init__(self, store: Store, pool: Pool, settings: Settings) -> None:
        self._store, self._pool, self._options = store, pool, settings.extract_options
        self._room = asyncio.Semaphore(_AT_ONCE)

    async def compare(self, result: Result, reply: Reply) -> None:
        """Sets the result's `is_same`, unless the bytes are to decide, and its `edit`."""
        record, earlier = result.record, result.request.digest
        may_differ = earlier and (earlier != record.digest or record.rendered)
        if not (may_differ and record.has_body) or result.is_replayed:
            return
        page = await self._store.page_of(result.request.id)
        if page is None:
            return
        said, lengths = str(earlier), (page.record.size or 0, record.size or 0)
        if new := await self._new_digest(result, reply):
            old = await self._earlier_digest(page)
            if old and comparing.are_comparable(old, new):
                result.is_same = old == new
                said, lengths = old, (comparing.length_in(old), comparing.length_in(new))
        if not result.is_same:
            sign = signs.sign_of(
                replace(reply, body=result.html[1]) if result.html else reply, None
            )
            result.edit = Edit(sign.title << 32 | (sign.text or 0), said, *lengths)
        elif await self._has_other_anchors(page, result, reply):
            result.link_info.anchors_changed_in = self._store.frontier.run

    async def _new_digest(self, result: Result, reply: Reply) -> str | None:
        if not (reply.body and comparing.has_lines(result.record.content_type, self._options)):
            return None
        task = _task_of(result, reply, self._options)
        return result.link_info.content_digest or await self._digest(task)

    async def _earlier_digest(self, page: StoredPage) -> str | None:
        """By today's rules, so that an upgrade changes nothing."""
        if not comparing.has_lines(page.record.content_type, self._options):
            return None
        async with self._room:
            if stored := await asyncio.to_thread(self._store.frontier.files.document_of, page):
                return await self._digest(task_for(page, *stored, self._options))
            return page.link_info.content_digest

    async def _digest(self, task: Task) -> str | None:
        task.compared = "digest"
        return (await self._pool.submit(task)).parsed.link_info.content_digest

    async def _has_other_anchors(self, page: StoredPage, result: Result, reply: Reply) -> bool:
        """Of its sections. That makes no version, but the URLs of its chunks have changed."""
        if not (page.location and page.anchors and result.anchors):
            return False
        if unpack_anchors(page.anchors).names == unpack_anchors(result.anchors).names:
            return False
        options = replace(self._options, fields=("markdown",))
        async with self._room:
            stored = await asyncio.to_thread(self._store.frontier.files.document_of, page)
            earlier = await self._places(task_for(page, *stored, options)) if stored else None
        return earlier != await self._places(_task_of(result, reply, options))

    async def _places(self, task: Task) -> list[Place]:
        task.document.wants_places = task.only_fields = True
        return list((await self._pool.submit(task)).parsed.places.values())


def _task_of(result: Result, reply: Reply, options: ExtractOptions) -> Task:
    record = result.record
    content_type, body = result.html or (reply.headers.get("content-type"), reply.body or b"")
    return Task(Document(record.url, record.content_type, content_type, body, options))
