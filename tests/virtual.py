"""A web in virtual time: the real engine and frontier, with no sockets and no other processes."""

import asyncio
from dataclasses import dataclass

from crawler import Crawler
from crawler.frontier.sqlite import Sqlite
from crawler.frontier.store import Store
from crawler.http.dns import Answer
from crawler.http.fetcher import Fetcher
from crawler.http.request import NotYet
from crawler.models import Reply as Received
from crawler.render.chromium.programs import NoBrowserError
from crawler.render.lazy_browser import LazyBrowser
from crawler.workers import worker
from crawler.workers.pool import Pool
from tests.web import Hit, Reply, Site

EPOCH = 1_700_000_000


def now():
    return asyncio.get_running_loop().time()


@dataclass
class NoReply:
    error: str = "connect"
    latency: float = 0


class VirtualSite(Site):
    def __init__(self, host, routes, address, lookup):
        self.host, self.routes, self.address, self.lookup = host, routes, address, lookup
        self.origin, self.hits = f"http://{host}", []

    @property
    def times(self):
        """Of the requests, robots.txt included."""
        return [round(hit.start, 3) for hit in self.hits]


class VirtualWeb:
    def __init__(self, monkeypatch):
        self.sites = {}

        async def call(store, step, *arguments):
            await asyncio.sleep(0)
            return step(*arguments)

        async def submit(pool, task):
            return worker.perform(task)

        async def to_thread(function, *arguments):
            return function(*arguments)

        async def no_browser(browser):
            raise NoBrowserError("a real browser cannot keep up with virtual time")

        monkeypatch.setattr(LazyBrowser, "get", no_browser)
        monkeypatch.setattr(Fetcher, "look_up", lambda _, origin: self._look_up(origin))
        monkeypatch.setattr(Fetcher, "send", lambda _, *arguments: self._send(*arguments))
        monkeypatch.setattr(Pool, "warm_up", lambda pool: None)
        monkeypatch.setattr(Pool, "submit", submit)
        monkeypatch.setattr(worker, "_limited", lambda task: memoryview(b""))  # no rlimit here
        # So nothing may depend on polling, and a day passes quickly.
        for module in ("hosts.active", "engine.loop"):
            monkeypatch.setattr(f"crawler.{module}._POLL", 1000)
        monkeypatch.setattr(Store, "call", call)
        monkeypatch.setattr(asyncio, "to_thread", to_thread)
        monkeypatch.setattr(Sqlite, "now", lambda db: EPOCH + now())
        monkeypatch.setattr("crawler.machine.pace.now", lambda: EPOCH + now())

    def site(self, routes, *, address=None, lookup=0):
        number = len(self.sites)
        site = VirtualSite(f"site{number}.test", routes, address or f"127.0.1.{number}", lookup)
        self.sites[site.origin] = site
        return site

    async def crawl(self, *seeds, **settings):
        urls = [seed if isinstance(seed, str) else seed.url() for seed in seeds]
        return await Crawler(urls, **settings).arun()

    async def _look_up(self, origin):
        site = self.sites[origin]
        await asyncio.sleep(site.lookup)
        site.lookup = 0
        return Answer([(2, site.address)], "", 0)

    async def _send(self, request, answer, may_send, on_sent):
        if not may_send():
            raise NotYet
        site = self.sites["/".join(request.url.split("/")[:3])]
        hit = Hit(request.url.removeprefix(site.origin), {}, now())
        site.hits.append(hit)
        on_sent()
        reply = site._answer(hit)
        await asyncio.sleep(reply.latency)
        hit.end = now()
        received = Received(request.url, EPOCH + hit.start, reply.latency)
        if not isinstance(reply, Reply):
            received.error, received.detail = reply.error, "no reply came"
            return received
        received.status, received.media_type = reply.status, reply.type
        received.response_head = reply.encode().partition(b"\r\n\r\n")[0]
        received.head_after = reply.latency
        received.headers = {name.lower(): str(value) for name, value in reply.headers.items()}
        if location := received.headers.get("location"):
            received.redirect = location if "://" in location else site.url(location)
        elif request.types:
            received.body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        return received
