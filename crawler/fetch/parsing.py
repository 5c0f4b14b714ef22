"""From a reply to its line. The body is parsed and compressed in a worker process."""

import asyncio
from typing import Any

from msgspec.structs import replace

from crawler import urls
from crawler.archive import warc
from crawler.errors import CrawlError
from crawler.fetch.visited import Visited
from crawler.hosts.permit import Permit
from crawler.models import (
    Capture,
    CrawlRequest,
    ExtractOptions,
    QueuedRequest,
    Record,
    Rendering,
    Reply,
    Result,
)
from crawler.parse import bugs, records
from crawler.parse.parsed import Document, Joined, Parsed
from crawler.policy import retry, robots, unsafe
from crawler.policy.access import Access
from crawler.settings.config import Settings
from crawler.workers.pool import Pool
from crawler.workers.tasks import Join, Task, TaskResult

_USUAL_RESULT = 256 * 1024  # beside three times the body; a larger one must wait for room
_BYTES_PER_LINK = 400  # by the time it is saved


class Parsing:
    def __init__(self, settings: Settings, pool: Pool, access: Access) -> None:
        self._options, self._pool, self._access = settings.extract_options, pool, access
        self._archives = settings.archive and settings.out is not None
        self._settings = settings
        self._has_clicks = settings.click or any(
            "click" in each for each in settings.hosts.values()
        )
        self._agent = robots.agent_token(settings.user_agent)

    async def parse(self, request: QueuedRequest, reply: Reply, permit: Permit) -> Result:
        result = records.begin(request, reply, self._options)
        result.has_failed = retry.has_failed(reply)
        result.is_final = result.has_failed and not retry.may_repeat(request.method, reply)
        if self._archives and reply.status and not reply.is_stored:
            result.capture = Capture.of(reply)
        elif request.digest and reply.body:  # it may have to wait, as a possible loss
            result.document = reply.headers.get("content-type"), reply.body
        try:
            parsed = await self._parse_body(result, reply, permit)
            records.fill(result, reply, parsed, self._options, self._agent)
        except (CrawlError, OSError):
            raise  # a worker cannot start
        except Exception as error:
            bugs.report(error, result.record, "the handling", reply.url)
        result.link_info.sign = result.request.sign if reply.is_stored else reply.sign
        result.link_info.is_alike = reply.is_alike and not result.rendering
        permit.resize(_size_of(result, reply))
        return result

    async def record_of(
        self,
        page: Result,
        request: CrawlRequest,
        reply: Reply,
        meta: dict[str, Any],
        permit: Permit,
    ) -> Record:
        """For a request of a page's own, which gets no line."""
        as_queued = replace(
            page.request, url=request.url, method=request.method, body=request.body, meta=meta,
            read=request.read, depth=page.request.depth + 1, referrer=page.record.url,
        )  # fmt: skip
        result = records.begin(as_queued, reply, self._options)
        if reply.body is not None:
            parsed = await self._parse_body(result, reply, permit)
            records.fill(result, reply, parsed, self._options, self._agent)
        return result.record

    async def parse_version(
        self, visited: Visited, content_type: str | None, html: bytes
    ) -> Parsed:
        """A page that was given to the browser, as it was served or as it was shown."""
        reply = visited.reply
        document = Document(
            reply.url, reply.media_type, content_type, html, self._options, True, self._agent, True
        )
        return (await self._submit(document, None, visited.permit)).parsed

    async def record_of_state(self, visited: Visited, content_type: str, html: bytes) -> Record:
        """The line that a page would have for what it shows now."""
        copy = Result(visited.result.request, replace(visited.result.record, rendered=True))
        parsed = await self.parse_version(visited, content_type, html)
        records.fill(copy, visited.reply, parsed, self._options, self._agent)
        return copy.record

    async def join_states(self, reply: Reply, earlier: str, later: str) -> Joined | None:
        """None if that passes a worker's limits."""
        done = await self._compare(
            reply, "states", "text/html", earlier.encode(errors="replace"), later
        )
        return None if done.parsed.error else Joined(done.copy, done.has_added)

    async def with_served_rows(self, reply: Reply, shown: str) -> str | None:
        """None if it has them all."""
        served = reply.headers.get("content-type"), reply.body or b""
        done = await self._compare(reply, "served rows", *served, shown)
        return done.copy.decode() if done.copy else None

    async def _compare(
        self, reply: Reply, join: Join, content_type: str | None, earlier: bytes, later: str
    ) -> TaskResult:
        document = Document(reply.url, reply.media_type, content_type, earlier, ExtractOptions())
        return await self._pool.submit(Task(document, join=(join, later.encode(errors="replace"))))

    async def refill(self, visited: Visited, parsed: Parsed) -> None:
        """Make a line anew after its rendering, with the result's `html` if it has that."""
        result, reply = visited.result, visited.reply
        sign = result.link_info.sign
        records.fill(result, reply, parsed, self._options, self._agent)
        result.link_info.sign = sign
        result.rendering = Rendering(parsed.shell, text_length=parsed.text_length)
        size = _size_of(result, reply)
        if result.html:
            if self._archives:
                arguments = reply.url, *result.html
                result.html_warc = await asyncio.to_thread(warc.rendered_record, *arguments)
            size += len(result.html[1]) + len(result.html_warc)
        visited.permit.resize(size)

    async def _parse_body(self, result: Result, reply: Reply, permit: Permit) -> Parsed:
        if reply.body is None or reply.status == 304:
            if result.capture:
                result.warc = warc.records(result.capture, b"")
            return Parsed()
        document = Document(
            reply.url, reply.media_type, reply.headers.get("content-type"), reply.body,
            self._options, result.record.ok, self._agent,
        )  # fmt: skip
        done = await self._submit(document, result.capture, permit)
        result.record.digest, result.warc = done.digest, done.warc
        return done.parsed

    async def _submit(
        self, document: Document, capture: Capture | None, permit: Permit
    ) -> TaskResult:
        document.wants_labels = self._access.has_any_credentials
        if self._has_clicks:
            document.click = self._settings.at(urls.origin_of(document.url)).click
        most = _USUAL_RESULT + 3 * len(document.body)
        done = await self._pool.submit(Task(document, capture, result_limit=most))
        if done.is_oversized:
            await permit.hold_large_result()
            done = await self._pool.submit(Task(document, capture))
        done.parsed.link_info.unsafe = unsafe.by_their_labels(done.parsed.labels)
        return done


def _size_of(result: Result, reply: Reply) -> int:
    links = len(result.record.links) + len(result.link_info.assets)
    return len(reply.body or b"") + len(result.warc) + _BYTES_PER_LINK * links
