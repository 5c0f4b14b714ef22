"""Which handler gets a page, and what is said where none does."""

import sqlite3
import traceback
from pathlib import Path

import pydantic
import pytest

from crawler import ConfigError, Crawler, Page, Request, StoredCrawl
from tests.scraping.test_handlers import scraper
from tests.web import Reply, items, page, redirect, text, wait_until


def shop(site, name="product", status=None, **settings):
    crawler = Crawler(site.url(), **{"delay": 0, "out": "out", "retries": 0} | settings)

    def product(page):
        return {"path": page.url.removeprefix(site.origin), "status": page.status}

    product.__name__ = name
    crawler.on("/$")(lambda page: [page.follow(link, to=product) for link in page.css("a")])
    crawler.on("/new")(lambda page: {"by": "its pattern"})
    crawler.on(status=status)(product)
    return crawler


def test_to_holds_across_redirects_and_restarts(web):
    site = web.site({"/": page("/old"), "/old": redirect("/new"), "/new": page("/unasked")})
    for most in (1, 2, 3):
        shop(site, max_pages=most).run()
    assert items("out") == [{"path": "/new", "status": 200}] and len(site.paths) == 3
    summary = shop(site, "renamed").run()
    assert (summary.requests, summary.outcome, items("out")) == (
        0,
        "finished",
        [{"path": "/new", "status": 200}],
    )


def test_to_takes_over_a_page_that_a_plain_link_has_led_to(web):
    site = web.site(
        {"/": lambda hit: wait_until(lambda: "/a" in site.paths) or page("/a"), "/a": page()}
    )
    crawler = shop(site, per_host=2)
    crawler.add(site.url("/a"))
    crawler.run()
    assert items("out") == [{"path": "/a", "status": 200}] and site.paths.count("/a") == 1


def test_a_seed_may_name_its_handler(web):
    crawler = Crawler(Request(web.site({"/": text("a")}).url(), to="named"), delay=0)

    @crawler.on()
    def named(page):
        return {"text": page.text}

    assert [each.items for each in crawler] == [[{"text": "a"}]]


def test_to_must_name_one_handler(web):
    site = web.site({"*": page()})
    with pytest.raises(ConfigError, match=r"to=print: no such function has @crawler\.on"):
        scraper(site.url(), {"/$": lambda page: page.follow("/a", to=print)}).run()
    rules = {"/$": lambda page: page.follow("/a", to=rules["/b"]), "/b": lambda page: None}
    with pytest.raises(ConfigError, match="several handlers have that name"):
        scraper(site.url(), rules).run()


@pytest.mark.parametrize("status", [400, 403, 404, 410, 500])
@pytest.mark.parametrize("is_taken", [False, True])
def test_a_failed_request_leaves_the_run_unfinished_unless_a_handler_takes_it(
    web, status, is_taken
):
    site = web.site({"/": page("/good", "/bad"), "/good": page(), "/bad": Reply("no", status)})
    for replay in (False, True):
        summary = shop(site, status=(200, status) if is_taken else None, replay=replay).run()
        assert [item["status"] for item in items("out")] == [200, status][: 1 + is_taken]
        is_missed = not is_taken and status not in (404, 410)
        assert summary.outcome == ("unfinished" if is_missed else "finished")
        assert (f"GET {site.url('/bad')}: HTTP {status}" in summary.causes) == is_missed
    with StoredCrawl("out") as stored:
        assert stored.status().outcome == summary.outcome


def test_a_status_that_is_added_gets_the_stored_pages(web):
    site = web.site({"/": page("/bad"), "/bad": Reply("no", 403)})
    shop(site).run()
    summary = shop(site, status=range(200, 500)).run()
    assert (summary.requests, summary.outcome, summary.items) == (0, "finished", 1)


def test_two_handlers_cannot_have_the_same_pages():
    crawler = Crawler("http://127.0.0.1/")
    crawler.on("/a")(len)
    crawler.on("/a", status=404)(repr)
    with pytest.raises(ConfigError, match="len has the pattern '/a' already"):
        crawler.on("/a")(print)
    with pytest.raises(ConfigError, match="status takes"):
        crawler.on("/b", status="404")


def test_a_handler_that_gets_no_page_is_named(web, caplog):
    site = web.site({"*": page()})
    for _ in range(2):
        caplog.clear()
        scraper(site.url(), {"/$": lambda page: None, "/itme/": lambda page: None}).run()
        assert caplog.messages == ["The handler <lambda> got no page; its pattern is '/itme/'."]


def test_metas_that_are_ignored_name_the_remedy(web, caplog):
    site = web.site({"*": page()})
    scraper(
        site.url(),
        {"/$": lambda page: [page.follow("/author", meta={"quote": n}) for n in range(3)]},
    ).run()
    assert "another meta or handler: 2" in caplog.text and "page.fetch" in caplog.text


PROGRAM = """
rules = {"name": "h1"}
def clean(text):
    return text.strip()
def handler(page):
    return {"name": clean(page.extract(rules)["name"] or ""), "n": len(page.css("p"))}
"""


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [
        ('"p"', '"li"', True),
        ('"h1"', '"h2"', True),
        ("strip", "lower", True),
        ("rules =", "# A comment\n\nrules =", False),
    ],
)
def test_an_edited_handler_is_told_of_replay(web, caplog, old, new, is_edit):
    site = web.site({"/": "<h1>a</h1>"})

    def says_replay(program, **settings):
        caplog.clear()
        exec(program, names := {})
        scraper(site.url(), {"": names["handler"]}, **settings).run()
        return "replay=True" in caplog.text

    edited = PROGRAM.replace(old, new)
    assert not says_replay(PROGRAM) and not says_replay(PROGRAM)
    assert says_replay(edited) == says_replay(edited) == is_edit
    assert not says_replay(edited, replay=True) and not says_replay(edited)


@pytest.mark.parametrize("drive", [Crawler.run, list])
def test_plain_handlers_run_in_the_callers_thread(web, drive):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE pages (url)")

    def store(page):
        db.execute("INSERT INTO pages VALUES (?)", (page.url,))
        yield from map(page.follow, page.css("a"))

    drive(scraper(web.site({"*": page("/a", "/b")}).url(), {"": store}))
    assert db.execute("SELECT count(*) FROM pages").fetchone() == (3,)


@pytest.mark.parametrize("pages", [1, 30])
@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_shows_the_users_frames(web, caplog, pages, is_async):
    site = web.site({"*": page()})

    def broken(page):
        raise KeyError("a") from OSError("its cause")

    async def broken_later(page):
        yield broken(await page.fetch("/more"))

    with pytest.raises(KeyError) as caught:
        scraper(
            [site.url(f"/{n}") for n in range(pages)], {"": broken_later if is_async else broken}
        ).run()
    files = [Path(frame.filename).name for frame in traceback.extract_tb(caught.tb)]
    assert set(files) == {"test_routing.py", "crawl.py"} and files.count("crawl.py") <= 2
    assert isinstance(caught.value.__cause__, OSError) and "job failed" not in caplog.text


def test_a_pydantic_model_is_an_item(web):
    class Book(pydantic.BaseModel):
        url: pydantic.HttpUrl

    site = web.site({"/": page()})
    scraper(site.url(), {"": lambda page: Book(url=page.url)}).run()
    assert items("out") == [{"url": site.url()}]


def test_a_page_for_a_unit_test_and_its_rules():
    html = "<title>T</title><p class=q>one.<br>Line <a href=a>é</a><p class=q><b>two</b>"
    made = Page.from_html(html, url="https://example.org/d/1", meta={"n": 1})
    assert (made.ok, made.title, made.links, made.meta) == (
        True,
        "T",
        ["https://example.org/d/a"],
        {"n": 1},
    )
    assert made.extract({"text": ".q", "none": "h1", "links": ["a@href"]}) == {
        "text": "one. Line é", "none": None, "links": ["https://example.org/d/a"],
    }  # fmt: skip
    assert made.extract({"each": ".q", "b": "b:contains(two)"}) == [{"b": None}, {"b": "two"}]
    assert made.follow("b").url == "https://example.org/d/b"
    with pytest.raises(ConfigError, match=r"page\.extract\.text: 'p::text' is not a CSS selector"):
        made.extract({"text": "p::text"})


def test_none_takes_a_reply_that_could_not_be_read(web):
    site = web.site({"/": page("/large"), "/large": page(body="word " * 1000)})
    assert shop(site, max_size=1000).run().outcome == "unfinished"
    summary = shop(site, status=(200, None), max_size=1000, fresh=True).run()
    assert (summary.outcome, summary.items) == ("finished", 1)


def test_a_replay_that_loses_most_items_says_so(web, caplog):
    site = web.site({"/": "<li>a<li>b"})
    for selector in ("li", "il"):
        scraper(
            site.url(),
            {"": lambda page, each=selector: page.extract({"each": each, "row": ""})},
            replay=True,
        ).run()
    assert "now give 0 items, where they gave 2" in caplog.text
