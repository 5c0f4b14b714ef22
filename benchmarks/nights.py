"""Nightly refreshes, with and without max_age"""

import argparse
import asyncio
import contextlib
import datetime
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.measure import MANNERLY, Usage, measure, scratch, table

EDITED_A_DAY = 0.002
MAX_AGE = ("--max-age", "30d")


class Site:
    """A front page, an index for each `per_index` pages, the pages, and perhaps a sitemap."""

    def __init__(self, pages: int, sitemap: str, per_index: int = 50) -> None:
        self.pages, self.sitemap, self.per_index = pages, sitemap, per_index
        self.night = self.requests = self.port = 0
        self.first_request = 0.0
        self.edited: dict[int, int] = {}  # the night of each page's last edit
        self.unseen: dict[int, int] = {}
        self.waits: list[int] = []
        self._chance = random.Random(0)

    def next_day(self) -> None:
        self.night += 1
        for number in self._chance.sample(range(self.pages), round(EDITED_A_DAY * self.pages) or 1):
            self.edited[number] = self.night
            self.unseen.setdefault(number, self.night)

    def answer(self, path: str) -> str | None:
        self.requests += 1
        self.first_request = self.first_request or time.monotonic()
        kind, _, number = path[1:].partition("/")
        if path == "/":
            return _links(f"/index/{n}" for n in range(0, self.pages, self.per_index))
        if kind == "index":
            return _links(f"/page/{int(number) + n}" for n in range(self.per_index))
        if kind == "page":
            if (since := self.unseen.pop(int(number), None)) is not None:
                self.waits.append(self.night - since)
            return f"<title>Page {number}</title><p>Edition {self.edited.get(int(number), 0)}"
        if kind == "sitemap.xml" and self.sitemap != "none":
            entries = (
                f"<url><loc>/page/{n}</loc><lastmod>{self._date_of(n)}</lastmod></url>"
                for n in range(self.pages)
            )
            return f"<urlset>{''.join(entries)}</urlset>"
        return None

    def refresh(self, folder: Path, *flags: object, memory: bool = False) -> Usage:
        self.requests, self.first_request = 0, 0.0
        clock = ["faketime", "--exclude-monotonic", "-f", f"+{self.night}d"]
        limits = ["--delay", 0, "--per-host", 8, "--max-pages-per-host", 2 * self.pages]
        seed = f"http://127.0.0.1:{self.port}/"
        command = [*clock, *MANNERLY, seed, "--out", "out", "--sitemaps", "--refresh", *limits]
        return measure([*command, *flags], folder, memory=memory)

    def _date_of(self, number: int) -> datetime.date:
        night = self.edited.get(number, -100) if self.sitemap == "honest" else self.night
        return datetime.date.today() + datetime.timedelta(night)


def _links(paths: Iterator[str]) -> str:
    return "<title>Index</title>" + "".join(f'<a href="{path}">{path}</a>' for path in paths)


@contextlib.contextmanager
def serving(site: Site) -> Iterator[Site]:
    class Server(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            self.transport = transport

        def data_received(self, request: bytes) -> None:
            body = site.answer(request.split(b" ", 2)[1].decode()) or ""
            head = f"HTTP/1.1 {200 if body else 404} X\r\nContent-Length: {len(body)}\r\n"
            self.transport.write(f"{head}Content-Type: text/html\r\n\r\n{body}".encode())

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(Server, "127.0.0.1"))
    site.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield site
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()


def many_nights(pages: int, nights: int, sitemap: str, flags: tuple[str, ...]) -> list[object]:
    with serving(Site(pages, sitemap)) as site, scratch() as folder:
        site.refresh(folder, *flags)
        requests = []
        for _ in range(nights):
            site.next_day()
            site.refresh(folder, *flags)
            requests.append(site.requests)
    waits = site.waits + [nights + 1 - night for night in site.unseen.values()]
    name = " ".join(["--refresh", *flags])
    return [name, sitemap, f"{fmean(requests):,.0f}", f"{max(requests):,}", f"{fmean(waits):.1f}"]


def many_pages(pages: int) -> list[object]:
    with serving(Site(pages, "none", per_index=1000)) as site, scratch() as folder:
        site.refresh(folder, *MAX_AGE)
        site.next_day()
        began = time.monotonic()
        usage = site.refresh(folder, *MAX_AGE, memory=True)
    first = f"{site.first_request - began:.1f} s"
    return [f"{pages:,}", first, f"{site.requests:,}", f"{usage.megabytes:.0f}"]


def run(options: argparse.Namespace) -> None:
    pages, nights = (100, 1) if options.small else (2000, 60)
    kinds = [("honest", ()), ("honest", MAX_AGE), ("says all is new", MAX_AGE), ("none", MAX_AGE)]
    header = [
        "command",
        "sitemap",
        "requests a night",
        "busiest night",
        "nights that an edit waits",
    ]
    table(header, [many_nights(pages, nights, *kind) for kind in kinds])
    print()
    sizes = [1000] if options.small else [100_000, 1_000_000]
    table(["pages", "first request", "requests", "peak MB"], list(map(many_pages, sizes)))
