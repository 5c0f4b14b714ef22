"""Pages that are handled more than once, and requests that change or are withdrawn."""

import json

import pytest

from crawler import Request, StoredCrawl
from tests.scraping.test_handlers import scraper
from tests.web import Reply, items, page


def as_json(value, **options):
    return Reply(json.dumps(value), type="application/json", **options)


def test_meta_of_a_page_handled_again_reaches_its_children(web):
    site = web.site({"/": page("/item", "/list"), "*": page()})
    scraper(
        site.url(),
        {
            "/list": lambda page: page.follow("/item", meta={"price": 5}),
            "/item": lambda page: page.follow("/reviews", meta={**page.meta, "name": "a"}),
            "/reviews": lambda page: dict(page.meta),
        },
    ).run()
    assert items("out") == [{"price": 5, "name": "a"}]


def test_a_request_that_its_page_no_longer_yields_gives_no_second_item(web):
    site = web.site(
        {
            "/": page("/item", "/list"),
            "/api": lambda hit: as_json(json.loads(hit.body)),
            "*": page(),
        }
    )
    scraper(
        site.url(),
        {
            "/list": lambda page: page.follow("/item", meta={"id": 5}),
            "/item": lambda page: Request("/api", json={"id": page.meta.get("id")}),
            "/api": lambda page: page.json(),
        },
    ).run()
    assert items("out") == [{"id": 5}]


def test_a_refresh_with_a_new_form_token_doubles_no_item(web):
    site = web.site({"/": [page(title="t1"), page(title="t2")], "/api": as_json({"name": "a"})})
    rules = {
        "/$": lambda page: Request("/api", form={"csrf": page.title}),
        "/api": lambda page: page.json(),
    }
    scraper(site.url(), rules).run()
    scraper(site.url(), rules, refresh=True).run()
    assert items("out") == [{"name": "a"}]
    site.hits.clear()
    scraper(site.url(), rules, refresh=True).run()
    assert site.paths == ["/", "/api"]


@pytest.mark.parametrize("again", ["replay", "refresh"])
def test_mended_headers_are_sent(web, again):
    site = web.site(
        {
            "/": page(),
            "/api": lambda hit: as_json(
                {"a": 1}, status=200 if hit.headers.get("x-v") == "2" else 400
            ),
        }
    )
    for version, options in (("1", {}), ("2", {again: True})):
        scraper(
            site.url(),
            {
                "/$": lambda page, version=version: Request("/api", headers={"X-V": version}),
                "/api": lambda page: page.json(),
            },
            **options,
        ).run()
    assert items("out") == [{"a": 1}]


def test_a_replay_drops_a_meta_that_is_no_longer_given(web):
    site = web.site({"*": page()})
    for meta, options in (({"sale": True}, {}), ({}, {"replay": True})):
        scraper(
            site.url(),
            {
                "/$": lambda page, meta=meta: page.follow("/item", meta=meta),
                "/item": lambda page: {"n": 1, **page.meta},
            },
            **options,
        ).run()
    assert items("out") == [{"n": 1}]


@pytest.mark.parametrize("seed", [str, lambda url: Request(url, form={"a": 1})])
def test_a_seed_of_another_type_reaches_its_handler(web, seed):
    site = web.site({"/report": Reply("a,b", type="application/octet-stream")})
    scraper(seed(site.url("/report")), {"/report": lambda page: {"body": page.body.decode()}}).run()
    assert items("out") == [{"body": "a,b"}]


def test_a_handler_that_raises_in_a_refresh_is_tried_again_from_the_archive(web):
    site = web.site({"/": page(), "/api": [as_json({"v": 1}), as_json({"v": 2})]})
    rules = {"/$": lambda page: Request("/api", json=1), "/api": lambda page: page.json()}
    scraper(site.url(), rules).run()
    with pytest.raises(ZeroDivisionError):
        scraper(site.url(), rules | {"/api": lambda page: 1 / 0}, refresh=True).run()
    scraper(site.url(), rules).run()
    assert (items("out"), site.paths.count("/api")) == ([{"v": 2}], 2)


def test_status_after_a_handler_error(web, run):
    site = web.site({"/": page()})
    with pytest.raises(ZeroDivisionError):
        scraper(site.url(), {"/": lambda page: 1 / 0}).run()
    with StoredCrawl("out") as s:
        assert s.status().outcome == "unfinished"


@pytest.mark.parametrize(
    ("give", "words"),
    [
        (lambda page: page.css("h1::text"), r"\.text\(\)"),
        (lambda page: page.follow("/a", callback=print), "crawler.on"),
        (lambda page: Request("/a", print), "crawler.on"),
        (lambda page: Request(None), "URL"),
        (lambda page: Request(page.css_first("a")), "page.follow"),
    ],
)
def test_a_scrapy_habit_is_explained(web, give, words):
    with pytest.raises(Exception, match=words):
        scraper(web.site({"/": page("/a")}).url(), {"/$": give}).run()


def test_a_page_that_is_asked_for_again_gets_its_items_back_from_the_archive(web):
    site = web.site({"*": page()})
    for links, expected in ((["/item"], 1), ([], 0), (["/item"], 1)):
        rules = {"/$": lambda page, links=links: map(page.follow, links), "/item": lambda page: {}}
        assert scraper(site.url(), rules, replay=True).run().items == len(items("out")) == expected
    assert site.paths == ["/", "/item"]
