"""Many URLs and many hosts"""

import argparse
import resource
import time
from pathlib import Path
from statistics import median

from benchmarks.endless import Endless, endless
from benchmarks.measure import MANNERLY, measure, scratch, table
from crawler import StoredCrawl

HOSTS, LINKS = 100, 1000
CRAWL = [*MANNERLY, "seed.txt", "--out", "out", "--delay", 0]


def seconds_to_first_request(web: Endless, folder: Path, *flags: object) -> float:
    web.first_request.value, began = 0, time.monotonic()
    measure([*CRAWL, *flags], folder)
    return web.first_request.value - began


def many_urls(count: int) -> list[object]:
    pages = count // (LINKS - 1) + 1
    with endless(LINKS) as web, scratch() as folder:
        (folder / "seed.txt").write_text(web.seeds(HOSTS))
        empty = [
            seconds_to_first_request(web, folder, "--fresh", "--max-pages", 1) for _ in range(5)
        ]
        usage = measure([*CRAWL, "--fresh", "--max-pages", pages], folder, memory=True)
        with StoredCrawl(folder / "out") as stored:
            waiting = stored.status().waiting
        again = [
            seconds_to_first_request(web, folder, "--max-pages", pages + n) for n in range(1, 6)
        ]
    start_up = f"{median(again):.2f} s; empty {median(empty):.2f} s"
    return [f"{waiting:,}", f"{usage.megabytes:.0f}", f"{waiting / usage.seconds:,.0f}", start_up]


def many_hosts(count: int) -> list[object]:
    def few_files() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    with endless(1, only_front_links=True) as web, scratch() as folder:
        (folder / "seed.txt").write_text(web.seeds(count))
        began = time.monotonic()
        usage = measure(
            [*MANNERLY, "seed.txt", "--out", "out"], folder, memory=True, preexec_fn=few_files
        )
        with StoredCrawl(folder / "out") as stored:
            if stored.status().statuses != {200: 2 * count}:
                raise SystemExit("not every page was fetched")
        first = web.first_request.value - began
    return [f"{count:,}", f"{usage.megabytes:.0f}", f"{first:.1f} s", f"{usage.seconds:.0f} s"]


def many_seeds(count: int) -> list[object]:
    with endless(1) as web, scratch() as folder:
        fronts = web.seeds(HOSTS).split()
        seeds = (f"{fronts[n % HOSTS]}seed/{n}\n" for n in range(count))
        (folder / "seed.txt").write_text("".join(seeds))
        began = time.monotonic()
        first = seconds_to_first_request(web, folder, "--max-pages", HOSTS)
        return [f"{count:,}", f"{first:.1f} s", f"{time.monotonic() - began:.0f} s"]


def run(options: argparse.Namespace) -> None:
    sizes = [10_000] if options.small else [1_000_000, 10_000_000]
    header = ["URLs waiting", "peak MB", "URLs added a second", "first request on resuming"]
    table(header, list(map(many_urls, sizes)))
    print()
    rows = [many_hosts(200 if options.small else 100_000)]
    table(["hosts", "peak MB", "first request", "whole crawl"], rows)
    print()
    table(["seeds", "first request", "all stored"], [many_seeds(sizes[0])])
