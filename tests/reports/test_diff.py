"""Changes that a reader would call changes, and the command that shows them."""

from itertools import count

import pytest

from crawler import StoredCrawl
from crawler.parse.content import content
from tests.web import Reply, page, redirect, text


def restless(title="Tea", words="Tea is green.", price="3", link="/a"):
    """A page whose bytes differ each time."""
    clock = count()

    def answer(hit):
        main = f'<main><p>{words} <a href="{link}">More</a><p class="price">{price}</main>'
        return page(
            title=title, body=f"{main}<footer><img src='/pixel?{next(clock)}{id(clock)}'></footer>"
        )

    return answer


@pytest.mark.parametrize("archive", [True, False])
@pytest.mark.parametrize(
    ("settings", "changed"),
    [
        ({}, {"title", "words", "price", "link"}),
        ({"fields": ["text"]}, {"title", "words", "price"}),
        ({"fields": ["markdown"]}, {"title", "words", "price", "link"}),
        ({"extract": {"price": ".price"}}, {"price"}),
    ],
)
def test_change_compares_what_was_asked_for(web, crawl, settings, changed, archive):
    edits = {"title": "New", "words": "Tea is black.", "price": "4", "link": "/b", "nothing": None}
    site = web.site({f"/{name}": restless() for name in edits})
    seeds = [site.url(f"/{name}") for name in edits]
    settings = {"out": "out", "max_depth": 0, "archive": archive} | settings
    before = crawl(*seeds, **settings)
    site.routes |= {f"/{name}": restless(**{name: value}) for name, value in edits.items() if value}
    after = crawl(*seeds, refresh=True, **settings)
    assert {name for name in edits if after[f"/{name}"].change == "changed"} == changed
    assert (
        after["/nothing"].change == "same" and after["/nothing"].digest != before["/nothing"].digest
    )


async def test_both_versions_are_read_by_todays_rules(virtual, monkeypatch):
    site = virtual.site({"/": Reply(restless()(None))})
    settings = {"out": "out", "delay": 0, "max_depth": 0, "fields": ["text"]}
    await virtual.crawl(site, **settings)
    site.routes["/"] = Reply(restless()(None) + "<!-- later -->")
    monkeypatch.setattr(content, "text", lambda node: node.text().upper())
    assert (await virtual.crawl(site, refresh=True, **settings)).changes == {"same": 1}


def test_diff(web, run):
    paths = "/tea", "/same", "/gone", "/moved", "/notes.txt"
    site = web.site({path: restless(link="/") for path in paths} | {"/notes.txt": text("one\ntwo")})
    site.routes["/"] = page(*paths)
    command = site.url(), "--out=out", "--delay=0"
    run(*command)
    assert "has not been refreshed" in run("diff", "out", status=2).stderr
    run(*command, "--refresh")
    assert run("diff", "out").stdout == ""

    site.routes |= {
        "/tea": restless(words="Tea is \x1b[31mblack.", link="/new"),
        "/new": page(),
        "/gone": Reply(status=404),
        "/moved": redirect("/same"),
        "/notes.txt": text("one\nthree"),
    }
    run(*command, "--refresh")
    done = run("diff", "out", status=1)
    said = done.stdout.splitlines()
    assert f"-Tea is green. [More]({site.url()})" in said and "\x1b" not in done.stdout
    assert {f"new: {site.url('/new')}", f"gone: {site.url('/gone')}", "-two", "+three"} < set(said)
    assert f"+redirect: {site.url('/same')}" in said and f"changed: {site.url('/same')}" not in said
    assert "3 changed, 1 gone, 1 new" in done.stderr
    run("diff", "out", site.url("/same"))
    assert run("diff", "out", site.url("/tea"), status=1).stdout.count("changed: ") == 1


def test_diff_compares_with_the_version_before_the_last_change(web, crawl):
    site = web.site({"/": [text("first"), text("second"), text("second"), text("third")]})
    crawl(site, out="out")
    for _ in range(3):
        crawl(site, out="out", refresh=True)
    with StoredCrawl("out") as stored:
        (found,) = stored.diff()
    assert found.lines[-2:] == ["-second", "+third"]


def test_diff_shows_data_also_in_a_shared_crawl(web, crawl, shared):
    site = web.site({"/": restless()})
    settings = shared | {"max_depth": 0, "extract": {"price": ".price"}}
    crawl(site, out="one", **settings)
    assert crawl(site, out="two", refresh=True, **settings)["/"].change == "same"
    site.routes["/"] = restless(price="4")
    crawl(site, out="one", refresh=True, **settings)
    with StoredCrawl(shared["database"], shared["name"]) as stored:
        (found,) = stored.diff()
    assert {'-  "price": "3"', '+  "price": "4"'} < set(found.lines)


def test_a_refresh_that_is_not_finished_does_not_pass_for_no_change(web, run):
    site = web.site({"/": page()})
    command = site.url(), "--out=out", "--delay=0", "--retries=0", "--patience=0"
    run(*command)
    site.stop()
    run(*command, "--refresh", status=1)
    assert "not finished" in run("diff", "out", status=2).stderr
