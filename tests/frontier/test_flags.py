"""Decisions follow from flags, however a detail is worded. Old crawls have only the words."""

import contextlib
import sqlite3

import pytest

from crawler import StoredCrawl
from crawler.render import outcome
from tests.parse.test_pdf import pdf
from tests.web import Reply, app, lines, page, text


def rewrite(column, old, new):
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db, db:
        changed = f"CAST(replace(CAST({column} AS TEXT), ?, ?) AS BLOB)"
        db.execute(f"UPDATE pages SET {column} = {changed}", (old, new))


def untested():
    with StoredCrawl("out") as stored:
        return {found.url: found.reason for found in stored.links().of("untested")}


def test_a_partial_page_counts_as_tested_in_any_words(web, crawl):
    site = web.site({"/": page("/a.pdf"), "/a.pdf": pdf(["words"], None)})
    assert crawl(site, out="out", fields=["text"])["/a.pdf"].detail
    rewrite("record", "a part may be missing", "incomplete")
    assert untested() == {}


@pytest.mark.parametrize(
    "change",
    [("record", "not checked again", "left"), ("link_info", '"is_kept":true', '"is_kept":false')],
    ids=["in other words", "without the flag"],
)
def test_a_kept_page_is_untested_until_it_is_checked(web, crawl, change):
    replies = [Reply(page(), headers={"ETag": '"1"'}), Reply(status=500), Reply(status=304)]
    site = web.site({"/": page("/a"), "/a": replies})
    crawl(site, out="out")
    crawl(site, out="out", refresh=True, retries=0)
    rewrite(*change)
    assert list(untested()) == [site.url("/a")]
    crawl(site, out="out")
    assert untested() == {}


def test_a_kept_pdf_that_is_parsed_again_is_only_partial(web, crawl):
    site = web.site({"/": page("/a.pdf"), "/a.pdf": [pdf(["words"], None), Reply(status=500)]})
    crawl(site, out="out")
    crawl(site, out="out", refresh=True, retries=0)
    crawl(site, out="out", fields=["text"], exclude=["pdf"])
    assert "only pictures" in lines("out")[site.url("/a.pdf")]["detail"] and untested() == {}


def test_a_shell_that_got_no_browser_is_untested(web, crawl):
    site = web.site({"/": page("/app"), "/app": app("")})
    crawl(site, out="out", render="never")
    assert "empty without its scripts" in untested()[site.url("/app")]


def test_shells_are_no_failure_where_rendering_is_off_in_any_words(web, crawl):
    site = web.site({"/": app("")})
    crawl(site, out="out", render="never")
    rewrite("rendering", "pass --render auto", "turn it on")
    assert crawl(site, out="out", render="never").summary.outcome == "finished"


def test_shells_are_no_failure_where_only_a_sentence_says_that_rendering_was_off(web, crawl):
    site = web.site({"/": app("")})
    crawl(site, out="out", render="never")
    rewrite("rendering", '"is_turned_off":true', '"is_turned_off":false')
    assert crawl(site, out="out", render="never").summary.outcome == "finished"


def test_a_partial_rendering_leaves_a_fuller_one_in_any_words(web, crawl, browser, monkeypatch):
    monkeypatch.setattr(outcome, "PARTIAL", "incomplete")
    front = app("show('<p>' + 'many words '.repeat(100) + await get('/more'))")
    site = web.site({"/": front, "/more": text("and the rest")})
    crawl(site, out="out", fields=["text"])
    site.routes["/more"] = text("", 502)
    crawl(site, out="out", fields=["text"], refresh=True, retries=0)
    line = lines("out")[site.url()]
    assert line["text"].endswith("and the rest") and "incomplete" in line["detail"]
