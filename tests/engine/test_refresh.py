from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler import ConfigError, Crawler, StoredCrawl
from tests.web import Reply, lines, page, star, text


def changes(site):
    return {url.removeprefix(site.origin): line["change"] for url, line in lines("out").items()}


def cached(body, header, validator, asked_with):
    def answer(hit):
        is_fresh = hit.headers.get(asked_with) == validator
        return Reply(b"", 304) if is_fresh else Reply(body, headers={header: validator})

    return answer


def test_refresh_tells_new_changed_same_and_gone(web, crawl):
    site = web.site(star(5))
    date = "Sat, 01 Feb 2025 00:00:00 GMT"
    site.routes["/1"] = cached(page(title="tagged"), "ETag", '"v1"', "if-none-match")
    site.routes["/2"] = cached(page(title="dated"), "Last-Modified", date, "if-modified-since")
    crawl(site, out="out")
    before = lines("out")
    site.routes["/"] = page("/1", "/2", "/3", "/4", "/new")
    site.routes["/new"] = page()
    del site.routes["/3"]

    pages = crawl(site, out="out", refresh=True)
    assert changes(site) == {
        "/": "changed", "/1": "same", "/2": "same", "/3": "gone", "/4": "same", "/new": "new",
    }  # fmt: skip
    for path in ("/1", "/2"):
        old, new = before[site.url(path)], lines("out")[site.url(path)]
        assert new == old | {"change": "same", "checked_at": new["checked_at"]}
        assert new["checked_at"] > old["checked_at"] == old["changed_at"] == old["fetched_at"]
    assert b"tagged" in pages["/1"].body
    with StoredCrawl("out") as stored:
        assert b"dated" in next(stored.pages("/2$")).body

    crawl(site, out="out", refresh=True)
    assert set(changes(site).values()) == {"same"}


@pytest.mark.parametrize("robots", [True, False])
def test_a_server_that_is_down_makes_no_page_gone(web, crawl, robots):
    site = web.site(star(3))
    crawl(site, out="out", robots=robots)
    site.stop()
    summary = crawl(site, out="out", refresh=True, robots=robots, patience=0).summary
    assert summary.outcome == "unfinished"
    assert [(line["status"], line["change"]) for line in lines("out").values()] == [(200, None)] * 3
    site.start()
    crawl(site, out="out", robots=robots)
    assert set(changes(site).values()) == {"same"}


@pytest.mark.parametrize("with_flag", [True, False])
def test_an_interrupted_refresh_goes_on(web, crawl, with_flag):
    site = web.site(star(40))
    crawl(site, out="out")
    site.hits.clear()
    crawler = Crawler(site.url(), out="out", delay=0, refresh=True)
    site.routes["/10"] = [
        lambda hit: crawler.stop() or page(title="leaf 10"),
        page(title="leaf 10"),
    ]
    assert crawler.run().outcome == "interrupted"
    crawl(site, out="out", refresh=with_flag)
    assert 40 <= len(site.paths) <= 50 and site.paths.count("/") == 1
    assert set(changes(site).values()) == {"same"}


def test_refresh_works_on_a_crawl_that_reached_max_pages(web, crawl):
    site = web.site(star(9))
    crawl(site, out="out", max_pages=3)
    assert crawl(site, out="out", max_pages=3, refresh=True).summary.changes == {"same": 3}


def test_other_fields_are_recomputed_from_the_archive(web, crawl):
    site = web.site(star(4) | {"/1": page(body="<h1>One</h1>")})
    crawl(site, out="out", max_pages=2, fields=["text"])
    crawl(site, out="out", fields=["markdown"], extract={"heading": "h1"})
    assert len(site.paths) == 4
    assert len({tuple(line) for line in lines("out").values()}) == 1
    one = lines("out")[site.url("/1")]
    assert (one["markdown"], one["data"], "text" in one) == ("# One", {"heading": "One"}, False)


def test_other_fields_are_refused_without_the_archive(web, crawl):
    site = web.site(star(2))
    crawl(site, out="out", archive=False)
    with pytest.raises(ConfigError, match="archive"):
        crawl(site, out="out", fields=["text"])
    assert crawl(site, out="out").summary.outcome == "finished"


def test_running_a_refresh_until_it_succeeds_loses_no_change(web, crawl):
    site, flaky = web.site(star(3)), web.site(star(9))
    crawl(site, flaky, out="out")
    site.routes["/1"] = page(title="edited")
    flaky.stop()
    summary = crawl(site, flaky, out="out", refresh=True, patience=0).summary
    assert (summary.outcome, [left.host for left in summary.hosts_left]) == (
        "unfinished",
        [flaky.host],
    )
    flaky.start()
    site.routes["/2"] = page(title="edited later")
    summary = crawl(site, flaky, out="out", refresh=True).summary
    assert (summary.outcome, summary.changes) == ("finished", {"same": 10, "changed": 2})
    assert crawl(site, flaky, out="out", refresh=True).summary.changes == {"same": 12}


def test_a_refresh_gets_past_a_run_of_broken_pages(monkeypatch, web, crawl):
    monkeypatch.setattr("crawler.policy.pace._LEAST_SLOWDOWN", 0.002)
    site = web.site(star(20))
    crawl(site, out="out")
    site.routes |= {f"/{n}": Reply(status=500) for n in range(1, 9)}
    site.hits.clear()
    summary = crawl(site, out="out", refresh=True, retries=0).summary
    assert (summary.outcome, summary.changes) == ("finished", {"same": 12, "not checked": 8})
    assert len(site.paths) <= 20 + 9  # each check asks for two good pages and one broken one


def replayed():
    """What a replay tool shows for each URL: its newest record, or the one that this refers to."""
    by_id, shown = {}, {}
    with next(Path("out").glob("*.warc.gz")).open("rb") as file:
        for record in ArchiveIterator(file):
            fields = record.rec_headers
            if record.rec_type == "response":
                by_id[fields["WARC-Record-ID"]] = fields, record.content_stream().read()
                shown[fields["WARC-Target-URI"]] = "response", by_id[fields["WARC-Record-ID"]][1]
            elif record.rec_type == "revisit":
                original, body = by_id[fields["WARC-Refers-To"]]
                assert fields["WARC-Refers-To-Date"] == original["WARC-Date"]
                assert fields["WARC-Payload-Digest"] == original["WARC-Payload-Digest"]
                assert record.http_headers is None
                shown[fields["WARC-Target-URI"]] = "revisit", body
    return shown


def test_no_later_reply_hides_a_good_capture(web, crawl):
    site = web.site({
        "/": page("/same", "/flaky", "/large", "/notes", "/edited", "/gone"),
        "/same": cached("same", "ETag", '"v1"', "if-none-match"),
        "/flaky": ["flaky", Reply("oops", 500)],
        "/large": ["large", "x" * 2000],
        "/notes": text("notes"),
        "/edited": ["first", "second"],
        "/gone": ["here", Reply("gone", 404)],
    })  # fmt: skip
    crawl(site, out="out")
    for _ in range(2):
        crawl(site, out="out", refresh=True, types="html", max_size=1000)
    shown = replayed()
    assert shown[site.url("/same")] == ("revisit", b"same")
    paths = "/flaky", "/large", "/notes", "/edited", "/gone"
    bodies = [shown[site.url(path)][1] for path in paths]
    assert bodies == [b"flaky", b"large", b"notes", b"second", b"gone"]
