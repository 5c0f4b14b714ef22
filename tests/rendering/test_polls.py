"""Pages that ask again and again, and pages that only look like that."""

from tests.web import Reply, app, text

SLEEP = "const sleep = time => new Promise(go => setTimeout(go, time));"
NO_CACHE = {"Cache-Control": "no-cache"}


def test_a_poll_is_sent_again_until_the_job_is_ready(web, crawl):
    code = f"""{SLEEP} show("Your report");
        while (await get("/job") != "ready") await sleep(300);
        show("done")"""
    replies = [Reply(state, headers=NO_CACHE) for state in ("queued", "busy", "busy", "ready")]
    site = web.site({"/": app(code), "/job": replies})
    assert crawl(site, out="out")["/"].text == "done"
    assert crawl(site, out="out", replay=True)["/"].text == "done"
    assert site.paths.count("/job") == 4


def test_a_notice_is_polled_for_as_long_as_an_empty_page(web, crawl):
    code = f"""{SLEEP} show("%s");
        while (await get("/job" + location.pathname) != "ready") await sleep(500);
        show("done")"""
    prose = "<p>" + "All about kettles. " * 20
    shown = {
        "/short": "<h1>Bericht</h1><p>Ihr Bericht wird gerade erstellt.",
        "/long": f"<h1>Report</h1><p>Your report is being prepared...{prose}",
        "/complete": prose,
    }
    site = web.site({path: app(code % markup) for path, markup in shown.items()})
    for path in shown:
        states = ["busy"] * 7 + ["ready"]
        site.routes[f"/job{path}"] = [Reply(state, headers=NO_CACHE) for state in states]
    pages = crawl(*map(site.url, shown))
    assert (pages["/short"].text, pages["/long"].text) == ("done", "done")
    assert site.paths.count("/job/complete") == 6


def test_a_complete_page_is_done_within_a_few_polls(web, crawl):
    code = """show("<p>Complete</p><p id=status></p>");
        let n = 0;
        const poll = async () => root.lastChild.textContent = await get(%s);
        setInterval(poll, 400);
        setTimeout(() => root.prepend("Late"), 4500);"""
    site = web.site({
        "/time": app(code % "'/viewers?t=' + Date.now()"),
        "/count": app(code % "'/status?n=' + n++"),
        "*": lambda hit: text(str(len(site.hits) + 10) if "viewers" in hit.path else "ok"),
    })  # fmt: skip
    pages = crawl(site.url("/time"), site.url("/count"))
    for each in pages.values():
        assert each.error is None and each.text.startswith("Late\nComplete")
        assert "it polls" in each.detail
    for path in ("/viewers", "/status"):
        assert 6 <= sum(each.startswith(path) for each in site.paths) <= 8


def test_calls_that_only_look_like_polls_are_all_answered(web, crawl):
    loop = f"""{SLEEP} show("<h1>Shop</h1>");
        const all = [];
        for (let n = 0; n < 12; n++) {{ %s }}
        root.append(all.join(""));"""
    site = web.site({
        "/slowly": app(loop % "all.push(await get('/page?n=' + n)); await sleep(200)"),
        "/mostly-empty": app(loop % "all.push(await get('/comments?n=' + n))"),
        "/same": app(loop % "all.push(await get('/config'))"),
        "/comments?n=11": text("last"),
        "/config": Reply("c", headers=NO_CACHE),
        "*": lambda hit: text(hit.path[-1] if "page" in hit.path else ""),
    })  # fmt: skip
    pages = crawl(*(site.url(path) for path in ("/slowly", "/mostly-empty", "/same")))
    assert {path: pages[path].text for path in ("/slowly", "/mostly-empty", "/same")} == {
        "/slowly": "Shop\n012345678901",
        "/mostly-empty": "Shop\nlast",
        "/same": "Shop\n" + "c" * 12,
    }
