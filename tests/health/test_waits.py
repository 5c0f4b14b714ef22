"""A check ends, whatever else is waiting."""

import asyncio

import pytest

from crawler import Crawler
from crawler.hosts.visits import Visits
from tests.virtual import now
from tests.web import Reply, app, page, redirect, star, text

in_virtual_time = pytest.mark.looptime(start=0)

DAY = 86_400
FORM = "<form method=post action=/session><input name=user><input type=password name=pw></form>"


def login_at(site):
    site.routes |= {"/enter": FORM, "/session": "Welcome"}
    return {site.host: {"login": {"url": site.url("/enter"), "form": {"user": "me", "pw": "x"}}}}


@in_virtual_time
async def test_429_for_robots_txt_with_a_login_does_not_hang(virtual):
    site = virtual.site(star(5) | {"/robots.txt": text("")})
    hosts = login_at(site)
    await virtual.crawl(site, out="out", hosts=hosts)
    await asyncio.sleep(2 * DAY)
    site.routes["/robots.txt"] = Reply(status=429)
    site.hits.clear()
    summary = await virtual.crawl(site, out="out", hosts=hosts, refresh=True, max_time=DAY)
    assert summary.outcome == "unfinished", (summary.seconds, [hit.path for hit in site.hits])


@in_virtual_time
async def test_retry_afters_for_less_than_patience_are_waited_out(virtual):
    pages, headers = star(60), {"Retry-After": 5}

    def answer(hit):
        return Reply(status=429, headers=headers) if 20 < now() < 320 else pages[hit.path]

    site = virtual.site({"/robots.txt": text(""), "*": answer})
    summary = await virtual.crawl(site, out="out", patience=3600)
    assert summary.outcome == "finished", (now(), summary.hosts_left)


@in_virtual_time
async def test_a_check_that_robots_txt_carries_out_is_no_busy_loop(virtual, monkeypatch):
    wake, seen = Visits.wake, {}

    def counted(visits, **how):
        seen[now()] = seen.get(now(), 0) + 1
        assert seen[now()] < 5000, "it spins, and no time passes"
        wake(visits, **how)

    monkeypatch.setattr(Visits, "wake", counted)
    site = virtual.site(star(60) | {"/robots.txt": [text(""), Reply(status=502)]})
    other = virtual.site(star(2) | {"/robots.txt": redirect(site.url("/robots.txt"))}, lookup=10)
    await virtual.crawl(site, other, out="out")


def test_a_page_in_the_browser_and_a_recheck_do_not_wait_for_each_other(web, browser):
    challenge = Reply("Prove it", 403, {"cf-mitigated": "challenge"})
    site = web.site({
        "/": page("/1", "/2", "/3", "/app", "/4", body="Words. " * 100),
        "/1": challenge, "/2": challenge, "/3": challenge,
        "/app": app("show(await get('/api'))"), "/api": text("Words. " * 100), "/4": page(title="4"),
    })  # fmt: skip
    summary = Crawler(site.url(), delay=0, max_pages=2, max_time=20, sandbox=False).run()
    assert summary.seconds < 15, site.paths
