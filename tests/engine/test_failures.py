"""Hosts that fail, and come back."""

import threading

import pytest

from crawler import Crawler
from tests.web import Raw, Reply, gaps, lines, page, star, text


def test_tries_back_off_and_then_give_an_error_line(web):
    site = web.site({"/": Reply(status=500)})
    (only,) = Crawler(site.url(), delay=0, robots=False)
    assert (only.status, only.error) == (500, "server-error")
    first, second = gaps(site)
    assert first >= 1 and second >= 2


def test_a_404_is_a_result_and_is_not_tried_again(web, crawl):
    site = web.site({"/": page("/gone")})
    assert crawl(site, out="out").summary.outcome == "finished"
    crawl(site, out="out")
    assert site.paths == ["/", "/gone"]


@pytest.mark.parametrize("status", [403, 404])
def test_a_crawl_that_had_no_page_is_not_finished(web, run, status):
    site = web.site({"/": Reply(status=status)})
    said = run(site.url(), "--delay=0", status=1).stderr
    assert "No page could be fetched" in said and f"{site.url()}: HTTP {status}" in said
    site.routes = {"/": page("/a", "/private"), "/robots.txt": text("User-agent: *\nDisallow: /p")}
    run(site.url(), "--delay=0")
    assert site.paths == ["/", "/", "/a"]


def test_a_host_that_goes_down_is_set_aside_and_finished_by_the_next_run(web, crawl):
    site, healthy = web.site(star(60)), web.site(star(5))
    site.routes["/10"] = lambda hit: site.stop() or Raw()
    summary = crawl(site, healthy, out="out", patience=0.5).summary
    assert (summary.outcome, summary.errors) == ("unfinished", {})
    assert [(left.host, left.waiting) for left in summary.hosts_left] == [(site.host, 50)]

    site.routes["/10"] = page()
    site.start()
    summary = crawl(site, healthy, out="out").summary
    assert (summary.outcome, summary.errors, summary.requests) == ("finished", {}, 50)
    assert [line["status"] for line in lines("out").values()] == [200] * 65


@pytest.mark.looptime(start=0)
async def test_a_few_broken_pages_do_not_set_a_healthy_host_aside(virtual):
    site = virtual.site(star(30) | {f"/{n}": Reply(status=500) for n in range(3, 10)})
    summary = await virtual.crawl(site, delay=0)
    assert (summary.outcome, summary.statuses) == ("finished", {200: 23, 500: 7})


def test_pages_that_always_fail_cannot_keep_a_crawl_from_ending(monkeypatch, web, crawl):
    monkeypatch.setattr("crawler.policy.pace._LEAST_SLOWDOWN", 0.002)
    site = web.site(star(25) | {f"/{n}": Reply(status=500) for n in range(1, 13)})
    outcomes = [crawl(site, out="out", retries=0).summary.outcome for _ in range(3)]
    assert outcomes == ["finished"] * 3
    assert len(lines("out")) == 25


def test_stalled_lookups_hold_up_no_healthy_host(web, crawl):
    healthy_done = threading.Event()
    healthy = web.site(star(5) | {"/4": lambda hit: healthy_done.set() or page()})
    gave_up = []
    for n in range(50):
        web.names[f"stalled{n}.test"] = lambda: gave_up.append(not healthy_done.wait(15))
    pages = crawl(*(f"http://{name}/" for name in web.names), healthy, concurrency=16, retries=0)
    assert not any(gave_up)
    assert pages.summary.errors == {"dns": 50}


def test_a_slow_lookup_still_leads_to_a_crawl(web, crawl):
    site = web.site(star(3), name="slow.test")
    web.names["slow.test"] = lambda: threading.Event().wait(0.5) or site.address
    assert crawl(site, retries=0).summary.statuses == {200: 3}


def test_an_outage_is_waited_out_in_a_shared_crawl(web, crawl, shared):
    site, dropped = web.site(star(20)), []
    answer = site._answer

    def with_outage(hit):
        if len(site.hits) > 8 and len(dropped) < 25:
            dropped.append(hit)
            return Raw()
        return answer(hit)

    site._answer = with_outage
    summary = crawl(site, out="out", **shared).summary
    assert (summary.outcome, summary.statuses, len(dropped)) == ("finished", {200: 20}, 25)
