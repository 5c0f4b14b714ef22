"""A request's secret headers are never stored, and it is never sent without them."""

from pathlib import Path

import pytest

from crawler import Crawler, Request
from tests.scraping.test_handlers import scraper
from tests.scraping.test_logins import everything_written
from tests.web import Reply, items, page, redirect, text

PARTS = 4


@pytest.fixture
def site(web):
    def part(hit):
        if hit.path.startswith("/go/"):
            return redirect(hit.path.replace("go", "part"))
        if hit.headers.get("if-none-match") == "1":
            return Reply(status=304)
        return Reply(page(title=hit.path), headers={"ETag": "1"})

    return web.site({"/robots.txt": text(""), "*": part})


def program(site, token, parts=PARTS, **settings):
    """Each part is behind a redirect, and asks for the next."""
    headers = {"Authorization": f"Bearer {token}"}

    def part(page):
        number = int(page.url.rpartition("/")[2])
        yield {"part": number}
        if number < parts:
            yield Request(f"/go/{number + 1}", headers=headers)

    return scraper(Request(site.url("/go/1"), headers=headers), {"/part/": part}, **settings).run()


def tokens_since(site, start):
    return {h.headers.get("authorization") for h in site.hits[start:] if h.path != "/robots.txt"}


@pytest.mark.parametrize("stop", [1, 4, 5])
@pytest.mark.parametrize("archive", [True, False])
def test_a_resumed_crawl_makes_its_requests_anew(site, stop, archive):
    assert program(site, "s3cret-old", max_pages=stop, archive=archive).outcome == "limit"
    assert b"s3cret" not in everything_written("out")
    sent = len(site.hits)
    summary = program(site, "s3cret-new", archive=archive)
    assert (summary.outcome, summary.skipped) == ("finished", {})
    assert tokens_since(site, sent) == {"Bearer s3cret-new"}
    assert sorted(item["part"] for item in items("out")) == [1, 2, 3, 4]
    assert not archive or len(site.paths) == 2 * PARTS


def test_a_refresh_asks_for_each_page_with_the_new_secret(site):
    program(site, "s3cret-old")
    site.hits.clear()
    summary = program(site, "s3cret-new", refresh=True)
    assert (summary.outcome, summary.changes) == ("finished", {"same": 2 * PARTS})
    assert tokens_since(site, 0) == {"Bearer s3cret-new"} and len(site.paths) == 2 * PARTS


@pytest.mark.parametrize("first", [{"max_pages": 4}, {}])
def test_a_request_that_is_made_no_more_leaves_no_run_unfinished(site, first):
    program(site, "s3cret", **first)
    assert program(site, "s3cret", parts=2, refresh=True).outcome == "finished"
    assert sorted(item["part"] for item in items("out")) == [1, 2]


def test_a_shared_crawl_resumes_too(site, shared):
    program(site, "s3cret-old", max_pages=4, **shared)
    assert program(site, "s3cret-new", **shared).outcome == "finished"
    assert tokens_since(site, 0) == {"Bearer s3cret-old", "Bearer s3cret-new"}
    assert len(site.paths) == 2 * PARTS


def test_a_seed_that_is_not_given_again_is_not_sent_and_the_run_says_so(site):
    def run(*added, **settings):
        crawler = Crawler(site.url("/part/1"), out="out", delay=0, **settings)
        crawler.add(*added)
        return crawler.run()

    request = Request(site.url("/part/2"), headers={"X-Api-Key": "s3cret"})
    run(request, max_pages=1)
    assert b"s3cret" not in Path("out/crawl.db").read_bytes()
    summary = run()
    assert (summary.outcome, summary.skipped) == ("unfinished", {"secret-missing": 1})
    assert site.paths == ["/part/1"]
    assert run(request).outcome == "finished" and site.hits[-1].headers["x-api-key"] == "s3cret"


def test_each_request_has_its_own_secret(site):
    def front(page):
        return [Request(f"/part/{user}", headers={"Cookie": f"id={user}"}) for user in "ab"]

    scraper(site.url(), {"/$": front}).run()
    assert {hit.path: hit.headers.get("cookie") for hit in site.hits[1:]} == {
        "/": None, "/part/a": "id=a", "/part/b": "id=b",
    }  # fmt: skip
