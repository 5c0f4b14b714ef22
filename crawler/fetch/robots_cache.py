"""Each origin's robots.txt: fetched once however many ask, stored, and held within a bound."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from crawler import limits, urls
from crawler.archive import warc
from crawler.frontier.frontier import Commit
from crawler.frontier.store import Store
from crawler.hosts.host import Host, Origin
from crawler.hosts.permit import Permit
from crawler.machine.pace import MachinePace
from crawler.machine.robots import kept_for
from crawler.models import (
    Capture,
    CrawlRequest,
    Fetched,
    Kind,
    Purpose,
    Read,
    Refusal,
    Reply,
    RobotsFile,
)
from crawler.parse import bugs
from crawler.policy.robots_status import Failure, Rules, may_be_block, text_of_reply

Fetch = Callable[[CrawlRequest, Permit], Awaitable[Fetched]]

_MEMORY = 48 * limits.MIB
_LARGE_RULES = 500_000  # bytes; these may be dropped soon, and are slow to parse again


class RobotsCache:
    def __init__(
        self,
        fetch: Fetch,
        permit: Callable[[Purpose], Permit],
        store: Store,
        commit: Commit,
        machine: MachinePace,
    ) -> None:
        self._fetch, self._store, self._commit, self._permit = fetch, store, commit, permit
        self._machine, self._access = machine, store.frontier.admission.access
        self._settings, self._now = store.frontier.admission.settings, store.frontier.db.now
        self._reader = store.frontier.reader
        self._known: OrderedDict[str, Rules | Failure] = OrderedDict()  # last used last
        self._bytes = 0
        self._downloads: dict[str, asyncio.Task[None]] = {}
        self._loading = asyncio.Lock()  # so that many large files are not in memory at once

    async def check(self, host: Host, own: Origin, request: CrawlRequest) -> Refusal | None:
        origin, settings = request.origin, own.settings
        if not settings.robots:
            if settings.sitemaps:
                await self._rules_of(host, origin, request.kind)  # for the sitemaps that it names
            return None
        if request.is_replay and (line := await self._forbade(host, request)):
            return Refusal(request, "robots", line)
        if not own.allowed_until or own.allowed_until.pop(request.url, 0) < self._now():
            known = await self._rules_of(host, origin, request.kind)
            if isinstance(known, Failure):
                return known.refusal_of(request)
            host.set_crawl_delay(own, known.rules.crawl_delay)
            if known.size > _LARGE_RULES:
                known.allow_ahead(own.upcoming, own.allowed_until)
            if line := known.rules.forbids(urls.target_of(request.url)):
                return Refusal(request, "robots", line)
        return None

    def is_downloading(self, host: Host) -> bool:
        return any(self._settings.host_key(f"{origin}/") == host.name for origin in self._downloads)

    def cancel_downloads(self) -> list[asyncio.Task[None]]:
        downloads = list(self._downloads.values())
        for download in downloads:
            download.cancel()
        return downloads

    async def _forbade(self, host: Host, request: CrawlRequest) -> str | None:
        """By stored rules of any age, so that a replay does not ask only to be refused again."""
        known = self._known.get(request.origin) or await self._load(host, request.origin)
        target = urls.target_of(request.url)
        return known.rules.forbids(target) if isinstance(known, Rules) else None

    async def _rules_of(self, host: Host, origin: str, kind: Kind) -> Rules | Failure:
        while True:
            known = self._known.get(origin)
            if known is None and origin not in self._downloads:
                known = await self._load(host, origin)
            if known and known.is_fresh(self._now(), host.pace.last_start):
                self._known.move_to_end(origin)
                return known
            if origin not in self._downloads:
                self._start_download(host, origin, kind, had_file=bool(known and known.had_file))
            del known
            await asyncio.shield(self._downloads[origin])  # it outlives a visit that is cancelled

    async def _load(self, host: Host, origin: str) -> Rules | Failure | None:
        file: RobotsFile | bool | None = await self._store.small_robots_file(origin)
        if file is True:
            async with self._loading:
                file = await self._store.call_quick(self._reader.robots_file, origin)
        if isinstance(file, RobotsFile) and origin not in self._known:
            if file.fetched_at > self._now():  # the clock was ahead, so it may be of any age
                file.fetched_at = 0
            self._learn(host, file)
        return self._known.get(origin)

    def _start_download(self, host: Host, origin: str, kind: Kind, *, had_file: bool) -> None:
        def forget(download: asyncio.Task[None]) -> None:
            del self._downloads[origin]
            if not download.cancelled():
                download.exception()  # those who wait get it, and there may be none

        self._downloads[origin] = asyncio.create_task(self._obtain(host, origin, kind, had_file))
        self._downloads[origin].add_done_callback(forget)

    async def _obtain(self, host: Host, origin: str, kind: Kind, had_file: bool) -> None:
        """A `get` shares the file with other processes, unless it is fetched with credentials."""
        if not self._machine.is_get or self._access.has_credentials(origin):
            await self._download(host, origin, kind, had_file)
            return
        async with kept_for(origin, self._settings.user_agent, self._settings.timeout) as kept:
            if (text := kept.read()) is not None:
                self._learn(host, file := RobotsFile(origin, text, self._now()))
                await self._commit(file)
            elif (text := await self._download(host, origin, kind, had_file)) is not None:
                kept.write(text)

    async def _download(self, host: Host, origin: str, kind: Kind, had_file: bool) -> str | None:
        with self._permit(Purpose.ROBOTS) as permit:
            reply, records = await self._fetch_with_redirects(f"{origin}/robots.txt", kind, permit)
            try:
                text = text_of_reply(reply)
            except Exception as error:
                text = None
                bugs.report(error, reply, "the handling", reply.url)
            if text is None:
                self._remember(origin, Failure.of(reply, had_file, self._now()))
                return None
            if had_file and may_be_block(reply, text):  # which must not lift the site's rules
                earlier = await self._store.call_quick(self._reader.robots_file, origin)
                text = earlier.text if earlier else text
            file = RobotsFile(origin, text, self._now(), warc=records)
            self._learn(host, file, is_fetched=True)
            await self._commit(file)
            final = urls.origin_of(reply.url)
            if final != origin and reply.url == f"{final}/robots.txt" and not reply.redirect:
                await self._commit(replace(file, origin=final, warc=b""))  # theirs too
            return text

    def _learn(self, host: Host, file: RobotsFile, *, is_fetched: bool = False) -> None:
        known = Rules.of(file, self._settings.user_agent)
        self._remember(file.origin, known)
        host.set_crawl_delay(host.origin(file.origin), known.rules.crawl_delay)
        self._machine.note_crawl_delay(file.origin, known.rules.crawl_delay, is_fetched=is_fetched)
        file.sitemaps = known.rules.sitemaps

    async def _fetch_with_redirects(
        self, url: str, kind: Kind, permit: Permit
    ) -> tuple[Reply, bytes]:
        """Each hop waits at the host that it goes to. Also returns the WARC records of all."""
        records = b""
        for _ in range(limits.ROBOTS_REDIRECTS + 1):
            permit.release_memory()
            request = self._settings.request(url, Purpose.ROBOTS, kind, Read.ANY_TYPE)
            fetched = await self._fetch(request, permit)
            if not isinstance(fetched, Reply):  # its host was set aside
                return Reply(url, self._now(), status=503, detail=fetched.detail), b""
            reply = fetched
            if self._settings.archive and reply.response_head and not reply.error:
                records += warc.records(Capture.of(reply), reply.body or b"")
            if not reply.redirect:
                break
            url = reply.redirect
        return reply, records

    def _remember(self, origin: str, known: Rules | Failure) -> None:
        if earlier := self._known.pop(origin, None):
            self._bytes -= earlier.size
        self._known[origin] = known
        self._bytes += known.size
        while self._bytes > _MEMORY:
            self._bytes -= self._known.popitem(last=False)[1].size
