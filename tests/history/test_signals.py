"""Content-Signal: how it is read, and how it reaches lines and exports as it changes."""

import csv
import json
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler, StoredCrawl
from crawler.policy import signals
from crawler.policy.robots import Robots
from tests.web import Reply, lines, page, star, text

NO = "Content-Signal: ai-train=no\n"
ALL, OTHER, OWN = "User-agent: *\n", "User-agent: other\n", "User-agent: Mannerly\n"


@pytest.mark.parametrize(
    ("file", "refused"),
    [
        (f"{ALL}Content-Signal: search=yes, ai-train=no\nAllow: /", "ai-train"),
        ("content-signal:AI-Train = No,search=no,ai-input=no # all", "search ai-input ai-train"),
        (f"# {NO}{ALL}Content-Signal: search=nope, x-search=no, other=no", ""),
        (f"{NO}{OTHER}Disallow: /", "ai-train"),
        (f"{OTHER}Disallow: /\n\nSitemap: /s.xml\n{NO}", "ai-train"),
        (f"{OTHER}Disallow: /\n# a comment\n{NO}", ""),
        (f"{OTHER}Disallow: /a\n\n{NO}Allow: /", ""),
        (f"{OTHER}{NO}\n{ALL}Allow: /", ""),
        (f"{ALL}Content-Signal: search=yes\n{OTHER}{NO}", ""),
        (f"{ALL}{OTHER}{NO}", "ai-train"),
        (f"{ALL}{NO}Allow: /\n{OWN}Allow: /", ""),
        (f"{NO}{OWN}Content-Signal: ai-train=yes", ""),
        (f"{ALL}Content-Signal: ai-train=yes\n{NO}", "ai-train"),
        (f"{ALL}{NO}Content-Signal: /blog/ ai-train=yes, search=no", "search"),
        (f"{ALL}{NO}Content-Signal: /blog/ search=yes", "ai-train"),
        ("Content-Signal: /blog/, ai-train=no", "ai-train"),
        ("Content-Signal: /blog/,ai-train=no,search=no", "search ai-train"),
        ("Content-Signal: /blog/,old/ ai-train=no", ""),
        (f"{ALL}Content-Signal: /shop/ search=no\nContent-Signal: /*/茶$ ai-input=no", "ai-input"),
    ],
)
def test_what_a_file_refuses(file, refused):
    found = signals.Signals(signals.read(file, "Mannerly/1.0")).refuses("/blog/%E8%8C%B6")
    assert found == refused.split()


def test_a_signal_does_not_end_a_group_for_its_rules():
    assert Robots(f"{ALL}{NO}{OTHER}Disallow: /", "Mannerly").forbids("/a")


def shop(web, robots):
    def answer(hit):
        if hit.headers.get("if-none-match"):
            return Reply(status=304)
        return Reply(page("/a", "/b", title=hit.path, body=hit.path), headers={"ETag": '"1"'})

    return web.site({"/robots.txt": text(robots), "*": answer})


def exported(form="jsonl", where=("out",), **options):
    with StoredCrawl(*where) as stored:
        stored.export(form, "export.jsonl", **options)
    found = map(json.loads, Path("export.jsonl").read_text().splitlines())
    return {"/" + line["url"].split("/", 3)[3]: line for line in found}


def gone(found):
    return {path: line.get("change") == "gone" for path, line in found.items()}


def test_lines_pages_and_the_summary_have_it(web, crawl, run):
    site = shop(web, f"{NO}Content-Signal: /a search=no")
    other = web.site({"/": page()})
    pages = crawl(site, other, out="out")
    expected = {
        site.url(): ["ai-train"], site.url("/a"): ["search", "ai-train"],
        site.url("/b"): ["ai-train"], other.url(): [],
    }  # fmt: skip
    assert {url: each.refuses for url, each in pages.items()} == expected
    assert {url: line["refuses"] for url, line in lines("out").items()} == expected
    assert pages.summary.refuses == {site.origin: ["search", "ai-train"]}
    assert f"{site.origin}: search, ai-train" in run("status", "out").stdout
    rows = csv.DictReader(run("export", "out", "--format=csv").stdout[1:].splitlines(True))
    assert {row["url"]: row["refuses"].split() for row in rows} == expected


def test_a_handler_sees_it_also_on_what_it_fetches(web):
    crawler = Crawler(shop(web, f"{NO}Content-Signal: /a search=no").url(), delay=0)

    @crawler.on("/$")
    async def front(page):
        yield {"own": page.refuses, "fetched": (await page.fetch("/a")).refuses}

    assert [item for each in crawler for item in each.items] == [
        {"own": ["ai-train"], "fetched": ["search", "ai-train"]}
    ]


@pytest.mark.parametrize("form", ["jsonl", "csv", "chunks", "markdown", "mirror", "jsonl --items"])
def test_each_format_leaves_them_out_and_says_so(web, run, form):
    def written():
        files = [Path("to")] if Path("to").is_file() else Path("to").rglob("*.[hm]*")
        return "".join(file.read_text() for file in files if not file.name.startswith("."))

    site = web.site({
        "/robots.txt": text("Content-Signal: /secret ai-train=no"),
        "/": page("/hop", body="open"),
        "/hop": page("/secret", title="hop"),
        "/secret": page(title="hidden", body="hidden"),
    })  # fmt: skip
    crawler = Crawler(site.url(), delay=0, out="out")
    crawler.on("", follow=True)(lambda page: {"title": page.title})
    crawler.run()
    command = "export", "out", "--to=to", "--format", *form.split()
    assert "Left out" not in run(*command, "--use=search").stderr and "hidden" in written()
    said = run(*command, "--use=ai-train").stderr
    assert "Left out 1 page whose site has opted out of ai-train." in said and "--all" not in said
    assert "hidden" not in written() and "hop" in written()


@pytest.mark.parametrize("max_age", [None, "30d"])
def test_a_changed_file_reaches_pages_that_are_the_same_or_not_due(web, crawl, max_age):
    site = web.site(star(40)) if max_age else shop(web, "")
    first = crawl(site, out="out")
    for robots, refuses in ((NO, ["ai-train"]), ("", [])):
        site.routes["/robots.txt"] = text(robots)
        pages = crawl(site, out="out", refresh=True, max_age=max_age)
        assert not max_age or len(pages) < len(first)
        assert all(each.refuses == refuses for each in pages.values())
        assert [line["refuses"] for line in lines("out").values()] == [refuses] * len(first)
        assert bool(pages.summary.refuses) == bool(refuses)
        with StoredCrawl("out") as stored:
            assert [each.refuses for each in stored.pages()] == [refuses] * len(first)
            assert not list(stored.diff())
    assert exported(as_of=2)["/"]["refuses"] == ["ai-train"]
    assert not exported(as_of=2, use="ai-train") and exported(as_of=1, use="ai-train")


@pytest.mark.parametrize("form", [{}, {"form": "chunks"}, {"items": True}], ids=str)
def test_since_reports_the_pages_that_leave_or_enter(web, form):
    def refresh(robots):
        site.routes["/robots.txt"] = text(robots)
        crawler = Crawler(site.url(), delay=0, out="out", refresh=True)
        crawler.on("", follow=True)(lambda page: {"title": page.title})
        crawler.run()

    site = shop(web, "")
    refresh("Content-Signal: /a ai-train=no")
    assert gone(exported(since=0, use="ai-train", **form)) == {"/": False, "/b": False}
    refresh("Content-Signal: /b ai-train=no")
    assert gone(exported(since=1, use="ai-train", **form)) == {"/a": False, "/b": True}
    assert set(exported(since=1, **form)) == (set() if form else {"/a", "/b"})
    assert not exported(since=2, use="ai-train", **form)


def test_another_user_agent_gets_its_own_signals(web, crawl):
    site = shop(web, OTHER + NO)
    assert crawl(site, out="out")["/"].refuses == []
    crawl(site, out="out", user_agent="Other/1.0")
    assert lines("out")[site.url()]["refuses"] == ["ai-train"]


def test_in_a_shared_crawl(web, crawl, shared):
    site, where = shop(web, ""), (shared["database"], shared["name"], ["out"])
    crawl(site, out="out", **shared)
    site.routes["/robots.txt"] = text("Content-Signal: /a search=no")
    pages = crawl(site, out="out", refresh=True, **shared)
    assert pages["/a"].refuses == pages.summary.refuses[site.origin] == ["search"]
    assert gone(exported("chunks", where, since=1, use="search")) == {"/a": True}


def test_an_unknown_use_is_refused_and_no_robots_is_warned_of(web, crawl, caplog):
    crawl(shop(web, NO), out="out", robots=False)
    with pytest.raises(ConfigError, match="not one of search, ai-input, ai-train"):
        exported(use="training")
    assert len(exported(use="ai-train")) == 3 and "--no-robots" in caplog.text
