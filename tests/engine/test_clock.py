"""An earlier run's clock was ahead. No time that it stored counts for more than its own length."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from crawler.frontier import subreplies
from crawler.frontier.reader import Reader
from crawler.frontier.sqlite import Sqlite
from crawler.reports.stored import StoredCrawl
from tests.virtual import EPOCH, now
from tests.web import Reply, page, star, text

pytestmark = pytest.mark.looptime

YEAR = 365 * 86400


@pytest.fixture
def ahead(monkeypatch):
    @contextlib.contextmanager
    def ahead(seconds):
        with monkeypatch.context() as patch:
            patch.setattr(Sqlite, "now", lambda db: EPOCH + now() + seconds)
            yield

    return ahead


def execute(sql, *values):
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db, db:
        db.execute(sql, values)


@pytest.mark.parametrize("seconds", [600, YEAR])
@pytest.mark.parametrize("fresh", [False, True])
async def test_a_host_waits_one_delay(virtual, ahead, seconds, fresh):
    site = virtual.site(star(3))
    with ahead(seconds):
        await virtual.crawl(site, out="out", delay=5, max_pages=1)
    began, site.hits = now(), []
    summary = await virtual.crawl(site, out="out", delay=5, fresh=fresh)
    assert (summary.outcome, summary.pages) == ("finished", 3)
    assert site.times[0] - began == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("was_killed", [False, True])
async def test_a_pause_lasts_its_own_length(virtual, ahead, fresh, was_killed):
    site = virtual.site({"/": [Reply(status=429, headers={"Retry-After": 300}), page()]})
    with ahead(YEAR):
        await virtual.crawl(site, out="out", max_time=10)
    if was_killed:
        execute("UPDATE hosts SET owner = 1")
    began, site.hits = now(), []
    assert (await virtual.crawl(site, out="out", fresh=fresh)).statuses == {200: 1}
    assert site.times[0] - began == pytest.approx(300, abs=0.1)


async def test_robots_txt_is_asked_for_again(virtual, ahead):
    site = virtual.site(star(3))
    with ahead(YEAR):
        await virtual.crawl(site, out="out", max_pages=1)
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /1")
    await virtual.crawl(site, out="out")
    assert site.paths == ["/", "/2"]


async def test_a_refresh_takes_nothing_of_that_run_for_newer_than_its_own(virtual, ahead):
    site = virtual.site({"/": [page(body=f"<p>{word}") for word in ("one", "two", "three")]})
    with ahead(YEAR):
        await virtual.crawl(site, out="out")
        await virtual.crawl(site, out="out", refresh=True)
        execute("INSERT INTO subrequests VALUES ('key', ?, 'file', 0, NULL)", EPOCH + now() + YEAR)
    await virtual.crawl(site, out="out", refresh=True)
    with StoredCrawl("out") as stored:
        assert "-two" in str(list(stored.diff(site.url())))
    with contextlib.closing(Sqlite(Path("out/crawl.db"))) as db:
        assert not subreplies.find(Reader(db), "key", any_age=False)
