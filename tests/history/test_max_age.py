"""With `max_age`, a refresh asks only for what is due, and no page grows older than that."""

import asyncio
import random
import time

import pytest

from crawler import Crawler, StoredCrawl
from crawler.cli.summary import closing
from crawler.frontier.sqlite import Sqlite
from crawler.models import timestamp
from tests.virtual import EPOCH, now
from tests.web import Reply, app, items, lines, page, redirect, star, text

in_virtual_time = pytest.mark.looptime

DAY = 86400
GONE = Reply("not found", 404)


def xml(root, entry, dates):
    listed = (
        f"<{entry}><loc>{path}</loc><lastmod>{date}</lastmod></{entry}>"
        for path, date in dates.items()
    )
    return Reply(f"<{root}>{''.join(listed)}</{root}>", type="application/xml")


class Manual:
    """A front page, its indexes, the pages, and perhaps a sitemap."""

    def __init__(self, virtual, count, *, has_sitemap=True, per_index=40):
        self.virtual, self.has_sitemap, self.per_index = virtual, has_sitemap, per_index
        self.edited = dict.fromkeys(range(count), EPOCH - 100 * DAY + 1)
        self.date_of = lambda number: timestamp(self.edited[number])
        self.site = virtual.site({"*": self.answer})

    def edit(self, *numbers):
        self.edited |= dict.fromkeys(numbers, EPOCH + now() + 3600)

    def answer(self, hit):
        _, kind, number = [*hit.path.split("/"), ""][:3]
        if hit.path == "/":
            return page(
                *(f"/index/{n}" for n in sorted({n // self.per_index for n in self.edited}))
            )
        if kind == "index":
            return page(
                "/", *(f"/page/p{n}" for n in self.edited if n // self.per_index == int(number))
            )
        if kind == "page" and int(number[1:]) in self.edited:
            return page(title=number, body=f"<p>Edition {self.edited[int(number[1:])] % 10**6:,}")
        if kind == "sitemap.xml" and self.has_sitemap:
            return xml("urlset", "url", {f"/page/p{n}": self.date_of(n) for n in self.edited})
        return GONE

    async def night(self, days=1, **settings):
        """Returns the numbers of the pages that were asked for."""
        await asyncio.sleep(days * DAY)
        self.site.hits.clear()
        own = {"out": "out", "delay": 0, "sitemaps": True, "refresh": True, "max_age": "30d"}
        self.summary = await self.virtual.crawl(self.site, **own | settings)
        return {int(path[7:]) for path in self.site.paths if path.startswith("/page/")}

    def explain(self, path):
        with StoredCrawl("out") as stored:
            return stored.explain(self.site.url(path)).reason


@in_virtual_time
async def test_with_an_honest_sitemap_each_edit_is_found_that_night(virtual):
    manual = Manual(virtual, 300)
    await manual.night(refresh=False)
    seen = set()
    for night in range(5):
        manual.edit(250 + night, 300 + night)
        asked = await manual.night()
        assert {250 + night, 300 + night} <= asked and not asked & seen
        assert len(manual.site.hits) <= 3 + 2 + 12
        seen |= asked
        changes = manual.summary.changes
        assert (manual.summary.outcome, changes["new"]) == ("finished", 1)
        assert changes["not due"] == manual.summary.pages - len(manual.site.paths)
        assert sum(changes.values()) == manual.summary.pages and "not checked" not in changes
    noted = {url.rpartition("/")[2]: line["change"] for url, line in lines("out").items()}
    assert [*noted.values()].count(None) == changes["not due"]
    assert [name for name in noted if noted[name] == "changed" and "p2" in name] == ["p254"]
    assert "at every refresh" in manual.explain("/")
    assert "is due when its date moves or its turn comes, by 2023-12-15T" in manual.explain("/page/p200")  # fmt: skip

    assert len(await manual.night(max_age=None)) == 305
    assert manual.summary.changes.keys() <= {"same", "changed"}


@in_virtual_time
@pytest.mark.parametrize("seed", range(3))
async def test_no_page_grows_too_old_however_irregular_the_runs(virtual, seed):
    chance, manual, asked_at = random.Random(seed), Manual(virtual, 60), {}
    for _ in range(14):
        is_cut = chance.random() < 0.3
        days = chance.choice([0.001, 0.1, 0.1, 0.3, 0.9, 2.9, 4.5])
        goes_on = bool(asked_at) and manual.summary.outcome == "limit" and chance.random() < 0.5
        await manual.night(
            days, delay=60, refresh=not goes_on, max_age="3d", max_time=200 if is_cut else None
        )
        asked_at |= {hit.path: hit.start for hit in manual.site.hits}
        if manual.summary.outcome == "finished":
            assert len(asked_at) == 65 and now() - min(asked_at.values()) <= 3 * DAY
        else:
            assert is_cut


@in_virtual_time
async def test_the_share_is_even_on_each_host(virtual):
    sites = [virtual.site(star(count)) for count in (11, 101)]
    asked = []
    for _ in range(11):
        await virtual.crawl(*sites, out="out", delay=0, refresh=True, max_age="10d")
        asked.append([len(site.paths) - 1 for site in sites])
        for site in sites:
            site.hits.clear()
        await asyncio.sleep(DAY)
    small, large = zip(*asked[1:], strict=True)
    assert max(small) <= 2 and 9 <= min(large) <= max(large) <= 11


@in_virtual_time
async def test_a_sitemap_that_calls_all_new_is_doubted_until_it_is_right(virtual):
    manual = Manual(virtual, 300)
    honest, manual.date_of = manual.date_of, lambda number: timestamp(EPOCH + now())[:10]
    await manual.night()
    for _ in range(3):
        assert len(await manual.night()) <= 22
        assert manual.summary.doubted_dates == [manual.site.host]
    manual.date_of = honest
    await manual.night(3)
    manual.edit(*range(100, 200))
    assert await manual.night() >= set(range(100, 200)) and not manual.summary.doubted_dates


@in_virtual_time
async def test_edits_among_many_dates_that_moved_once_are_found_in_a_few_nights(virtual):
    manual = Manual(virtual, 300)
    await manual.night()
    manual.edit(299)
    honest, saved = manual.date_of, timestamp(EPOCH + now() + 1)
    manual.date_of = lambda number: saved if number >= 265 else honest(number)
    nights = [await manual.night() for _ in range(4)]
    assert set(range(265, 300)) <= set().union(*nights) and max(map(len, nights)) <= 22


@in_virtual_time
async def test_each_sitemap_is_judged_apart_and_a_date_passes_through_a_redirect(virtual):
    def post(hit):
        if not hit.path.endswith("/"):
            return redirect(f"{hit.path}/", 301)
        return page(title=hit.path, body=f"<p>Edition {dates.get(hit.path[:-1])}")

    dates = {f"/post/{n}": "2001" for n in range(60)}
    site = virtual.site({
        "/": page(), "*": post, "/robots.txt": text("Sitemap: /posts.xml\nSitemap: /tags.xml"),
        "/posts.xml": lambda hit: xml("urlset", "url", dates),
        "/tags.xml": lambda hit: xml("urlset", "url", {f"/tag/{n}/": timestamp(EPOCH + now()) for n in range(60)}),
    })  # fmt: skip
    for year in range(2001, 2004):
        dates |= {f"/post/{n}": str(year) for n in range(40, 55)}
        await asyncio.sleep(DAY)
        site.hits.clear()
        await virtual.crawl(site, out="out", delay=0, sitemaps=True, refresh=True, max_age="30d")
        assert {f"/post/{n}/" for n in range(40, 55)} <= set(site.paths)
    assert sum("/tag/" in path for path in site.paths) <= 20


@in_virtual_time
@pytest.mark.parametrize("bad", [GONE, Reply("<urlset><url>", type="text/xml"), Reply("Back soon")])
async def test_a_child_sitemap_that_was_bad_is_read_again(virtual, bad):
    site = virtual.site(star(100) | {
        "/sitemap.xml": [xml("sitemapindex", "sitemap", {"/a.xml": date}) for date in ("2001", "2002")],
        "/a.xml": [xml("urlset", "url", {"/90": "2001"}), bad, xml("urlset", "url", {"/90": "2002"})],
    })  # fmt: skip
    for _ in range(3):
        await asyncio.sleep(60)
        await virtual.crawl(site, out="out", delay=0, sitemaps=True, refresh=True, max_age="30d")
    assert site.paths.count("/90") == 2


@in_virtual_time
async def test_a_child_sitemap_is_read_each_night_once_its_index_gives_no_date(virtual):
    indexes = [xml("sitemapindex", "sitemap", {"/a.xml": date}) for date in ("2001", "")]
    child = xml("urlset", "url", {"/90": "2001"})
    site = virtual.site(star(100) | {"/sitemap.xml": indexes, "/a.xml": child})
    for night in range(4):
        await asyncio.sleep(60)
        site.hits.clear()
        await virtual.crawl(site, out="out", delay=0, sitemaps=True, refresh=True, max_age="30d")
        assert "/a.xml" in site.paths or night == 1


@in_virtual_time
async def test_pages_that_are_dead_or_broken_make_no_night_heavy_or_unfinished(virtual):
    manual = Manual(virtual, 120)
    manual.site.routes |= {f"/page/p{n}": GONE for n in range(80, 120)}
    manual.site.routes |= {f"/page/p{n}": Reply(status=500) for n in range(5, 80, 10)}
    await manual.night(retries=0)
    assert not await manual.night(retries=0) & set(range(80, 120))
    assert manual.summary.outcome == "finished"
    manual.site.routes["/"] = page("/page/p100")
    assert 100 in await manual.night(retries=0)


@in_virtual_time
async def test_a_clock_that_was_ahead_makes_no_loop(virtual, monkeypatch):
    manual = Manual(virtual, 20)
    await manual.night()
    with monkeypatch.context() as patch:
        patch.setattr(Sqlite, "now", lambda db: EPOCH + now() + 3600)
        await manual.night(delay=1, max_time=0.5)
    manual.date_of = lambda number: timestamp(EPOCH + now())[:10] if number == 3 else "2001"
    await manual.night(0, delay=1, max_time=500)
    assert manual.site.paths.count("/page/p3") == 1


@in_virtual_time
async def test_a_date_with_no_time_may_hide_a_second_edit(virtual):
    manual = Manual(virtual, 300)
    manual.date_of = lambda number: timestamp(manual.edited[number])[:10]
    await manual.night(0.2)
    manual.edit(250)
    assert 250 in await manual.night(0.1)
    manual.edit(250)
    assert 250 in await manual.night() and manual.summary.changes["changed"] == 1
    await manual.night()
    assert 250 not in await manual.night()


@in_virtual_time
async def test_without_dates_listings_and_changed_pages_are_watched(virtual):
    manual = Manual(virtual, 300, has_sitemap=False)
    await manual.night()
    await manual.night()
    manual.edit(5, 300)
    assert {5, 300} <= await manual.night() and len(manual.site.hits) < 25
    assert "has led to new pages" in manual.explain("/index/3")
    assert [5 in await manual.night() for _ in range(4)] == [True, True, True, False]


@in_virtual_time
async def test_a_feed_is_always_read_and_a_child_sitemap_when_its_date_moves(virtual):
    async def asked():
        await asyncio.sleep(60)
        site.hits.clear()
        await virtual.crawl(site, out="out", delay=0, sitemaps=True, refresh=True, max_age="30d")
        return set(site.paths) - {"/", "/sitemap.xml", "/feed"}

    def feed(date):
        item = f"<item><link>/post</link><pubDate>{date}</pubDate></item>"
        return Reply(f"<rss><channel>{item}</channel></rss>", type="application/rss+xml")

    def sitemaps(date, **pages):
        return {
            "/sitemap.xml": xml("sitemapindex", "sitemap", {"/a.xml": date, "/b.xml": "2001"}),
            "/a.xml": xml("urlset", "url", pages),
            "/b.xml": xml("urlset", "url", {"/b": "2001"}),
        }

    site = virtual.site({"/": page("/feed"), "/feed": feed("2001"), "/robots.txt": GONE, "*": page()})  # fmt: skip
    site.routes |= sitemaps("2001", edited="2001", same="2001", dropped="2001", event="2001")
    await asked()
    assert await asked() == set()
    site.routes |= sitemaps("2002", edited="2002", same="2001", event="2040") | {"/feed": feed("2002")}  # fmt: skip
    assert await asked() == {"/a.xml", "/edited", "/dropped", "/post"}


@in_virtual_time
@pytest.mark.parametrize(
    "lost", [range(60), range(0, 120, 3), [n for n in range(120) if n % 8 < 3]]
)
async def test_a_loss_that_shows_only_in_the_share_is_held(virtual, lost):
    manual = Manual(virtual, 120)
    await manual.night()
    await manual.night()
    manual.site.routes |= {f"/page/p{n}": GONE for n in lost}
    for _ in range(2):
        await manual.night()
        assert manual.summary.held > 25 and 404 not in manual.summary.statuses
    held, manual.site.routes = manual.summary.held, {"*": manual.answer}
    assert len(await manual.night() & set(lost)) >= held and manual.summary.outcome == "finished"


@in_virtual_time
async def test_a_small_loss_is_not_held_for_being_much_of_the_share(virtual):
    manual = Manual(virtual, 300)
    await manual.night()
    manual.site.routes |= {f"/page/p{n}": GONE for n in range(8)}
    await manual.night(1.5)
    assert (manual.summary.outcome, manual.summary.changes["gone"]) == ("finished", 8)


@in_virtual_time
async def test_pages_that_have_expired_are_not_held_though_their_index_was_not_due(virtual):
    manual = Manual(virtual, 165, has_sitemap=False, per_index=15)
    del manual.edited[14]  # so ten other indexes have led to more
    await manual.night()
    await manual.night()
    for number in range(1, 14):
        del manual.edited[number]
    assert "has led" not in manual.explain("/index/0")
    await manual.night(2)
    assert (manual.summary.outcome, manual.summary.changes["gone"]) == ("finished", 13)


@in_virtual_time
async def test_a_daily_scraper_reads_its_listings_its_new_items_and_a_share(virtual):
    def answer(hit):
        if not hit.path.startswith("/list"):
            return page(title=hit.path) if hit.path != "/robots.txt" else GONE
        start = 4 * int(hit.path.partition("=")[2] or 0)
        pager = [f"/list?page={start // 4 + 1}"] * (start + 4 < count)
        return page(*(f"/item/{n}" for n in range(start, min(start + 4, count))), *pager)

    async def scrape():
        await asyncio.sleep(DAY)
        site.hits.clear()
        crawler = Crawler(site.url("/list"), out="out", delay=0, refresh=True, max_age="30d")

        @crawler.on("")
        async def handle(page):
            return [*map(page.follow, page.css("a"))] or [{"name": page.title}]

        await crawler.arun()

    site, count = virtual.site({"*": answer}), 117
    await scrape()
    count += 2
    await scrape()
    asked = [path for path in site.paths if "item" in path]
    assert len(site.paths) - len(asked) == 30 and len(asked) <= 2 + 5
    assert len(items("out")) == 119


@in_virtual_time
async def test_a_page_that_could_not_be_asked_for_stays_due(virtual):
    manual = Manual(virtual, 60)
    await manual.night()
    assert 7 not in await manual.night(31, exclude=["/p7$"])
    assert 7 in await manual.night()


def test_it_works_in_a_shared_crawl(web, crawl, shared):
    site = web.site(star(40) | {"/sitemap.xml": xml("urlset", "url", {"/7": "2001", "/8": "2001"})})
    settings = {"out": "out", "sitemaps": True, "refresh": True, "max_age": "30d", **shared}
    crawl(site, **settings)
    site.routes |= {"/sitemap.xml": xml("urlset", "url", {"/7": "2002", "/8": "2001"})}
    site.routes["/7"] = page(title="leaf 7", body="<p>Edited")
    site.hits.clear()
    changes = crawl(site, **settings).summary.changes
    assert sorted(site.paths) == ["/", "/7", "/sitemap.xml"] and changes["not due"] == 38
    with StoredCrawl(shared["database"], shared["name"]) as stored:
        assert "its turn comes" in stored.explain(site.url("/8")).reason
    site.routes = {"/": site.routes["/"]}
    time.sleep(0.2)
    assert crawl(site, **settings | {"max_age": 0.2}).summary.held == 40


def test_a_rendered_page_that_is_due_asks_its_api_again(web, crawl, browser):
    site = web.site({
        "/": page("/a", "/b"),
        "/sitemap.xml": [xml("urlset", "url", {"/a": date, "/b": "2001"}) for date in ("2001", "2002")],
        "/a": app("show(await get('/api'))"), "/b": app("show('B')"), "/api": [text("one"), text("two")],
    })  # fmt: skip
    settings = {"out": "out", "sitemaps": True, "refresh": True, "max_age": "30d"}
    crawl(site, **settings)
    pages = crawl(site, **settings)
    assert pages["/a"].text == "two" and site.paths.count("/b") == 1


@in_virtual_time
async def test_a_long_quiet_refresh_mentions_max_age(virtual, run):
    async def said(**settings):
        crawler = Crawler(site.url(), out="out", refresh=True, **{"delay": 10} | settings)
        return " ".join(closing(await crawler.arun(), crawler.settings))

    site = virtual.site(star(20))
    assert ["--max-age" in await said(**each) for each in ({}, {}, {"delay": 0})] == [False, True, False]  # fmt: skip
    assert "not due: 19" in await said(max_age="30d")
    assert "could not be checked" not in run("diff", "out").stderr


@in_virtual_time
@pytest.mark.parametrize(("rows", "links", "is_due"), [(20, 0, True), (0, 2, True), (5, 2, False)])
async def test_which_of_a_handlers_pages_are_listings(virtual, rows, links, is_due):
    def answer(hit):
        if hit.path.count("/") != 2:
            return page() if hit.path != "/robots.txt" else GONE
        return page(*(f"{hit.path}/{n}" for n in range(links)), body="<li>row" * rows)

    site = virtual.site({"/": page(*(f"/kind/k{n}" for n in range(30))), "*": answer})
    for _ in range(2):
        await asyncio.sleep(60)
        site.hits.clear()
        crawler = Crawler(site.url(), out="out", delay=0, refresh=True, max_age="30d")

        @crawler.on("")
        async def handle(page):
            return [*map(page.follow, page.css("a")), *({"row": 1} for _ in page.css("li"))]

        await crawler.arun()
    assert (sum(path.count("/") == 2 for path in site.paths) == 30) is is_due
