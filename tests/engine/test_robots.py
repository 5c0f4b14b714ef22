import os
import shutil
import sqlite3

import pytest

from tests.web import Raw, Reply, keeps_delay, page, redirect, star, text

NO_ONE = "User-agent: *\nDisallow: /1\n"


def age_robots(out, hours):
    with sqlite3.connect(f"{out}/crawl.db") as db:
        db.execute("UPDATE robots SET fetched_at = fetched_at - ?", [hours * 3600])
        db.execute("UPDATE hosts SET last_start = last_start - ?", [hours * 3600])
    db.close()


def test_a_disallowed_link_is_counted_and_a_disallowed_seed_gets_a_line(web, crawl):
    site = web.site(star(3) | {"/robots.txt": text(NO_ONE)})
    pages = crawl(site, site.url("/1/seed"))
    assert site.paths == ["/", "/2"]
    assert pages.summary.skipped == {"robots": 1}
    assert (pages["/1/seed"].error, pages["/1/seed"].status) == ("disallowed", None)
    assert "line 2" in pages["/1/seed"].detail


@pytest.mark.parametrize(
    "reply",
    [Reply(NO_ONE, 404), Reply(NO_ONE, 401), Reply(NO_ONE, 403), page(), redirect("/robots.txt")],
)
def test_replies_that_mean_no_rules(web, crawl, reply):
    assert len(crawl(web.site(star(2) | {"/robots.txt": reply}))) == 2


@pytest.mark.parametrize("failure", [Reply(status=500), Reply(status=429), Raw(), Reply(latency=9)])
def test_nothing_is_fetched_until_robots_txt_can_be_had(web, crawl, failure):
    site = web.site(star(3) | {"/robots.txt": [failure, text(NO_ONE)]})
    crawl(site, per_host=4, timeout=2)
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/robots.txt", "/", "/2"]


def test_a_seed_whose_robots_txt_stays_down_gets_a_line_and_is_tried_next_run(web, crawl):
    site = web.site(star(2) | {"/robots.txt": Reply(status=500)})
    first = crawl(site, out="out")
    assert (first["/"].error, site.paths) == ("robots-unavailable", [])
    assert first.summary.outcome == "unfinished"
    del site.routes["/robots.txt"]
    assert crawl(site, out="out").summary.statuses == {200: 2}


def test_a_dead_twin_does_not_stop_its_host(web, crawl):
    site = web.site(star(3), name="shop.test")
    site.routes["/"] = page(f"http://www.shop.test:{site.port}/x", "/1", "/2")
    summary = crawl(site).summary
    assert (summary.outcome, summary.pages, summary.skipped) == ("finished", 3, {"unreachable": 1})


def test_crawl_delay_holds_from_the_first_page(web, crawl):
    site = web.site(star(3) | {"/robots.txt": text("User-agent: *\nCrawl-delay: 0.25")})
    crawl(site, per_host=4)
    assert len(site.hits) == 4 and keeps_delay(0.25, site)


def test_a_crawl_delay_of_a_day_gets_one_request_a_day(web, crawl):
    site = web.site(star(3) | {"/robots.txt": text("User-agent: *\nCrawl-delay: 86400")})
    summary = crawl(site, out="out").summary
    assert (summary.outcome, summary.waiting, site.paths) == ("unfinished", 1, [])
    assert "86400" in summary.hosts_left[0].reason
    age_robots("out", 25)
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])  # where the day has not passed
    crawl(site, out="out")
    assert [hit.path for hit in site.hits] == ["/robots.txt", "/"]


@pytest.mark.parametrize(("hours", "paths"), [(23, ["/", "/1", "/2"]), (25, ["/", "/2"])])
def test_robots_txt_is_fetched_again_after_a_day(web, crawl, hours, paths):
    site = web.site(star(3) | {"/robots.txt": [text(""), text(NO_ONE)]})
    crawl(site, out="out", max_pages=1)
    age_robots("out", hours)
    crawl(site, out="out")
    assert site.paths == paths


def test_urls_wait_when_robots_txt_cannot_be_renewed(web, crawl):
    site = web.site(star(3) | {"/robots.txt": [text(""), Reply(status=503)]})
    crawl(site, out="out", max_pages=1)
    age_robots("out", 25)
    summary = crawl(site, out="out", retries=0, patience=0).summary
    assert (summary.outcome, summary.waiting, site.paths) == ("unfinished", 2, ["/"])
    assert summary.hosts_left[0].host == site.host


def test_only_the_first_500_kib_count(web, crawl):
    rules = NO_ONE + "# padding\n" * 200_000 + "Disallow: /2\n"
    site = web.site(star(3) | {"/robots.txt": text(rules)})
    crawl(site)
    assert site.paths == ["/", "/2"]


@pytest.mark.parametrize(
    "front",
    [
        page("/1", head='<meta name="ROBOTS" content="noindex, NoFollow">'),
        page("/1", head='<meta name="mannerly" content="none">'),
        Reply(page("/1"), headers={"X-Robots-Tag": "noindex, nofollow"}),
    ],
)
def test_nofollow(web, crawl, front):
    site = web.site({"/": front})
    pages = crawl(site)
    assert pages["/"].links == [site.url("/1")] and pages["/"].noindex
    assert (site.paths, pages.summary.skipped) == (["/"], {"nofollow": 1})
    assert len(crawl(site, robots=False)) == 2


def test_robots_meta_turns_off_nofollow_alone_and_applies_on_resuming(web, crawl):
    front = page("/1", "/2", head='<meta name="robots" content="nofollow">')
    site = web.site({"/": front, "/robots.txt": text(NO_ONE)})
    crawl(site, out="out")
    assert crawl(site, out="out", robots_meta=False).summary.skipped == {"robots": 1}
    assert site.paths == ["/", "/2"]


def test_a_link_behind_nofollow_is_fetched_if_another_page_has_it(web, crawl):
    shy = page("/x", head='<meta name="robots" content="nofollow">')
    site = web.site({"/": page("/shy", "/a"), "/shy": shy, "/a": page("/b"), "/b": page("/x")})
    pages = crawl(site)
    assert (pages["/x"].depth, pages["/x"].referrer) == (3, site.url("/b"))


def test_raising_max_depth_follows_no_nofollow_link(web, crawl):
    site = web.site({"/": page("/x", head='<meta name="robots" content="nofollow">')})
    crawl(site, out="out", max_depth=0)
    crawl(site, out="out")
    assert site.paths == ["/"]


def test_a_failing_robots_file_is_not_asked_for_with_every_link(web, crawl):
    down = web.site({"/robots.txt": Reply(status=500)})
    chain = web.site({f"/{n}": page(down.url(f"/{n}"), f"/{n + 1}") for n in range(8)})
    crawl(chain.url("/0"), scope="any", private_hosts="all", retries=0, delay=0.05)
    assert len(down.hits) == 1


def test_a_host_that_robots_files_redirect_to_has_its_own_limits(web, crawl):
    central = web.site({"*": text("")})
    sites = [web.site({"/robots.txt": redirect(central.url(f"/{n}"))}) for n in range(3)]
    crawl(*sites, private_hosts="all", hosts={central.host: {"delay": 0.2}})
    assert len(central.hits) == 3 and keeps_delay(0.2, central)
