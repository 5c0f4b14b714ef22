"""Requests that a program makes, as the server sees them."""

import json
import time
from itertools import pairwise
from pathlib import Path

import aiohttp
import pytest

from crawler import Crawler, Request, StoredCrawl
from crawler.policy import retry
from tests.web import Raw, Reply, archived, items, keeps_delay, page, redirect, text


def echo(hit):
    return text(f"{hit.method} {hit.body.decode()}")


def crawler_yielding(site, requests, **settings):
    crawler = Crawler(site.url(), **{"delay": 0, "out": "out"} | settings)
    crawler.on(f"^{site.url()}$")(lambda page: requests)
    return crawler


def test_the_same_method_url_and_body_are_sent_once(web):
    site = web.site({"/": page(), "/api": echo})
    requests = [Request("/api", json={"n": n % 2}) for n in range(4)]
    requests += [
        Request("/api", form={"q": "é &", "n": [1, 2]}),
        Request("/api", "put"),
        Request("/api"),
    ]
    pages = list(crawler_yielding(site, requests, delay=0.05))[1:]
    said = ['POST {"n":0}', 'POST {"n":1}', "POST q=%C3%A9+%26&n=1&n=2", "PUT ", "GET "]
    assert [each.text for each in pages] == said and keeps_delay(0.05, site)
    assert site.hits[2].headers["content-type"] == "application/json"
    assert archived("out").count(site.url("/api")) == 5
    assert crawler_yielding(site, requests, replay=True).run().requests == 0
    with StoredCrawl("out") as stored:
        assert [each.text for each in stored.pages("/api")] == said
        assert stored.export("mirror", "mirror") == 6 and stored.links().ok
    assert Path("out/pages.jsonl").read_text().count('"method":"POST"') == 3


def test_the_delay_after_a_post_runs_from_when_its_body_leaves(web, monkeypatch):
    write, lateness = aiohttp.ClientRequest.write_bytes, [0.15]

    async def write_late(*arguments):
        time.sleep(lateness.pop() if lateness else 0)  # as on a busy machine
        await write(*arguments)

    monkeypatch.setattr(aiohttp.ClientRequest, "write_bytes", write_late)
    site = web.site({"/api": echo})
    Crawler([Request(site.url("/api"), json=n) for n in (1, 2)], delay=0.2, robots=False).run()
    assert len(site.hits) == 2 and keeps_delay(0.2, site)


def test_seeds_and_add_take_requests_and_a_loop_gets_each_of_them(web):
    site = web.site({"/api": echo})
    seeds = [Request(site.url("/api"), json=n, meta={"n": n}) for n in (1, 2)]
    for _ in Crawler(seeds, delay=0, out="out"):
        break
    crawler = Crawler(seeds, delay=0, out="out")
    crawler.add(Request(site.url("/api"), json=3, meta={"n": 3}))
    assert sorted((each.method, each.meta["n"]) for each in crawler) == [
        ("POST", n) for n in (1, 2, 3)
    ]


def test_it_may_leave_the_scope_but_obeys_the_rest(web):
    outside = web.site({"/asked": page("/unasked"), "/file": Reply(b"zip", type="application/zip")})
    site = web.site({"/": page(), "/robots.txt": text("User-agent: *\nDisallow: /private")})
    requests = [Request(outside.url(path)) for path in ("/asked", "/file", "/excluded")]
    requests.append(Request("/private", json=1))
    summary = crawler_yielding(site, requests, exclude=["excluded"], out=None).run()
    assert summary.skipped == {"private": 2, "exclude": 1, "robots": 1} and not outside.hits
    crawler = crawler_yielding(site, requests, exclude=["excluded"], private_hosts="all")
    assert b"zip" in [each.body for each in crawler]
    assert outside.paths == ["/asked", "/file"] and site.paths == ["/", "/"]


@pytest.mark.parametrize(
    ("status", "arrives"), [(301, "GET "), (302, "GET "), (303, "GET "), (307, "POST 1"), (308, "POST 1")]
)  # fmt: skip
def test_redirects_change_the_method_as_browsers_do_and_headers_stay_at_home(web, status, arrives):
    other = web.site({"/end": echo})
    site = web.site(
        {"/": page(), "/a": redirect("/b", status), "/b": redirect(other.url("/end"), status)}
    )
    request = Request("/a", json=1, headers={"X-Key": "k"}, meta={"n": 1})
    last = list(crawler_yielding(site, [request], private_hosts="all"))[-1]
    assert (last.text, last.meta) == (arrives, {"n": 1})
    assert site.hits[-1].headers["x-key"] == "k" and "x-key" not in other.hits[-1].headers


def test_a_post_that_redirects_to_its_own_url_is_no_loop(web):
    site = web.site(
        {"/": page(), "/form": lambda hit: redirect("/form", 303) if hit.body else page()}
    )
    summary = crawler_yielding(site, [Request("/form", json=1)]).run()
    assert (summary.errors, site.paths) == ({}, ["/", "/form", "/form"])


@pytest.mark.parametrize("retries", [0, 2])
def test_a_post_is_repeated_only_if_it_was_turned_away(web, monkeypatch, retries):
    monkeypatch.setattr(retry, "back_off", lambda tries: 0.01)
    site = web.site(
        {"/": page(), "/busy": [text("", 503), echo], "/500": text("", 500), "/cut": Raw()}
    )
    requests = [Request(path, json=1) for path in ("/busy", "/500", "/cut")]
    for _ in range(2):
        summary = crawler_yielding(site, requests, retries=retries).run()
    assert sorted(hit.path for hit in site.hits if hit.body) == ["/500", "/busy", "/busy", "/cut"]
    assert summary.errors == {"server-error": 1, "connect": 1}


def test_structured_data(web, run):
    head = """<script type="application/ld+json">[{"@type": "Book", "name": "a
b \\ud800", "n": NaN}];</script><script type="application/ld+json">{broken</script>
        <meta property="og:title" content="T"><meta property="og:image" content="1"><meta property="og:image" content="2">"""
    run(web.site({"/": page(head=head)}).url(), "--out=out", "--delay=0", "--fields=structured")
    assert json.loads(Path("out/pages.jsonl").read_text())["structured"] == {
        "json_ld": [{"@type": "Book", "name": "a\nb ?", "n": None}],
        "opengraph": {"og:title": "T", "og:image": ["1", "2"]},
    }
    assert '""og:title"": ""T""' in run("export", "out", "--format=csv").stdout


def test_selectors(web, crawl):
    body = "<dl><dt><b>Size, net</b><dd>3 <i>kg</i><dt>Colour<dd>red<dd>blue</dl>"
    extract = {
        "size": "dt:contains('Size, net') + dd@html",
        "rows": {"each": "dt", "name": "", "next": "+ dd", "rest": ["~ dd:contains(e), > b"]},
    }
    front = crawl(web.site({"/": page(body=body)}), extract=extract)["/"]
    assert front.data == {
        "size": "3 <i>kg</i>",
        "rows": [
            {"name": "Size, net", "next": "3 kg", "rest": ["Size, net", "red", "blue"]},
            {"name": "Colour", "next": "red", "rest": ["red", "blue"]},
        ],
    }
    assert front.css_first('dd:contains("kg")').text() == "3 kg"


@pytest.mark.parametrize(
    ("url", "params", "expected"),
    [
        ("/a", {"q": "é &", "n": [1, 2], "all": True}, "/a?q=%C3%A9+%26&n=1&n=2&all=true"),
        ("/a?cursor=1&x=%7e#top", {"cursor": 2}, "/a?x=%7e&cursor=2#top"),
        ("/a?cursor=1", {"cursor": None}, "/a"),
    ],
)
def test_params_take_the_place_of_the_urls_own(url, params, expected):
    assert Request(url, params=params).url == expected


def test_a_body_is_sent_as_it_is(web):
    site = web.site({"/": page(), "/api": echo})
    request = Request("/api", body="<q>é</q>", headers={"Content-Type": "text/xml"})
    assert list(crawler_yielding(site, [request]))[-1].text == "POST <q>é</q>"
    assert site.hits[-1].headers["content-type"] == "text/xml"


def test_each_posts_redirect_is_followed_at_once(web):
    last = []

    def search(hit):
        last[:] = [hit.body.decode()]
        return Reply("", 303, {"Location": "/results"}, latency=0.02)

    site = web.site(
        {"/": page(), "/search": search, "/results": lambda hit: text(last[0]), "*": page()}
    )
    requests = [Request("/search", body=word, meta={"word": word}) for word in "abc"]
    requests = [each for n, post in enumerate(requests) for each in (post, Request(f"/other{n}"))]
    for again in ({}, {"refresh": True}, {"replay": True}):
        crawler = crawler_yielding(site, requests, per_host=4, **again)
        crawler.on("/results")(lambda page: {"found": page.text, **page.meta})
        pages = [each for each in crawler if each.meta]
        assert sorted((each.url, each.text) for each in pages) == [
            (site.url("/results"), word) for word in "abc"
        ]
        assert sorted(items("out"), key=str) == [{"found": word, "word": word} for word in "abc"]
    assert crawler.summary.requests == 0 and archived("out").count(site.url("/search")) == 3
    assert [after for before, after in pairwise(site.paths) if before == "/search"] == [
        "/results"
    ] * 6


@pytest.mark.parametrize("is_awaited", [False, True])
def test_a_post_waits_for_the_requests_in_flight_which_may_write_its_session(web, is_awaited):
    session = {"search": "none"}

    def slow(hit):
        loaded = dict(session)
        time.sleep(0.3)
        session.update(loaded)  # as a framework saves the session after each request
        return page()

    def search(hit):
        session["search"] = hit.body.decode()
        return Reply("", 303, {"Location": "/results"}, latency=0.4)

    routes = {"/slow": slow, "/search": search, "/results": lambda hit: text(session["search"])}
    site = web.site(routes | {"*": page()})
    post = Request("/search", body="tea")
    requests = [Request("/slow"), Request("/form") if is_awaited else post]
    crawler = crawler_yielding(site, requests, per_host=4)
    crawler.on("/results")(lambda page: {"found": page.text})

    @crawler.on("/form")
    async def form(page):
        yield {"found": (await page.fetch(post)).text}

    crawler.run()
    assert items("out") == [{"found": "tea"}]


def test_a_post_is_not_repeated_when_its_redirect_fails(web):
    site = web.site({"/": page(), "/order": redirect("/thanks", 303), "/thanks": text("", 503)})
    for _ in range(2):
        assert (
            crawler_yielding(site, [Request("/order", json=1)], retries=0).run().outcome
            == "unfinished"
        )
    assert site.paths.count("/order") == 1


def test_a_post_whose_redirects_leave_the_host_is_sent_once(web):
    other = web.site({"/c": redirect("/d", 307), "/d": echo})
    site = web.site(
        {
            "/": page(),
            "/a": redirect("/b", 307),
            "/b": redirect("/on", 303),
            "/on": redirect(other.url("/c"), 307),
        }
    )
    assert (
        list(crawler_yielding(site, [Request("/a", json=1)], private_hosts="all"))[-1].text
        == "GET "
    )
    assert site.paths == ["/", "/a", "/b", "/on"]


def test_a_yielded_request_that_robots_txt_forbids_gets_a_warning(web, caplog):
    site = web.site({"/": page(), "/robots.txt": text("User-agent: *\nDisallow: /api")})
    crawler_yielding(site, [Request("/api", json=1)]).run()
    assert caplog.messages == [
        f"robots.txt forbids requests of the handlers, such as POST {site.url('/api')}"
    ]
