"""A listing that goes on listing new things is no trap, whatever its links lead to."""

import hashlib
import random
import secrets
from datetime import date, timedelta
from urllib.parse import quote

import pytest

from crawler import StoredCrawl
from crawler.traps import session_ids
from tests.web import Reply, page, redirect, text

NOINDEX = '<meta name="robots" content="noindex,follow">'
PAGES = 240  # a trap is left after 200
THINGS = range(2 * PAGES)

in_virtual_time = pytest.mark.looptime(start=0)


def name_of(n):
    return "".join(random.Random(n).choices("abcdefghijk", k=9))


def address(target, n):
    return target.format(
        n, hash=hashlib.md5(b"%d" % n).hexdigest(), day=date(2020, 1, 1) + timedelta(n)
    )


def listing(target, label, thing, *, pager="/list?page={}", pages=lambda: PAGES, more=lambda n: ""):
    """Each page holds two links and a link to the next, and nothing else."""
    before = pager.partition("{")[0]

    def answer(hit):
        if not hit.path.startswith(before):
            return thing(hit)
        n = int(hit.path.removeprefix(before).partition("&")[0])
        links = "".join(
            f'<a href="{address(target, k)}">{label(k)}</a>' for k in (2 * n, 2 * n + 1)
        )
        following = f'<a href="{pager.format(n + 1)}">Page {n + 1}</a>' * (n + 1 < pages())
        return page(body=links + following + more(n))

    front = page(pager.format(0), body="<p>Welcome</p>")
    return {"/": front, "/robots.txt": text(""), "*": answer}


def story(hit):
    return page(body=f"<p>All about {hit.path}</p>")


def moved(hit):
    return story(hit) if hit.path.endswith("/") else redirect(f"{hit.path}/")


def unindexed(hit):
    return page(head=NOINDEX, body=f"<p>The record {name_of(hit.path)}</p>")


def filled_in(hit):
    return page(body=f'<input value="{hit.path}"><script>show("{hit.path}")</script>')


@pytest.mark.parametrize(
    ("target", "label", "thing", "pager"),
    [
        ("/post/{}", name_of, moved, "/list?page={}"),
        ("/download?id={}", lambda n: "Get", Reply(type="application/zip"), "/list?page={}"),
        ("/?id={}", lambda n: f"Case 2021/{n}", unindexed, "/?page={}"),
        ("/a?view=item&id={}", name_of, filled_in, "/a?view=list&start={}"),
        ("/download?id={hash}", lambda n: "Get", Reply(type="application/zip"), "/list?page={}"),
        ("/files/{day}.zip", lambda n: "Get", Reply(type="application/zip"), "/list?page={}"),
        ("/minutes?date={day}", lambda n: "Minutes", unindexed, "/list?page={}"),
        ("/a?view=item&id={}", lambda n: f"Case 2021/{n}", unindexed, "/a?view=list&page={}"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@in_virtual_time
async def test_it_is_crawled_whole(virtual, target, label, thing, pager):
    answer = thing if callable(thing) else lambda hit: thing
    site = virtual.site(listing(target, label, answer, pager=pager))
    summary = await virtual.crawl(site, delay=0, render="never")
    assert {address(target, n) for n in THINGS} <= set(site.paths) and not summary.traps


@in_virtual_time
async def test_its_end_is_reached_though_its_start_is_known_already(virtual):
    site = virtual.site(listing("/post/{}", name_of, story))
    known = [f"/post/{n}" for n in THINGS[:-20]]
    site.routes["/"] = page(*known, "/list?page=0", body="<p>Welcome</p>")
    await virtual.crawl(site, delay=0)
    assert f"/post/{THINGS[-1]}" in site.paths


@in_virtual_time
async def test_its_end_is_reached_though_only_that_is_wanted(virtual):
    site = virtual.site(listing("/post/{}", name_of, story))
    await virtual.crawl(site, delay=0, include=["/list", r"/post/47\d"])
    assert sum("/post/" in path for path in site.paths) == 10


@in_virtual_time
async def test_its_next_page_is_fetched_though_its_filters_are_a_trap(virtual):
    def filters(n):
        return "".join(f'<a href="/list?page={n}&f={k}">Filter {k}</a>' for k in range(30))

    site = virtual.site(listing("/post/{}", name_of, story, pages=lambda: 25, more=filters))
    answer = site.routes["*"]
    site.routes["*"] = lambda hit: page() if "&f=" in hit.path else answer(hit)
    assert (await virtual.crawl(site, delay=0)).traps
    assert sum("/post/" in path for path in site.paths) == 50


@in_virtual_time
async def test_a_revisit_makes_no_trap(virtual):
    def empty(hit):
        n = int(hit.path.rpartition("=")[2])
        return page(*[f"/list?page={n + 1}"][: last - n], body=f"<!-- {secrets.token_hex(8)} -->")

    site = virtual.site({"/robots.txt": text(""), "/": page("/list?page=0"), "*": empty})
    for last in (120, 120, 125):  # noqa: B007
        summary = await virtual.crawl(site, out="out", delay=0, refresh=True)
    assert "/list?page=125" in site.paths and not summary.traps


@in_virtual_time
async def test_links_that_repeat_their_page_or_a_date_keep_no_trap_alive(virtual):
    def month(hit):
        year, month = map(int, hit.path.partition("=")[2].split("-"))
        after = f"{year + month // 12}-{month % 12 + 1:02}"
        return page(
            f"/off/login?next={quote(hit.path, safe='')}",
            f"/off/ical/{after}-01",
            f"/off/cart?key={secrets.token_hex(12)}1",
            body=f'<a href="/events?month={after}">{name_of(month)} {year}</a>',
        )

    robots = text("User-agent: *\nDisallow: /off")
    site = virtual.site({"/robots.txt": robots, "/": page("/events?month=2030-01"), "*": month})
    assert (await virtual.crawl(site, delay=0, max_pages=250)).outcome == "finished"


@in_virtual_time
async def test_empty_numbered_pages_without_end_are_a_trap(virtual):
    def empty(hit):
        n = int(hit.path.split("/")[3])
        return page(*(f"/blog/page/{n + k}/" for k in (1, 2, 3)), body="<p>No posts</p>")

    site = virtual.site({"/robots.txt": text(""), "/": page("/blog/page/1/"), "*": empty})
    summary = await virtual.crawl(site, delay=0, max_pages=600)
    assert summary.outcome == "finished"
    assert [trap.pattern for trap in summary.traps] == [site.url("/blog/page/<n>")]


def test_a_blog_is_not_asked_for_each_post_twice_more(web, crawl):
    def feeds(*paths):
        return "".join(f'<link rel=alternate type=application/rss+xml href="{p}">' for p in paths)

    site = web.site({
        "/": page("/post/", "/?p=7", "/cast/", "/show/", head=feeds("/feed/", "/comments/feed/")),
        "/post/": page("?replytocom=3#respond", head=feeds("/feed/", "/post/feed/")),
        "/?p=7": page(head=feeds("/feed/", "/?feed=rss2&p=7")),
        "/cast/": page(head=feeds("/cast/feed/")),
        "/show/": page("/show/feed/", head=feeds("/feed/", "/show/feed/")),
    })  # fmt: skip
    assert crawl(site, out="out").summary.skipped == {"feed": 2}
    assert {path for path in site.paths if "feed" in path or "reply" in path} == {
        "/feed/", "/comments/feed/", "/cast/feed/", "/show/feed/",
    }  # fmt: skip
    with StoredCrawl("out") as stored:
        assert "2 links to the feeds of single pages" in " ".join(stored.links().not_checked)
    crawl(site, out="out", skip_traps=False)
    assert "/post/feed/" in site.paths


def test_stories_that_are_named_by_sid_are_fetched(web, crawl):
    stories = [f"/story?sid={n:x}{'a1' * 12}" for n in range(10)]
    parts = {each: [each.replace("story", "talk"), f"{each}&page=2"] for each in stories}
    site = web.site({"/": page(*stories), "*": lambda hit: page(body=name_of(hit.path))})
    site.routes |= {each: page("/", *parts[each], title=each) for each in stories}
    crawl(site)
    assert set(site.paths) == {"/", *stories}.union(*parts.values())


@pytest.mark.parametrize(
    ("links", "names"),
    [
        (["/a?sid=A", "/b?x=1&sid=A", "/"], ("sid",)),
        (["/a?sid=A", "/a?sid=B"], ()),
        (["/a?sid=A", "/b?sid=B", "/c?sid=C"], ()),
        (["/a?sid=A", "/a?print=1&sid=A", "/", "/about"], ()),
        (["/a?sid=A"], ()),
    ],
)
def test_a_session_id_is_the_same_in_most_links(links, names):
    links = [f"http://a.test{link}" + "a1" * 10 * ("sid" in link) for link in links]
    assert session_ids.names_in(links, "http://a.test/") == names
