"""Crawls that a released version stored open whole. Format 1 is that of 0.1.0."""

import contextlib
import json
import sqlite3
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from crawler import Crawler, StoredCrawl
from tests.conftest import without_writing
from tests.formats import library
from tests.formats.library import HOME, SHELF
from tests.formats.make import STAGES
from tests.postgres import find_programs
from tests.web import archived, lines

ALL_STATUSES = {200: 20, 301: 2, 404: 3, 500: 1}
ALL_SKIPPED = {"robots": 1, "exclude": 1, "nofollow": 1, "depth": 1, "untested": 1}


class Stored:
    """One of the stored crawls, unpacked into the test's folder."""

    def __init__(self, kind, stage, url):
        self.stage, self.settings = stage, {"name": stage, "out": "out"}
        with tarfile.open(Path(__file__).parent / "1" / f"{kind}-{stage}.tar.xz") as tar:
            tar.extractall(filter="data")
        self.expected = [
            json.loads(line) | {"rendered": None}  # a field that 0.1.0 did not have
            for line in Path("expected.jsonl").read_text().splitlines()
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
        settings = library.SETTINGS | self.settings | settings
        return Crawler(library.SEEDS, proxy=site.url(), **settings).run()


@pytest.fixture(params=["sqlite", "postgres"])
def unpack(request):
    url = request.getfixturevalue("new_database")() if request.param == "postgres" else None
    return lambda stage: Stored(request.param, stage, url)


@pytest.mark.parametrize("stage", STAGES)
def test_it_can_be_read(unpack, stage):
    stored = unpack(stage)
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


@pytest.mark.parametrize("stage", STAGES)
def test_it_goes_on_and_asks_for_nothing_that_it_has(web, unpack, stage):
    stored, site = unpack(stage), web.site(library.routes())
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


def test_it_can_be_refreshed_and_its_settings_changed(web, unpack):
    stored, site = unpack("finished"), web.site(library.routes())
    site.routes["http://annex.test/maps"] = "<title>new maps</title><p>New maps have come."
    summary = stored.go_on(site, refresh=True, max_depth=4)
    assert summary.changes == {"same": 24, "changed": 1, "new": 1, "not checked": 1}
    assert [hit.headers["if-none-match"] for hit in site.hits if hit.path in SHELF] == ['"1"'] * 8
    assert f"{HOME}/unlisted" not in site.paths


def contents(stored):
    """All that is stored, as far as format 1 has it."""
    if url := stored.settings.get("database"):
        dump = subprocess.run([find_programs() / "pg_dump", url], capture_output=True, check=True)
        return [line for line in dump.stdout.splitlines() if not line.startswith(b"\\")]
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db:
        return [*db.iterdump(), db.execute("PRAGMA user_version").fetchone()]


@pytest.mark.parametrize(
    "killed_at", ["CREATE TABLE requests", "INSERT INTO notes", "DROP TABLE old_notes"]
)
def test_neither_a_reader_nor_a_kill_while_migrating_changes_it(web, unpack, killed_at):
    stored, site = unpack("killed"), web.site(library.routes())
    before = contents(stored)
    assert stored.records() == stored.expected
    program = f"""
import os
from crawler import Crawler
from crawler.frontier.postgres import Postgres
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


@pytest.mark.parametrize("stage", ["finished", "killed"])
def test_it_can_be_read_on_a_read_only_disk(run, stage):
    stored = Stored("sqlite", stage, None)
    for path in (*Path("out").iterdir(), Path("out")):
        path.chmod(0o555)
    exported = run("export", "out", preexec_fn=without_writing).stdout
    assert list(map(json.loads, exported.splitlines())) == stored.expected
    assert (
        "nofollow" in run("explain", "out", f"{HOME}/unlisted", preexec_fn=without_writing).stdout
    )


def test_what_was_only_tested_or_left_unread_is_read_once_it_is_wanted(web, unpack):
    stored, site = unpack("finished"), web.site(library.routes())
    stored.go_on(site, scope="any", types=["html", "xml", "video/*"])
    assert {"http://elsewhere.test/", "http://elsewhere.test/never", f"{HOME}/film"} <= set(
        site.paths
    )
    assert f"{HOME}/logo.png" not in site.paths
