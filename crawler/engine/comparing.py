"""Tells whether a page that was fetched again has changed in a way that a reader would notice."""

import asyncio

from msgspec.structs import replace

from crawler.frontier.store import Store
from crawler.health import signs
from crawler.models import Reply, Result
from crawler.parse.comparing import comparing
from crawler.parse.parsed import Document
from crawler.settings.config import Settings
from crawler.workers.pool import Pool
from crawler.workers.tasks import Task, task_for

_AT_ONCE = 4  # earlier versions in memory


class Comparer:
    def __init__(self, store: Store, pool: Pool, settings: Settings) -> None:
        self._store, self._pool, self._options = store, pool, settings.extract_options
        self._room = asyncio.Semaphore(_AT_ONCE)

    async def compare(self, result: Result, reply: Reply) -> None:
        """Sets the result's `is_same`, unless the bytes are to decide, and what a change says."""
        if not result.request.digest:
            return
        await self._compare_content(result, reply)
        record = result.record
        is_same = (
            record.digest == result.request.digest if result.is_same is None else result.is_same
        )
        if record.has_body and not (is_same or result.is_replayed):
            shown = replace(reply, body=result.html[1]) if result.html else reply
            sign = signs.sign_of(shown, None)
            result.says = None if sign.text is None else sign.title << 32 | sign.text

    async def _compare_content(self, result: Result, reply: Reply) -> None:
        record, earlier = result.record, result.request.digest
        may_differ = earlier and (earlier != record.digest or record.rendered)
        if not (may_differ and record.has_body and reply.body) or result.is_replayed:
            return
        if not comparing.has_lines(record.content_type, self._options):
            return
        content_type, body = result.html or (reply.headers.get("content-type"), reply.body)
        document = Document(record.url, record.content_type, content_type, body, self._options)
        if new := result.link_info.content_digest or await self._digest(Task(document)):
            old = await self._earlier_digest(result.request.id)
            if comparing.are_comparable(old, new):
                result.is_same = old == new

    async def _earlier_digest(self, row_id: int) -> str | None:
        """By today's rules, so that an upgrade changes nothing."""
        frontier = self._store.frontier
        page = await self._store.page_of(row_id)
        if page is None:
            return None
        if not comparing.has_lines(page.record.content_type, self._options):
            return None
        async with self._room:
            if stored := await asyncio.to_thread(frontier.files.document_of, page):
                return await self._digest(task_for(page, *stored, self._options))
            return page.link_info.content_digest

    async def _digest(self, task: Task) -> str | None:
        task.compared = "digest"
        return (await self._pool.submit(task)).parsed.link_info.content_digest
