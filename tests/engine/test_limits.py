"""The limits, as the servers see them."""

import threading
import time
from email.utils import formatdate

import pytest

from crawler import Crawler
from crawler.machine import folder
from crawler.machine.pace import MachinePace
from tests.web import Raw, Reply, gaps, keeps_delay, page, peak, redirect, star, text, tree


def test_both_limits_are_reached_and_never_passed(web, crawl):
    sites = [web.site(star(16, latency=0.15)) for _ in range(4)]
    pages = crawl(*sites, concurrency=6, per_host=2)
    assert len(pages) == 64
    assert peak(*sites) == 6
    assert max(map(peak, sites)) == 2
    assert all(len(site.paths) == 16 for site in sites)


def test_the_default_is_one_request_a_second(web):
    site = web.site(star(2))
    Crawler(site.url()).run()
    assert len(site.hits) == 3 and keeps_delay(1, site)
    assert site.hits[0].headers["user-agent"].startswith("Mannerly/")


def test_every_request_counts_against_the_delay(web, crawl):
    site = web.site({
        "/robots.txt": [Reply(status=500), redirect("/rules")],
        "/rules": text(""),
        "/": page("/moved", "/flaky", "/dropped"),
        "/moved": redirect("/here"),
        "/flaky": [Reply(status=500), page()],
        "/dropped": [Raw(), page()],
    })  # fmt: skip
    pages = crawl(site, delay=0.08, per_host=4)
    assert pages["/dropped"].ok and pages["/flaky"].ok
    assert len(site.hits) == 10 and keeps_delay(0.08, site)


def test_the_delay_runs_from_the_request_and_not_from_a_slow_lookup(web, crawl):
    site = web.site(star(3), name="slow.test")
    web.names["slow.test"] = lambda: time.sleep(0.15) or site.address
    crawl(site, delay=0.2, per_host=3, robots=False)
    assert len(site.hits) == 3 and keeps_delay(0.2, site)


def test_two_ports_have_two_robots_files_and_one_delay(web, crawl):
    first = web.site(star(4) | {"/robots.txt": text("User-agent: *\nDisallow: /1")})
    second = web.site(star(4), address=first.address)
    crawl(first, second, delay=0.05, per_host=4)
    assert (first.paths, second.paths) == (["/", "/2", "/3"], ["/", "/1", "/2", "/3"])
    assert keeps_delay(0.05, first, second)


@pytest.mark.parametrize(
    ("names", "group_by"),
    [
        (("www.shop.test", "shop.test"), "host"),
        (("bücher.test", "xn--bcher-kva.test"), "host"),
        (("a.shop.test", "b.shop.test"), "domain"),
    ],
)
def test_names_that_share_their_limits(web, crawl, names, group_by):
    sites = [web.site(star(4), name=name) for name in names]
    web.names["xn--bcher-kva.test"] = sites[1].address
    if "ü" in names[0]:
        sites[0] = web.site(star(4), name=names[0], address=sites[1].address)
    assert len(crawl(*sites, delay=0.05, group_by=group_by)) == 8
    assert keeps_delay(0.05, *sites)


def test_a_hosts_entry_sets_one_hosts_limits(web, crawl):
    slow, quick = web.site(star(4)), web.site(star(9, latency=0.2))
    crawl(slow, quick, delay=0.15, hosts={quick.host: {"delay": 0, "per_host": 4}})
    assert keeps_delay(0.15, slow)
    assert peak(quick) == 4


def test_a_redirected_robots_file_keeps_the_other_hosts_limits(web, crawl):
    other = web.site(star(5) | {"/rules": text("User-agent: *\nDisallow: /1")})
    site = web.site(star(3) | {"/robots.txt": redirect(other.url("/rules"))})
    crawl(site, other, delay=0.06)
    assert site.paths == ["/", "/2"]
    assert keeps_delay(0.06, other) and "/1" in other.paths


def test_a_host_that_hangs_holds_up_no_other(web, crawl):
    others_done = threading.Event()
    stuck = web.site({"*": lambda hit: others_done.wait(60) and page()})
    quick = web.site(star(30) | {"/29": lambda hit: others_done.set() or page()})
    seeds = [stuck.url(f"/{n}") for n in range(1000)]
    crawl(*seeds, quick, concurrency=2, max_pages=35)
    assert max(hit.start for hit in quick.hits) < stuck.hits[0].end


def test_a_paused_host_holds_no_slot(web, crawl):
    paused = web.site({"/": [Reply(status=429, headers={"Retry-After": 2}), page()]})
    quick = web.site(star(3))
    crawl(paused, quick, concurrency=1)
    assert quick.hits[-1].start < paused.hits[-1].start


def test_small_hosts_get_their_turn_among_large_ones(monkeypatch, web, crawl):
    monkeypatch.setattr("crawler.hosts.priority._HEAD_START", 0.02)
    large, small = web.site(star(150, latency=0.02)), web.site(star(3))
    crawl(large, small, concurrency=1)
    assert small.hits[-1].start < large.hits[100].start


def test_more_hosts_than_memory_holds_take_turns(monkeypatch, web, crawl):
    for name, value in {"_USUAL_HOSTS": 2, "_MOST_HOSTS": 2, "_STAY": 0.1}.items():
        monkeypatch.setattr(f"crawler.hosts.active.{name}", value)
    sites = [web.site(star(30)) for _ in range(4)]
    assert len(crawl(*sites, delay=0.02)) == 120
    assert max(site.hits[0].start for site in sites) < min(site.hits[-1].start for site in sites)
    assert all(len(site.hits) == 31 and keeps_delay(0.02, site) for site in sites)


def test_new_hosts_get_their_first_page_before_a_long_queue_is_done(web, crawl):
    known = web.site(star(200, latency=0.02))
    crawl(known, out="out", max_pages=1)
    new = [web.site(star(1)) for _ in range(3)]
    crawl(known, *new, out="out", concurrency=4, per_host=4)
    assert all(site.paths == ["/"] for site in new)
    assert max(site.hits[-1].start for site in new) < known.hits[150].start


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_pauses_the_whole_host(web, crawl, status, as_date):
    # A date counts from the server's own clock, however wrong that is.
    dates = {"Date": formatdate(0, usegmt=True), "Retry-After": formatdate(1, usegmt=True)}
    busy = Reply(status=status, headers=dates if as_date else {"Retry-After": 1})
    site = web.site(star(3) | {"/1": [busy, page()]})
    assert all(page.ok for page in crawl(site).values())
    assert site.paths == ["/", "/1", "/1", "/2"]
    assert gaps(site)[2] >= 1


def test_a_slow_cache_folder_does_not_make_a_pause_longer(web, crawl, monkeypatch):
    open_private = folder.open_private

    def open_slowly(path, *, create):
        time.sleep(0.3 if create else 0)
        return open_private(path, create=create)

    monkeypatch.setattr(folder, "open_private", open_slowly)
    waits, wait_for = [], MachinePace.wait_for_turn

    async def note_wait(self, origin, pace, longest):
        waits.append(origin)
        return await wait_for(self, origin, pace, longest)

    monkeypatch.setattr(MachinePace, "wait_for_turn", note_wait)
    site = web.site(star(3) | {"/1": [Reply(status=503, headers={"Retry-After": 1}), page()]})
    crawl(site)
    assert site.paths == ["/", "/1", "/1", "/2"] and gaps(site)[2] >= 1
    assert not waits  # or the retry could lose its place


def test_after_a_429_the_pace_recovers_gradually(web, crawl):
    site = web.site(star(30) | {"/1": [Reply(status=429), page()]})
    crawl(site)
    after = gaps(site)[2:]
    assert all(gap >= 0.24 * 0.8**n for n, gap in enumerate(after[:10]))
    assert min(after[-10:]) < 0.1


@pytest.mark.parametrize("wait", ["9999999", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_an_absurd_wait_leaves_the_host_for_a_later_run(web, crawl, wait):
    site = web.site(star(4) | {"/1": Reply(status=503, headers={"Retry-After": wait})})
    summary = crawl(site, out="out").summary
    assert (summary.outcome, summary.pages, summary.waiting) == ("unfinished", 1, 3)
    assert summary.hosts_left[0].host == site.host
    assert crawl(site, out="out").summary.requests == 0
    assert crawl(site, out="out", fresh=True).summary.requests == 0


def test_max_pages_gives_exactly_that_many_lines(web, crawl):
    sites = [web.site(tree(200, latency=0.01)) for _ in range(3)]
    pages = crawl(*sites, per_host=8, max_pages=37)
    assert len(pages) == sum(len(site.paths) for site in sites) == 37
    assert pages.summary.outcome == "limit"


def test_max_pages_does_not_wait_for_a_slow_host(web, crawl):
    slow = web.site(star(3) | {"/robots.txt": text("User-agent: *\nCrawl-delay: 900")})
    assert len(crawl(slow, web.site(star(9)), max_pages=5)) == 5


def test_max_pages_per_host_leaves_the_rest_waiting(web, crawl):
    large, small = web.site(star(20)), web.site(star(3))
    summary = crawl(large, small, per_host=4, max_pages_per_host=5).summary
    assert (len(large.paths), len(small.paths), summary.waiting) == (5, 3, 15)
    assert "max_pages_per_host" in summary.hosts_left[0].reason


def test_max_time_stops_with_the_rest_waiting(web, crawl):
    site = web.site(star(3))
    summary = crawl(site, delay=60, max_time=1, robots=False).summary
    assert summary.outcome == "limit" and summary.waiting and len(site.hits) <= 1


def test_names_at_one_address_share_its_limit(web, crawl):
    sites = [
        web.site(star(3, latency=0.03), address="127.0.9.9", name=f"n{n}.test") for n in range(9)
    ]
    assert len(crawl(*sites, per_ip=2, delay=0.04)) == 27
    assert peak(*sites) <= 2 and keeps_delay(0.02, *sites)


def test_a_reply_that_is_slow_to_begin_earns_a_rest(monkeypatch, web, crawl):
    monkeypatch.setattr("crawler.policy.pace._SLOW_REPLY", 0.1)
    site = web.site(star(2, latency=0.3))
    crawl(site, delay=0.01, robots=False)
    assert site.hits[1].start - site.hits[0].end > 0.29
