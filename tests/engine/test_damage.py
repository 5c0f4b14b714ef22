"""Damage costs only what was damaged, is named, and is repaired by the next run."""

import contextlib
import random
import resource
import shutil
import sqlite3
from pathlib import Path

import msgspec
import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler import CrawlError, StorageError, StoredCrawl
from tests.conftest import without_writing
from tests.web import Reply, archived, lines, page, redirect, star, wait_until


def records_of(path):
    """Each record's type, URL, offset and length."""
    with path.open("rb") as file:
        reader = ArchiveIterator(file)
        return [
            (r.rec_type, r.rec_headers["WARC-Target-URI"], reader.get_record_offset(), reader.get_record_length())
            for r in reader
        ]  # fmt: skip


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0xFF]))


def damage(url, kind="response"):
    (path,) = Path("out").glob("*.warc.gz")
    (place,) = [at + size // 2 for *name, at, size in records_of(path) if name == [kind, url]]
    flip(path, place)


def export(form="markdown"):
    with StoredCrawl("out") as stored:
        return stored.export(form, form, all=form == "markdown")  # many pages are alike


def tagged(hit):
    if "if-none-match" in hit.headers:
        return Reply(status=304)
    return Reply(page(title="tagged"), headers={"ETag": '"1"'})


@pytest.fixture
def large(monkeypatch):
    """An archive that is too large to be read whole at every start."""
    monkeypatch.setattr("crawler.archive.files._ALWAYS_CHECKED", 0)


@pytest.mark.parametrize("form", ["markdown", "mirror"])
def test_one_flipped_byte_costs_one_page_until_the_next_run(web, crawl, run, large, form):
    site = web.site(star(51))
    crawl(site, out="out")
    damage(site.url("/7"))
    said = run("export", "out", "--format", form, "--to", "to", status=1).stderr
    assert f"{site.url('/7')} is left out" in said and "wrote 50 pages" in said
    assert len(list(Path("to", f"{site.host}_{site.port}").iterdir())) == 50

    site.hits.clear()
    crawl(site, out="out")
    assert site.paths == ["/7"] and export(form) == 51
    assert sorted(archived("out")) == sorted([*lines("out"), site.url("/robots.txt")])


@pytest.mark.parametrize(("kind", "path", "again"), [("response", "/2", ["/2"]), ("request", "/2", []), ("request", "/4", []), ("warcinfo", None, [])])  # fmt: skip
def test_a_small_archive_is_checked_by_every_run(web, crawl, caplog, kind, path, again):
    site = web.site(star(5))
    crawl(site, out="out")
    damage(path and site.url(path), kind)
    site.hits.clear()
    crawl(site, out="out")
    assert site.paths == again and ".warc.gz is damaged" in caplog.text
    assert len(archived("out")) == 6 and export() == 5


def test_a_refresh_does_not_let_a_304_stand_for_a_damaged_body(web, crawl, large):
    site = web.site(star(3) | {"/1": tagged})
    crawl(site, out="out")
    damage(site.url("/1"))
    assert crawl(site, out="out", refresh=True).summary.changes == {"same": 3}
    assert export() == 3


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize("number", [0, -1])
def test_the_pages_of_a_deleted_file_are_fetched_again(
    web, crawl, monkeypatch, large, refresh, number
):
    monkeypatch.setattr("crawler.archive.files.WARC_BYTES", 4000)
    site = web.site({"/": star(12)["/"], "*": tagged})
    crawl(site, out="out", robots=False)
    path = sorted(Path("out").glob("*.warc.gz"))[number]
    lost = {url for kind, url, *_ in records_of(path) if kind == "response"}
    path.unlink()
    with pytest.raises(StorageError, match=f"left out {len(lost)} "):
        export()
    site.hits.clear()
    crawl(site, out="out", robots=False, refresh=refresh)
    in_full = {site.url(hit.path) for hit in site.hits if "if-none-match" not in hit.headers}
    assert lost <= in_full <= lost | {site.url()} and export() == 12
    assert crawl(site, out="out", robots=False).summary.requests == 0


def test_flipped_bytes_in_the_database_give_a_result_or_a_clear_error(web, crawl):
    site = web.site(star(8) | {"/1": page("/gone", "/2#nope", "/old", "http://other.test/")})
    site.routes["/old"] = redirect("/2")
    crawl(site, out="out", fields=["text"])
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db:
        db.execute("VACUUM")
    whole = Path("out/crawl.db").read_bytes()
    used = [offset for offset, byte in enumerate(whole) if byte]
    refusals = 0
    for offset in random.Random(0).sample(used, 250):
        Path("out/crawl.db").write_bytes(whole)
        flip("out/crawl.db", offset)
        try:
            with StoredCrawl("out") as stored:
                stored.status()
                stored.links()
                stored.explain("http://other.test/")
                stored.export("csv", "pages.csv")
                stored.report("report.html")
        except CrawlError as error:
            refusals += "crawl.db" in str(error)
    assert refusals > 50


def alter_database(sql):
    with contextlib.closing(sqlite3.connect("out/crawl.db")) as db, db:
        assert db.execute(sql).rowcount


def test_an_error_in_the_users_code_or_in_ours_is_not_called_damage(web, crawl, monkeypatch):
    hidden = page(head="<meta name=robots content=noindex>", body="Left out.")
    crawl(web.site({"/": page("/1"), "/1": hidden}), out="out", fields=["markdown"])

    def fail(*_):
        raise error

    monkeypatch.setattr("crawler.reports.stored.check_links", fail)
    with StoredCrawl("out") as stored:
        for error in (AttributeError("a"), KeyError("k"), msgspec.DecodeError("d")):
            with pytest.raises(type(error)) as raised:
                stored.links()
            assert raised.value is error
        alter_database("UPDATE timings SET packed = x'c1'")  # which no export reads
        for error in (AttributeError("a"), ValueError("v")):
            with pytest.raises(type(error)) as raised:
                stored.export("markdown", "markdown", on_left_out=fail)
            assert raised.value is error


def test_a_value_that_sqlite_finds_no_fault_with_can_be_damage(web, crawl):
    crawl(web.site({"/": page("http://other.test/")}), out="whole")
    for sql in (
        "UPDATE requests SET cause = 'scopd' WHERE cause = 'scope'",
        "UPDATE counts SET name = 'status:20p' WHERE name = 'status:200'",
        "UPDATE hosts SET delay = 'slow'",
        "UPDATE pages SET anchors = x'00ff00ff'",
        "UPDATE notes SET value = x'7b' WHERE name = 'settings'",
    ):
        shutil.copytree("whole", "out", dirs_exist_ok=True)
        alter_database(sql)
        is_named = pytest.raises(CrawlError, match=r"out/crawl\.db is damaged")
        with is_named, StoredCrawl("out/pages.jsonl") as stored:
            stored.report("report.html")


def without_space():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("disk", [without_writing, without_space])
def test_a_crawl_on_a_read_only_or_full_disk_can_be_read(web, run, start, disk, is_killed):
    site = web.site({"/": page("/1"), "/1": Reply(page(), latency=60 if is_killed else 0)})
    process = start(site.url(), "--delay", 0, "--out", "made")
    if is_killed:
        wait_until(lambda: "/1" in site.paths)
        process.kill()
    process.wait()
    shutil.copytree("made", "out", ignore=shutil.ignore_patterns("*-shm"))
    for path in (*Path("out").iterdir(), Path("out")) if disk is without_writing else ():
        path.chmod(0o555)

    def read(command, *arguments, status=0):
        return run(command, "out", *arguments, status=status, preexec_fn=disk).stdout

    assert ("Interrupted: 1 page" if is_killed else "Finished: 2 pages") in read("status")
    assert "HTTP 200" in read("explain", site.url())
    assert "0 broken links" in read("links", status=int(is_killed))
    assert '"text":"link"' in read("export", "--fields", "text")
    assert "<html" in read("report", "--to", "-")
