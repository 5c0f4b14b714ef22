"""A page's own requests, as its server sees them."""

import gzip
from pathlib import Path

import pytest

from crawler.version import __version__
from tests.web import Raw, Reply, app, keeps_delay, page, peak, redirect, script, text

CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
TRY = "const tried = (url, options) => get(url, options).catch(() => 'refused');"


def test_they_keep_the_limits_and_the_pages_own_timeouts_do_not_fire(web, crawl):
    code = """
        const all = Promise.all([1, 2, 3, 4, 5, 6].map(n => get("/old/" + "x".repeat(n))));
        const late = new Promise(go => setTimeout(go, 100, ["late"]));
        show((await Promise.race([all, late])).join(""));
    """
    site = web.site({"/": app(code), "/new": Reply("x", latency=0.02), "*": redirect("/new")})
    site.routes["/robots.txt"] = text("")
    pages = crawl(site, delay=0.25, max_pages=1, types=["html"], include=["^$"])
    assert pages["/"].text == "xxxxxx" and len(site.paths) == 8
    assert keeps_delay(0.25, site) and peak(site) == 1
    assert {hit.headers["user-agent"] for hit in site.hits} == {f"Mannerly/{__version__}"}


def test_waits_for_a_turn_do_not_count_against_the_timeout(web, crawl):
    site = web.site({"/": app("show(await get('/a'))"), "/a": Reply("", 429, {"Retry-After": 6})})
    site.routes["/a"] = [site.routes["/a"], text("at last")]
    front = crawl(site, timeout=5)["/"]
    assert (front.error, front.text) == (None, "at last")


def test_what_is_not_sent(web, crawl):
    other = web.site({"*": page()})
    head = f"""<link rel=prefetch href=/prefetch><img src=/image><video src=/video autoplay></video>
        <style>@font-face {{font-family: f; src: url(/font)}} * {{font-family: f}}</style>
        <iframe src="{other.url()}"></iframe><form method=post action=/form></form>"""
    code = f"""{TRY}
        navigator.sendBeacon("/beacon");
        new EventSource("/stream").onerror = event => event.target.close();
        show([await tried("/put", {{method: "PUT"}}), await tried("/private"), await tried("/ad")]);
        document.forms[0].submit();
    """
    robots = text("User-agent: *\nDisallow: /private")
    site = web.site({"/": app(code, head), "/robots.txt": robots})
    front = crawl(site, exclude=["/ad$"], render="always")["/"]
    assert (front.error, front.text) == (None, "refused,refused,refused")
    assert site.paths == ["/"] and not other.hits


def test_assets_are_fetched_once_whoever_asks_first(web, crawl):
    site = web.site({
        "/": page("/app", body="words " * 100 + "<script src=/a.js></script>"),
        "/app": app("show('<img src=/i.png>hi')", "<script src=/a.js></script><script src=/b.js></script>"),
        "/i.png": Reply(b"\x89PNG", type="image/png"),
        "*": script(""),
    })  # fmt: skip
    pages = crawl(site, assets=True, out="out", delay=0.1)
    assert sorted(site.paths) == ["/", "/a.js", "/app", "/b.js", "/i.png"]
    assert pages["/i.png"].body == b"\x89PNG"


@pytest.mark.parametrize("settings", [{}, {"out": "out"}, {"out": "out", "archive": False}])
def test_only_replies_that_may_be_shared_are(web, crawl, settings):
    code = """
        const asked = [get("/post", {method: "POST", body: "é"}), get("/no-store"), get("/shared")];
        asked.push(get("/varies", {headers: {"X-Page": location.pathname}}));
        show((await Promise.all(asked)).join(" ") + "<a href=/1></a><a href=/2></a>");
    """
    site = web.site({
        "*": app(code, "<script src=/bundle.js></script>"),
        "/bundle.js": script(""),
        "/post": lambda hit: text(hit.method + hit.body.decode()),
        "/no-store": Reply("b", headers={"Cache-Control": "private, no-store"}),
        "/shared": Reply(gzip.compress(b"c"), headers={"Content-Encoding": "gzip"}),
        "/varies": lambda hit: text(hit.headers["x-page"]),
    })  # fmt: skip
    if settings:
        crawl(site, max_pages=1, **settings)  # the rest is a new run's
    pages = crawl(site, **settings)
    assert pages["/2"].text == "POSTé b c /2"
    counts = [site.paths.count(path) for path in ("/bundle.js", "/shared", "/post", "/no-store")]
    assert counts == [1, 1, 3, 3]


def test_a_post_is_sent_again_only_if_it_was_turned_away(web, crawl):
    code = TRY + "show([await tried('/a', {method: 'POST'}), await tried('/b', {method: 'POST'})])"
    site = web.site({"/": app(code), "/a": [text("", 503), text("taken")], "/b": Raw()})
    assert crawl(site)["/"].text == "taken,refused"
    assert site.paths == ["/", "/a", "/a", "/b"]


def test_cookies_are_the_crawls(web, crawl):
    code = """
        await get("/token");
        document.cookie = "own=3"; document.cookie = "session=forged";
        show(document.cookie.includes("csrf=2") + " " + document.cookie.includes("session=1"));
        await get("/api", {headers: {"X-Token": "t0ken"}});
        root.innerHTML += "<a href=/next></a>";
    """
    site = web.site({
        "/": Reply(app(code), headers={"Set-Cookie": "session=1; HttpOnly"}),
        "/token": Reply(headers={"Set-Cookie": "csrf=2"}),
        "*": page(),
    })  # fmt: skip
    assert crawl(site, out="out")["/"].text == "true false"
    assert [hit.headers["cookie"] for hit in site.hits[-2:]] == ["session=1; csrf=2; own=3"] * 2
    archive = gzip.decompress(next(Path("out").glob("*.warc.gz")).read_bytes())
    assert b"X-Token: t0ken" not in archive and b"Cookie: " not in archive


def test_a_page_that_sets_a_cookie_and_reloads_is_asked_once_more(web, crawl):
    gate = app("document.cookie = 'seen=1'; location.reload()")
    site = web.site({"/": lambda hit: page(body="inside") if "cookie" in hit.headers else gate})
    assert crawl(site)["/"].text == "inside"


def test_a_page_cannot_reach_another_seeds_private_address(web, crawl):
    secret = Reply("secret", headers=CORS)
    intranet = web.site({"/": app("show(await get('/data'))"), "/data": secret})
    unlisted = web.site({"*": secret})
    site = web.site({"/": page("/later")})
    own_api = web.site({"*": Reply("own", headers=CORS)}, address=site.address)
    own_unlisted = web.site({"*": secret}, address=site.address)
    targets = [each.url("/data") for each in (intranet, unlisted, own_api, own_unlisted)]
    site.routes["/later"] = app(f"{TRY} show(await Promise.all({targets}.map(url => tried(url))))")
    crawl(intranet, out="out")  # so that the crawl has the reply at hand
    pages = crawl(site, own_api, intranet, out="out", per_host=2)
    assert pages["/later"].text == "refused,refused,own,refused"
    assert intranet.paths == ["/", "/data"] and not unlisted.hits and not own_unlisted.hits


def test_credentials_go_only_to_their_own_origin_and_from_its_own_pages(web, crawl):
    bank = web.site({"*": Reply("bank", headers=CORS | {"Set-Cookie": "session=1"})})
    cdn = web.site({"*": Reply("cdn", headers=CORS)})
    urls = ["/own", bank.url("/data"), cdn.url("/data")]
    code = f"show(await Promise.all({urls}.map(url => get(url, {{headers: {{'X-A': '1'}}}}))))"
    site = web.site({"/": app(code), "/own": text("own")})
    hosts = {each.host: {"headers": {"Authorization": each.host}} for each in (bank, site)}
    assert crawl(site, bank, hosts=hosts, private_hosts="all")["/"].text == "own,bank,cdn"
    assert site.hits[-1].headers["authorization"] == site.host
    for other in (bank, cdn):
        asked = [hit for hit in other.hits if hit.path == "/data"]
        assert [hit.method for hit in asked] == ["OPTIONS", "GET"]
        assert not [hit for hit in asked if hit.headers.keys() & {"authorization", "cookie"}]


@pytest.mark.parametrize("fetched_as", [{"render": "always"}, {"assets": True}])
def test_another_sites_page_gets_no_stored_reply_to_credentials(web, crawl, fetched_as):
    bank = web.site({
        "/": page(body="words " * 100 + "<script src=/account.js></script>"),
        "/account.js": lambda hit: script(f"var owner = '{hit.headers.get('authorization', 'nobody')}'"),
    })  # fmt: skip
    site = web.site({"/": app("show(owner)", f"<script src={bank.url('/account.js')}></script>")})
    hosts = {bank.host: {"headers": {"Authorization": "me"}}}
    settings = {"out": "out", "hosts": hosts, "private_hosts": "all"} | fetched_as
    crawl(bank, **settings)
    assert crawl(site, bank, **settings)["/"].text == "nobody"
    asked = [hit for hit in bank.hits if hit.path == "/account.js"]
    assert [hit.headers.get("authorization") for hit in asked] == ["me", None]


def test_with_credentials_a_post_must_be_asked_for(web, crawl):
    site = web.site({"/": app("show(await get('/api', {method: 'POST'}))"), "/api": text("data")})
    seed = site.url().replace("//", "//me:secret@")
    refused = next(iter(crawl(seed).values()))
    assert refused.error == "render-refused" and site.paths == ["/"]
    assert f"POST {site.url('/api')}" in refused.detail and 'render = "always"' in refused.detail
    allowed = crawl(seed, hosts={site.host: {"render": "always"}})
    assert allowed[site.url()].text == "data"
