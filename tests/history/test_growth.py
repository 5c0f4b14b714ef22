"""A night on which nothing has changed stores no body, and touches no exported file."""

import random
from pathlib import Path

import pytest

from crawler import StoredCrawl
from crawler.archive import damage
from tests.web import Reply, app, archived, lines, page, script, star, text


def size_of_archive():
    return sum(path.stat().st_size for path in Path("out").glob("*.warc.gz"))


def noise(seed):
    return random.Random(seed).randbytes(50_000).hex()


def test_a_body_is_stored_once(web, crawl):
    first, second = page(body=noise(1)), page(body=noise(2))
    site = web.site({"/": [first, first, second, first], "/robots.txt": text("User-agent: *")})
    sizes = []
    for night in range(4):
        pages = crawl(site, out="out", refresh=night > 0)
        sizes.append(size_of_archive())
    assert sizes[1] - sizes[0] < 2000 and sizes[3] - sizes[2] < 2000 < sizes[2] - sizes[1]
    assert archived("out") == [site.url("/robots.txt"), site.url(), site.url()]
    assert pages["/"].change == "changed"
    with StoredCrawl("out") as stored:
        bodies = [next(stored.pages(as_of=run)).body.decode() for run in range(1, 5)]
    assert bodies == [first, first, second, first]
    line = lines("out")[site.url()]
    crawl(site, out="out", replay=True)
    assert lines("out")[site.url()] == line


def test_the_same_bytes_under_other_headers_are_stored_again(web, crawl):
    body = page(title="é").encode()
    site = web.site({"/": [Reply(body, type=f"text/html; charset={each}") for each in ("latin-1", "utf-8")]})  # fmt: skip
    crawl(site, out="out")
    crawl(site, out="out", refresh=True)
    assert crawl(site, out="out", replay=True)["/"].title == "é"


def test_bundles_and_rendered_pages_are_stored_once(web, crawl, browser):
    shell = app("show(`<p>${words}`)", head="<script src=/bundle.js></script>")
    site = web.site({"/": shell, "/bundle.js": script(f"const words = '{noise(1)}'")})
    crawl(site, out="out")
    before = size_of_archive()
    assert crawl(site, out="out", refresh=True)["/"].change == "same"
    assert site.paths.count("/bundle.js") == 2 and size_of_archive() - before < 4000
    site.hits.clear()
    assert crawl(site, out="out", replay=True)["/"].text == noise(1) and not site.hits


@pytest.mark.parametrize("has_etag", [False, True])
def test_a_refresh_reads_no_whole_archive_and_still_mends_damage(web, crawl, monkeypatch, has_etag):
    def answer(hit):
        if has_etag and "if-none-match" in hit.headers:
            return Reply(status=304)
        return Reply(page(body=noise(1)), headers={"ETag": '"1"'})

    site = web.site({"/": answer})
    crawl(site, out="out")
    (path,) = Path("out").glob("*.warc.gz")
    with path.open("r+b") as file:
        file.seek(20_000)
        file.write(b"damage")
    monkeypatch.setattr("crawler.archive.files._ALWAYS_CHECKED", 0)
    monkeypatch.setattr(damage, "damaged_ranges", lambda path: pytest.fail("it was read"))
    assert crawl(site, out="out", refresh=True).summary.changes == {"same": 1}
    with StoredCrawl("out") as stored:
        assert noise(1) in next(stored.pages()).html


@pytest.mark.parametrize(("form", "edited"), [("markdown", "2.md"), ("mirror", "2.html")])
def test_an_export_touches_only_the_files_that_changed(web, crawl, form, edited):
    def export():
        with StoredCrawl("out") as stored:
            stored.export(form, "notes")
        files = (path for path in Path("notes").rglob("*") if path.is_file())
        return {(path.name, path.stat().st_mtime_ns, path.read_bytes()) for path in files}

    site = web.site(star(4))
    crawl(site, out="out")
    before = export()
    crawl(site, out="out", refresh=True)
    assert export() == before
    site.routes["/2"] = page(title="leaf 2", body="<p>fetched_at: noon")
    crawl(site, out="out", refresh=True)
    assert {name for name, *_ in export() - before} == {edited, ".mannerly-exports"}
