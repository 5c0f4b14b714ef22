import json

import pytest

from crawler import StoredCrawl
from crawler.reports.links import not_found
from tests.web import Reply, app, keeps_delay, page, redirect, star, text


def findings():
    with StoredCrawl("out") as stored:
        return {(found.verdict, found.url): found for found in stored.links().findings}


def test_broken_links_missing_anchors_and_redirects(web, crawl, run):
    site = web.site({
        "/": page("/a", "/gone", "/old", "/a#here", "/a#n%C3%A9", "/old#nope", "#top", "/dead-end"),
        "/a": page("/gone", "#nope", body='<p id="here"><a name="né"></a><img src="/no.png">'),
        "/old": redirect("/older"),
        "/older": redirect("/a"),
        "/dead-end": redirect("/void"),
    })  # fmt: skip
    crawl(site, out="out", profile="link-check")
    found = findings()
    assert [(verdict, url.removeprefix(site.origin)) for verdict, url in found] == [
        ("broken", "/dead-end"), ("broken", "/gone"), ("broken", "/no.png"),
        ("missing-anchor", "/a#nope"), ("missing-anchor", "/old#nope"), ("redirect", "/old"),
    ]  # fmt: skip
    assert found["broken", site.url("/gone")].pages == [site.url(), site.url("/a")]
    assert found["redirect", site.url("/old")].chain == [site.url("/older"), site.url("/a")]
    assert f"{site.url('/gone')}  (HTTP 404)" in run("links", "out", status=1).stdout
    assert len(json.loads(run("links", "out", "--format=json", status=1).stdout)["findings"]) == 6
    assert len(run("links", "out", "--format=csv", status=1).stdout.splitlines()) == 8


def test_outside_links_are_tested_once_politely_and_not_crawled(web, crawl):
    statuses = {f"/{status}": Reply(status=status) for status in (401, 403, 404, 429, 999)}
    rules = {"/robots.txt": text("User-agent: *\nDisallow: /closed")}
    outside, dead = web.site({"/ok": page("/further")} | statuses | rules), web.site({})
    moody = web.site({"/robots.txt": Reply(status=503)})
    dead.stop()
    links = [*map(outside.url, ["/ok", "/closed", *statuses]), dead.url(), moody.url()]
    site = web.site({"/": page("/a", "/403", *links), "/a": page(*links)} | statuses)
    pages = crawl(site, out="out", check_external=True, private_hosts="all", delay=0.02, retries=0)
    assert pages.summary.outcome == "finished"
    assert sorted(outside.paths) == sorted(["/ok", *statuses]) and keeps_delay(0.02, outside)
    assert {url for verdict, url in findings() if verdict == "broken"} == {
        outside.url("/404"), dead.url(), site.url("/403"),
    }  # fmt: skip
    assert {url for verdict, url in findings() if verdict == "untested"} == {
        *map(outside.url, ["/closed", "/401", "/403", "/429", "/999"]), moody.url(),
    }  # fmt: skip


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Frame-Options ": "deny"},
        {"content-length": 2},
        {"X-Long": "x" * 100_000},
        {"Content-Length": 1},
    ],
    ids=["space before colon", "two lengths", "long header", "bytes beyond length"],
)
def test_a_reply_that_only_a_browser_reads_is_untested(web, crawl, headers):
    odd = Reply("hi", headers=headers)
    outside = web.site({"*": odd})  # its robots.txt is as odd
    site = web.site({"/": page("/odd", outside.url()), "/odd": odd})
    crawl(site, out="out", check_external=True, private_hosts="all")
    assert set(findings()) == {("untested", site.url("/odd")), ("untested", outside.url())}


def test_an_outside_site_that_becomes_a_seed_is_then_read(web, crawl):
    other = web.site(star(3))
    site = web.site({"/": page(other.url())})
    crawl(site, out="out", check_external=True, private_hosts="all")
    crawl(site, other.url("/1"), out="out", check_external=True, private_hosts="all")
    assert sorted(other.paths) == ["/", "/", "/1", "/2"]


@pytest.mark.parametrize(("case", "status"), [("clean", 0), ("cut short", 1), ("down", 1)])
def test_only_a_whole_crawl_can_pass(web, crawl, run, case, status):
    site = web.site(star(4))
    if case == "down":
        site.stop()
    crawl(site, out="out", max_pages=2 if case == "cut short" else None)
    assert run("links", "out", status=status).stderr.startswith("error: ") == bool(status)


def test_explain_names_the_path_and_the_rule(web, crawl, run):
    site = web.site({
        "/robots.txt": text("User-agent: *\n\nDisallow: /closed"),
        "/": page("/a"),
        "/a": page("/closed", "/skip.zip", "http://other.test/", "/b", "/later"),
        "/b": page("/deep"),
    })  # fmt: skip
    crawl(site, out="out", exclude=r"\.zip$", max_depth=2, max_pages=3)
    with StoredCrawl("out") as stored:
        for url, outcome, words in [
            (site.url("/a?utm_source=x#top"), "fetched", "HTTP 200"),
            (site.url("/closed"), "skipped", "robots.txt line 3: Disallow: /closed"),
            (site.url("/skip.zip"), "skipped", ".zip$"),
            ("other.test", "skipped", "scope = 'site'"),
            (site.url("/deep"), "skipped", "max_depth = 2"),
            (site.url("/later"), "waiting", "max_pages = 3"),
            (site.url("/closed/x"), "unseen", "line 3"),
        ]:
            found = stored.explain(url)
            assert found.outcome == outcome and words in found.reason
        assert stored.explain(site.url("/deep")).path == list(
            map(site.url, ["/", "/a", "/b", "/deep"])
        )
    assert run("explain", "out", site.url("/b")).stdout.endswith(f"{site.url('/a')}\n")


@pytest.mark.parametrize(
    ("linked", "typed"), [("/C%2B%2B", "/C++"), ("/?id=a:b", "/?id=a%3Ab"), ("/a/", "/a")]
)
def test_explain_names_another_spelling_that_is_known(web, crawl, linked, typed):
    site = web.site({"/start": page(linked)})
    crawl(site.url("/start"), out="out")
    with StoredCrawl("out") as stored:
        assert f"{site.url(linked)} is known" in stored.explain(site.url(typed)).reason


def test_a_site_that_says_nofollow_cannot_pass_by_accident(web, run):
    nofollow = '<meta name="robots" content="nofollow">'
    site = web.site({"/": page("/a", head=nofollow), "/a": page("/gone", head=nofollow)})
    run(site.url(), "--out=out", "--delay=0")
    done = run("links", "out", status=1)
    assert "1 untested" in done.stdout and "--no-robots-meta" in done.stderr
    run(site.url(), "--out=out", "--delay=0", "--profile=link-check", "--fresh")
    assert list(findings()) == [("broken", site.url("/gone"))]


def test_links_that_no_reader_clicks_and_links_that_are_none(web, crawl):
    head = """<link rel=canonical href=/c><link rel=alternate hreflang=de href=/de>
        <meta property="og:image" content=/og.png>"""
    others = "/cdn-cgi/l/email-protection#0a", "mailto:me@example.org", " java\tscript:go()"
    site = web.site({"/": page("http://me:s3cret@example.org:80x/typo", *others, head=head)})
    crawl(site, out="out", profile="link-check")
    found = {url.removeprefix(site.origin): each.texts for (_, url), each in findings().items()}
    assert found == {
        "/c": ["<link canonical>"], "/de": ["<link alternate>"], "/og.png": ["<meta og:image>"],
        "http://example.org:80x/typo": ["link"],
    }  # fmt: skip


@pytest.mark.parametrize("profile", [None, "link-check"])
def test_broken_links_in_a_footer_fill_a_screen_and_the_csv_has_all(web, run, profile):
    footer = "".join(f'<a href="/gone/{n}"><img alt="=Gone {n}"></a>' for n in range(4))
    links = [f"/{n}" for n in range(30)]
    site = web.site(dict.fromkeys(["/", *links], page(*links, "/skipped", body=footer)))
    run(
        site.url(),
        "--out=out",
        "--delay=0",
        "--exclude=skipped",
        *["--profile", profile] * bool(profile),
    )
    said = run("links", "out", status=1).stdout
    assert len(said.splitlines()) < 25 and "and on 29 more pages" in said and '"=Gone 3"' in said
    assert "Not checked: 1 link that exclude leaves out." in said
    assert ("pass --assets" in said) == (profile is None)
    assert run("links", "out", "--format=csv", status=1).stdout.count(",\"'=Gone") == 4 * 31


RULES = {"/robots.txt": text("User-agent: *\nDisallow:")}


def themed(title, *links, body="Some words.", styles=0):
    head = f"<meta charset=utf-8><style>{'p{}' * styles}</style>"
    return page(*links, title=title, head=head, body=body)


def test_a_page_that_says_not_found_with_a_200_is_a_soft_404(web, crawl, run):
    site = web.site(RULES | {
        "/": themed("Acme", "/a", "/lost#prices", "/old"),
        "/a": themed("About | Acme", body="<a href=/lost>Prices</a>"),
        "/old": redirect("/404.html"),
        "*": themed("Page not found | Acme"),
    })  # fmt: skip
    crawl(site, out="out", profile="link-check")
    with StoredCrawl("out") as stored:
        lost, old = stored.links().of("soft-404")
    assert (lost.url, lost.texts) == (site.url("/lost"), ["link", "Prices"])
    assert (old.url, old.chain) == (site.url("/old"), [site.url("/404.html")])
    said = run("links", "out", status=1).stdout
    assert "2 broken links (2 soft-404)" in said and "says “Page not found | Acme”" in said
    assert run("links", "out", "--format=csv", status=1).stdout.count('"soft-404"') == 3
    listed = json.loads(run("links", "out", "--format=json", status=1).stdout)
    assert [each["verdict"] for each in listed["findings"]] == ["soft-404"] * 2


def test_one_soft_404_is_found_in_any_language_and_under_any_title(web, crawl):
    def echo(hit):
        return themed("Hakuna kitu", body=f"Hakuna {hit.path} hapa.")

    home, about = themed("Acme", "/a", "/lost", styles=2000), themed("Acme", styles=2000)
    notice = themed("Acme", body="Hakuna kitu.", styles=2000)
    heading = themed("Acme", body="<h1>Acme</h1><h2>Sivua ei löytynyt</h2>")
    sites = [
        web.site({"/": home, "/a": about, "*": echo}),  # robots.txt gets it too
        web.site({"/": home, "/a": about, "*": notice}),
        web.site(RULES | {"/": themed("Acme", "/lost", body="<h1>Acme</h1>"), "*": heading}),
        web.site(RULES | {"/": themed("Acme", "/lost"), "*": text("404 page not found")}),
        web.site(RULES | {"/": themed("Acme", "/lost", body="<img src=/no.png>"), "*": echo}),
    ]
    crawl(*sites, out="out", assets=True)
    lost = [*(site.url("/lost") for site in sites), sites[-1].url("/no.png")]
    assert set(findings()) == {("soft-404", url) for url in lost}


def test_a_notice_that_echoes_an_address_with_numbers_is_found(web, crawl):
    def echo(hit):
        return themed("Acme", body=f"Hakuna {hit.path} hapa.")

    lost = "/gone", "/old", "/past", "/produkt/123", "/2021/05/alt"
    real = {"/": themed("Acme", *lost, "/produkt/7"), "/produkt/7": themed("Acme", body="Kettle")}
    sure, unsure = web.site(real | {"*": echo}), web.site(RULES | real | {"*": echo})
    crawl(sure, unsure, out="out", archive=False)
    assert set(findings()) == {
        *(("soft-404", sure.url(path)) for path in lost),
        *(("untested", unsure.url(path)) for path in lost),
    }


def test_pages_that_only_look_like_soft_404s_pass(web, crawl):
    paths = "/a", "/b", "/c"
    shell = app("show('Hello')", head="<title>Not found</title>") + page(*paths)
    tokens = iter(range(10**9, 10**10))
    articles = {
        "/status/404": themed("404 Not Found - HTTP | Acme"),
        "/1": themed("Page not found | Acme", body="A short story."),
        "/2": themed("How to fix Page not found errors"),
        "/3": themed("Hiker still not found"),
        "/4": themed("Acme | Page 404"),
        "/5": themed("Acme", body="<h1>Errors</h1><h2>404 Not Found</h2>"),
    } | dict.fromkeys(["/x", "/x/", "/x/index.html", "/v2/x"], themed("One page"))
    sites = [
        web.site({"*": shell}),
        web.site({"*": lambda hit: themed("Home", *paths, body=next(tokens), styles=2000)}),
        web.site(articles | {"/": themed("Acme", body="<a href=/1>Page not found</a>") + page(*articles)}),
        web.site({"/": themed("Acme", "/login"), "/login": themed("Log in"), "*": redirect("/login")}),
    ]  # fmt: skip
    crawl(*sites, out="out", render="never")
    assert set(findings()) == {("untested", sites[0].url(path)) for path in ("/", *paths)}
    assert all("without its scripts" in each.reason for each in findings().values())


def test_a_weak_sign_of_a_soft_404_does_not_fail_the_check(web, crawl, run):
    alike = dict.fromkeys(["/shop", "/blog", "/jobs"], themed("Coming soon"))
    essay = {"/essay": themed("Page not found", body="Many words. " * 500)}
    site = web.site(alike | essay | {"/": themed("Acme", *alike, *essay)})
    crawl(site, out="out")
    assert set(findings()) == {("untested", site.url(path)) for path in alike | essay}
    assert "soft-404" not in run("links", "out").stdout


@pytest.mark.parametrize(
    "title",
    [
        "404", "Error 404 (Not Found)!", "Acme: Oops! That page can't be found.",
        "Sorry, the page you're looking for doesn't exist", "Seite wurde nicht gefunden - Firma GmbH",
        "Page non trouvée", "Страница не найдена", "お探しのページは見つかりませんでした | 店", "404页面不存在",
    ],
)  # fmt: skip
def test_titles_that_say_not_found(title):
    assert not_found.is_all_it_says(title, "Acme")
