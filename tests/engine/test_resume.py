"""The same folder, with the same or other seeds and settings."""

import os
import sqlite3
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler
from tests.web import archived, gaps, keeps_delay, lines, page, star, text, tree


def test_higher_limits_continue_and_nothing_is_fetched_twice(web, crawl):
    site = web.site(tree(40))
    assert len(crawl(site, out="out", max_pages=4)) == 4
    assert len(crawl(site, out="out", max_depth=1)) == 2
    assert len(crawl(site, out="out")) == 34
    assert crawl(site, out="out").summary.requests == 0
    assert len(site.hits) == 41 and len(lines("out")) == 40


def test_resuming_does_not_read_the_urls_that_wait(web, crawl, monkeypatch):
    waiting, steps, connect = 20_000, [], sqlite3.connect
    site = web.site({"/": page(*(f"/{n}" for n in range(waiting))), "/0": page()})
    assert crawl(site, out="out", max_pages=1).summary.waiting == waiting

    def connect_and_count(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(100), 100)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_and_count)
    monkeypatch.setattr("crawler.frontier.sqlite._CHECKED_UP_TO", 0)  # as for a large crawl
    assert list(crawl(site, out="out", max_pages=2)) == [site.url("/0")]
    assert 0 < sum(steps) < waiting


def test_an_added_seed_is_crawled_and_a_removed_ones_site_is_not(web, crawl):
    old, new = web.site(star(5)), web.site(star(3))
    old.routes["/"] = page("/1", "/2", new.url("/hidden"))
    crawl(old, out="out", max_pages=1)
    assert crawl(new, out="out").summary.outcome == "finished"
    assert (old.paths, sorted(new.paths)) == (["/"], ["/", "/1", "/2", "/hidden"])
    crawl(old, new, out="out")
    assert old.paths == ["/", "/1", "/2"]


def test_changed_settings_apply_to_what_is_waiting(web, crawl):
    site = web.site({"/robots.txt": text("User-agent: *\nDisallow: /c")})
    site.routes["/"] = page("/a", "/b?session=1", "/c")
    crawl(site, out="out", max_pages=1)
    crawl(site, out="out", exclude="/a", drop_params=["session"])
    assert site.paths == ["/", "/b"]
    crawl(site, out="out", robots=False, drop_params=["session"])
    assert site.paths == ["/", "/b", "/a", "/c"]


def test_a_restart_keeps_the_delay(web, crawl):
    site = web.site(star(3))
    for most in (1, 2):
        crawl(site, out="out", delay=0.7, max_pages=most, robots=False)
    crawl(site, out="out", delay=0.7, max_pages=1, robots=False, fresh=True)
    assert len(gaps(site)) == 2 and keeps_delay(0.7, site)


def test_fresh_removes_only_what_the_crawler_wrote(web, crawl):
    site = web.site(star(3))
    crawl(site, out="out")
    (archive,) = Path("out").glob("*.warc.gz")
    mine = [Path("out/notes.txt"), Path("out/mannerly-0123456789ab-00000.warc.gz")]
    for path in mine:
        path.write_text("mine")
    assert len(crawl(site, out="out", fresh=True, max_pages=2)) == len(lines("out")) == 2
    assert not archive.exists() and all(path.read_text() == "mine" for path in mine)


@pytest.mark.parametrize("name", ["pages.jsonl", "crawl.db"])
@pytest.mark.parametrize("fresh", [False, True])
def test_someone_elses_files_are_never_touched(web, crawl, name, fresh):
    Path("out").mkdir()
    Path("out", name).write_text("precious\n")
    with pytest.raises(ConfigError):
        crawl(web.site({}), out="out", fresh=fresh)
    assert Path("out", name).read_text() == "precious\n"


def newer(path):
    with sqlite3.connect(path) as db:
        db.execute("PRAGMA user_version = 99")
    db.close()


def scribble(path):
    with open(path, "r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 30_000)


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (newer, "newer Mannerly"),
        (scribble, "damaged"),
        (lambda path: os.truncate(path, 10_000), "damaged"),
        (lambda path: os.truncate(path, 0), "damaged"),
        (os.remove, "no crawl.db"),
    ],
)
def test_a_database_that_cannot_be_used_is_refused_and_nothing_is_overwritten(
    web, crawl, harm, words
):
    site = web.site(star(5))
    crawl(site, out="out", max_pages=3)
    harm("out/crawl.db")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    with pytest.raises(ConfigError, match=words):
        crawl(site, out="out")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    if words != "newer Mannerly":
        assert len(crawl(site, out="out", fresh=True)) == 5


def test_files_that_a_power_cut_left_short_are_made_whole(web, crawl):
    site = web.site(star(10))
    crawl(site, out="out")
    (archive,) = Path("out").glob("*.warc.gz")
    for path in (archive, Path("out/pages.jsonl")):
        os.truncate(path, path.stat().st_size // 2)
    assert 0 < crawl(site, out="out").summary.requests < 10
    stored = archived("out")
    assert sorted(stored) == sorted([*lines("out"), site.url("/robots.txt")])


@pytest.mark.parametrize("archive", [True, False])
def test_a_page_that_the_loop_had_not_finished_is_delivered_again(web, archive):
    site, finished = web.site(star(30)), []
    settings = {"out": "out", "delay": 0, "archive": archive}
    with pytest.raises(KeyError):
        for each in Crawler(site.url(), **settings):
            if len(finished) == 5:
                raise KeyError
            finished.append(each.url)
    for each in Crawler(site.url(), **settings):
        assert each.css("title")[0].text() == each.title
        finished.append(each.url)
    assert sorted(finished) == sorted(lines("out")) and len(finished) == 30
    assert not archive or len(site.paths) <= 31
