"""A large loss is held, and a small one or ordinary expiry is stored."""

import json
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler, StoredCrawl
from crawler.policy import losses
from tests.web import Reply, archived, items, lines, page, redirect, star

in_virtual_time = pytest.mark.looptime

GONE = Reply("not found", 404)
NOTICE = page(title="Maintenance", body="Back in five minutes")


def statuses(out="out"):
    with StoredCrawl(out) as stored:
        return stored.status().statuses


@pytest.mark.parametrize(
    ("lost", "checked", "is_held"),
    [(4, 5, False), (5, 24, True), (5, 25, False), (1000, 10**6, False), (1001, 10**6, True)],
)
def test_how_many_are_many(lost, checked, is_held):
    assert losses.are_many(lost, checked) is is_held


def test_a_bad_deploy_reaches_no_export_until_it_is_accepted(web, run):
    site = web.site(star(12))
    command = site.url(), "--out=out", "--delay=0"
    export = "export", "out", "--format=markdown", "--to=notes", "--all"
    run(*command)
    site.routes = {}
    said = run(*command, "--refresh", "--quiet", status=1).stderr
    assert f"held      {site.host}, 12 pages, such as {site.url()}: HTTP 404" in said
    assert "--accept" in said and "--accept" in run("explain", "out", site.url("/3")).stdout
    status = json.loads(run("status", "out", "--format=json").stdout)
    assert (status["run"], status["held"], status["statuses"]) == (2, 12, {"200": 12})
    assert "12 pages is held" in run("diff", "out", status=2).stderr
    run(*export)
    assert len(list(Path("notes").rglob("*.md"))) == 12 and len(archived("out")) == 13

    site.hits.clear()
    run(*command, "--accept")
    assert not site.hits and {line["change"] for line in lines("out").values()} == {"gone"}
    assert run("diff", "out", "--since=2", status=1).stdout.count("gone: ") == 12
    run(*export)
    assert not list(Path("notes").rglob("*.md"))
    run(*export, "--as-of=2")
    assert len(list(Path("notes").rglob("*.md"))) == 12


@pytest.mark.parametrize("where", ["folder", "no archive", "database"])
def test_the_other_changes_are_stored_and_the_hold_lifts_by_itself(web, crawl, request, where):
    settings = {"out": "out", "archive": where != "no archive"}
    if where == "database":
        settings |= request.getfixturevalue("shared")
    docs = {f"/docs/{n}": page(title=f"doc {n}") for n in range(8)}
    site = web.site({"/": page("/news", *docs), "/news": page(title="Old news"), **docs})
    crawl(site, **settings)
    site.routes |= dict.fromkeys(docs, GONE) | {"/news": page(title="New news", body="<p>Now")}
    pages = crawl(site, refresh=True, **settings)
    assert (pages.summary.outcome, pages.summary.held) == ("unfinished", 8)
    assert set(pages) == {site.url(), site.url("/news")} and pages["/news"].change == "changed"
    assert pages["/news"].css_first("p").text() == "Now"

    site.routes |= docs | {"/docs/0": GONE}
    site.hits.clear()
    pages = crawl(site, **settings)
    assert set(site.paths) == set(docs) and pages["/docs/0"].change == "gone"
    assert (pages.summary.outcome, pages.summary.held, pages.summary.run) == ("finished", 0, 3)
    assert pages.summary.changes == {"same": 8, "changed": 1, "gone": 1}


@in_virtual_time
@pytest.mark.parametrize(
    ("count", "lost", "reply", "held"),
    [
        (1, range(1), GONE, 0),
        (2, range(2), GONE, 2),
        (4, range(1, 4), GONE, 0),
        (30, range(1, 7), GONE, 0),
        (30, range(1, 8), GONE, 7),
        (30, range(1, 8), Reply(status=410), 7),
        (30, range(1, 30, 4), redirect("/"), 8),
        (30, range(1, 30, 4), NOTICE, 8),
        (30, range(1, 30, 4), Reply(status=204, type=None), 8),
        (30, range(1, 12, 4), NOTICE, 0),
    ],
)
async def test_losses_are_judged_by_their_number(virtual, count, lost, reply, held):
    site = virtual.site(star(count))
    await virtual.crawl(site, out="out")
    site.routes |= {f"/{n or ''}": reply for n in lost}
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.held, summary.outcome) == (held, "unfinished" if held else "finished")
    assert summary.changes.get("same", 0) == count - len(lost)
    assert summary.changes.get("not checked", 0) == held


@in_virtual_time
async def test_pages_that_keep_their_title_can_turn_into_one_notice(virtual):
    def site_with(words):
        return {
            f"/{n}": page(title="Shop", head=f"<!--{'x' * 8000}-->", body=words(n))
            for n in range(1, 30)
        }

    site = virtual.site(star(30) | site_with(lambda n: f"Kettle {n}, in steel or in glass"))
    await virtual.crawl(site, out="out")
    site.routes |= site_with(lambda n: f"Kettle {n}, in steel or in glass" if n % 3 else "Error")
    assert (await virtual.crawl(site, out="out", refresh=True)).held == 9


@in_virtual_time
async def test_refusals_that_each_name_their_page_are_held(virtual):
    def wiki(say):
        pages = {f"/{name}": page(title=name, body=f"<p>{name}<p>{say(name)}") for name in names}
        return pages | {"/": page(*pages)}

    names = ["oak", "elm", "ash", "yew", "fir", "pine", "lime", "beech"]
    site = virtual.site(wiki(lambda name: f"The {name} is a tree that grows here. " * 9))
    await virtual.crawl(site, out="out")
    site.routes |= wiki(lambda name: f"You may not read {name}. Please log in.")
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.held, summary.changes.get("changed")) == (
        "unfinished",
        8,
        None,
    )


@in_virtual_time
async def test_a_new_design_and_aliases_that_change_alike_are_no_loss(virtual):
    aliases = [f"/?sort={n}" for n in range(8)]

    def site_with(name):
        pages = {f"/{n}": page(title=f"{name} {n}") for n in range(12)}
        return pages | dict.fromkeys(["/", *aliases], page(*pages, *aliases, title=name))

    site = virtual.site(site_with("Old"))
    await virtual.crawl(site, out="out")
    site.routes = site_with("New")
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.changes) == ("finished", {"changed": 21})


def jobs(numbers, *others):
    return {"/": page(*others, *(f"/job/{n}" for n in numbers))} | {
        f"/job/{n}": page(title=f"job {n}") for n in numbers
    }


@in_virtual_time
@pytest.mark.parametrize(
    ("now", "held"),
    [
        (jobs(range(15, 20)), 0),
        (jobs(range(20, 30)), 0),
        (jobs(range(20, 30)) | {"*": redirect("/")}, 0),
        (jobs(range(20, 30)) | {"*": page(title="Filled")}, 0),
        ({"/": page("http://nginx.test/", title="Welcome to nginx")}, 20),
        ({"/": page("/casino", "/"), "/casino": page()}, 20),
        ({"/": jobs(range(20))["/"]}, 20),
        ({"/": page("/job/0", body="Back soon")}, 20),
        ({"/": page("/job/20", "/all"), "/job/20": page(), "/all": jobs(range(20))["/"]}, 20),
    ],
)
async def test_expiry_is_not_held(virtual, now, held):
    site = virtual.site(jobs(range(20), "/"))
    await virtual.crawl(site, out="out")
    site.routes = {"/robots.txt": GONE} | now
    for _ in range(2):
        assert (await virtual.crawl(site, out="out", refresh=True)).held == held


@in_virtual_time
async def test_pages_expire_long_after_their_link_and_with_their_section(virtual):
    posts = {f"/old/{n}/": page(title=f"post {n}") for n in range(10)}
    hops = {path.rstrip("/"): redirect(path, 301) for path in posts}
    site = virtual.site({"/": page("/a", "/old"), "/a": page(), "/old": page(*hops)} | hops | posts)
    await virtual.crawl(site, out="out")
    site.routes["/"] = page("/a")
    await virtual.crawl(site, out="out", refresh=True)
    site.routes = {"/": page("/a"), "/a": page()}
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.changes["gone"]) == ("finished", 21)


@in_virtual_time
async def test_each_host_is_judged_alone_and_only_when_it_is_done(virtual):
    small, large = virtual.site(star(6)), virtual.site(star(100))
    await virtual.crawl(small, large, out="out")
    small.routes |= {f"/{n}": GONE for n in range(1, 6)}
    large.routes |= {f"/{n}": GONE for n in range(1, 11)}
    large.hits.clear()
    summary = await virtual.crawl(small, large, out="out", refresh=True, max_time=20)
    assert (summary.outcome, summary.held, statuses()) == ("unfinished", 5, {200: 106})
    summary = await virtual.crawl(small, large, out="out", refresh=True)
    assert ([hold.host for hold in summary.holds], summary.statuses[404]) == ([small.host], 10)
    assert len(large.paths) == 100 + 5  # a sample of what was left pending


@in_virtual_time
@pytest.mark.parametrize("seconds", [8, 30])
async def test_a_bad_night_that_was_cut_short_leaves_no_loss_behind(virtual, seconds):
    site = virtual.site(star(40))
    await virtual.crawl(site, out="out")
    site.routes = {}
    await virtual.crawl(site, out="out", refresh=True, max_time=seconds)
    site.routes = star(40)
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.changes) == ("finished", {"same": 40})


@in_virtual_time
async def test_short_runs_get_through_a_large_loss(virtual):
    site = virtual.site(star(40))
    await virtual.crawl(site, out="out")
    site.routes = {}
    runs = [await virtual.crawl(site, out="out", refresh=True, max_time=15) for _ in range(4)]
    assert 40 in [summary.held for summary in runs]


@in_virtual_time
async def test_adverts_expire_by_a_listing_on_a_slower_host(virtual):
    def listing(numbers):
        return page(*(adverts.url(f"/job/{n}") for n in numbers))

    adverts = virtual.site(jobs(range(20)) | {"/": page()})
    board = virtual.site({"/": listing(range(20))})
    await virtual.crawl(board, adverts, out="out")
    adverts.routes = jobs(range(6, 22)) | {"/": page()}
    board.routes["/"] = Reply(listing(range(6, 22)), latency=50)
    summary = await virtual.crawl(board, adverts, out="out", refresh=True)
    assert (summary.outcome, summary.changes["gone"]) == ("finished", 6)


def test_pages_that_turn_into_a_type_that_is_not_read_are_lost(web, crawl):
    site = web.site(star(10))
    crawl(site, out="out")
    site.routes |= {f"/{n}": Reply("<?php", type="application/x-httpd-php") for n in range(1, 7)}
    assert "x-httpd-php" in crawl(site, out="out", refresh=True).summary.holds[0].reason


def test_a_page_with_a_new_title_each_time_is_asked_for_once(web, crawl):
    site = web.site({"/": lambda hit: page(title=f"Visitor {len(site.hits)}")})
    crawl(site, out="out", archive=False)
    pages = crawl(site, out="out", archive=False, refresh=True, max_time=20)
    assert site.paths == ["/", "/"] and pages["/"].css_first("title").text() == "Visitor 4"


@in_virtual_time
async def test_a_watched_page_that_has_gone_is_no_failure_on_later_nights(virtual):
    site = virtual.site({"/": [page(), GONE]})
    for _ in range(3):
        assert (await virtual.crawl(site, out="out", refresh=True)).outcome == "finished"


@in_virtual_time
@pytest.mark.parametrize("closed", [GONE, Reply(status=403), NOTICE, redirect("/closed")])
@pytest.mark.parametrize("at_once", [True, False])
async def test_a_site_that_has_really_closed_is_accepted(virtual, closed, at_once):
    site = virtual.site(star(40))
    await virtual.crawl(site, out="out")
    site.routes = {"*": closed, "/robots.txt": GONE, "/closed": page(title="Closed")}
    if not at_once:
        assert (await virtual.crawl(site, out="out", refresh=True)).outcome == "unfinished"
    summary = await virtual.crawl(site, out="out", refresh=at_once, accept=True)
    assert (summary.outcome, summary.held) == ("finished", 0)
    assert not [line for line in lines("out").values() if "leaf" in (line["title"] or "")]
    with StoredCrawl("out") as stored:
        assert [each.status for each in stored.pages(as_of=1)] == [200] * 40


@in_virtual_time
async def test_accepting_stores_no_outage(virtual):
    site = virtual.site(star(10))
    await virtual.crawl(site, out="out")
    site.routes = {"*": Reply(status=503), "/robots.txt": GONE}
    summary = await virtual.crawl(site, out="out", refresh=True, accept=True)
    assert (summary.outcome, summary.statuses) == ("unfinished", {200: 10})
    with pytest.raises(ConfigError, match="choose one"):
        Crawler(site.url(), accept=True, fresh=True)


@in_virtual_time
async def test_a_page_that_stays_refused_is_gone_at_the_second_refresh(virtual):
    site = virtual.site(star(5))
    await virtual.crawl(site, out="out")
    site.routes["/2"] = Reply(status=403)
    seen = []
    for is_refresh in (True, False, True, True):
        await virtual.crawl(site, out="out", refresh=is_refresh)
        line = lines("out")[site.url("/2")]
        seen.append((line["status"], line["change"]))
    assert seen == [(200, None), (200, None), (403, "gone"), (403, "same")]


def shop(*lists):
    """Each list has its own page. A number is a row, and a text a link to a page with one."""
    routes = {"/": page(*(f"/list/{n}" for n in range(len(lists))))}
    for n, things in enumerate(lists):
        links = [f"/item/{each}" for each in things if isinstance(each, str)]
        rows = "".join(f"<li>{each}" for each in things if isinstance(each, int))
        routes[f"/list/{n}"] = page(*links, body=f"<ul>{rows}</ul>")
        routes |= {link: page(title=link, body="<ul><li>one</ul>") for link in links}
    return routes


def rows(page):
    yield from ({"row": each.text(), "of": page.title} for each in page.css("li"))
    yield from map(page.follow, page.css("a"))


async def scrape(site, handler=rows, pattern="/list/|/item/", **settings):
    crawler = Crawler(site.url(), out="out", **settings)

    @crawler.on(pattern)
    async def handle(page):
        return list(handler(page))

    return await crawler.arun()


NAMES = list("abcdefghijklmnopqrst")


@in_virtual_time
@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        (shop(range(20)), {"/list/0": NOTICE}, None),
        (shop(range(20)), shop(range(10)), None),
        (shop(range(20)), shop(range(17)), 17),
        (shop(range(20), range(20)), shop(range(35), range(5)), 40),
        (shop(range(20), range(200)), shop([], range(200)), 200),
        (shop(NAMES), {"/list/0": NOTICE}, None),
        (shop(NAMES), {"/list/0": GONE}, None),
        (
            shop(NAMES) | {"/list/0": page("/", *(f"/item/{n}" for n in NAMES))},
            {"/list/0": page("/")},
            None,
        ),
        (
            shop(range(20)),
            shop(range(10), range(10))
            | {"/": page("/list/0"), "/list/0": page("/list/1", body="<li>1" * 10)},
            20,
        ),
        (shop(NAMES), {f"/item/{name}": page(title=name) for name in NAMES}, None),
        (shop(NAMES), shop(NAMES[:3]), 3),
        (shop(list(map(str, range(20)))), shop(list(map(str, range(20, 30)))), 10),
    ],
)
async def test_a_fall_in_items_is_a_loss(virtual, before, after, count):
    site = virtual.site(dict(before))
    await scrape(site)
    earlier = items("out")
    site.routes |= after
    summary = await scrape(site, refresh=True)
    if count is None:
        assert summary.held and summary.outcome == "unfinished" and items("out") == earlier
        assert (await scrape(site, accept=True)).items == len(items("out")) < len(earlier)
    else:
        assert (summary.outcome, summary.items) == ("finished", count)


@in_virtual_time
async def test_a_handler_that_fails_on_a_notice_loses_no_item(virtual):
    def strict(page):
        assert page.css("li")
        return rows(page)

    site = virtual.site(shop(range(20)))
    await scrape(site, strict)
    site.routes["/list/0"] = [NOTICE, site.routes["/list/0"]]
    with pytest.raises(AssertionError):
        await scrape(site, strict, refresh=True)
    assert len(items("out")) == 20
    summary = await scrape(site, strict)
    assert (summary.outcome, summary.items) == ("finished", 20)


@in_virtual_time
@pytest.mark.parametrize(
    "change",
    [
        {"handler": lambda page: [], "replay": True},
        {"handler": lambda page: [], "refresh": True},
        {"pattern": "/other/", "refresh": True},
    ],
)
async def test_what_the_user_has_changed_is_never_held(virtual, change):
    site = virtual.site(shop(range(20)))
    await scrape(site)
    await scrape(site, refresh=True)
    if "pattern" in change:
        site.routes["/list/0"] += "<!-- another token -->"
    summary = await scrape(site, **change)
    assert (summary.outcome, summary.items) == ("finished", 0)


@in_virtual_time
async def test_new_handlers_accept_no_loss_of_the_sites(virtual):
    site = virtual.site(shop(NAMES))
    await scrape(site)
    site.routes |= {f"/item/{name}": GONE for name in NAMES}
    assert (await scrape(site, refresh=True)).held == 20
    summary = await scrape(site, pattern="/list/|/item/|/other/")
    assert (summary.held, summary.items) == (20, 20)


@in_virtual_time
async def test_what_is_accepted_with_new_settings_has_their_fields(virtual):
    site = virtual.site(shop(range(20)))
    await scrape(site)
    site.routes["/list/0"] = NOTICE
    await scrape(site, refresh=True)
    await scrape(site, accept=True, fields=["text"])
    assert lines("out")[site.url("/list/0")]["text"] == "Back in five minutes"
