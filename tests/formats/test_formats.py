"""Crawls that a released version stored open whole. Format 1 is 0.1.0's, and 2 is 0.2.0's."""

import contextlib
import json
import sqlite3
import subprocess
import sys
import tarfile
import time
from datetime import datetime
from pathlib import Path

import pytest

from crawler import Crawler, StoredCrawl
from tests.conftest import without_writing
from tests.formats import library
from tests.formats.library import HOME, MAPS, MUSEUM, SHELF, SHOP
from tests.formats.make import FORMATS, STAGES
from tests.formats.scraper import with_handlers
from tests.postgres import find_programs
from tests.web import archived, items, lines, page, text

ALL_STATUSES = {200: 20, 301: 2, 404: 3, 500: 1}
ALL_SKIPPED = {"robots": 1, "exclude": 1, "nofollow": 1, "depth": 1, "untested": 1}
ALL_ITEMS = [
    {"name": "Thé vert", "price": 1.5},
    {"name": "Oolong", "price": 2.5},
    {"name": "Assam", "price": 3.5},
    {"shop": 7, "version": "2", "left": 5},
    {"shop": 7, "version": "2", "left": 0},
]
NEW_TIMES = "checked_at", "changed_at"  # and 0.1.0 had no `rendered`
ROOMS = {"/": "The hall", "/#/plan": "The plan", "/coins": "Roman coins", "/vases": "Greek vases"}

in_each_format = pytest.mark.parametrize("format", FORMATS)


class Stored:
    """One of the stored crawls, unpacked into the test's folder."""

    def __init__(self, format, kind, stage, url):
        self.stage, self.settings = stage, {"name": stage, "out": "out"}
        with tarfile.open(Path(__file__).parent / f"{format}/{kind}-{stage}.tar.xz") as tar:
            tar.extractall(filter="data")
        self.expected = [
            {"rendered": None, "refuses": []} | line | dict.fromkeys(NEW_TIMES, line["fetched_at"])
            for line in map(json.loads, Path("expected.jsonl").read_text().splitlines())
        ]
        self.where = ["out"]
        if url:
            psql = [find_programs() / "psql", "--quiet", "--set=ON_ERROR_STOP=1"]
            subprocess.run([*psql, "--file=dump.sql", url], check=True, capture_output=True)
            self.settings["database"], self.where = url, [url, stage, ["out"]]

    def open(self):
        return StoredCrawl(*self.where)

    def records(self):
        with self.open() as crawl:
            crawl.export("jsonl", "now.jsonl")
        return [json.loads(line) for line in Path("now.jsonl").read_text().splitlines()]

    def go_on(self, site, **settings):
        made = STAGES[self.stage]
        crawler = Crawler(made.seeds, proxy=site.url(), **made.settings | self.settings | settings)
        return (with_handlers(crawler) if made.has_handlers else crawler).run()

    def items(self):
        """In any order. Without a database, items.jsonl must have the same."""
        with self.open() as crawl:
            found = list(crawl.items())
        assert "database" in self.settings or unordered(items("out")) == unordered(found)
        return unordered(found)

    def diff(self):
        """Each URL's change, followed by the lines that were removed and added."""
        with self.open() as crawl:
            return {
                each.url: [each.change, *(line for line in each.lines[2:] if line[0] in "-+")]
                for each in crawl.diff()
            }


def unordered(values):
    return sorted(json.dumps(value, sort_keys=True) for value in values)


def asked(site):
    """Less robots.txt, which is asked for again once the stored crawl is a day old."""
    return sorted(url for url in site.paths if not url.endswith("/robots.txt"))


def shown(path, words):
    """The text of a page of the museum."""
    return f"Town Museum, look closely, open daily, ticket to {path}\n{words}"


@pytest.fixture(params=["sqlite", "postgres"])
def unpack(request):
    url = request.getfixturevalue("new_database")() if request.param == "postgres" else None
    return lambda format, stage: Stored(format, request.param, stage, url)


@in_each_format
def test_its_lines_get_the_signals_of_its_stored_robots_txt(web, format):
    stored = Stored(format, "sqlite", "finished", None)
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db, db:
        db.execute("UPDATE robots SET text = ? || text", ["Content-Signal: ai-train=no\n"])
        db.execute("UPDATE robots SET fetched_at = ?", [time.time()])
    assert {line["url"]: line["refuses"] for line in stored.records()}[f"{HOME}/"] == ["ai-train"]
    stored.go_on(web.site({"*": text("", 404)}), retries=0)
    assert lines("out")[f"{HOME}/"]["refuses"] == ["ai-train"]


@in_each_format
@pytest.mark.parametrize("stage", ["finished", "killed", "killed-refresh"])
def test_it_can_be_read(unpack, format, stage):
    stored = unpack(format, stage)
    assert stored.records() == stored.expected and len(stored.expected) > 10
    with stored.open() as crawl:
        assert crawl.status().outcome == ("finished" if stage == "finished" else "interrupted")
        assert crawl.status().pages == len(stored.expected)
        assert b"<h1>Book 1</h1>" in next(crawl.pages("/shelf/1")).body
        if stage != "killed-refresh":  # which has queued it again
            assert "line 2: Disallow: /staff/" in crawl.explain(f"{HOME}/staff/").reason
        assert "nofollow" in crawl.explain(f"{HOME}/unlisted").reason
        assert f"{HOME}/gone" in [found.url for found in crawl.links().of("broken")]
        assert crawl.export("mirror", "mirror") > 5
        crawl.report("report.html")


@in_each_format
@pytest.mark.parametrize("stage", ["finished", "killed", "killed-refresh"])
def test_it_goes_on_and_asks_for_nothing_that_it_has(web, unpack, format, stage):
    stored, site = unpack(format, stage), web.site(library.routes())
    summary = stored.go_on(site)
    assert (summary.outcome, summary.statuses) == ("finished", ALL_STATUSES)
    assert summary.skipped == ALL_SKIPPED
    records = {record["url"]: record for record in stored.records()}
    for old in stored.expected:
        is_settled = old["change"] if stage == "killed-refresh" else not old["error"]
        if is_settled:
            assert old["url"] not in site.paths and records[old["url"]] == old
    if stage != "finished":
        assert SHELF[4] in site.paths
    if stage == "killed-refresh":
        assert summary.changes == {"same": 25, "not checked": 1}
    if "database" not in stored.settings:
        assert lines("out") == records
    assert set(archived("out")) >= records.keys()


@in_each_format
def test_it_can_be_refreshed_and_its_settings_changed(web, unpack, format):
    stored, site = unpack(format, "finished"), web.site(library.routes())
    site.routes[MAPS] = "<title>new maps</title><p>New maps have come."
    summary = stored.go_on(site, refresh=True, max_depth=4)
    assert summary.changes == {"same": 24, "changed": 1, "new": 1, "not checked": 1}
    assert [hit.headers["if-none-match"] for hit in site.hits if hit.path in SHELF] == ['"1"'] * 8
    assert f"{HOME}/unlisted" not in site.paths


@in_each_format
def test_its_pages_are_as_old_as_their_lines_say(web, unpack, format):
    stored, site = unpack(format, "finished"), web.site(library.routes())
    fetched = datetime.fromisoformat(stored.expected[0]["fetched_at"]).timestamp()
    age = max(time.time() - fetched, 1)
    assert stored.go_on(site, refresh=True, max_age=1000 * age).changes["not due"] > 15
    assert "not due" not in stored.go_on(site, refresh=True, max_age=0.001).changes


def contents(stored):
    """All that is stored, as far as format 1 has it."""
    if url := stored.settings.get("database"):
        dump = subprocess.run([find_programs() / "pg_dump", url], capture_output=True, check=True)
        return [line for line in dump.stdout.splitlines() if not line.startswith(b"\\")]
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db:
        return [*db.iterdump(), db.execute("PRAGMA user_version").fetchone()]


@pytest.mark.parametrize(
    ("format", "killed_at"),
    [
        (1, "CREATE TABLE requests"), (1, "INSERT INTO notes"), (1, "DROP TABLE old_notes"),
        (2, "DROP TABLE old_versions"),
    ],
)  # fmt: skip
def test_neither_a_reader_nor_a_kill_while_migrating_changes_it(web, unpack, format, killed_at):
    stored, site = unpack(format, "killed"), web.site(library.routes())
    before = contents(stored)
    assert stored.records() == stored.expected
    program = f"""
import os
from crawler import Crawler
from crawler.cluster.postgres import Postgres
from crawler.frontier.sqlite import Sqlite

for kind in (Sqlite, Postgres):
    def rows(db, sql, *values, real=kind.rows):
        if {killed_at!r} in sql:
            os.kill(os.getpid(), 9)
        return real(db, sql, *values)
    kind.rows = rows
Crawler("http://127.0.0.1:1/", **{stored.settings!r}).run()
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert contents(stored) == before
    assert stored.go_on(site).statuses == ALL_STATUSES


@in_each_format
@pytest.mark.parametrize("stage", ["finished", "killed"])
def test_it_can_be_read_on_a_read_only_disk(run, format, stage):
    stored = Stored(format, "sqlite", stage, None)
    for path in (*Path("out").iterdir(), Path("out")):
        path.chmod(0o555)
    exported = run("export", "out", preexec_fn=without_writing).stdout
    assert list(map(json.loads, exported.splitlines())) == stored.expected
    assert (
        "nofollow" in run("explain", "out", f"{HOME}/unlisted", preexec_fn=without_writing).stdout
    )


@in_each_format
def test_what_was_only_tested_or_left_unread_is_read_once_it_is_wanted(web, unpack, format):
    stored, site = unpack(format, "finished"), web.site(library.routes())
    stored.go_on(site, scope="any", types=["html", "xml", "video/*"])
    assert {"http://elsewhere.test/", "http://elsewhere.test/never", f"{HOME}/film"} <= set(
        site.paths
    )
    assert f"{HOME}/logo.png" not in site.paths


def test_a_refreshed_one_shows_its_changes_and_takes_more(web, unpack):
    stored, site = unpack(2, "refreshed"), web.site(STAGES["refreshed"].latest_routes())
    assert stored.records() == stored.expected
    link = "link"  # as in its `text`, which is what this crawl compares
    assert stored.diff() == {
        MAPS: ["changed", "-Maps of the coast.", f"+Maps of the hills.{link}"],
        "http://annex.test/globes": ["new"],
        f"{HOME}/orphan": ["gone"],
    }
    site.routes[MAPS] = site.routes[MAPS].replace("hills", "stars")
    assert stored.go_on(site, refresh=True).changes == {"same": 25, "changed": 1, "not checked": 1}
    assert stored.diff() == {
        MAPS: ["changed", f"-Maps of the hills.{link}", f"+Maps of the stars.{link}"]
    }


def test_its_versions_are_kept_and_its_runs_go_on(web, unpack):
    stored, site = unpack(2, "refreshed"), web.site(STAGES["refreshed"].latest_routes())

    def maps_by_run():
        with stored.open() as crawl:
            runs = range(1, crawl.status().run + 1)
            return [next(crawl.pages(MAPS, as_of=run)).text.partition(".")[0] for run in runs]

    before = maps_by_run()
    assert before == ["", "Maps of the coast", "Maps of the hills"]
    site.routes[MAPS] = site.routes[MAPS].replace("hills", "stars")
    assert stored.go_on(site, refresh=True).run == 4
    assert maps_by_run() == [*before, "Maps of the stars"]
    with stored.open() as crawl:
        assert [each.change for each in crawl.diff(since=2)] == ["gone", "changed", "new"]
        assert crawl.export("jsonl", "news.jsonl", since=3) == 1


def test_a_rendered_one_is_read_without_a_browser(unpack):
    stored = unpack(2, "rendered")
    assert stored.records() == stored.expected
    with stored.open() as crawl:
        pages = {each.url.removeprefix(MUSEUM): each for each in crawl.pages()}
    for path, words in (ROOMS | {"/vases": "Chinese vases"}).items():
        assert pages[path].rendered and f"<p>{words}</p>" in pages[path].html
        assert pages[path].body.decode() == library.museum()[f"{MUSEUM}/"]
    assert stored.diff() == {f"{MUSEUM}/vases": ["changed", "-Greek vases", "+Chinese vases"]}


def test_a_rendered_one_is_replayed_from_its_latest_replies_and_refreshed(web, unpack, browser):
    stored, site = unpack(2, "rendered"), web.site(STAGES["rendered"].latest_routes())
    assert stored.go_on(site, replay=True).handled == len(ROOMS)
    assert not site.hits and stored.records() == stored.expected

    site.routes[f"{MUSEUM}/data/vases"] = text("<p>Broken vases</p>")
    assert stored.go_on(site, refresh=True).changes == {"same": 3, "changed": 1}
    assert stored.diff() == {f"{MUSEUM}/vases": ["changed", "-Chinese vases", "+Broken vases"]}


def test_a_killed_rendered_one_goes_on_with_the_replies_that_pages_share(web, unpack, browser):
    stored, site = unpack(2, "killed-rendered"), web.site(library.museum())
    assert stored.records() == stored.expected
    assert stored.go_on(site).outcome == "finished"
    paths = "/coins", "/data/coins", "/data/vases", "/ticket", "/ticket", "/vases"
    assert asked(site) == [MUSEUM + path for path in paths]
    records = stored.records()
    assert records[:2] == stored.expected
    assert [record["text"] for record in records] == [shown(*room) for room in ROOMS.items()]


def test_one_with_items_is_read_replayed_and_refreshed(web, unpack):
    stored, site = unpack(2, "items"), web.site(library.shop())
    assert (stored.records(), stored.items()) == (stored.expected, unordered(ALL_ITEMS))

    assert stored.go_on(site, replay=True).handled == len(stored.expected)
    assert not site.hits and stored.items() == unordered(ALL_ITEMS)

    site.routes[f"{SHOP}/tea/1"] = page(title="Sencha")
    assert stored.go_on(site, refresh=True).changes == {"same": 4, "changed": 1}
    assert stored.items() == unordered([{"name": "Sencha", "price": 1.5}, *ALL_ITEMS[1:]])


def test_a_killed_one_with_items_sends_the_requests_that_it_had_queued(web, unpack):
    """Their meta, body and headers are stored nowhere but in the queue."""
    stored, site = unpack(2, "killed-items"), web.site(library.shop())
    assert (stored.records(), stored.items()) == (stored.expected, unordered(ALL_ITEMS[:2]))
    summary = stored.go_on(site)
    assert (summary.outcome, summary.handled, summary.items) == ("finished", 2, len(ALL_ITEMS))
    assert asked(site) == [f"{SHOP}/stock", f"{SHOP}/tea/3"]
    assert stored.items() == unordered(ALL_ITEMS)
