"""Sites without end, and sites that only look so."""

import secrets
from contextlib import closing

import pytest

from crawler import StoredCrawl, urls
from crawler.reports.html.report_data import collect
from crawler.reports.source import Source
from crawler.traps.patterns import date_numbers, may_be_trap, name_of
from tests.web import Reply, page, redirect, text

NOINDEX = '<meta name="robots" content="noindex">'
ARTICLES = [f"/article/{n}" for n in range(60)]


def number_in(hit):
    return int(hit.path.rpartition("=")[2])


def with_articles(entry, other):
    """A chain of articles, each of which also links to `entry`."""
    following = [[path] for path in ARTICLES] + [[]]
    articles = {
        path: page(entry, *links, body=f"<p>The story of {path}</p>")
        for path, links in zip(["/", *ARTICLES], following, strict=True)
    }
    return articles | {"/robots.txt": Reply(status=404), "*": other}


def filters(hit):
    n = number_in(hit)
    return page(*(f"/find?f={9 * n + k}" for k in range(1, 10)), body="<p>Nothing found</p>")


def diary(hit):
    year, month = map(int, hit.path.split("/")[2:4])
    after = f"/diary/{year + month // 12}/{month % 12 + 1:02}/"
    pixel = f'<img width=1 height=1 src="/seen?{secrets.token_hex(4)}">'
    footer = f"<footer>Request {secrets.token_hex(4)}</footer>"
    return page(after, title=f"{month}/{year}", body=f"<h1>No dates in {year}</h1>{pixel}{footer}")


def revisions(hit):
    n = number_in(hit)
    return page(f"/old?r={2 * n}", f"/old?r={2 * n + 1}", head=NOINDEX, body=f"<p>Edit {n}</p>")


@pytest.mark.parametrize(
    ("entry", "trap", "pattern"),
    [
        ("/find?f=0", filters, "/find?f=*"),
        ("/diary/2020/01/", diary, "/diary/<n>"),
        ("/old?r=1", revisions, "/old?r=*"),
    ],
)
def test_a_trap_is_left_and_the_real_pages_come_first(web, crawl, entry, trap, pattern):
    site = web.site(with_articles(entry, trap))
    summary = crawl(site, max_pages=1000).summary
    assert summary.outcome == "finished" and set(ARTICLES) <= set(site.paths)
    assert len(site.paths) < 400
    assert [each.pattern for each in summary.traps] == [site.url(pattern)]


@pytest.mark.looptime(start=0)
async def test_what_only_barren_pages_lead_to_goes_last(virtual):
    site = virtual.site(with_articles("/find?f=0", filters))
    await virtual.crawl(site, max_pages=300)
    before = site.paths[: site.paths.index(ARTICLES[-1])]
    # The first filter page had a sentence of its own, so its nine links do not go last.
    assert [path for path in before if "?" in path] == [f"/find?f={n}" for n in range(10)]


def test_a_trap_is_named_stays_known_and_can_be_fetched_after_all(web, run):
    site = web.site(with_articles("/find?f=0", filters))
    arguments = site.url(), "--out", "out", "--delay", 0
    run(*arguments, "--max-pages", 200)
    said = run(*arguments).stderr
    assert len(site.paths) < 330
    with StoredCrawl("out") as stored:
        (trap,) = stored.status().traps
    words = trap.pattern, trap.example, f"{trap.skipped:,}", "--no-skip-traps"
    explained = run("explain", "out", trap.example).stdout
    assert all(word in said and word in explained for word in words)
    assert run("report", "out", "--to", "report.html").returncode == 0
    with closing(Source("out", None, [])) as source:  # the file holds this, compressed
        assert "/find?f=*" in str(collect(source)[0]["checks"])

    site.hits.clear()
    run(*arguments, "--exclude", "unrelated")
    assert site.paths == []
    run(*arguments, "--refresh")
    assert len(site.paths) < 330
    site.hits.clear()
    run(*arguments, "--no-skip-traps", "--max-pages", 500)
    assert len(site.paths) > 170 and all(path.startswith("/find") for path in site.paths)


def test_a_trap_is_left_in_a_shared_crawl(web, crawl, shared):
    site = web.site(with_articles("/find?f=0", filters))
    summary = crawl(site, out="out", max_pages=1000, **shared).summary
    assert summary.outcome == "finished" and summary.traps


def pager(link, body=lambda n: "", head=""):
    def answer(hit):
        n = int(hit.path.rpartition("=")[2].rpartition("/")[2] or 0)
        return page(*[link.format(n + 1)][: 399 - n], head=head, body=body(n))

    return {"/robots.txt": Reply(status=404), "*": answer}


@pytest.mark.parametrize(
    "routes",
    [
        pager("/page/{}"),
        pager("/?p={}", lambda n: f"<table><tr><td>Level<td>{n / 7:.2f} m</table>"),
        pager("/?p={}", lambda n: f'<img src="/{n}.jpg">'),
        pager("/?p={}", lambda n: f'<img data-lazy-src="/{n}.jpg">'),
        pager("/?p={}", lambda n: f'<div style="background: url(/{n}.jpg)"></div>'),
        pager("/?p={}", lambda n: f'<a href="#top">Saying {n}</a>'),
        pager("/?p={}", lambda n: f'<a href="http://other.test/{n}">Site {n}</a>'),
        pager("/?p={}", lambda n: f'<script type="application/json">{{"n": {n}}}</script>'),
        pager("/?p={}", lambda n: f"<p>Draft {n}</p>", NOINDEX),
    ],
    ids=[
        "no-query",
        "numbers",
        "images",
        "lazy-images",
        "backgrounds",
        "anchors",
        "outside-links",
        "json",
        "noindex-seed",
    ],
)
@pytest.mark.looptime(start=0)
async def test_a_site_that_only_looks_like_a_trap_is_crawled_whole(virtual, routes):
    site = virtual.site(routes)
    assert not (await virtual.crawl(site, delay=0)).traps and len(site.paths) == 400


def test_real_pages_at_the_address_of_a_trap_are_told_by_their_parameters(web, crawl):
    def answer(hit):
        n = number_in(hit)
        if "&f=" in hit.path:
            return page(*(f"/go?a=1&b=1&f={9 * n + k}" for k in range(1, 10)))
        if "&id=" in hit.path:
            return page(body=f"<p>Story {n}</p>")
        return page(f"/go?a=1&b=1&id={n}", f"/go?a=1&b=1&start={min(n + 1, 39)}")

    front = page("/go?a=1&b=1&f=0", "/go?a=1&b=1&start=0")
    site = web.site({"/": front, "/robots.txt": text(""), "*": answer})
    assert crawl(site, max_pages=1000).summary.outcome == "finished"
    assert sum("&id=" in path for path in site.paths) == 40


@pytest.mark.parametrize("item", ["/item/{}", "/item?id={}"])
def test_barren_lists_that_lead_to_new_pages_are_followed(web, crawl, item):
    def answer(hit):
        if hit.path.startswith("/item"):
            return page(body=f"<p>All about {hit.path}</p>")
        return page(item.format(number_in(hit)), head=NOINDEX)

    lists = page(*(f"/list?p={n}" for n in range(500)), head=NOINDEX)
    site = web.site({"/": page("/all"), "/all": lists, "/robots.txt": text(""), "*": answer})
    crawl(site)
    assert len(site.paths) == 1002


def test_seeds_sitemaps_parsers_and_pages_with_content_are_never_overruled(web, crawl):
    listed, seed, given, linked = (f"/find?f=-{n}" for n in range(1, 5))
    site = web.site(with_articles("/find?f=0", filters))
    site.routes |= {path: page() for path in (listed, seed, given, linked, "/more?x=1")}
    assert crawl(site, out="out").summary.traps
    site.hits.clear()
    entry = f"<url><loc>{site.url(listed)}</loc></url>"
    site.routes["/sitemap.xml"] = Reply(
        f"<urlset>{entry}</urlset>", headers={"X-Robots-Tag": "noindex"}
    )
    site.routes["/new"] = page("/go", "/more?x=1", body="<p>News</p>")
    site.routes["/go"] = redirect(linked)
    parsers = {"html": lambda found: [given] if "/more" in found.url else []}
    crawl(site, site.url(seed), site.url("/new"), out="out", sitemaps=True, parsers=parsers)
    assert {listed, seed, given, linked} <= set(site.paths)


@pytest.mark.parametrize("form", ["?PHPSESSID={}", ";jsessionid={}.node1", "?sid={}"])
def test_session_ids_are_dropped_at_once(web, crawl, form):
    def answer(hit):
        return page(*(path + form.format(f"a1{secrets.token_hex(12)}") for path in ("/a", "/b")))

    site = web.site({"/robots.txt": text(""), "*": answer})
    crawl(site, max_pages=50)
    assert site.paths == ["/", "/a", "/b"]
    assert crawl(site, max_pages=50, skip_traps=False).summary.outcome == "limit"


@pytest.mark.parametrize(
    "query",
    [
        "sid=123",
        "sid=12345678901234567890",
        "sid=2024electionresults",
        "sid=top10placestovisit-in-rome",
        "id=" + "a1" * 16,
    ],
)
def test_a_parameter_that_may_name_a_page_is_kept(query):
    url = f"http://a.test/?{query}"
    assert urls.drop_params(url, (urls.SESSION_IDS,)) == url


@pytest.mark.parametrize(
    ("target", "pattern", "numbers"),
    [
        ("/wiki/Tea?oldid=7&action=edit", "/wiki/*?action=*&oldid=*", set()),
        ("/repo/diff/src/a.py?id2=7", "/repo/diff/*?id2=*", set()),
        ("/s?c=1&b=2&a=3", "/s?a=*&*", set()),
        ("/2031/05/09/", "/<n>", {2031, 5, 9}),
        ("/blog/2031/05/story", "/blog/<n>/*", {2031, 5}),
        ("/cal?year=2031&month=5", "/cal?month=*&year=*", {2031, 5}),
        ("/cal?d=20310509", "/cal?d=*", {2031, 5, 9}),
        ("/blog/page/2031/", "/blog/page/<n>", set()),
        ("/item/2031", None, set()),
    ],
)
def test_patterns_and_dates(target, pattern, numbers):
    url = f"http://a.test{target}"
    assert may_be_trap(url) == bool(pattern) and date_numbers(url) == numbers
    assert not pattern or name_of(url) == f"http://a.test{pattern}"
