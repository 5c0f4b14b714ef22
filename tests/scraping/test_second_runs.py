"""Pages that are handled more than once, and requests that change or are withdrawn."""

import json
import sqlite3
from urllib.parse import parse_qsl

import pytest

from crawler import Request, StoredCrawl
from tests.scraping.test_handlers import listing, priced, scraper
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


def with_token(site, **settings):
    rules = {
        "/$": lambda page: page.follow("/form"),
        "/form": lambda page: [
            Request("/api", form={"token": page.title, "n": n}) for n in range(3)
        ],
        "/api": lambda page: page.json(),
    }
    return scraper(site.url(), rules, retries=0, **settings)


@pytest.fixture
def tokens(web):
    def api(hit):
        sent = dict(parse_qsl(hit.body.decode()))
        return as_json({"n": sent["n"]}, status=200 if sent["token"] == site.token else 403)

    def form(hit):
        is_conditional = "if-none-match" in hit.headers
        return Reply(
            page(title=site.token) * (not is_conditional),
            304 if is_conditional else 200,
            {"ETag": "1"},
        )

    site = web.site({"/": page(), "/form": form, "/api": api})
    site.token = "first"
    return site


def test_a_refresh_sends_a_request_only_when_its_page_yields_it_again(tokens):
    with_token(tokens).run()
    form, tokens.token = tokens.routes["/form"], "second"
    tokens.hits.clear()
    tokens.routes["/form"] = Reply(status=502)
    summary = with_token(tokens, refresh=True, patience=0).run()
    assert (summary.outcome, summary.items) == ("unfinished", 3) and "/api" not in tokens.paths
    tokens.routes["/form"] = form
    summary = with_token(tokens).run()
    assert (summary.outcome, summary.items) == ("finished", 3)
    assert [b"second" in hit.body for hit in tokens.hits if hit.body] == [True] * 3


@pytest.mark.parametrize("is_resumed", [False, True])
def test_requests_whose_token_has_expired_are_named_and_a_refresh_mends_them(tokens, is_resumed):
    with_token(tokens, max_pages=3).run()
    tokens.token = "second"
    if is_resumed:
        summary = with_token(tokens).run()
        assert (summary.outcome, summary.items) == (
            "unfinished",
            1,
        ) and "refresh=True" in summary.advice
        assert summary.causes == [f"POST {tokens.url('/api')}: HTTP 403"] * 2
    tokens.hits.clear()
    summary = with_token(tokens, refresh=True).run()
    assert (summary.outcome, summary.items) == ("finished", 3)
    assert not any(b"first" in hit.body for hit in tokens.hits)


def test_a_request_that_is_due_makes_its_page_due(web):
    others = [f"/other{n}" for n in range(40)]
    site = web.site({"/": page(*others, "/list"), "*": page()})
    rules = {
        "/list": lambda page: [{}, page.follow("/part")],
        "/part": lambda page: [{}, page.follow("/item")],
        "/item": lambda page: {},
    }
    scraper(site.url(), rules).run()
    scraper(site.url(), rules, refresh=True, max_age="30d").run()
    with sqlite3.connect("out/crawl.db") as db:
        db.execute("UPDATE requests SET turn_at = 1 WHERE url LIKE '%/item'")
    site.hits.clear()
    summary = scraper(site.url(), rules, refresh=True, max_age="30d").run()
    assert [path for path in site.paths if path in rules] == ["/list", "/part", "/item"]
    assert (summary.outcome, summary.items) == ("finished", 3) and len(site.paths) < 10


def test_the_meta_of_a_page_that_has_dropped_a_request_gives_way(web):
    def unchanged(hit):
        body = '<a href="/item">usual</a>'
        return (
            Reply(status=304)
            if "if-none-match" in hit.headers
            else Reply(body, headers={"ETag": "1"})
        )

    site = web.site(
        {"/": page("/sale", "/all"), "/sale": page(), "/all": unchanged, "/item": page()}
    )
    rules = {"/(sale|all)": listing, "/item": priced}
    scraper(site.url(), rules).run()
    for sale, price in (('<a href="/item">low</a>', "low"), (page(), "usual")):
        site.routes["/sale"] = sale
        scraper(site.url(), rules, refresh=True).run()
        assert items("out") == [{"url": "item", "price": price}]


def test_a_page_that_no_handler_asks_for_any_more_is_gone(web):
    site = web.site({"/": [page("/a", "/b"), page("/a")], "*": lambda hit: page(body=hit.path)})
    rules = {"/$": lambda page: map(page.follow, page.css("a"))}
    scraper(site.url(), rules).run()
    assert scraper(site.url(), rules, refresh=True).run().changes["gone"] == 1
    with StoredCrawl("out") as stored:
        assert (site.url("/b"), "gone") in [(each.url, each.change) for each in stored.diff()]
        assert stored.export("markdown", "md") == 2 and site.paths.count("/b") == 1
