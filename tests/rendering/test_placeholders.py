"""Pages that have content and await a part, and buttons that are named but not pressed."""

import shlex
import sqlite3

import pytest

from tests.web import Reply, lines, page, script, text

MENU = "<header><nav><a href=/>Home</a></nav></header>"
FOOTER = "<footer>" + ("<p>" + "We have sold kettles since the year 1921. " * 4) * 2 + "</footer>"
FILL = "const box = document.getElementById('list'); fetch('/api' + location.pathname).then(async reply => { if (reply.ok) box.innerHTML = await reply.text() })"
ROWS = {"rows": ["li.row"]}


def framed(content, code="<script src=/app.js></script>"):
    return page(body=f"{MENU}{content}{FOOTER}{code}")


def awaiting(hit):
    return framed(f"<h1>Page {hit.path}</h1><div id=list></div>")


@pytest.mark.parametrize("gap", ["<div id=list></div>", "<div id=list>Wird geladen…</div>"])
def test_the_part_is_rendered_even_beside_a_long_menu(web, crawl, gap):
    menu = (
        "<nav>"
        + "".join(
            f"<a href='#{n}'>A section of the shop, of which there are very many</a>"
            for n in range(80)
        )
        + "</nav>"
    )
    site = web.site(
        {
            "/": framed(f"{menu}<h1>Kettles</h1>{gap}"),
            "/app.js": script(FILL),
            "/api/": "<li class=row>Kettle",
        }
    )
    front = crawl(site, extract=ROWS)["/"]
    assert (front.rendered, front.data["rows"], front.detail) == (
        True,
        ["Kettle"],
        None,
    ) and "geladen" not in front.markdown


def test_a_wrong_guess_is_cheap_and_counted(web, run):
    posts = [f"/blog/post-{letter}" for letter in "abcdefghijklmnop"]
    site = web.site({
        "/": page(*posts, "/shop/pots"), "/app.js": script(FILL), "/api/shop/pots": "<li class=row>Pot",
        "*": lambda hit: Reply("") if "api" in hit.path else Reply(awaiting(hit), headers={"ETag": "1"}),
    })  # fmt: skip
    command = site.url(), "--out=out", "--delay=0", "--extract=rows[]=li.row"
    said = run(*command).stderr
    tried = [path for path in site.paths if path.startswith("/api/blog")]
    assert 3 <= len(tried) <= 6 and lines("out")[site.url("/shop/pots")]["data"] == {
        "rows": ["Pot"]
    }
    assert f"{16 - len(tried)} pages seemed to await a part" in said and "--render always" in said
    assert {lines("out")[site.url(post)]["rendered"] for post in posts} == {None}

    site.hits.clear()
    assert "0 requests" in run(*command, "--replay").stderr
    assert "same: 18" in run(*command, "--refresh").stderr
    assert "seemed to await" not in run(*command, "--render=always").stderr
    assert {lines("out")[site.url(post)]["rendered"] for post in posts} == {True}


def test_a_page_that_rendering_has_filled_before_is_never_spared(web, crawl):
    paths = [f"/shop/{letter}" for letter in "abcdefghij"]
    site = web.site(
        {
            "/app.js": script(FILL),
            "/api/shop/j": "<li class=row>Pot",
            "*": lambda hit: Reply("") if "api" in hit.path else awaiting(hit),
        }
    )
    crawl(site.url(paths[-1]), out="out", extract=ROWS)
    crawl(*map(site.url, paths), out="out", extract=ROWS)
    with sqlite3.connect("out/crawl.db") as db:
        db.execute("UPDATE requests SET depth = 1 WHERE url LIKE '%/j'")  # so that it comes last
    pages = crawl(*map(site.url, paths), out="out", extract=ROWS, refresh=True)
    assert pages["/shop/j"].data == {"rows": ["Pot"]} and pages.summary.spared


@pytest.mark.parametrize(("routes", "words"), [
    ({"/api/": text("", 502)}, "/api/ failed"), ({"/robots.txt": text("User-agent: *\nDisallow: /api")}, "robots.txt"),
])  # fmt: skip
def test_a_part_that_does_not_come_is_named(web, crawl, routes, words):
    intro = "<p>" + "Our kettles boil water. " * 12
    site = web.site(
        {"/": framed(f"{intro}<h1>Kettles</h1><div id=list></div>"), "/app.js": script(FILL)}
        | routes
    )
    (cause,) = crawl(site, retries=0).summary.causes
    assert "a part may be missing" in cause and words in cause


def test_a_button_is_named_once_and_not_pressed(web, run):
    rows = "".join(f"<li class=row>Kettle number {n}" for n in range(20))
    more = f"<ul>{rows}</ul><button onclick=\"fetch('/more')\">Load more</button>"
    site = web.site(
        {
            "/": page("/a", "/b"),
            "/app.js": script(""),
            "*": lambda hit: framed(f"<h1>{hit.path}</h1>{more}"),
        }
    )
    said = run(site.url(), "--out=out", "--delay=0").stderr
    assert said.count("--click") == 1 and "/more" not in site.paths and "/app.js" not in site.paths
    flag = shlex.split(said[said.index("--click") :].partition("\n")[0])
    assert (
        "--click" not in run(site.url(), "--out=out", "--delay=0", *flag).stderr
        and "/more" in site.paths
    )
