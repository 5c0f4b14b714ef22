"""A bug costs one field or one page, and is logged."""

import pytest

from crawler import StorageError
from crawler.models import ExtractOptions
from crawler.parse.document import parse
from crawler.parse.parsed import Document
from tests.web import Reply, lines, page, star, text

OPTIONS = ExtractOptions(fields=("markdown", "text"), extract={"link": "a@href"}, assets=True)
BODY = page("/1", body='<img src="/i.png">').encode()


def raising(error):
    def function(*arguments, **keywords):
        raise error

    return function


def tracebacks(caplog):
    return [r.exc_info[0] for r in caplog.records if r.name.startswith("crawler.") and r.exc_info]


@pytest.mark.parametrize(
    ("function", "lost"),
    [
        ("content.content.text", ["text"]),
        ("html.markdown", ["markdown"]),
        ("content.content.main_element", ["markdown", "text"]),
        ("extract.apply", ["data"]),
        ("assets.of", ["assets"]),
    ],
)
def test_a_field_that_fails_costs_only_itself(monkeypatch, caplog, function, lost):
    monkeypatch.setattr(f"crawler.parse.{function}", raising(KeyError("s3cret")))
    result = parse(Document("http://a.test/", "text/html", None, BODY, OPTIONS))
    fields = {name: getattr(result, name) for name in ("markdown", "text", "data")}
    fields["assets"] = result.link_info.assets
    assert [name for name, value in fields.items() if not value] == lost
    assert (result.title, result.links) == ("page", ["http://a.test/1"])
    assert result.error == "internal-error"
    assert result.detail == f"KeyError in the {' and '.join(lost)}"
    assert tracebacks(caplog) == [KeyError]


def test_a_field_that_runs_out_of_memory_is_left_to_the_worker(monkeypatch):
    monkeypatch.setattr("crawler.parse.content.content.text", raising(MemoryError()))
    with pytest.raises(MemoryError):
        parse(Document("http://a.test/", "text/html", None, BODY, OPTIONS))


@pytest.mark.parametrize(
    ("function", "reply"),
    [
        ("http.cookies.parse", Reply(headers={"Set-Cookie": "a=1"})),
        ("policy.retry.retry_after", Reply(status=429)),
        ("parse.directives.obey", Reply(headers={"X-Robots-Tag": "all"})),
    ],
    ids=["fetching", "pacing", "handling"],
)
def test_a_bug_that_one_reply_meets_costs_only_its_page(
    web, crawl, monkeypatch, caplog, function, reply
):
    monkeypatch.setattr(f"crawler.{function}", raising(ValueError()))
    site = web.site(star(4) | {"/1": reply})
    summary = crawl(site, out="out").summary
    assert (summary.outcome, summary.errors) == ("finished", {"internal-error": 1})
    assert lines("out")[site.url("/1")]["error"] == "internal-error"
    assert site.paths == ["/", "/1", "/2", "/3"]
    assert tracebacks(caplog) == [ValueError] and site.url("/1") in caplog.text


def test_a_bug_that_a_robots_txt_meets_closes_only_its_site(web, crawl, monkeypatch, caplog):
    monkeypatch.setattr("crawler.policy.robots.text_of", lambda body, cut: 1 / 0)
    site, other = web.site(star(2) | {"/robots.txt": text("")}), web.site(star(2))
    assert crawl(site, other)["/"].error == "robots-unavailable"
    assert (site.paths, other.paths) == ([], ["/", "/1"])
    assert tracebacks(caplog) == [ZeroDivisionError]


@pytest.mark.parametrize("function", ["http.cookies.parse", "parse.directives.obey"])
def test_a_storage_error_still_ends_the_crawl(web, crawl, monkeypatch, function):
    monkeypatch.setattr(f"crawler.{function}", raising(StorageError("full")))
    with pytest.raises(StorageError):
        crawl(web.site({"/": Reply(headers={"Set-Cookie": "a=1", "X-Robots-Tag": "all"})}))
