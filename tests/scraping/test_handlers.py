"""Handlers, their items, and the meta that passes between them."""

import csv
import dataclasses
import json
import threading
from pathlib import Path

import msgspec
import pytest

from crawler import ConfigError, Crawler, Request, StoredCrawl
from tests.web import Reply, app, items, lines, page, redirect, wait_until


def scraper(seeds, rules, **settings):
    crawler = Crawler(seeds, **{"delay": 0, "out": "out"} | settings)
    for pattern, handler in rules.items():
        crawler.on(pattern)(handler)
    return crawler


@dataclasses.dataclass
class Data:
    kind: str


class Struct(msgspec.Struct):
    kind: str


async def async_generator(page):
    yield Struct("async generator")


async def async_function(page):
    return [{"kind": "async function"}]


def generator(page):
    reused = {}
    for kind in ("first", "second"):
        reused["kind"] = kind
        yield reused


def test_every_kind_of_function_and_item(web):
    site = web.site({"*": page("/1", "/2", "/3", "/4", "/5", "/gone"), "/gone": Reply(status=404)})
    rules = {
        "/1$": generator, "/2$": async_generator, "/3$": async_function, "/4$": lambda page: Data("one"),
        "/5$": lambda page: None, r"/\w+$": lambda page: {"kind": "too late, or no 2xx"},
    }  # fmt: skip
    crawler = scraper(site.url(), rules)
    in_loop = [item for page in crawler for item in page.items]
    kinds = ["async function", "async generator", "first", "one", "second"]
    assert sorted(item["kind"] for item in items("out")) == kinds and crawler.summary.items == 5
    with StoredCrawl("out") as stored:
        assert list(stored.items()) == items("out") == in_loop


@pytest.mark.parametrize("follow", [False, True])
def test_a_handled_page_leads_only_where_its_handler_says(web, follow):
    links = '<base href="/d/"><a href="a?utm_source=x#top"></a><a href="mailto:me"></a><a></a>'
    site = web.site({"/": page("/other", body=f"<p>{links}</p>"), "*": page()})
    crawler = Crawler(site.url(), delay=0)
    crawler.on("/$", follow=follow)(
        lambda page: [*map(page.follow, page.css("p a")), page.follow("b")]
    )
    crawler.run()
    assert set(site.paths) == {"/", "/d/a", "/d/b"} | ({"/other"} if follow else set())


@pytest.mark.parametrize(
    ("give", "words"),
    [
        (lambda page: ["/next"], "gave a str; yield an item"),
        (lambda page: [page], "gave a Page"),
        (lambda page: page.follow(page.css_first("b")), "match nothing"),
        (lambda page: page.follow(page.css_first("title")), "no href"),
        (lambda page: {"title": page.css_first("title")}, r"\.text\(\)"),
        (lambda page: Request("htps://example.org/"), "not an http"),
        (lambda page: Request("/", meta={"page": object()}), "meta must be fit for JSON"),
        (lambda page: Request("/", headers={"A": "1\r\nB: 2"}), "one line"),
        (lambda page: Request("/", "GET", json=1), "has no body"),
    ],
)
def test_a_mistake_is_explained(web, give, words):
    with pytest.raises((TypeError, ValueError), match=words):
        scraper(web.site({"/": page()}).url(), {"": give}).run()


def test_a_slow_plain_handler_does_not_hold_up_requests(web):
    site = web.site({"*": page()})

    def wait_for_all(page):
        wait_until(lambda: len(site.paths) == 5)
        return {"thread": threading.current_thread().name}

    assert scraper([site.url(f"/{n}") for n in range(5)], {"": wait_for_all}).run().items == 5


def test_one_that_raises_costs_its_page_and_is_tried_again_from_the_archive(web):
    site = web.site({"*": page("/bad", "/good")})

    def broken(page):
        yield {"url": page.url}
        yield page.follow("/further")
        assert not page.url.endswith("/bad")

    with pytest.raises(AssertionError) as caught:
        scraper(site.url(), {"/(bad|good)": broken}).run()
    assert site.url("/bad") in caught.value.__notes__[0]
    assert lines("out")[site.url("/bad")]["error"] == "handler"
    assert items("out") == [{"url": site.url("/good")}]
    summary = scraper(site.url(), {"/(bad|good)": lambda page: {"url": page.url}}).run()
    assert (summary.requests, summary.errors, len(items("out"))) == (0, {}, 2)


def listing(page):
    for link in page.css("a"):
        yield page.follow(link, meta={"price": link.text()})


def priced(page):
    return {"url": page.url.rpartition("/")[2], "price": page.meta["price"]}


def test_meta_follows_redirects_and_outlasts_a_resume(web):
    site = web.site({"/": '<a href="/old">3</a>', "/old": redirect("/item"), "/item": page()})
    for most in (1, 2, 3):
        scraper(site.url(), {"/$": listing, "/item": priced}, max_pages=most).run()
    assert items("out") == [{"url": "item", "price": "3"}]


@pytest.mark.parametrize("out", ["out", None])
def test_meta_replaces_a_plain_link_and_the_first_meta_wins(web, out):
    details = [f"/item{n}" for n in range(12)]
    site = web.site({
        "/": page("/old", *details, "/way"),
        "/way": lambda hit: wait_until(lambda: "/item-moved" in site.paths) or page("/list"),
        "/list": "".join(f'<a href="{to}">1</a>' for to in [*details, "/old"]) + '<a href="/item0">2</a>' * 2,
        "/old": redirect("/item-moved"),
        "*": page(),
    })  # fmt: skip
    crawler = scraper(site.url(), {"/list": listing, "/item": priced}, out=out, per_host=2)
    found = [item for page in crawler for item in page.items]
    assert [item["price"] for item in found] == ["1"] * 13
    assert (crawler.summary.items, crawler.summary.ignored_meta) == (13, 1)
    assert not crawler.summary.errors
    if out:
        assert len(items("out")) == 13 and len(site.paths) == len(set(site.paths))


def test_a_missing_meta_that_never_comes_is_raised(web):
    with pytest.raises(KeyError, match="price"):
        scraper(web.site({"*": page()}).url("/item"), {"/item": priced}).run()


@pytest.mark.parametrize("again", [{}, {"replay": True}, {"refresh": True}])
def test_pages_that_give_each_other_ever_new_meta_come_to_an_end(web, again):
    site = web.site({"/a": page("/b"), "/b": page("/a")})

    def count(page):
        return page.follow(page.css_first("a"), meta={"n": page.meta.get("n", 0) + 1})

    scraper(site.url("/a"), {"": count}).run()
    assert scraper(site.url("/a"), {"": count}, **again).run().outcome == "finished"


def test_a_refresh_replaces_items_and_meta(web):
    def unchanged(hit):
        return (
            Reply(status=304)
            if "if-none-match" in hit.headers
            else Reply(page(), headers={"ETag": "1"})
        )

    site = web.site(
        {"/": '<a href="/item1">3</a><a href="/item2">4</a><a href="/item3">5</a>', "*": unchanged}
    )
    scraper(site.url(), {"/$": listing, "/item": priced}).run()
    site.routes["/"] = site.routes["/"].replace(">3<", ">9<")
    site.routes["/item3"] = Reply(status=404)
    summary = scraper(site.url(), {"/$": listing, "/item": priced}, refresh=True).run()
    assert items("out") == [{"url": "item1", "price": "9"}, {"url": "item2", "price": "4"}]
    assert (summary.items, summary.ignored_meta) == (2, 0) and site.paths.count("/item1") == 2


def test_a_replay_mends_a_selector_at_no_cost_to_the_site(web):
    site = web.site({"/": '<a href="/item1" title="right">wrong</a>', "*": page()})
    scraper(site.url(), {"/$": listing, "/item": priced}).run()

    def mended(page):
        yield page.follow("/item1", meta={"price": page.css_first("a").attributes["title"]})
        yield page.follow("/item2", meta={"price": "new"})

    scraper(site.url(), {"/$": mended, "/item": priced}, replay=True).run()
    assert [item["price"] for item in items("out")] == ["right", "new"]
    assert site.paths == ["/", "/item1", "/item2"]


def test_handlers_that_are_added_get_the_stored_pages_and_cannot_be_left_out(web, run):
    site = web.site({"/": page(title="stored")})
    Crawler(site.url(), out="out").run()
    assert scraper(site.url(), {"": lambda page: {"title": page.title}}).run().requests == 0
    assert "would lose its items" in run(site.url(), "--out=out", "--refresh", status=2).stderr
    assert items("out") == [{"title": "stored"}]
    run(site.url(), "--out=out", "--fresh", "--delay=0")
    assert not Path("out/items.jsonl").exists()


def test_an_items_file_of_the_users_own_is_never_touched(web):
    site = web.site({"/": page()})
    Path("out").mkdir()
    Path("out/items.jsonl").write_text("mine")
    for _ in range(2):
        Crawler(site.url(), out="out", delay=0, fresh=True).run()
    with pytest.raises(ConfigError, match="move it away"):
        scraper(site.url(), {"": lambda page: {}}).run()
    assert Path("out/items.jsonl").read_text() == "mine"


def test_items_are_exported(web, run):
    given = [{"a": "=1+1", "list": [1, "é"]}, {"b": {"c": None}}]
    scraper(web.site({"/": page()}).url(), {"": lambda page: given}).run()
    assert list(map(json.loads, run("export", "out", "--items").stdout.splitlines())) == given
    assert "2 items" in run("export", "out", "--items", "--to", "items.csv").stderr
    with open("items.csv", encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [
            ["a", "list", "b"], ["'=1+1", '[1, "é"]', ""], ["", "", '{"c": null}'],
        ]  # fmt: skip


def test_a_handler_gets_the_rendered_page(web, browser):
    site = web.site({"/": app("show(`<a href='#/item'>${location.hash || 3}</a>`)")})
    scraper(site.url(), {"#/item": priced, "": listing}).run()
    assert items("out") == [{"url": "item", "price": "3"}]
