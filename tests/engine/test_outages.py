"""Hosts and networks that go down, in virtual time."""

import asyncio
import random
from collections import Counter

import pytest

from crawler import Crawler
from tests.virtual import NoReply, now
from tests.web import Reply, gaps, lines, page, star, text, tree

pytestmark = pytest.mark.looptime(start=0)

FAILURES = [NoReply(), NoReply("timeout", 60), Reply(status=502), Reply(status=503)]


def down(site, start, end, failure=None):
    """Make a site fail from one time to another."""
    answer = site._answer
    site._answer = lambda hit: (failure or NoReply()) if start <= hit.start < end else answer(hit)
    return site


def chain(count):
    return {f"/{n or ''}": page(*[f"/{n + 1}"][: count - 1 - n]) for n in range(count)}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("routes", [star(30), chain(30)], ids=["star", "chain"])
@pytest.mark.parametrize("retries", [0, 2])
async def test_an_outage_that_ends_in_time_leaves_no_error(virtual, failure, routes, retries):
    site = down(virtual.site(routes), 10, 500, failure)
    summary = await virtual.crawl(site, retries=retries)
    assert (summary.outcome, summary.statuses, summary.errors) == ("finished", {200: 30}, {})
    assert sum(10 <= time < 500 for time in site.times) < 30


async def test_probes_are_for_good_pages_and_their_pauses_grow_to_a_minute(virtual):
    site = down(virtual.site(star(30)), 10, 500)
    await virtual.crawl(site)
    served = {hit.path for hit in site.hits if hit.start < 10}
    probes = [hit for hit in site.hits if 30 <= hit.start < 500]
    assert {hit.path for hit in probes} <= served - {"/robots.txt"}
    assert max(gaps(site)) == pytest.approx(60, abs=0.01) and len(probes) < 13


async def test_past_patience_the_urls_wait_and_the_next_run_goes_on(virtual):
    site = down(virtual.site(star(30)), 10, 400)
    summary = await virtual.crawl(site, out="out", patience="5m")
    assert (summary.outcome, summary.errors, summary.waiting) == ("unfinished", {}, 21)
    assert "patience" in summary.hosts_left[0].reason and 310 < now() < 330

    await virtual.crawl(site, out="out")  # it is still down, and that is said soon
    assert now() < 380 and len(lines("out")) == 9
    await asyncio.sleep(60)
    summary = await virtual.crawl(site, out="out")
    assert (summary.outcome, summary.statuses) == ("finished", {200: 30})


@pytest.mark.parametrize(
    ("broken", "probes"), [(["/3"], []), (["/9"], ["/8", "/7"]), (["/8", "/9"], ["/7", "/6"])]
)
async def test_a_healthy_site_is_probed_only_where_no_other_page_follows(virtual, broken, probes):
    site = virtual.site(star(10) | dict.fromkeys(broken, Reply(status=500)))
    summary = await virtual.crawl(site)
    assert (summary.outcome, summary.errors) == ("finished", {"server-error": len(broken)})
    assert Counter(site.paths) == Counter([*star(10), *broken, *broken, *probes])


@pytest.mark.parametrize(("size", "outcome"), [(60, "finished"), (40, "unfinished")])
async def test_a_broken_section_is_only_a_result_unless_it_is_most_pages(virtual, size, outcome):
    site = virtual.site(star(size) | {f"/{n}": Reply(status=500) for n in range(5, 35)})
    summary = await virtual.crawl(site)
    assert (summary.outcome, summary.statuses) == (outcome, {200: size - 30, 500: 30})


@pytest.mark.parametrize("status", [500, 502])
async def test_a_robots_txt_that_is_served_proves_nothing_about_the_pages(virtual, status):
    site = virtual.site({"/robots.txt": text(""), "*": lambda hit: (
        Reply(status=status) if 9 < hit.start < 29 else chain(30)[hit.path]
    )})  # fmt: skip
    summary = await virtual.crawl(site)
    assert (summary.outcome, summary.statuses) == ("finished", {200: 30})


async def test_a_cache_that_serves_the_probes_does_not_make_it_finished(virtual):
    cached = dict(list(star(31).items())[:8])
    site = virtual.site(cached | {"/robots.txt": text(""), "*": Reply(status=502)})
    summary = await virtual.crawl(site)
    assert (summary.outcome, summary.statuses) == ("unfinished", {200: 8, 502: 23})
    assert "23 of 31 pages failed" in summary.causes[0]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("start", [0, 10])
@pytest.mark.parametrize("wait", [5, 3600])
async def test_patience_bounds_all_but_the_first_retry_after(virtual, status, start, wait):
    site = down(
        virtual.site(star(30)), start, 1e9, Reply(status=status, headers={"Retry-After": wait})
    )
    summary = await virtual.crawl(site, patience=3)
    assert [time for time in site.times if time >= start] == [start, start + wait]
    assert (summary.outcome, summary.errors, now()) == (
        "unfinished",
        {},
        pytest.approx(start + wait, abs=1),
    )
    assert "patience" in summary.hosts_left[0].reason


async def test_a_broken_robots_txt_that_is_ignored_is_no_outage(virtual):
    site = virtual.site(star(5) | dict.fromkeys(["/4", "/robots.txt"], Reply(status=500)))
    summary = await virtual.crawl(site, robots=False)
    assert summary.outcome == "finished" and site.paths.count("/4") == 3


async def test_assets_that_fail_in_an_outage_do_not_cost_the_pages(virtual):
    images = "".join(f'<img src="/{n}.png">' for n in range(8))
    routes = star(20) | {"/": page(*list(star(20))[1:], body=images), "*": page()}
    site = down(virtual.site(routes), 2, 200)
    summary = await virtual.crawl(site, assets=True)
    assert (summary.outcome, summary.statuses) == (
        "finished",
        {200: 28 - summary.errors["connect"]},
    )
    assert summary.errors["connect"] <= 8


async def test_a_429_is_no_outage(virtual):
    site = down(virtual.site(star(30)), 10, 10_000, Reply(status=429))
    summary = await virtual.crawl(site)
    assert summary.outcome == "unfinished" and now() < 300 and site.paths.count("/") == 1


async def test_a_dead_seed_fails_quickly(virtual):
    good, dead = virtual.site(star(1)), [virtual.site({}) for _ in range(5)]
    summary = await virtual.crawl(good, *(down(site, 0, 1e9) for site in dead))
    assert (summary.outcome, summary.errors) == ("finished", {"connect": 5}) and now() < 6


async def test_assets_and_outside_links_get_no_patience(virtual):
    other = down(virtual.site({"*": page()}), 3, 1e9)
    images = "".join(f'<img src="{other.url(f"/{n}.png")}">' for n in range(4))
    site = virtual.site({"/": page(other.url("/a"), other.url("/b"), body=images)})
    summary = await virtual.crawl(site, assets=True, check_external=True)
    assert summary.outcome == "finished" and summary.errors and now() < 60


@pytest.mark.parametrize("robots", [True, False])
async def test_new_hosts_are_not_blamed_while_the_network_is_down(virtual, robots):
    sites = [down(virtual.site(star(1, latency=0.5)), 3, 200) for _ in range(100)]
    summary = await virtual.crawl(*sites, concurrency=4, robots=robots)
    assert (summary.outcome, summary.statuses, summary.errors) == ("finished", {200: 100}, {})


async def test_a_network_that_stays_down_leaves_the_crawl_unfinished(virtual):
    first = down(virtual.site(star(1)), 3, 1000)
    sites = [down(virtual.site(star(1), lookup=5), 3, 1000) for _ in range(20)]
    summary = await virtual.crawl(first, *sites, out="out")
    assert (summary.outcome, summary.errors, summary.waiting) == ("unfinished", {}, 20)
    assert "network" in summary.hosts_left[0].reason and 600 < now() < 620
    await asyncio.sleep(400)
    assert (await virtual.crawl(first, *sites, out="out")).statuses == {200: 21}


async def test_an_outage_at_the_start_of_a_refresh_is_waited_for(virtual):
    site = down(virtual.site(star(5)), 6, 30)
    await virtual.crawl(site, out="out")
    await asyncio.sleep(5)
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.changes) == ("finished", {"same": 5})


async def test_progress_says_what_it_waits_for_and_a_stop_ends_the_wait(virtual):
    site = down(virtual.site(star(30)), 10, 1e9)
    crawler = Crawler(site.url(), out="out")
    running = asyncio.create_task(crawler.arun())
    await asyncio.sleep(100)
    assert "--patience" in crawler.progress().busiest[0].waits_for
    crawler.stop()
    summary = await running
    assert (summary.outcome, summary.errors) == ("interrupted", {}) and now() < 101


@pytest.mark.parametrize("seed", range(12))
async def test_no_pattern_of_outages_costs_a_page(virtual, seed):
    chance, sites = random.Random(seed), [virtual.site(tree(40, latency=0.3)) for _ in range(3)]
    for site in sites:
        for start in (chance.uniform(5, 8), chance.uniform(10, 300)):
            down(site, start, start + chance.choice([0.5, 3, 20, 200]), chance.choice(FAILURES))
    summary = await virtual.crawl(
        *sites, per_host=chance.choice([1, 4]), concurrency=chance.choice([3, 32]),
        max_pages=chance.choice([None, 120]),
    )  # fmt: skip
    assert (summary.statuses, summary.errors, summary.waiting) == ({200: 120}, {}, 0)


async def test_a_url_gets_all_its_retries_however_many(virtual):
    site = virtual.site(star(3) | {"/1": Reply(status=500)})
    await virtual.crawl(site, retries=25)
    assert site.paths.count("/1") == 26
