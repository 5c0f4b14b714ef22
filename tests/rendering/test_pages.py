"""What a rendered page's line holds, and where it leads."""

import shutil
from pathlib import Path

import pytest

from crawler import StoredCrawl
from crawler.render.chromium import process
from tests.conftest import needs
from tests.web import Reply, app, archived, lines, page, redirect, script, text

ROUTER = """
const pages = %s, route = location.hash.slice(1).split("?id=")[0] || "/";
show(`<nav>${Object.keys(pages).map(to => `<a href="#${to}">go</a>`).join("")}</nav><p>${pages[route]}`);
"""


def test_the_line_comes_from_the_rendered_page_and_the_body_from_the_server(web, crawl):
    shell = app('document.title = "Tea"; show(await get("/data"))')
    site = web.site({
        "/": shell,
        "/data": text('<h1>Té</h1><p class="price">3</p><a href="/plain">more</a>'),
        "/plain": page(body="words " * 100 + "<script>document.title = 'ran'</script>"),
    })  # fmt: skip
    pages = crawl(site, out="out", extract={"price": ".price"})
    with StoredCrawl("out") as stored:
        for front in (pages["/"], next(stored.pages())):
            assert (front.rendered, front.title, front.data) == (True, "Tea", {"price": "3"})
            assert front.body.decode() == shell and "<h1>Té</h1>" in front.html
            assert front.css("h1")[0].text() == "Té" and front.markdown.startswith("# Té")
    assert (pages["/plain"].rendered, pages["/plain"].title) == (None, "page")
    assert list(lines("out")) == [site.url(), site.url("/plain")]
    assert site.url("/data") in archived("out")


def test_ordinary_pages_start_no_browser(web, crawl, monkeypatch):
    started = []
    monkeypatch.setattr(process.Process, "__init__", lambda *arguments, **_: started.append(1))
    site = web.site({
        "/": page("/short", "/error", body="words " * 100 + "<script></script>"),
        "/short": page(body="no script"),
        "/error": Reply(app("show('x')"), 404),
    })  # fmt: skip
    assert [each.rendered for each in crawl(site).values()] == [None] * 3 and not started


def test_always_and_never_work_for_each_host(web, crawl):
    partial = page(body="words " * 100 + "<script>document.title = 'ran'</script>")
    first, second = web.site({"/": partial}), web.site({"/": app("show(await get('/data'))")})
    hosts = {first.host: {"render": "always"}, second.host: {"render": "never"}}
    pages = crawl(first, second, hosts=hosts)
    assert pages[first.url()].title == "ran"
    assert pages[second.url()].rendered is False and second.paths == ["/"]


def test_full_chromium_renders_too(web, crawl):
    chromium = needs("Chromium", shutil.which("chromium"))
    site = web.site({"*": app("show(await get('/data') + '<a href=/b></a>')"), "/data": text("hi")})
    assert [each.text for each in crawl(site, browser=chromium).values()] == ["hi", "hi"]
    assert site.paths == ["/", "/data", "/b"]


def test_timers_frames_workers_and_shadow_roots(web, crawl):
    site = web.site({
        "/": app("""
            await new Promise(go => setTimeout(go, 3000));
            await new Promise(requestAnimationFrame);
            alert("dismissed");
            const said = await new Promise(go => new Worker("/w.js").onmessage = go);
            show("<b>slotted</b>");
            root.attachShadow({mode: "closed"}).innerHTML = `${said.data} <slot>unused</slot>`;
        """),
        "/w.js": script("fetch('/data').then(reply => reply.text()).then(postMessage)"),
        "/data": text("worked"),
    })  # fmt: skip
    assert crawl(site)["/"].text == "worked slotted"


def test_a_page_finds_nothing_that_another_has_stored(web, crawl):
    code = """
        show(`<p>${[localStorage.n, sessionStorage.n, window.name].join("") || "clean"}`
            + `<a href="/${+location.pathname.slice(1) % 3 + 1}"></a>`);
        localStorage.n = sessionStorage.n = window.name = "used";
    """
    assert [each.text for each in crawl(web.site({"*": app(code)})).values()] == ["clean"] * 4


def test_a_scripts_navigation_is_a_redirect(web, crawl):
    outside = web.site({"*": page()})
    site = web.site({
        "/": page("/left", "/pushed", "/filtered", "/out", "/fresh"),
        "/left": app("location.replace('/new')"),
        "/pushed": app("history.replaceState(null, '', '/dir/new'); show('<a href=next>x</a>')"),
        "/filtered": app("history.replaceState(null, '', '?page=1'); show('list')"),
        "/out": app(f"location = '{outside.url()}'"),
        "/fresh": app("show('news'); setTimeout(() => location.reload(), 1000)"),
        "*": page(body="arrived"),
    })  # fmt: skip
    pages = crawl(site, out="out")
    moves = {path: pages[path].redirect for path in ("/left", "/pushed", "/filtered", "/fresh")}
    assert list(moves.values()) == [site.url("/new"), site.url("/dir/new"), None, None]
    assert pages["/new"].depth == 1 and "/dir/next" in site.paths and not pages.summary.errors
    assert site.paths.count("/new") == 1 and not outside.hits
    with StoredCrawl("out") as stored:
        stored.export("markdown", "notes")
    assert not {"left.md", "pushed.md", "out.md"} & {path.name for path in Path().rglob("*.md")}


def test_routes_are_pages_that_share_one_request(web, run):
    routes = {"/": "home", "/guide/": "guide <a href='#/faq?id=why'>why</a>", "/faq": "answers"}
    site = web.site({"/": app(ROUTER % routes, head="<script>$docsify = {}</script>")})
    run(site.url("/#/"), "--delay", 0, "--out", "out")
    assert set(lines("out")) == {site.url(path) for path in ("/", "/#/guide/", "/#/faq")}
    assert site.paths == ["/"] and archived("out").count(site.url()) == 1
    run("links", "out")
    assert "rendered" in run("explain", "out", site.url("/#/faq")).stdout

    run("export", "out", "--format", "markdown", "--to", "notes")
    assert next(Path("notes").rglob("faq.md")).read_text().endswith("answers\n")
    run("export", "out", "--format", "mirror", "--to", "mirror")
    copy = next(Path("mirror").rglob("guide/index.html")).read_text()
    assert '<a href="../faq.html">why' in copy and "<script" not in copy
    assert "script-src 'none'" in copy


def test_a_seeds_route_outlasts_a_redirect_and_its_query_names_a_page(web, crawl):
    shell = app("show(`item ${location.hash} <a href='#!/item?id=2'></a>`)")
    site = web.site({"/app": redirect("/app/"), "/app/": shell})
    pages = crawl(site.url("/app#!/item?id=1"))
    assert [pages[f"/app/#!/item?id={n}"].text for n in (1, 2)] == [
        "item #!/item?id=1",
        "item #!/item?id=2",
    ]
    assert site.paths == ["/app", "/app/"]


@pytest.mark.parametrize(("fragment", "route"), [("#/item/2", "#/item/2"), ("#top", "")])
def test_a_redirects_own_fragment_takes_the_place_of_the_route(web, crawl, fragment, route):
    shell = app("show(`item ${location.hash}`)")
    site = web.site({"/short": redirect(f"/app/{fragment}"), "/app/": shell})
    pages = crawl(site.url("/short#/item/1"))
    assert pages[f"/app/{route}"].text == f"item {route}".strip()
    assert site.paths == ["/short", "/app/"]


def test_routes_that_bring_nothing_new_are_soon_left(web, crawl):
    folds = {"/": "same"} | {f"/fold/{n}": "same" for n in range(100)}
    pages = crawl(web.site({"/": app(ROUTER % folds)}))
    assert len(pages) < 20 and pages.summary.skipped == {"trap": 101 - len(pages)}


def test_scroll_loads_an_endless_list(web, crawl):
    code = """
        show("<div id=list></div><div id=end>end</div>");
        let n = 0;
        const more = async () => list.innerHTML += `<p style="height: 3000px">${await get("/part/" + n++)}`;
        await more();
        new IntersectionObserver(([seen]) => seen.isIntersecting && more()).observe(end);
    """
    site = web.site({"/": app(code), "*": lambda hit: text(hit.path[-1])})
    assert crawl(site)["/"].text.split() == ["0", "end"]
    assert crawl(site, scroll=3)["/"].text.split() == ["0", "1", "2", "3", "end"]


def test_scroll_finds_a_loader_above_a_tall_footer(web, crawl):
    code = """
        show(`<div id=list></div><div id=end style="height: 1px"></div><footer style="height: 1500px">`);
        let n = 0;
        const more = async () => list.innerHTML += `<p style="height: 1600px">${await get("/part/" + n++)}`;
        await more();
        new IntersectionObserver(([seen]) => seen.isIntersecting && n < 4 && more()).observe(end);
    """
    site = web.site({"/": app(code), "*": lambda hit: text(hit.path[-1])})
    assert crawl(site, scroll=8)["/"].text.split() == ["0", "1", "2", "3"]
