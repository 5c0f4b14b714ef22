"""Blocks that vary, or that meet the end of a run, replace no page."""

import asyncio
import uuid

import pytest

from tests.web import Reply, lines, page, redirect, star, text

in_virtual_time = pytest.mark.looptime(start=0)

NOTICE = page(title="One moment", body="Checking your browser")
PATHS = [f"/{n}" for n in range(1, 31)]


def titles():
    return [line["title"] for line in lines("out").values()]


@in_virtual_time
async def test_max_time_stores_no_block_that_still_stands(virtual):
    refusal = Reply("Blocked", 403)
    site = virtual.site(star(31) | {"/robots.txt": text("")})
    await virtual.crawl(site, out="out", max_pages=10)
    good, site.routes = site.routes, {"/robots.txt": text(""), "*": refusal}
    await virtual.crawl(site, out="out", max_pages=100, delay=10, max_time=60)
    site.routes = good
    summary = await virtual.crawl(site, out="out", max_pages=100)
    assert (summary.outcome, summary.statuses, titles().count("One moment")) == (
        "finished",
        {200: 31},
        0,
    )


@in_virtual_time
async def test_max_time_in_a_refresh_overwrites_no_page(virtual):
    site = virtual.site(star(5) | {"/robots.txt": text("")})
    await virtual.crawl(site, out="out")
    await asyncio.sleep(100)
    site.routes = {"/robots.txt": text(""), "*": NOTICE}
    for _ in range(3):
        await virtual.crawl(site, out="out", refresh=True, delay=60, max_time=30)
        await asyncio.sleep(100)
    assert "One moment" not in titles()


@in_virtual_time
async def test_a_notice_in_the_frame_of_a_site_with_one_title_replaces_no_page(virtual):
    def framed(words):
        return page(*PATHS, title="Acme", head=f"<style>{'p{}' * 20_000}</style>", body=words)

    site = virtual.site(
        {
            "/robots.txt": text(""),
            "*": lambda hit: framed("Words. " * 45 * (1 + int(hit.path[1:] or 0))),
        }
    )
    await virtual.crawl(site, out="out")
    before = {url: line["digest"] for url, line in lines("out").items()}
    site.routes["*"] = framed("Down for maintenance")
    summary = await virtual.crawl(site, out="out", refresh=True)
    replaced = sum(line["digest"] != before[url] for url, line in lines("out").items())
    assert (summary.outcome, replaced) == ("unfinished", 0), summary.alike


@in_virtual_time
async def test_a_notice_with_a_counter_is_stopped_or_named(virtual):
    words = "Your address 127.0.0.9 has made {n} requests"
    site = virtual.site(star(31) | {"/robots.txt": text("")})
    await virtual.crawl(site, out="out")
    site.routes = {
        "/robots.txt": text(""),
        "*": lambda hit: page(title="Blocked", body=words.format(n=len(site.hits))),
    }
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert summary.outcome == "unfinished" or summary.alike, titles().count("Blocked")


@in_virtual_time
async def test_a_notice_that_names_its_path_replaces_no_page(virtual):
    paths = [f"/{a}{b}" for a in "abcde" for b in "uvwxyz"]
    site = virtual.site({"/robots.txt": text(""), "*": lambda hit: page(*paths, title=hit.path)})
    await virtual.crawl(site, out="out")
    site.routes["*"] = lambda hit: page(title="Blocked", body=f"Access to {hit.path} is denied")
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, titles().count("Blocked")) == ("unfinished", 0), summary.alike


@in_virtual_time
async def test_a_block_with_a_session_id_in_its_redirect_replaces_no_page(virtual):
    site = virtual.site(star(31) | {"/robots.txt": text("")})
    await virtual.crawl(site, out="out")
    site.hits.clear()
    queue = virtual.site({"*": page(title="Please wait")})
    site.routes = {
        "/robots.txt": text(""),
        "*": lambda hit: redirect(queue.url(f"/wait?id={uuid.uuid4()}")),
    }
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.statuses) == ("unfinished", {200: 31}), len(site.paths)


@in_virtual_time
@pytest.mark.parametrize(
    ("reply", "keeps_rules"),
    [(Reply(status=403), True), (Reply(NOTICE), True), (Reply(status=404), False), (text(""), False)],
)  # fmt: skip
async def test_a_block_in_place_of_robots_txt_lifts_no_rule(virtual, reply, keeps_rules):
    site = virtual.site(star(5) | {"/robots.txt": [text("User-agent: *\nDisallow: /3"), reply]})
    await virtual.crawl(site, out="out")
    await virtual.crawl(site, out="out", refresh=True)
    assert ("/3" not in site.paths) is keeps_rules
