"""What real apps do, and what must not be mistaken for it."""

import pytest

from tests.web import Reply, app, page, script, text

NAV = "<header>Acme</header><nav><a href=/>Home</a></nav><div class=spinner></div>"


def test_a_page_with_only_its_menu_names_the_refused_request(web, crawl):
    code = f"show('{NAV}'); root.append(await get('/api'))"
    site = web.site({"/robots.txt": text("User-agent: *\nDisallow: /api"), "/": app(code)})
    assert crawl(site)["/"].error == "render-refused"


def test_an_outage_of_another_domains_api_keeps_the_good_page(web, crawl):
    good = Reply("good", headers={"Access-Control-Allow-Origin": "*"})
    api = web.site({"/robots.txt": text(""), "/api": good})
    site = web.site({"/": app(f"show('{NAV}'); root.append(await get('{api.url('/api')}'))")})
    crawl(site, out="out", private_hosts="all")
    api.routes["/api"] = text("", 503)
    assert "good" in crawl(site, out="out", private_hosts="all", refresh=True)["/"].text


@pytest.mark.parametrize("routes", [
    {"/robots.txt": text(""), "*": Reply("", 429, {"Retry-After": "3000"})},
    {"/robots.txt": text("User-agent: *\nCrawl-delay: 3000"), "*": script("")},
], ids=["retry-after", "crawl-delay"])  # fmt: skip
def test_a_third_partys_pause_does_not_stall_the_crawl(web, crawl, routes):
    widget = web.site(routes)
    site = web.site(
        {"/": app("show('content')", f"<script async src={widget.url('/a.js')}></script>")}
    )
    assert crawl(site, private_hosts="all", timeout=20, max_time=100).summary.outcome == "finished"


INDEXED_DB = """
    show("<nav>Menu</nav>");
    const opening = indexedDB.open("a");
    opening.onupgradeneeded = () => opening.result.createObjectStore("s");
    await new Promise(done => opening.onsuccess = done);
    for (let n = 0; n < 5; n++) {
        const reading = opening.result.transaction("s").objectStore("s").get(n);
        await new Promise(done => reading.onsuccess = done);
    }
    show("content");
"""


def test_a_page_that_reads_indexeddb_first(web, crawl):
    assert crawl(web.site({"/": app(INDEXED_DB)}))["/"].text == "content"


def test_a_list_of_items_is_not_polling(web, crawl):
    code = (
        "show((await Promise.all([...Array(30).keys()].map(n => get(`/item/${n}.json`)))).join(''))"
    )
    site = web.site({"/": app(code), "*": text("x")})
    assert crawl(site, delay=0.2, timeout=4)["/"].text == "x" * 30


def test_a_broken_side_call_is_not_hammered_and_fails_no_page(web, crawl):
    shell = app("show('<p>' + 'content '.repeat(99) + location.pathname); fetch('/api/me')")
    site = web.site({"*": shell, "/api/me": text("", 500), "/robots.txt": text("")})
    pages = crawl(*(site.url(f"/{n}") for n in range(3)))
    assert (site.paths.count("/api/me"), [each.error for each in pages.values()]) == (
        3 + 2,
        [None] * 3,
    )


def test_a_page_that_asks_again_gets_a_new_reply(web, crawl):
    code = """while ((await fetch("/job")).status == 202) await new Promise(r => setTimeout(r, 300));
        show("done")"""
    site = web.site({"/": app(code), "/job": [text("wait", 202), text("ok")]})
    assert crawl(site)["/"].text == "done"


def test_vary_is_heeded(web, crawl):
    def echo(hit):
        return Reply(hit.headers["referer"][-2:], headers={"Vary": "Referer"})

    site = web.site({"*": app("show(await get('/c'))"), "/c": echo})
    pages = crawl(site.url("/a"), site.url("/b"))
    assert [pages["/a"].text, pages["/b"].text] == ["/a", "/b"]


def test_a_merely_short_page_never_exits_1(web, run):
    site = web.site({"/": "<title>Shop</title><h1>Coming soon...</h1><script>var a</script>"})
    run(site.url(), "--delay=0", "--out=out")


@pytest.mark.parametrize("markup", [
    "<h1>Welcome</h1><p>Short but complete.</p><main></main>",
    "<h1>Errors</h1><p>A network error is retried.</p>",
    "<svg><text>Sales by region</text></svg>",
], ids=["main", "words", "svg"])  # fmt: skip
def test_a_rendered_page_with_content_is_not_empty(web, crawl, markup):
    assert crawl(web.site({"/": app(f"show('{markup}')")}))["/"].error is None


def test_images_that_are_not_sent_do_not_count(web, crawl):
    code = """show("gallery" + [...Array(600).keys()].map(n => `<img src=/${n}.png>`).join(""));
        setTimeout(async () => root.append(await get("/d")), 100)"""
    assert crawl(web.site({"/": app(code), "/d": text("data")}))["/"].error is None


def test_a_replay_does_not_post_a_form_again(web, crawl):
    code = "const body = new FormData(); body.append('a', 'b'); show(await get('/e', {method: 'POST', body}))"
    site = web.site({"/": app(code), "/e": text("e")})
    crawl(site, out="out")
    site.hits.clear()
    crawl(site, out="out", replay=True)
    assert site.paths == []


def test_a_keepalive_beacon_is_not_sent(web, crawl):
    code = "show('x'); fetch('/collect', {method: 'POST', keepalive: true, mode: 'no-cors', body: 'b'})"
    site = web.site({"/": app(code)})
    crawl(site)
    assert site.paths == ["/"]


def test_routes_share_one_request_in_a_refresh(web, crawl):
    site = web.site(
        {"/": app("show(location.hash + [1,2,3,4,5,6].map(n => `<a href=#/${n}>x</a>`))")}
    )
    crawl(site, out="out")
    site.hits.clear()
    crawl(site, out="out", refresh=True)
    assert site.paths == ["/"]


def test_a_script_can_restore_and_delete_a_cookie(web, crawl):
    code = """const seen = [];
        for (const line of ["l=en", "l=fr", "l=en", "l=;max-age=0"]) {
            document.cookie = line; seen.push(await get("/c"));
        } show(seen)"""

    def echo(hit):
        return Reply(hit.headers.get("cookie", "none"), headers={"Cache-Control": "no-store"})

    assert crawl(web.site({"/": app(code), "/c": echo}))["/"].text == "l=en,l=fr,l=en,none"


def test_a_frames_storage_does_not_reach_the_next_page(web, crawl):
    frame = "<script>parent.postMessage('saw ' + localStorage.x, '*'); localStorage.x = 1</script>"
    other = web.site({"/f": frame}, address="127.0.1.1")
    code = f"onmessage = e => show(e.data + '<a href=/2></a>'); show('<iframe src={other.url('/f')}></iframe>')"
    site = web.site({"*": app(code)}, address="127.0.1.1")
    assert crawl(site, private_hosts="all")["/2"].text == "saw undefined"


def test_a_video_asset_is_asked_for_whole(web, crawl):
    site = web.site(
        {"/": app("show('v<video src=/v.mp4></video>')"), "/v.mp4": Reply(b"x", type="video/mp4")}
    )
    crawl(site, assets=True)
    assert not any("range" in hit.headers for hit in site.hits)


def test_links_keep_the_pages_encoding(web, crawl):
    markup = """<meta charset=windows-1251><div id=root></div>
        <script>root.innerHTML = "<a href='/s?q=мир'>l</a>"</script>"""
    site = web.site({"/": markup.encode("cp1251"), "*": page()})
    crawl(site)
    assert site.paths == ["/", "/s?q=%EC%E8%F0"]


def test_dates_constructor(web, crawl):
    assert (
        crawl(web.site({"/": app("show('is ' + (new Date().constructor === Date))")}))["/"].text
        == "is true"
    )


def test_date_now_can_be_replaced(web, crawl):
    code = """Date.now = Date.now || (() => +new Date);
        const real = Date.now, before = Date.now();
        Date.now = () => real() + 1e9;
        show("moved " + Math.round((Date.now() - before) / 1e9))"""
    assert crawl(web.site({"/": app(code)}))["/"].text == "moved 1"


def test_a_reload_that_storage_guards(web, crawl):
    guard = "if (%s.seen) show('content'); else { %s.seen = 1; location.reload() }"
    site = web.site({
        "/session": app(guard % ("sessionStorage", "sessionStorage")),
        "/local": app(guard % ("localStorage", "localStorage")),
        "/endless": app("sessionStorage.seen = 1; location.reload()"),
    })  # fmt: skip
    pages = crawl(*(site.url(path) for path in ("/session#/route", "/local", "/endless")))
    assert [pages["/session#/route"].text, pages["/local"].text] == ["content"] * 2
    assert pages["/endless"].error == "redirect-loop" and len(site.paths) == 3


def test_a_page_that_keeps_itself_fresh_and_renews_a_cookie_is_no_loop(web, crawl):
    code = """show("news"); document.cookie = "visit=" + crypto.getRandomValues(new Uint32Array(1));
        setTimeout(() => location.reload(), 1000)"""
    front = crawl(web.site({"/": app(code)}))["/"]
    assert (front.error, front.redirect, front.text) == (None, None, "news")


def test_a_routers_prefetches_are_not_sent(web, crawl):
    code = """
        fetch("/a?_rsc=1", {headers: {"RSC": "1", "Next-Router-Prefetch": "1"}});
        fetch("/b.json", {headers: {"Purpose": "prefetch"}});
        fetch("/c", {headers: {"X-Sec-Purpose": "prefetch"}});
        show(await get("/?_rsc=2", {headers: {"RSC": "1"}}))"""
    site = web.site({"/": app(code), "*": text("data")})
    assert crawl(site)["/"].text == "data" and site.paths == ["/", "/?_rsc=2"]
