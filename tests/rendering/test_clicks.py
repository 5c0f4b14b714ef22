"""Buttons that the setting `click` or a handler presses, and lists that drop their rows."""

import json

import pytest

from crawler import ConfigError, Crawler, CrawlError, limits
from tests.web import Reply, app, items, keeps_delay, lines, page, text

PROSE = "<p>" + "All about kettles. " * 30
ROWS = {"rows": ["li"]}
ALL = [f"row {n}" for n in range(12)]


def listing(how):
    """Three parts of four rows. The first is served."""
    first = "".join(f"<li><a href=/item/{n}>row {n}</a>" for n in range(4))
    return page(body=f"""{PROSE}<ul id=list>{first}</ul><button id=more>Load more</button><script>
        let part = 0;
        more.onclick = async () => {{
            const rows = await (await fetch("/api/" + ++part)).json();
            list.innerHTML {how} rows.map(n => `<li><a href=/item/${{n}}>row ${{n}}</a>`).join("");
            more.disabled = part == 2;
        }}</script>""")  # fmt: skip


def shop(web, how="+="):
    parts = {
        f"/api/{n}": Reply(json.dumps(list(range(4 * n, 4 * n + 4))), type="application/json")
        for n in (1, 2)
    }
    return web.site({"/": listing(how), "*": lambda hit: page(title=hit.path), **parts})


@pytest.mark.parametrize("how", ["+=", "="], ids=["growing", "turning"])
def test_click_keeps_the_rows_and_links_of_every_state(web, crawl, how):
    site = shop(web, how)
    settings = {"click": ["button:contains('Load more')", "#none"], "extract": ROWS, "out": "out"}
    pages = crawl(site, delay=0.02, **settings)
    assert pages["/"].data["rows"] == ALL and "row 0" in pages["/"].markdown and len(pages) == 13
    assert [each.url for each in pages.values() if each.rendered] == [site.url()] and keeps_delay(
        0.02, site
    )
    assert (pages.summary.unmatched_clicks, pages.summary.buttons, pages["/"].detail) == (
        ["#none"],
        [],
        None,
    )
    again = crawl(site, replay=True, **settings)
    assert (again["/"].data["rows"], again.summary.requests) == (ALL, 0)


def test_click_applies_to_the_pages_that_a_crawl_has(web, run):
    site = shop(web)
    run(site.url(), "--out=out", "--delay=0")
    said = run(site.url(), "--out=out", "--delay=0", "--click=#more", "--click=.none").stderr
    assert len(lines("out")) == 13 and site.paths.count("/") == 1
    assert "--click .none matched on no page" in said
    assert "is not a CSS selector" in run(site.url(), "--click=a::text", status=2).stderr


def test_each_of_several_folds_is_opened_and_a_button_may_wait_for_another(web, crawl):
    code = """
        show("<p>Questions</p><button id=accept>OK</button>");
        accept.onclick = () => show("abc".split("").map(q =>
            `<div><button class=fold onclick="const p = this.nextSibling; p.textContent = p.textContent ? '' : 'answer ${q}'">${q}</button><p></p></div>`).join(""));
    """
    pages = crawl(web.site({"/": app(code)}), click=[".fold", "#accept"])
    assert pages["/"].text.splitlines()[-3:] == ["answer a", "answer b", "answer c"]


def test_a_click_that_leads_to_another_document_is_a_link(web, crawl):
    buttons = """<button onclick="location = '/a'"></button><button onclick="window.open('/b')"></button>
        <button onclick="location = '/logout'"></button><button onclick="fetch('/delete/1')"></button>
        <button onclick="fetch('/private')"></button><form method=post action=/post><button></button></form>"""
    site = web.site(
        {
            "/": page(body=PROSE + buttons),
            "/robots.txt": text("User-agent: *\nDisallow: /private"),
            "*": page(),
        }
    )
    pages = crawl(site, click=["button"], headers={"Authorization": "me"})
    assert site.paths == ["/", "/a", "/b"] and pages["/"].redirect is None
    assert pages.summary.skipped == {"unsafe": 1} and "/delete/1 was not sent" in pages["/"].detail


def test_the_limits_start_anew_with_each_click_and_the_clicks_have_their_own(
    web, crawl, monkeypatch
):
    monkeypatch.setattr(limits, "RENDER_CLICKS", 12)
    code = "show('<ul id=list><li>first</ul><button id=more></button>'); more.onclick = async () => list.innerHTML += await get('/next')"
    site = web.site({"/": app(code), "/next": lambda hit: f"<li>row {len(site.hits)}"})
    pages = crawl(site, click=["#more"], extract=ROWS)
    assert (
        len(set(pages["/"].data["rows"])) == 13
        and "has pressed 12 times" in pages.summary.causes[0]
    )


def test_a_click_whose_call_has_failed_is_tried_again_by_the_next_run(web, crawl):
    site = shop(web)
    good, site.routes["/api/2"] = site.routes["/api/2"], text("", 502)
    settings = {"click": ["#more"], "extract": ROWS, "out": "out", "retries": 0, "max_depth": 0}
    assert "/api/2 failed" in crawl(site, **settings).summary.causes[0]
    site.routes["/api/2"] = good
    assert crawl(site, **settings)["/"].data["rows"] == ALL


def test_a_list_that_shows_only_the_rows_in_view_gives_them_all(web, crawl):
    code = """
        show("<div id=box style='height: 300px; overflow: auto'><ul id=list style='height: 1800px; position: relative; margin: 0'></ul></div>");
        const draw = box.onscroll = () => {
            const first = Math.floor(box.scrollTop / 30), rows = [...Array(60).keys()].slice(first, first + 11);
            list.innerHTML = rows.map(n => `<li style="position: absolute; top: ${30 * n}px">row ${n}`).join("");
        };
        draw();
    """
    pages = crawl(web.site({"/": app(code)}), scroll=1, extract=ROWS)
    assert pages["/"].data["rows"] == [f"row {n}" for n in range(60)]


def test_served_rows_that_a_pager_hides_are_not_lost(web, crawl):
    rows = "".join(f"<li>{row}" for row in ALL)
    pager = "<script>document.querySelectorAll('li:nth-child(n+4)').forEach(row => row.remove())</script>"
    pages = crawl(
        web.site({"/": page(body=f"{PROSE}<ul>{rows}</ul>{pager}")}), render="always", extract=ROWS
    )
    assert pages["/"].data["rows"] == ALL and pages["/"].text.count("row 11") == 1


def pager(site, selector="#more", **settings):
    crawler = Crawler(site.url(), **{"delay": 0, "out": "out", "retries": 0} | settings)

    @crawler.on("/$", render=True)
    async def table(page):
        while page:
            yield {
                "rows": page.extract(ROWS)["rows"],
                "data": [reply.json() for reply in page.responses],
            }
            page = await page.click(selector)

    return crawler


def test_a_handler_gets_each_state_and_its_responses_also_in_a_replay(web):
    site = shop(web, "=")
    for replay in (False, True):
        summary = pager(site, replay=replay).run()
        assert items("out") == [
            {"rows": ALL[:4], "data": []}, {"rows": ALL[4:8], "data": [[4, 5, 6, 7]]}, {"rows": ALL[8:], "data": [[8, 9, 10, 11]]},
        ]  # fmt: skip
    assert (summary.outcome, summary.requests, summary.buttons) == ("finished", 0, [])
    assert len(lines("out")[site.url()]["links"]) == 12


def test_a_handlers_click_that_fails_leaves_the_run_unfinished(web):
    site = shop(web, "=")
    good, site.routes["/api/2"] = site.routes["/api/2"], text("", 502)
    summary = pager(site).run()
    assert (summary.outcome, summary.items) == (
        "unfinished",
        2,
    ) and "after a click on #more" in summary.causes[0]
    site.routes["/api/2"] = good
    assert pager(site).run().items == 3


def test_a_handlers_click_may_lead_to_its_next_page_or_match_nothing(web, caplog):
    site = web.site(
        {"/": page(body="<li>a</li><a id=more href=/2/>Next</a>"), "/2/": page(body="<li>b")}
    )
    pager(site).run()
    assert [item["rows"] for item in items("out")] == [["a"], ["b"]] and not caplog.messages
    pager(site, "#mroe", out=None).run()
    assert caplog.messages == ["page.click('#mroe') matched on no page."]


def test_a_handler_without_render_gets_the_responses_but_cannot_click(web):
    site = web.site({"/": app("show(await get('/api'))"), "/api": text("Kettle")})
    crawler, seen = Crawler(site.url(), delay=0), []

    @crawler.on("")
    async def handler(page):
        seen.extend((reply.url, reply.text) for reply in page.responses)
        await page.click("a")

    with pytest.raises(CrawlError, match="render=True"):
        crawler.run()
    assert seen == [(site.url("/api"), "Kettle")]


def test_render_needs_a_browser(web):
    with pytest.raises(ConfigError, match="a handler has render=True, but"):
        pager(web.site({}), browser="/no/browser").run()


def test_a_replay_finds_a_call_that_has_the_time_in_its_address(web, crawl):
    code = (
        "show(await get('/api?_=' + (Date.now() + crypto.getRandomValues(new Uint16Array(1))[0])))"
    )
    site = web.site({"/": app(code), "*": text("Kettle")})
    crawl(site, out="out")
    again = crawl(site, out="out", replay=True)
    assert (again["/"].text, again.summary.requests) == ("Kettle", 0)


@pytest.mark.parametrize("clock", ["", "setInterval(() => time.textContent = Date.now(), 1000);"])
def test_a_click_that_only_disables_its_button_or_meets_a_clock_changes_nothing(web, clock):
    code = f"""show("<p id=time>0</p><ul id=list><li>row 1</ul><button id=more>More</button>"); {clock}
        let count = 1;
        more.onclick = () => ++count < 3 ? list.innerHTML = "<li>row 2" : more.disabled = {"false" if clock else "true"}"""
    assert pager(web.site({"/": app(code)})).run().outcome == "finished"
    assert [item["rows"] for item in items("out")] == [["row 1"], ["row 2"]]


def test_a_click_whose_call_is_refused_now_leaves_the_rows_standing(web, crawl):
    site = shop(web)
    site.routes["/"] = site.routes["/"].replace(
        "const rows =", "list.after('Loading…'); const rows ="
    )
    settings = {"click": ["#more"], "extract": ROWS, "out": "out", "max_depth": 0}
    crawl(site, **settings)
    site.routes["/api/2"] = text("", 403)
    assert crawl(site, refresh=True, **settings)["/"].data["rows"] == ALL
    assert pager(site, out=None).run().outcome == "unfinished"


def test_a_list_that_outlasts_scroll_and_a_button_that_is_hidden_are_named(web, crawl):
    code = "show('<ul id=list></ul><button id=more hidden></button>'); (onscroll = () => list.innerHTML += `<li style='height: 2000px'>row ${list.children.length}`)()"
    summary = crawl(web.site({"/": app(code)}), scroll=2, click=["#more"]).summary
    assert "still growing when scroll = 2" in summary.causes[0] and summary.unmatched_clicks == [
        "#more"
    ]
