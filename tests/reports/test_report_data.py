"""What the report and `explain` make of a crawl, with no browser to show it."""

from contextlib import closing

import pytest

from crawler import Crawler, Request, StoredCrawl
from crawler.policy.pace import Pace
from crawler.reports.html.ending import Ending
from crawler.reports.html.politeness import chart
from crawler.reports.html.report_data import collect
from crawler.reports.source import Source
from tests.web import Reply, app, page, redirect, star, text


def collected():
    with closing(Source("out", None, [])) as source:
        return collect(source)[0]


def column(data, name):
    """By path."""
    paths = [url.removeprefix(data["origin"]) for url in data["urls"]["url"]]
    return dict(zip(paths, data["urls"][name], strict=True))


def findings(data):
    """Each check's paths, with their notes."""
    paths = [url.removeprefix(data["origin"]) for url in data["urls"]["url"]]
    return {
        check.name: {paths[n]: note.replace(data["origin"], "") for n, note in check.entries}
        for check in data["checks"]
    }


def add_sitemap(site, *paths):
    entries = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in paths)
    site.routes["/sitemap.xml"] = Reply(f"<urlset>{entries}</urlset>", type="application/xml")


def canonical(url):
    return f'<link rel=canonical href="{url}">'


def test_a_site_is_compared_with_its_sitemap(web, crawl):
    noindex = "<meta name=robots content=noindex>"
    site = web.site({
        "/": page("/a", "/unlisted", "/hidden", "/copy", "/sitemap.xml"),
        "/a": page("/to-b"),
        "/to-b": redirect("/b"),
        "/b": page("/c"),
        "/c": page(),
        "/moved": redirect("/c"),
        "/unlisted": page(),
        "/hidden": page(head=noindex),
        "/copy": page(head=canonical("/a")),
        "/orphan": page("/orphan", "/behind", head=noindex),
        "/behind": page(),
    })  # fmt: skip
    add_sitemap(site, "/", "/a", "/b", "/moved", "/orphan", "/behind", "/gone")
    crawl(site, out="out", sitemaps=True)
    data = collected()
    found, depths = findings(data), column(data, "depth")
    assert found["orphans"] == {"/orphan": "", "/behind": "Only other such pages link to it"}
    assert list(found["unlisted"]) == ["/unlisted"]
    assert found["bad-listed"] == {
        "/moved": "It redirects", "/gone": "It answers 404", "/orphan": "It says noindex",
    }  # fmt: skip
    assert set(found["noindex"]) == {"/hidden", "/orphan"}
    paths = "/", "/a", "/b", "/c", "/orphan", "/behind"
    assert [depths[path] for path in paths] == [0, 1, 2, 3, None, None]
    assert column(data, "links_in")["/a"] == 1 and column(data, "type")["/sitemap.xml"] == "Sitemap"


def test_a_page_at_the_sitemaps_address_is_no_sitemap(web, crawl):
    crawl(web.site({"/robots.txt": text(""), "*": page("/a")}), out="out", sitemaps=True)
    assert all(check.not_run for check in collected()["checks"] if "itemap" in check.title)


def check_named(data, name):
    return next(check for check in data["checks"] if check.name == name)


def test_orphans_are_named_only_once_the_crawl_can_tell(web, crawl):
    site = web.site({
        "/": page("/1"), "/1": page("/2"), "/2": page("/deep"), "/deep": page(),
        "/a": page("/b"), "/b": page("/a"),
    })  # fmt: skip
    add_sitemap(site, "/", "/deep", "/a", "/b")
    for limit, cause in [({"max_depth": 1}, "max_depth"), ({"max_pages": 6}, "not finished")]:
        crawl(site, out="out", sitemaps=True, **limit)
        orphans = check_named(collected(), "orphans")
        assert "cannot tell" in orphans.not_run and cause in orphans.not_run and not orphans.entries
    crawl(site, out="out", sitemaps=True)
    assert set(findings(collected())["orphans"]) == {"/a", "/b"}
    crawl(site.url("/sitemap.xml"), out="out", fresh=True)
    assert set(findings(collected())["orphans"]) == {"/a", "/b"}


@pytest.mark.parametrize(
    ("routes", "group", "words"),
    [
        ({}, "absent", "No sitemap was found"),
        ({"/sitemap.xml": Reply(status=403)}, "absent", "No sitemap was found"),
        ({"/sitemap.xml": redirect("/sitemap.xml/")}, "absent", "No sitemap was found"),
        ({"/robots.txt": text("Sitemap: /sitemap.xml")}, "error", "answers 404"),
    ],
)
def test_a_missing_sitemap_is_an_error_only_if_the_site_names_it(web, crawl, routes, group, words):
    crawl(web.site(star(1) | routes), out="out", sitemaps=True)
    data = collected()
    assert set(data["urls"]["group"]) == {"page", group}
    assert words in check_named(data, "orphans").not_run


@pytest.mark.parametrize(
    ("routes", "settings", "title", "cause"),
    [
        ({"/": Reply(status=403)}, {}, "No page could", "answers HTTP 403"),
        ({"/": redirect("/gone")}, {}, "No page could", "/gone answers HTTP 404"),
        ({"/robots.txt": text("User-agent: *\nDisallow: /")}, {}, "No page could", "Disallow: /"),
        (None, {"retries": 0}, "No page could", "failed (connect)"),
        ({"/": redirect("/")}, {}, "No page could", "redirect"),
        ({}, {"max_pages": 2}, "at a limit", "max_pages = 2 is reached, with 2 URLs waiting"),
        ({}, {"max_pages_per_host": 2}, "at a limit", "max_pages_per_host is reached"),
        ({}, {"max_time": 0.1, "delay": 30, "max_pages": 9}, "at a limit", "max_time ran out"),
        ({}, {"max_depth": 0}, "as far as max_depth", "max_depth = 0 leaves out 3 URLs"),
    ],
)
def test_the_report_names_what_ended_a_crawl(web, crawl, routes, settings, title, cause):
    site = web.site(star(4) | (routes or {}))
    if routes is None:
        site.stop()
    crawl(site, out="out", **settings)
    ending = collected()["ending"]
    assert title in ending.title and len(ending.causes) == 1 and cause in ending.causes[0]


def test_one_refused_seed_of_several_is_named(web, crawl):
    site, closed = web.site(star(2)), web.site({"/": Reply(status=403)})
    crawl(site, out="out")
    assert collected()["ending"] == Ending("Finished", [])
    crawl(site, closed, out="out")
    assert collected()["ending"] == Ending(
        "Finished, but 1 seed gave no page", [f"The seed {closed.url()} answers HTTP 403."]
    )


def test_canonicals_chains_and_titles(web, crawl):
    routes = {
        "/to-gone": page("/gone", title="1", head=canonical("/gone")),
        "/to-moved": page(title="2", head=canonical("/one-hop")),
        "/to-unknown": page(title="3", head=canonical("http://other.test/")),
        "/one-hop": redirect("/twin"),
        "/two-hops": redirect("/one-hop"),
        "/loop": redirect("/loop"),
        "/twin": page(title="Twin", head=canonical("/twin")),
        "/twin-2": page(title="Twin"),
        "/twin?print": page(title="Twin", head=canonical("/twin"), body="print"),
        "/untitled": page(title=" "),
        "/refresh": "<meta http-equiv=refresh content='0; url=/twin'>",
    }
    crawl(web.site(routes | {"/": page(*routes)}), out="out")
    data = collected()
    found = findings(data)
    assert found["canonicals"] == {
        "/to-gone": "The canonical /gone answers 404",
        "/to-moved": "The canonical /one-hop redirects",
    }
    assert "not checked: 1 canonical." in data["checks"][0].about
    assert found["chains"] == {"/two-hops": "→ /one-hop → /twin", "/loop": "→ /loop"}
    assert set(found["same-title"]) == {"/twin", "/twin-2"}
    assert list(found["no-title"]) == ["/untitled"]


@pytest.mark.parametrize(
    ("fields", "same"),
    [([], "ab"), (["text"], "abc"), (["markdown"], "abc")],
)
def test_duplicate_content(web, crawl, fields, same):
    words = "<main><p>The same few <a href=more>words</a> on each page.</p></main>"
    routes = {
        "/a/": page(body=words),
        "/b/": page(body=words),
        "/c/": page(body=words, title="Another"),
        "/d/": page(body="<main>Other words.</main>"),
        "/empty/": page(title="1"),
        "/empty-too/": page(title="2"),
    }
    crawl(web.site(routes | {"/": page(*routes)}), out="out", fields=fields)
    assert set(findings(collected())["same-content"]) == {f"/{name}/" for name in same}


@pytest.mark.parametrize("render", ["auto", "never"])
def test_pages_with_one_shell_are_not_duplicates(web, crawl, browser, render):
    shell = app("show(`<h1>${location.pathname == '/a' ? 'One' : 'Another'} page</h1>`)")
    site = web.site({"/": page("/a", "/b", "/c"), "/a": shell, "/b": shell, "/c": shell})
    crawl(site, out="out", render=render, browser=browser, sandbox=False)
    expected = {"/b", "/c"} if render == "auto" else set()
    assert set(findings(collected())["same-content"]) == expected


def test_a_trap_is_a_finding(web, crawl):
    crawl(web.site({"/robots.txt": text(""), "*": page("more/")}), out="out")
    data = collected()
    ((path, note),) = findings(data)["traps"].items()
    assert note.startswith("Trap: ") and column(data, "status")[path] == "skipped: trap"


def test_posts_to_one_url_are_told_apart(web):
    site = web.site({"/": page(), "/search": page()})
    crawler = Crawler(site.url(), out="out", delay=0)

    @crawler.on("/$")
    def handle(fetched):
        yield from (Request(site.url("/search"), form={"q": word}) for word in "ab")

    list(crawler)
    data = collected()
    assert data["urls"]["method"] == ["", "POST", "POST"] and data["urls"]["depth"] == [0, 1, 1]
    assert not findings(data)["same-title"]


def test_explain_lists_what_leads_to_a_url(web, crawl, run):
    site = web.site({
        "/": page("/a", "/b", "/old"), "/a": page("/b#part"), "/b": page("/b"), "/old": redirect("/b"),
    })  # fmt: skip
    add_sitemap(site, "/b")
    crawl(site, out="out", sitemaps=True)
    said = run("explain", "out", site.url("/b")).stdout.replace(site.origin, "")
    assert said.endswith(
        "  listed in 1 sitemap:\n    /sitemap.xml\n"
        "  redirected to from 1 URL:\n    /old\n"
        "  linked from 2 pages:\n    /\n    /a\n"
    )
    with StoredCrawl("out") as stored:
        assert stored.explain(site.url()).linked_from == []


def test_the_chart_shows_an_offence_and_invents_none():
    pace = Pace(delay=1, per_host=1)
    polite = chart("a.test", pace, [(n, 1.001) for n in range(100)] + [(99_999, 0.1)])
    assert (max(polite["rates"]), max(polite["peaks"]), polite["seconds"]) == (1, 1, 99)
    rude = chart("a.test", pace, [(n / 4, 0.6) for n in range(100)])
    assert (max(rude["rates"]), max(rude["peaks"]), rude["shortestGap"]) == (
        pytest.approx(4),
        3,
        0.25,
    )


def test_the_chart_holds_no_request_against_limits_that_came_later(web, crawl):
    site = web.site(star(12))
    crawl(site, out="out", max_pages=9)
    crawl(site, out="out", delay=0.1)
    (host,) = collected()["hosts"]
    assert host["requests"] == 3 and host["shortestGap"] >= 0.098 and host["areLimitsKnown"]
    crawl(site, out="out", delay=5)  # it has nothing left to send
    (host,) = collected()["hosts"]
    assert (host["requests"], host["delay"], host["areLimitsKnown"]) == (3, 0, False)


def test_a_canonical_that_is_checked_is_not_a_link(web, crawl):
    site = web.site({
        "/": page("/copy", "/both"),
        "/copy": page(head=canonical("/orphan")),
        "/both": page(body="<a href=/gone>The manual</a>", head=canonical("/gone")),
        "/orphan": page(),
    })  # fmt: skip
    add_sitemap(site, "/", "/orphan")
    crawl(site, out="out", sitemaps=True, check_external=True)
    assert list(findings(collected())["orphans"]) == ["/orphan"]
    with StoredCrawl("out") as stored:
        assert [each.texts for each in stored.links().of("broken")] == [["The manual"]]
