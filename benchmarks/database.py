"""Workers that share a database

120 hosts, whose pages each have six new links. Half of those lead to other hosts.
"""

import argparse
import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.endless import endless
from benchmarks.measure import MANNERLY, launch, scratch, table
from crawler import StoredCrawl
from crawler.cluster.postgres import Postgres
from tests.postgres import Cable, Server, find_programs

HOSTS, PAGES = 120, 20_000
ROUND_TRIPS = (0, 0.005, 0.02)

_SESSIONS = """SELECT count(*), count(*) FILTER (WHERE wait_event_type = 'Lock')
    FROM pg_stat_activity WHERE application_name LIKE 'mannerly%%:%%'"""


@dataclass
class Figures:
    rate: float  # pages a second
    cpu: float  # of the server, in seconds a page
    waiting: float  # the share of the workers' time in which they wait for a lock
    page_bytes: int
    url_bytes: int


def processor_seconds(db: Postgres) -> float:
    """Of the server and all its processes, past and present."""
    backend = db.rows("SELECT pg_backend_pid()")[0][0]
    server = _stat(backend)[1]
    children = Path(f"/proc/{server}/task/{server}/children").read_text().split()
    ticks = 0
    for pid in (server, *children):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, _stat(pid)[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _stat(pid: object) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def with_workers(count: int, pages: int, round_trip: float = 0) -> Figures:
    with (
        contextlib.closing(Server(find_programs())) as server,
        contextlib.closing(Postgres(server.url, "bench", create=True)) as db,
        endless(6, hosts=HOSTS) as web,
        contextlib.closing(Cable(server.port, round_trip)) as cable,
        scratch() as folder,
    ):
        (folder / "seed.txt").write_text(web.seeds(HOSTS))
        flags = "--name", "bench", "--delay", 0, "--max-pages", pages, "--concurrency", 64
        command = [*MANNERLY, "seed.txt", "--database", cable.reroute(server.url), *flags]
        used_before = processor_seconds(db)
        workers = [launch([*command, "--out", number], folder) for number in range(count)]
        sessions = waiting = 0
        while any(worker.poll() is None for worker in workers):
            ((sessions_now, waiting_now),) = db.rows(_SESSIONS)
            sessions, waiting = sessions + sessions_now, waiting + waiting_now
            time.sleep(0.1)
        seconds = web.last_request.value - web.first_request.value
        used = processor_seconds(db) - used_before
        with StoredCrawl(server.url, "bench") as stored:
            if stored.status().pages != pages or any(worker.returncode for worker in workers):
                raise SystemExit("the workers did not finish the crawl")
        size = "SELECT pg_total_relation_size(?::regclass) / count(*) FROM {}"
        sizes = [db.rows(size.format(name), name)[0][0] for name in ("pages", "requests")]
    return Figures(pages / seconds, used / pages, waiting / sessions, *sizes)


def run(options: argparse.Namespace) -> None:
    if not find_programs():
        raise SystemExit("Needs the package postgresql.")
    pages, counts = (300, [2]) if options.small else (PAGES, [1, 4])
    round_trips = ROUND_TRIPS[:1] if options.small else ROUND_TRIPS
    found = {(n, delay): with_workers(n, pages, delay) for delay in round_trips for n in counts}
    table(
        ["round trip added", *(f"pages a second with {n}" for n in counts)],
        [
            [f"{1000 * delay:g} ms", *(f"{found[n, delay].rate:,.0f}" for n in counts)]
            for delay in round_trips
        ],
    )
    print()
    near = {n: found[n, 0] for n in counts}
    if not options.small:
        near[16] = with_workers(16, pages)
    table(
        ["workers", "server CPU, ms a page", "waiting for locks", "bytes a page", "bytes a URL"],
        [
            [n, f"{1000 * each.cpu:.2f}", f"{each.waiting:.1%}", each.page_bytes, each.url_bytes]
            for n, each in near.items()
        ],
    )
