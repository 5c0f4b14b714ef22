"""What the server sent stands, whatever its scripts do or fail to do."""

from pathlib import Path

import pytest

from crawler import Crawler
from tests.web import Reply, app, lines, page, script, text

PROSE = "<p>" + "All about kettles. " * 30
COUNTER = "<script src=/count.js></script>"


def handled(*seeds, **settings):
    """The text of each page that reaches a handler, and the crawl's summary."""
    crawler = Crawler(list(seeds), delay=0, retries=0, **settings)

    @crawler.on(".")
    def handle(page):
        yield {"text": page.text}

    return [item["text"] for each in crawler for item in each.items], crawler.summary


def test_a_short_page_whose_counter_fails_reaches_its_handler(web):
    site = web.site({"/": page(body="Open on Mondays" + COUNTER), "/count.js": text("", 500)})
    texts, summary = handled(site.url())
    assert (texts, summary.errors, summary.outcome) == (["Open on Mondays"], {}, "finished")
    assert "a part may be missing" in summary.causes[0] and "/count.js" in summary.causes[0]


def test_a_page_whose_counter_hangs_is_whole(web):
    site = web.site({
        "/head": page(head=COUNTER, body="<p>One<p>Two"),
        "/middle": page(body=f"<p>One{COUNTER}<p>Two"),
        "/count.js": Reply("", latency=8),
    })  # fmt: skip
    texts, summary = handled(site.url("/head"), site.url("/middle"), timeout=3, per_host=3)
    assert (texts, summary.errors) == (["One\nTwo"] * 2, {})


def test_a_full_page_that_passes_a_limit_reaches_its_handler(web):
    heartbeat = "while (true) await fetch('/beat', {method: 'POST'})"
    site = web.site({"/": app(f"show('{PROSE}'); {heartbeat}"), "/beat": text("ok")})
    texts, summary = handled(site.url())
    assert len(texts) == 1 and "kettles" in texts[0] and not summary.errors


def test_the_next_run_renders_a_short_page_again_if_its_data_had_failed(web, crawl):
    code = "fetch('/api').then(reply => reply.text()).then(rows => list.innerHTML = rows)"
    site = web.site({"/": page(body=f"<h1>Shop</h1><p id=list></p><script>{code}</script>")})
    site.routes["/api"] = text("", 502)
    assert crawl(site, out="out", retries=0)["/"].error is None
    site.routes["/api"] = text("Kettle")
    again = crawl(site, out="out", retries=0)
    assert (again["/"].text, again["/"].detail, again.summary.causes) == ("Shop\nKettle", None, [])
    assert crawl(site, out="out", retries=0).summary.handled == 0


def test_content_that_scripts_remove_stands(web, crawl):
    wipe = "<script>document.body.innerHTML = '%s<a href=/added></a>'</script>"
    site = web.site({
        "/": page("/full", body="Open on Mondays") + wipe % "",
        "/full": page(body=PROSE) + wipe % "Please accept our cookies",
        "*": page(body="Added"),
    })  # fmt: skip
    pages = crawl(site, render="always", out="out")
    assert "Mondays" in pages["/"].text and "kettles" in pages["/full"].text
    assert "as it was served" in pages["/full"].detail and not pages.summary.errors
    assert "/added" in site.paths


HOURS = "<h1>Hours</h1><p>Open Monday to Friday, 9 to 5 &lt;b&gt;. Call 555 0100."


def test_what_scripts_overwrite_is_kept_unless_it_is_a_placeholder(web, crawl, run):
    def replaced(served, shown):
        return page(body=f"<div id=x>{served}</div><script>x.innerHTML = '{shown}'</script>")

    story = [f"<p>{' '.join(f'word{n}x{m}' for m in range(40))}" for n in range(10)]
    routes = {
        "/written": page(body=HOURS + "<script>onload = () => document.write('Visitor 12')</script>"),
        "/error": replaced(HOURS, "<main><h2>Application error: an exception</h2></main>"),
        "/paywall": replaced("".join(story), story[0] + "<p>Subscribe to read on"),
        "/loading": replaced("<h1>Shop</h1><p>Loading our products...", "<h1>Shop</h1><p>Kettle"),
        "/filled": replaced(HOURS + "<p>Guests: 0", HOURS + "<p>Five guests"),
    }  # fmt: skip
    pages = crawl(*map(web.site(routes).url, routes), render="always", out="out")
    hours = "Hours\nOpen Monday to Friday, 9 to 5 <b>. Call 555 0100."
    assert pages["/written"].text == f"Visitor 12\n{hours}"
    assert pages["/error"].text.endswith(hours) and "is kept" in pages["/error"].detail
    assert pages["/paywall"].text.count("x39") == 10 and "served" in pages["/paywall"].detail
    assert (pages["/loading"].text, pages["/loading"].detail) == ("Shop\nKettle", None)
    assert (pages["/filled"].text, pages["/filled"].detail) == (f"{hours}\nFive guests", None)

    run("export", "out", "--format", "markdown", "--to", "notes")
    assert "Call 555 0100" in next(Path("notes").rglob("error.md")).read_text()


def test_a_page_that_a_script_leaves_reaches_its_handler_unless_it_only_says_so(web):
    leave = "<script>location = '/new'</script>"
    site = web.site({
        "/hours": page(body=HOURS + leave),
        "/old": page(body="Die Seite ist jetzt <a href=/new>hier</a>." + leave),
        "/stub": page(body="You are being redirected." + leave),
        "/new": page(body="New"),
    })  # fmt: skip
    texts, _ = handled(*map(site.url, ["/hours", "/old", "/stub"]), out="out")
    assert sorted(each.partition("\n")[0] for each in texts) == ["Hours", "New"]
    assert lines("out")[site.url("/hours")]["redirect"] == site.url("/new")


def test_links_that_scripts_remove_are_kept_with_what_is_known_of_them(web, crawl):
    feed = "<link rel=alternate type=application/rss+xml href=%s>"
    post = page(
        head=feed % "/feed" + feed % "/post/feed",
        body="""<p>A post</p><nav><a href=/a>A</a> <a href="?page=2">More</a> <img src=/i.png>
            <a href="/x?id=1">Log out</a> <a href="/{{path}}">Template</a></nav><script>
            document.querySelector("nav").innerHTML = "<select></select><a href=?page=3>On</a>";
            document.querySelectorAll("link").forEach(link => link.remove());</script>""",
    )
    site = web.site({"/": page("/post"), "/post": post, "*": page()})
    settings = {"out": "out", "assets": True, "headers": {"Authorization": "me"}}
    pages = crawl(site, **settings)
    assert pages["/post"].rendered and pages.summary.skipped == {"unsafe": 1, "feed": 1}
    assert {"/a", "/post?page=2", "/post?page=3", "/feed", "/i.png"} <= set(site.paths)
    assert "/i.png" in [each.removeprefix(site.origin) for each in pages]
    assert not [path for path in site.paths if "path" in path]

    crawl(site, fields=["text"], **settings)  # which parses the archive again
    assert set(lines("out")[site.url("/post")]["links"]) == set(pages["/post"].links)


@pytest.mark.parametrize(("markup", "error"), [
    ("<nav><a href=/>Home</a></nav><main><img src=/uploads/cat.jpg></main>", None),
    ("<video src=/cat.mp4></video>", None),
    ("<div id=root><img src=/img/wait.gif></div>", "render-refused"),
    ("<img src=/brand.png><div id=root></div>", "render-refused"),
    ("<header><img src=/brand.png></header><img class=spinner src=/s.png>", "render-refused"),
], ids=["photo", "video", "spinner", "beside-a-mount", "menu"])  # fmt: skip
def test_a_picture_is_content_unless_it_is_decoration(web, crawl, markup, error):
    robots = text("User-agent: *\nDisallow: /count.js")
    pages = crawl(web.site({"/": page(body=markup + COUNTER), "/robots.txt": robots}))
    assert pages["/"].error == error
    assert pages.summary.outcome == ("unfinished" if error else "finished")


def test_in_a_refresh_only_a_page_that_needs_the_failed_script_keeps_its_record(web, crawl):
    bundle = "<script src=/bundle.js></script>"
    site = web.site({
        "/": page("/app", "/splash", "/rebuilt", body="Open on Mondays and Fridays" + bundle),
        "/app": page(body="<div id=root></div>" + bundle),
        "/splash": page(body="<div id=root>Acme</div>" + bundle),
        "/rebuilt": page(body="Static content"),
        "/bundle.js": script("if (window.root) root.innerHTML = 'Rendered content'"),
    })  # fmt: skip
    crawl(site, out="out", retries=0)
    site.routes["/"] = site.routes["/"].replace(" and Fridays", "")
    site.routes |= {"/rebuilt": site.routes["/app"], "/bundle.js": text("", 500)}
    pages = crawl(site, out="out", retries=0, refresh=True)
    assert pages["/"].change == "changed" and "Fridays" not in pages["/"].text
    kept = [pages[path] for path in ("/app", "/splash", "/rebuilt")]
    assert [each.text for each in kept] == ["Rendered content"] * 2 + ["Static content"]
    assert all("not checked again" in each.detail for each in kept)


def test_a_few_rendered_words_are_a_notice_only_if_a_call_failed_at_the_start(web, crawl):
    site = web.site({
        "/notice": app("await get('/api'); show('Oops')"),
        "/counted": app("show('A kettle'); setTimeout(get, 4000, '/api', {method: 'POST'})"),
        "/api": text("", 500),
    })  # fmt: skip
    pages = crawl(site.url("/notice"), site.url("/counted"), retries=0)
    assert (pages["/notice"].error, pages["/counted"].error) == ("render-failed", None)


def test_a_page_whose_api_refuses_it_now_keeps_its_record(web, crawl):
    shell = app(
        "await fetch('/me'); const reply = await fetch('/api' + location.pathname);"
        "show(reply.ok ? await reply.text() : 'Oops')"
    )
    site = web.site({
        "/a": shell, "/b": shell, "/me": text("", 401),
        "/api/a": [text("A kettle"), text("", 403)], "/api/b": [text("Two cups"), text("A cup")],
    })  # fmt: skip
    seeds = site.url("/a"), site.url("/b")
    crawl(*seeds, out="out")
    pages = crawl(*seeds, out="out", refresh=True)
    assert (pages["/a"].text, pages["/a"].change, pages["/b"].text) == ("A kettle", None, "A cup")
    assert "/api/a is refused now" in pages.summary.kept[0]
    assert crawl(*seeds, out="out", accept=True)["/a"].text == "Oops"
