"""Every version is kept, and can be asked for by the number of a run."""

import csv
import json
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler, Request, StoredCrawl
from tests.web import Reply, lines, page, redirect, star, text


def said(words, *links):
    return page(*links, body=f"<p>{words}</p>")


def exported(where=("out",), **options):
    with StoredCrawl(*where) as stored:
        stored.export("jsonl", "export.jsonl", **options)
    return list(map(json.loads, Path("export.jsonl").read_text().splitlines()))


def by_path(found, name):
    return {"/" + line["url"].split("/", 3)[3]: line.get(name) for line in found}


def net_changes(where=("out",), **options):
    with StoredCrawl(*where) as stored:
        return {"/" + each.url.split("/", 3)[3]: each.change for each in stored.diff(**options)}


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_change_is_seen_however_many_refreshes_follow(web, crawl, request, is_shared):
    shared = request.getfixturevalue("shared") if is_shared else {}
    where = (shared["database"], shared["name"], ["out"]) if shared else ("out",)
    paths = "/edited", "/deleted", "/undone", "/same", "/moved"
    site = web.site({"/": page(*paths)} | {path: said("first") for path in paths})
    nights = [
        {},
        {"/edited": said("second"), "/deleted": Reply(status=404), "/undone": said("oops", "/brief"), "/brief": page()},
        {"/undone": said("first"), "/brief": Reply(status=404), "/moved": redirect("/same")},
        {"/same": said("first") + "<!-- another token -->"},
    ]  # fmt: skip
    stood = []
    for number, night in enumerate(nights, 1):
        site.routes |= night
        summary = crawl(site, out="out", refresh=number > 1, fields=["text"], **shared).summary
        assert summary.run == number
        stood.append(exported(where))

    assert net_changes(where) == net_changes(where, since=3) == {}
    net = {"/edited": "changed", "/deleted": "gone", "/moved": "changed"}
    assert net_changes(where, since=1) == net
    assert net_changes(where, since=1, match="ed$|none") == net
    assert net_changes(where, since=1, match="moved") == {"/moved": "changed"}
    assert by_path(exported(where, since=1), "change") == net | {"/undone": "changed", "/brief": "gone"}  # fmt: skip
    assert exported(where, since=3) == [] and len(exported(where, since=0)) == 7
    for number, then in enumerate(stood, 1):
        for name in ("status", "text", "changed_at", "links"):
            assert by_path(exported(where, as_of=number), name) == by_path(then, name)
    first, last = (by_path(each, "changed_at") for each in (stood[0], stood[-1]))
    assert first["/same"] == last["/same"] < by_path(stood[-1], "checked_at")["/same"]
    assert first["/edited"] < last["/edited"]


def test_a_switch_of_fields_is_news_to_an_export_and_no_change(web, crawl):
    site = web.site({"/": said("front", "/1"), "/1": said("first")})
    crawl(site, out="out", fields=["text"])
    site.routes["/1"] = said("second")
    crawl(site, out="out", fields=["text"], refresh=True)
    crawl(site, out="out", fields=["markdown"])
    assert by_path(exported(since=2), "markdown")["/1"] == "second" and len(exported(since=2)) == 2
    assert (net_changes(since=2), net_changes(since=1)) == ({}, {"/1": "changed"})
    assert net_changes() == {"/1": "changed"}
    assert by_path(exported(as_of=1), "text")["/1"] == "first"
    assert by_path(exported(as_of=1, fields=["markdown"]), "markdown")["/1"] == "first"
    crawl(site, out="out", fields=["markdown"], replay=True)
    assert exported(since=3) == []


def test_a_readers_items_are_given_by_page(web):
    def scrape(**settings):
        crawler = Crawler(site.url(), out="out", delay=0, **settings)

        @crawler.on("/$")
        def front(page):
            yield from (Request("/rows", form={"of": each.text()}) for each in page.css("li"))

        crawler.on("/rows")(lambda page: page.json())
        crawler.run()

    rows = {b"of=a": [{"a": 1}, {"a": 2}], b"of=b": [{"b": 1}], b"of=c": [{"c": 1}]}
    site = web.site({"/": "<li>a<li>b<li>c", "/rows": lambda hit: text(json.dumps(rows[hit.body]))})
    scrape()
    first = exported(items=True, since=0)
    assert sorted(map(str, (line["items"] for line in first))) == sorted(map(str, rows.values()))
    names = {str(line.pop("items")[0]): line for line in first}
    site.routes["/"], rows[b"of=a"] = "<li>a<li>c", [{"a": 1}, {"a": 3}]
    scrape(refresh=True)
    scrape(refresh=True)
    found = exported(items=True, since=1)
    assert len(found) == 2 and names["{'b': 1}"] | {"change": "gone"} in found
    assert names["{'a': 1}"] | {"items": rows[b"of=a"]} in found
    assert len(exported(items=True, as_of=1)) == 4
    with StoredCrawl("out") as stored:
        shown = [line for each in stored.diff(since=1) for line in each.lines]
        assert {'-item: {"a":2}', '+item: {"a":3}', '-item: {"b":1}'} <= set(shown)
        assert {"b": 1} in stored.items(as_of=1) and {"b": 1} not in stored.items()
        with pytest.raises(ConfigError, match="jsonl"):
            stored.export("csv", "items.csv", items=True, since=1)


def test_a_line_that_was_taken_back_is_gone_for_a_reader_that_had_it(web, crawl):
    notice = page(title="Wait", body="Checking your browser")
    site = web.site(star(40))
    crawl(site, out="out", max_pages=10)
    site.routes = {"*": notice, "/robots.txt": Reply(status=404)}
    assert crawl(site, out="out").summary.pages == 10
    assert exported(since=1) == [{"url": site.url("/10"), "change": "gone"}]
    with StoredCrawl("out") as stored:
        stored.export("csv", "news.csv", since=1)
    (row,) = csv.DictReader(Path("news.csv").read_text("utf-8-sig").splitlines())
    assert (row["url"], row["change"], row["status"]) == (site.url("/10"), "gone", "")
    assert len(exported(as_of=2)) == 10


def test_the_commands_take_a_run_and_refuse_a_bad_one(web, run):
    sitemap = "<urlset><url><loc>{}</loc></url></urlset>"
    site = web.site({"/": said("first", "/1"), "/1": page()})
    site.routes["/sitemap.xml"] = Reply(sitemap.format(site.url("/1")), type="application/xml")
    command = site.url(), "--out=out", "--delay=0", "--sitemaps"
    run(*command)
    site.routes["/"] = said("second", "/1")
    site.routes["/sitemap.xml"].body = sitemap.format(site.url("/"))
    run(*command, "--refresh")
    assert "last run that has ended is 2" in run("status", "out").stdout
    (found,) = json.loads(run("diff", "out", "--since=1", "--format=json", status=1).stdout)
    assert (set(found), found["url"]) == ({"url", "change", "lines"}, site.url())
    assert any(line.startswith("+second") for line in found["lines"])
    assert json.loads(run("diff", "out", "--since=2", "--format=json").stdout) == []
    assert "sitemap.xml" in run("diff", "out", "--match=xml", status=1).stdout

    for arguments, words in [
        (("diff", "out", "--since=3"), "run 3 does not exist; the last that has ended is 2"),
        (("diff", "out", "--since=-1"), "the number of a run"),
        (("export", "out", "--since=yesterday"), "the number of a run"),
        (("export", "out", "--since="), "the number of a run"),
        (("export", "out", "--as-of=0"), "numbered from 1"),
        (("export", "out", "--as-of=1", "--since=1"), "exclude each other"),
        (("export", "out", "--since=1", "--format=markdown", "--to=notes"), "whole folder"),
        (("export", "out", "--since=1", "--format=mirror", "--to=notes"), "whole folder"),
    ]:
        assert words in run(*arguments, status=2).stderr


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_run_of_a_crawl_that_was_started_over_is_refused(web, crawl, request, is_shared):
    shared = request.getfixturevalue("shared") if is_shared else {}
    where = (shared["database"], shared["name"]) if shared else ("out",)
    site = web.site(star(2))
    crawl(site, out="out", **shared)
    assert crawl(site, out="out", fresh=True, **shared).summary.run == 2
    with pytest.raises(ConfigError, match="started over after run 1"):
        exported(where, since=1)
    assert (len(exported(where, since=0)), exported(where, since=2)) == (2, [])


def test_a_run_has_not_ended_while_one_of_its_workers_goes_on(web, crawl, shared):
    def other_worker_comes_and_goes(hit):
        other = Crawler(site.url(), out="other", delay=0, max_time=0.3, **shared)
        runs.append(other.run().run)
        return page()

    runs, site = [], web.site({"/": page("/1"), "/1": other_worker_comes_and_goes})
    assert (crawl(site, out="out", **shared).summary.run, runs) == (1, [0])


@pytest.mark.looptime
async def test_a_refresh_that_time_has_cut_short_has_not_found_nothing(virtual, run):
    site = virtual.site(star(30))
    await virtual.crawl(site, out="out")
    await virtual.crawl(site, out="out", refresh=True, max_time=12)
    assert "not finished" in run("diff", "out", status=2).stderr
    await virtual.crawl(site, out="out", refresh=True)
    run("diff", "out")


@pytest.mark.looptime
async def test_a_deleted_url_is_left_alone_until_a_link_leads_to_it(virtual):
    async def asked_in_a_refresh():
        site.hits.clear()
        summary = await virtual.crawl(site, out="out", refresh=True)
        assert "not checked" not in summary.changes
        return sorted(site.paths)

    site = virtual.site({"/": page("/a", "/b", "/broken"), "/a": page(), "/b": page()})
    await virtual.crawl(site, out="out")
    site.routes = {"/": page("/a", "/broken"), "/a": page()}
    assert await asked_in_a_refresh() == ["/", "/a", "/b", "/broken"]
    assert await asked_in_a_refresh() == ["/", "/a", "/broken"]
    site.routes |= {"/a": page("/b"), "/b": page()}
    assert await asked_in_a_refresh() == ["/", "/a", "/b", "/broken"]
    assert lines("out")[site.url("/b")]["status"] == 200
