"""Handlers that wait for requests of their own."""

import asyncio
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from crawler import Crawler, CrawlError, Page, Request, StoredCrawl, limits
from crawler.hosts import memory
from tests.scraping import search_site
from tests.scraping.search_site import ROWS, Search
from tests.scraping.test_handlers import scraper
from tests.scraping.test_kills import end_leases
from tests.web import (
    Raw,
    Reply,
    archived,
    items,
    keeps_delay,
    lines,
    page,
    peak,
    redirect,
    text,
    wait_until,
)


@pytest.fixture
def search(web):
    search = Search()
    search.site = web.site({"*": search})
    search.url = search.site.url("/search")
    return search


def test_a_form_with_hidden_state_gives_the_same_items_in_a_refresh_and_a_replay(search):
    assert search_site.scraper(search.url, delay=0.02).run().outcome == "finished"
    assert items("out") == ROWS and keeps_delay(0.02, search.site)
    assert (
        list(lines("out")) == [search.url] and archived("out").count(search.site.url("/page")) == 6
    )
    posts = [hit for hit in search.site.hits if hit.body]
    assert (posts[0].headers["origin"], posts[0].headers["referer"]) == (
        search.site.origin,
        search.url,
    )

    search.sessions.clear()
    summary = search_site.scraper(search.url, refresh=True).run()
    assert (summary.outcome, summary.changes, items("out")) == ("finished", {"same": 1}, ROWS)

    search.site.stop()
    summary = search_site.scraper(search.url, replay=True).run()
    assert (summary.outcome, summary.requests, items("out")) == ("finished", 0, ROWS)
    assert b"tok3n" not in b"".join(path.read_bytes() for path in Path("out").glob("[cpi]*.[dj]*"))


@pytest.mark.parametrize(("store", "kills"), [("sqlite", range(2, 12, 2)), ("postgres", [7])])
def test_it_starts_anew_after_a_kill(search, request, store, kills):
    settings = {}
    if store == "postgres":
        settings = {"database": request.getfixturevalue("new_database")(), "name": "search"}
    command = [sys.executable, "-m", search_site.__name__, search.url, json.dumps(settings)]
    for requests in kills:
        turns = iter([False] * requests + [True])
        search.on_request = lambda hit: next(turns, False) and process.kill()  # noqa: B023
        process = subprocess.Popen(command)
        assert process.wait() < 0
        if settings:
            end_leases(settings["database"])
    subprocess.run(command, check=True, timeout=200)
    with StoredCrawl(settings.get("database", "out"), settings.get("name")) as stored:
        assert list(stored.items()) == ROWS


def test_a_replay_that_lacks_a_reply_starts_from_a_new_page(search):
    search_site.scraper(search.url, ["tools"]).run()
    search.site.hits.clear()
    assert search_site.scraper(search.url, replay=True).run().outcome == "finished"
    assert items("out") == ROWS and (search.site.hits[0].method, search.site.hits[0].path) == (
        "GET",
        "/search",
    )


def test_a_page_whose_handler_has_not_waited_before_is_fetched_without_validators(search):
    scraper(search.url, {"/search$": lambda page: None}).run()
    search_site.scraper(search.url, replay=True).run()
    assert items("out") == ROWS


def test_it_starts_from_a_new_page_after_an_exception(search):
    search.on_request = lambda hit: hit.path == "/results" and page()
    with pytest.raises(ValueError, match="no form matches 'form#find'; the page has none"):
        search_site.scraper(search.url).run()
    search.on_request = lambda hit: None
    assert search_site.scraper(search.url).run().outcome == "finished" and items("out") == ROWS


@pytest.mark.parametrize("is_refresh", [False, True])
def test_a_failure_that_the_handler_overlooks_leaves_the_run_unfinished(search, is_refresh, caplog):
    if is_refresh:
        search_site.scraper(search.url, ["tools"]).run()
    search.on_request = lambda hit: hit.path == "/page" and Reply("Expired", 403)
    summary = search_site.scraper(search.url, ["tools"], refresh=is_refresh).run()
    assert (summary.outcome, summary.items) == ("unfinished", 12 if is_refresh else 3)
    assert f"POST {search.site.url('/page')}: HTTP 403" in summary.causes[0] in caplog.text
    search.on_request = lambda hit: None
    summary = search_site.scraper(search.url, ["tools"]).run()
    assert (summary.outcome, items("out")) == ("finished", ROWS[:12])


def test_a_refresh_in_which_the_replies_lose_their_rows_is_held(web):
    site = web.site({"/": page(), "/rows": [text("abcdefgh"), text("")]})

    async def rows(page):
        return [{"row": row} for row in (await page.fetch("/rows")).text]

    scraper(site.url(), {"/$": rows}).run()
    summary = scraper(site.url(), {"/$": rows}, refresh=True).run()
    assert (summary.outcome, summary.held, summary.items) == ("unfinished", 1, 8)


def test_any_outcome_comes_back_as_a_page_and_the_same_in_a_replay(web):
    outside = web.site({"*": page()})
    site = web.site({
        "/": page(), "/robots.txt": text("User-agent: *\nDisallow: /private"), "/moved": redirect("/n"),
        "/n": [page(title="first"), page(title="second")], "/500": text("broken", 500), "/cut": Raw(),
        "/loop": redirect("/loop"), "/away": redirect("/private"),
    })  # fmt: skip
    expected = [
        ["/moved", "/n", 200, None, "first"], ["/n", "/n", 200, None, "second"], ["/none", "/none", 404, None, None],
        ["/500", "/500", 500, "server-error", None], ["/cut", "/cut", None, "connect", None],
        ["/away", "/private", None, "disallowed", None], ["/loop", "/loop", 302, "too-many-redirects", None],
        ["/excluded", "/excluded", None, "exclude", None], [outside.url(), outside.url(), None, "private", None],
    ]  # fmt: skip

    async def front(page):
        for link, *_ in expected:
            got = await page.fetch(link)
            yield {
                "got": [link, got.url.removeprefix(site.origin), got.status, got.error, got.title]
            }

    for replay in (False, True):
        summary = scraper(
            site.url(), {"/$": front}, exclude=["excluded"], retries=0, max_pages=1, replay=replay
        ).run()
        assert [item["got"] for item in items("out")] == expected and summary.outcome == "finished"
    assert summary.requests == 0 and not outside.hits and "/private" not in site.paths


def test_no_secret_is_stored(web):
    site = web.site({"*": page()})

    async def front(page):
        await page.fetch(
            "/api", params={"api_key": "s3cret", "page": 2}, headers={"X-Key": "s3cret"}
        )
        await page.fetch("/api", form={"password": "s3cret"})
        yield {}

    scraper(site.url(), {"/$": front}).run()
    assert (
        site.paths[1] == "/api?api_key=s3cret&page=2" and site.hits[2].headers["x-key"] == "s3cret"
    )
    assert site.url("/api?api_key=-&page=2") in archived("out")
    for path in Path("out").iterdir():
        content = path.read_bytes()
        assert b"s3cret" not in (gzip.decompress(content) if path.suffix == ".gz" else content)
    assert scraper(site.url(), {"/$": front}, replay=True).run().requests == 0


def test_requests_that_are_awaited_together_keep_the_limits(web):
    site = web.site({"*": lambda hit: Reply(page(title=hit.path), latency=0.02)})

    async def front(page):
        pages = await asyncio.gather(*(page.fetch(f"/{n}") for n in range(12)))
        return {"titles": [each.title for each in pages]}

    scraper(site.url(), {"/$": front}, per_host=3).run()
    assert items("out") == [{"titles": [f"/{n}" for n in range(12)]}] and peak(site) <= 3


def test_nothing_else_of_the_host_starts_after_a_handlers_first_post(web):
    links = [f"/{kind}/{n}" for n in range(4) for kind in ("form", "plain")]
    site = web.site({"/": page(*links), "*": Reply(page(), latency=0.01)})

    async def form(page):
        for step in ("post", "get", "get"):
            await page.fetch(Request(f"/{step}", step, params={"of": page.url[-1]}))
            await asyncio.sleep(0.03)

    scraper(site.url(), {"/form": form}, per_host=4, delay=0.01).run()
    for n in range(4):
        first = site.paths.index(f"/post?of={n}")
        assert site.paths[first + 1 : first + 3] == [f"/get?of={n}"] * 2


def test_handlers_that_post_to_each_others_hosts_come_to_an_end(web):
    sites = [web.site({"*": page()}) for _ in range(2)]

    async def front(page):
        await page.fetch("/own", json=1)
        await asyncio.to_thread(wait_until, lambda: all("/own" in site.paths for site in sites))
        (other,) = (site for site in sites if site.url() != page.url)
        yield {"ok": (await page.fetch(other.url("/other"), json=1)).ok}

    scraper([site.url() for site in sites], {"/$": front}, concurrency=1).run()
    assert items("out") == [{"ok": True}] * 2


def test_waiting_handlers_stall_no_other_host_and_do_not_pile_up(web):
    slow = web.site({"/": page(*(f"/{n}" for n in range(400))), "*": page()})
    quick = web.site({"/": page(*(f"/{n}" for n in range(100))), "*": page()})
    seen = []

    async def waits(page):
        await page.fetch("/first")
        while len(quick.paths) < 101:
            await asyncio.sleep(0.01)
        seen.append(len(slow.paths))

    assert (
        scraper([slow.url(), quick.url()], {rf"{slow.origin}/\d": waits}, concurrency=1).run().pages
        == 502
    )
    assert seen[0] < 100


def test_a_handler_that_fetches_without_end_meets_a_limit(web, monkeypatch):
    monkeypatch.setattr(limits, "HANDLER_REQUESTS", 30)
    site = web.site({"*": page()})

    async def endless(page):
        while True:
            await page.fetch("/more")

    with pytest.raises(CrawlError, match="may wait for 30 requests"):
        scraper(site.url(), {"/$": endless}).run()
    assert site.paths.count("/more") == 30


def test_the_summary_says_that_a_handler_starts_over_after_max_time(web):
    site = web.site({"*": page()})

    async def slow(page):
        yield {"n": (await page.fetch("/first")).status}
        crawler._control.deadline = 0  # so that a busy machine cannot bring it sooner
        crawler.stop()
        await asyncio.sleep(100)

    crawler = scraper(site.url(), {"/$": slow})
    summary = crawler.run()
    assert (summary.outcome, summary.items, summary.waiting) == ("limit", 0, 1)
    assert "will start over" in summary.causes[0]


@pytest.mark.parametrize(
    ("wait", "words"),
    [
        (
            lambda page: page.submit("#none"),
            r"no form matches '#none'; the page has form\[id='a'\]",
        ),
        (lambda page: page.submit("form", {"z": 1}), "no field 'z'; it has q"),
        (lambda page: page.submit("form", click="#z"), r"matches '#z'; it has submit\[name='go'\]"),
        (lambda page: page.fetch("mailto:me"), "http"),
        (lambda page: page.fetch("/", to="wait"), "yield the request"),
    ],
)
def test_a_mistake_names_what_is_there(web, wait, words):
    site = web.site({"/": "<form id=a><input name=q><button name=go></button></form>"})
    with pytest.raises((TypeError, ValueError), match=words):
        scraper(site.url(), {"": wait}).run()


def test_only_a_running_handler_can_wait(web):
    site, kept = web.site({"*": page()}), []
    scraper(site.url(), {"": kept.append}).run()
    with pytest.raises(CrawlError, match="has ended"):
        asyncio.run(kept[0].fetch("/late"))
    for other in (Page.from_html(""), *Crawler(site.url(), delay=0)):
        with pytest.raises(CrawlError, match="only in a handler"):
            other.fetch("/")


@pytest.mark.parametrize("settings", [{}, {"per_host": 4, "max_pages": 7}])
def test_pages_whose_forms_share_a_session_get_their_own_results(web, settings):
    session, nights = {}, []

    def category(hit):
        session["category"] = hit.path
        return page(
            title=f"{hit.path} {len(nights)}", body="<form method=post action=/list></form>"
        )

    async def handler(page):
        yield {"of": page.url.removeprefix(site.origin), "got": (await page.submit("form")).text}

    paths = [f"/category/{n}" for n in range(6)]
    site = web.site(
        {"/": page(*paths), "/list": lambda hit: text(session["category"])}
        | dict.fromkeys(paths, category)
    )
    for refresh in (False, True):  # in which each has changed, so that it is held for a while
        summary = scraper(site.url(), {"/category": handler}, refresh=refresh, **settings).run()
        assert sorted(items("out"), key=str) == [{"of": path, "got": path} for path in paths]
        assert summary.outcome == "finished" and site.paths.count("/list") == 6 * (1 + refresh)
        nights.append(summary)


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_post_that_is_sent_to_a_login_leaves_the_run_unfinished(web, is_queued):
    site = web.site({"/": page(), "/rows": redirect("/login"), "/login": page()})

    async def front(page):
        request = Request("/rows", json=1)
        return (
            request if is_queued else (await page.fetch(request)).extract({"each": "li", "row": ""})
        )

    summary = scraper(site.url(), {"/$": front}).run()
    assert (
        summary.outcome == "unfinished"
        and f"a redirect to {site.url('/login')}" in summary.causes[0]
    )


def test_no_handler_can_make_up_for_a_request_that_was_postponed(web):
    site = web.site({"/": page(), "/api": Reply(status=429, headers={"Retry-After": 86400})})

    async def front(page):
        yield {"ok": (await page.fetch("/api")).ok}

    assert scraper(site.url(), {"/$": front}).run().outcome == "unfinished"


def test_a_try_that_gets_further_replaces_one_that_did_not(search):
    for posts in (0, 2):
        turns = iter([None] * posts)
        search.on_request = lambda hit: hit.path == "/page" and next(turns, Reply("", 403))  # noqa: B023
        assert search_site.scraper(search.url, ["tools"]).run().items == 3 * (1 + posts)


def test_a_stop_while_it_waits_for_a_robots_txt_is_no_error(web):
    other = web.site({"/robots.txt": lambda hit: crawler.stop() or Reply("", latency=5)})
    site = web.site({"/": page()})

    async def front(page):
        await page.fetch(other.url())

    crawler = scraper(site.url(), {"/$": front}, private_hosts="all")
    assert crawler.run().outcome == "interrupted"


def test_large_pages_that_wait_stall_no_other_host(web, monkeypatch):
    monkeypatch.setattr(memory, "_SHARE", 1_000_000)
    large = web.site(
        {
            "/": page(*(f"/{n}" for n in range(6))),
            "*": lambda hit: page(title=hit.path, body="word " * 120_000),
        }
    )
    quick = web.site(
        {
            "/": lambda hit: wait_until(lambda: large.paths.count("/first") >= 2) or page("/a"),
            "/a": page("/b"),
            "/b": page(),
        }
    )

    async def waits(page):
        await page.fetch("/first")
        await asyncio.to_thread(wait_until, lambda: "/b" in quick.paths, 30)

    assert scraper([large.url(), quick.url()], {rf"{large.origin}/\d": waits}).run().pages == 10


def test_sys_exit_in_an_async_handler_ends_the_run(web):
    async def leave(page):
        sys.exit(3)

    with pytest.raises(SystemExit, match="3"):
        scraper(web.site({"/": page()}).url(), {"": leave}).run()
