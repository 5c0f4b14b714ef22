"""When requests leave, to the millisecond, in virtual time."""

import asyncio
import random

import pytest

from crawler import Crawler
from tests.virtual import NoReply, now
from tests.web import Reply, gaps, keeps_delay, page, peak, redirect, star, text, tree

pytestmark = pytest.mark.looptime(start=0)


async def test_the_delay_is_the_only_wait(virtual):
    site = virtual.site(star(4, latency=0.3))
    await virtual.crawl(site)
    assert site.times == [0, 1, 2, 3, 4] and now() < 4.5


async def test_a_freed_slot_is_used_at_once(virtual):
    sites = [virtual.site(star(9, latency=1)) for _ in range(2)]
    await virtual.crawl(*sites, delay=0, per_host=4, concurrency=2, robots=False)
    assert sorted(sites[0].times + sites[1].times) == [n // 2 for n in range(18)]


async def test_a_save_waits_for_more_results_only_while_some_can_come(virtual, monkeypatch):
    monkeypatch.setattr("crawler.engine.committer.rest_after", lambda began: 100)
    routes = {"/": page("/quick", "/slow"), "/quick": page("/last"), "/last": page()}
    site = virtual.site(routes | {"/slow": Reply(page(), latency=3)})
    await virtual.crawl(site, delay=0, per_host=2, robots=False)
    assert site.times == [0, 0, 0, 3] and now() < 4


async def test_a_hosts_free_slots_are_filled_in_one_turn_of_the_loop(virtual):
    turn, sizes = [], []

    def answer(hit):
        turn.append(hit)
        sizes.append(len(turn))
        asyncio.get_running_loop().call_soon(turn.clear)
        return Reply(page(title=hit.path), latency=1)

    site = virtual.site({"/": page(*range(9)), "*": answer})
    await virtual.crawl(site, delay=0, per_host=4, robots=False)
    assert sizes[:4] == [1, 2, 3, 4] and site.times == [0] * 5 + [1] * 4 + [2]


async def test_a_lookup_holds_no_slot_and_starts_no_delay(virtual):
    slow, quick = virtual.site(star(2), lookup=15), virtual.site(star(3))
    await virtual.crawl(slow, quick, concurrency=1)
    assert (slow.times, quick.times) == ([15, 16, 17], [0, 1, 2, 3])


async def test_retries_back_off_and_hold_no_slot(virtual):
    failing, other = virtual.site({"/": NoReply()}), virtual.site(star(8))
    await virtual.crawl(failing, other, retries=4, concurrency=1, robots=False)
    assert (failing.times, other.times) == ([0, 1, 3, 7, 15], list(range(8)))


async def test_a_retry_goes_ahead_of_its_hosts_next_url(virtual):
    site = virtual.site(star(4) | {"/1": [Reply(status=500), page()]})
    await virtual.crawl(site, delay=5, robots=False)
    assert (site.paths, site.times) == (["/", "/1", "/1", "/2", "/3"], [0, 5, 10, 15, 20])


async def test_retry_after_pauses_the_host_and_then_its_pace_recovers(virtual):
    site = virtual.site(star(8) | {"/1": [Reply(status=429, headers={"Retry-After": 600}), page()]})
    await virtual.crawl(site, robots=False)
    assert gaps(site) == pytest.approx([1, 600, 1.6, 1.28, 1.024, 1, 1, 1], abs=0.001)


async def test_a_slot_that_finds_no_page_budget_starts_no_delay(virtual):
    first = virtual.site({"/": [NoReply(latency=3), page()]})
    second = virtual.site(star(1), lookup=1)
    await virtual.crawl(first, second, max_pages=1, delay=60, robots=False)
    assert (first.times, second.times) == ([0], [3])


async def test_robots_txt_is_fetched_once_however_many_ask_and_again_after_a_day(virtual):
    site = virtual.site({"/robots.txt": text("User-agent: *\nCrawl-delay: 3000"), "*": page()})
    site.routes["/robots.txt"].latency = 30
    await virtual.crawl(*(site.url(f"/{n}") for n in range(32)), per_host=8)
    asked = [round(hit.start) for hit in site.hits if hit.path == "/robots.txt"]
    assert asked == [0, 30 * 3000] and keeps_delay(3000, site)


async def test_a_robots_txt_that_hangs_holds_up_no_other_origin_of_its_host(virtual):
    site, twin = virtual.site(star(3)), virtual.site({"*": NoReply("timeout", 60)})
    twin.origin = f"http://www.{site.host}"
    virtual.sites[twin.origin] = twin
    site.routes["/"] = page(twin.url("/x"), "/1", "/2")
    await virtual.crawl(site, per_host=2)
    assert site.paths == ["/", "/1", "/2"] and site.times[-1] == 4


async def test_max_time_counts_from_the_start_of_the_run(virtual):
    site = virtual.site(star(100))
    summary = await virtual.crawl(site, max_time=10.5, robots=False)
    assert (summary.outcome, len(site.hits), now()) == ("limit", 11, pytest.approx(10.5))


@pytest.mark.parametrize("seed", range(6))
async def test_the_limits_hold_whatever_the_servers_do(virtual, seed):
    chance = random.Random(seed)
    settings = {
        "delay": chance.choice([0, 0.5, 2]), "per_host": chance.randint(1, 3),
        "concurrency": chance.randint(1, 9), "retries": 9,
    }  # fmt: skip

    def erratic(answer):
        def wrapped(hit):
            reply = chance.choices(
                [answer(hit), NoReply(), Reply(status=429, headers={"Retry-After": 7})], [20, 1, 1]
            )[0]
            reply.latency = chance.choice([0.01, 0.4, 1.5])
            hit.pause = 7 if getattr(reply, "status", 0) == 429 else 0
            return reply

        return wrapped

    sites = [virtual.site({"*": erratic(tree(25)["*"])}) for _ in range(5)]
    sites[0].routes["/robots.txt"] = erratic(lambda hit: redirect(sites[1].url("/robots.txt")))
    summary = await virtual.crawl(*sites, **settings)
    assert (summary.outcome, summary.statuses) == ("finished", {200: 125})
    assert peak(*sites) <= settings["concurrency"]
    for site in sites:
        assert peak(site) <= settings["per_host"] and keeps_delay(settings["delay"], site)
        for paused in (hit for hit in site.hits if hit.pause):
            assert not [hit for hit in site.hits if paused.end < hit.start < paused.end + 6.999]


async def test_many_refused_seeds_leave_room_for_the_reply_that_fills_max_pages(virtual):
    slow = virtual.site(star(1, latency=5))
    closed = virtual.site({"/robots.txt": Reply("User-agent: *\nDisallow: /", latency=2)})
    others = [virtual.site(closed.routes) for _ in range(300)]
    summary = await virtual.crawl(slow, *others, max_pages=10, concurrency=400, max_time=99)
    assert (summary.pages, summary.statuses) == (10, {200: 1}) and now() < 10


async def test_a_loop_that_max_time_cuts_off_is_not_finished(virtual):
    crawler = Crawler(virtual.site(star(30)).url(), delay=0, max_time=3)
    async for _ in crawler:
        assert now() < 3
        await asyncio.sleep(0.4)
    assert (crawler.summary.outcome, crawler.summary.waiting) == ("limit", 0)


async def test_a_page_that_was_never_delivered_outlasts_a_refresh_that_skips_it(virtual):
    site = virtual.site(star(5))
    async with Crawler(site.url(), delay=0, out="out") as crawler:
        async for _ in crawler:
            await asyncio.sleep(1)
            break
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /3")
    seen = [each.url async for each in Crawler(site.url(), out="out", refresh=True)]
    seen += [each.url async for each in Crawler(site.url(), out="out")]
    assert sorted(seen) == sorted(map(site.url, star(5)))


async def test_the_host_with_most_left_goes_first_wherever_it_stands_among_the_seeds(virtual):
    small = [virtual.site(star(12, latency=0.02)) for _ in range(6)]
    large = virtual.site(star(200, latency=0.02))
    await virtual.crawl(*small, large, delay=0, concurrency=2, max_pages=110)
    assert len(large.paths) > 45
