"""All of one user's crawls keep a host's pace together."""

import asyncio
import os
import stat
from itertools import pairwise
from pathlib import Path

import pytest

from crawler import Crawler, aget
from crawler.machine import entries
from crawler.machine.entries import Asker, Entry
from crawler.machine.table import Table
from tests.virtual import EPOCH
from tests.web import Reply, keeps_delay, page, star, text, wait_until

virtual_time = pytest.mark.looptime(start=0)


def cache():
    return Path(os.environ["XDG_CACHE_HOME"], "mannerly")


def gaps_at(site):
    return [round(later - earlier, 3) for earlier, later in pairwise(site.times)]


@virtual_time
@pytest.mark.parametrize("is_usable", [True, False])
@pytest.mark.parametrize(("delay", "robots"), [(2, ""), (1, "User-agent: *\nCrawl-delay: 2")])
async def test_crawls_in_one_process_keep_the_delay_and_waste_no_time(
    virtual, monkeypatch, delay, robots, is_usable
):
    monkeypatch.setattr("crawler.machine.table._in_memory", {})
    if not is_usable:
        monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    site = virtual.site(star(4) | {"/robots.txt": text(robots)})
    await asyncio.gather(*(virtual.crawl(site, delay=delay, sitemaps=False) for _ in range(5)))
    assert len(site.hits) == 25 and min(gaps_at(site)) >= 2 and site.times[-1] < 24 * 2.1
    assert [path for path in site.paths if path != "/"] == ["/1"] * 5 + ["/2"] * 5 + ["/3"] * 5


@virtual_time
@pytest.mark.parametrize("delay", [0, 1])
async def test_a_retry_after_holds_for_the_next_crawl(virtual, delay):
    site = virtual.site({"/busy": Reply(status=429, headers={"Retry-After": 40}), "*": page()})
    await virtual.crawl(site.url("/busy"), delay=0, retries=0, patience=0, max_time=5)
    await virtual.crawl(site, delay=delay)
    assert 40 <= gaps_at(site)[1] < 41


@virtual_time
@pytest.mark.parametrize("delay", [0, 0.5, 3])
@pytest.mark.parametrize("latency", [0, 3.4])
async def test_a_newcomer_keeps_a_crawl_delay_that_it_has_not_read_yet(virtual, delay, latency):
    robots = [
        text("User-agent: *\nCrawl-delay: 3"),
        Reply("User-agent: *\nCrawl-delay: 3", type="text/plain", latency=latency),
    ]
    site = virtual.site(star(30) | {"/robots.txt": robots, "/wanted": page()})
    crawl = asyncio.create_task(virtual.crawl(site, delay=delay))
    await asyncio.sleep(10)
    assert (await aget(site.url("/wanted"), delay=delay, timeout=15)).ok
    await crawl
    assert min(gaps_at(site)) >= 3


@virtual_time
async def test_gets_in_a_queue_wait_no_longer_than_the_timeout(virtual):
    site = virtual.site({"*": page()})
    pages = await asyncio.gather(*(aget(site.url(f"/{n}"), timeout=4) for n in range(10)))
    assert 3 <= sum(each.ok for each in pages) <= 5 and asyncio.get_running_loop().time() < 6


@virtual_time
async def test_a_long_crawl_does_not_starve_a_get(virtual):
    site = virtual.site(star(60) | {"/wanted": page()})
    crawl = asyncio.create_task(virtual.crawl(site, delay=5))
    await asyncio.sleep(31)
    assert (await aget(site.url("/wanted"))).ok and site.times[-1] <= 50
    await crawl
    assert min(gaps_at(site)) >= 1 and len(site.hits) == 63


@virtual_time
@pytest.mark.parametrize("routes", [
    {"/": Reply(status=429, headers={"Retry-After": 100})}, {"/robots.txt": text("User-agent: *\nCrawl-delay: 100")},
])  # fmt: skip
async def test_get_fails_at_once_if_its_wait_would_pass_the_timeout(virtual, routes):
    site = virtual.site(routes)
    for _ in range(2):
        got = await aget(site.url())
        assert got.error == "postponed" and "longer than timeout" in got.detail
    assert asyncio.get_running_loop().time() < 5 and len(site.hits) <= 2


def test_processes_keep_the_delay_and_a_killed_one_blocks_nobody(web, start, run):
    site = web.site(star(200))
    crawls = [start(site.url(), "--delay=0.1", f"--out=out{n}") for n in range(3)]
    wait_until(lambda: site.paths.count("/2") == 3)
    for process in crawls:
        process.kill()
    run("get", site.url("/1"), "--delay=0.1")
    assert keeps_delay(0.1, site)
    assert (
        stat.S_IMODE(cache().stat().st_mode) == 0o700
        and stat.S_IMODE((cache() / "pace").stat().st_mode) == 0o600
    )
    assert not any(
        site.host.encode() in path.read_bytes() for path in cache().rglob("*") if path.is_file()
    )


def test_with_no_delay_nothing_is_written(web):
    Crawler(web.site(star(3)).url(), delay=0).run()
    assert not cache().exists()


def test_a_damaged_file_does_no_harm(web):
    cache().mkdir(parents=True)
    (cache() / "pace").write_bytes(b"\xff" * 1_000_000)
    assert Crawler(web.site(star(2)).url(), delay=0.01).run().pages == 2


def test_after_a_clock_has_jumped_back_a_wait_is_no_longer_than_its_length():
    entry = Entry(
        EPOCH + 9999,
        1,
        delay=3,
        paused_at=EPOCH + 9999,
        pause=5,
        claimant=1,
        claimed_at=EPOCH + 9999,
    )
    assert entries.wait_for(entries.on_clock(entry, EPOCH), Asker(2, 1, 0, EPOCH), EPOCH) == 5


def test_old_entries_give_way_and_those_in_force_stay():
    table = Table()
    table.change("paused", lambda _: Entry(paused_at=EPOCH, pause=3600))
    for number in range(20_000):
        table.change(f"site{number}", lambda _: Entry(EPOCH, delay=1))
    assert table.read("paused").pause == 3600 and (cache() / "pace").stat().st_size < 1_000_000
    table.close()
