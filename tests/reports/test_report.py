"""The report in a real browser, used as a person would."""

import csv
import io
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from crawler import StoredCrawl
from crawler.reports.html import report_data
from crawler.reports.links.graph import Node
from crawler.reports.links.links import Finding, LinkReport
from tests.chromium import Chromium
from tests.web import Reply, page, redirect, star, text

HOSTILE = "</script><img src=x onerror=document.write(1)><!-- $data"
FITS = "document.documentElement.scrollWidth <= 360"


@pytest.fixture
def reader(browser):
    with closing(Chromium(browser)) as chromium:
        yield chromium
        assert not chromium.errors


@pytest.fixture
def show(reader):
    """Writes the report of the crawl in `out`, and opens it."""

    def show(**window):
        with StoredCrawl("out") as stored:
            stored.report("report.html")
        reader.open("report.html", **window)
        reader.see(".tile")

    return show


def rows_of(download):
    return list(csv.DictReader(io.StringIO(download.decode("utf-8-sig"), newline="")))


def facts(reader):
    reader.see("dl")
    return dict(zip(reader.texts("dt"), map(str.strip, reader.texts("dd")), strict=True))


def small_site(web):
    return web.site({
        "/robots.txt": text("User-agent: *\nDisallow: /closed"),
        "/": page("/docs/a", "/old", "/gone", "/notes.txt", "/closed", "/café", title="Home"),
        "/docs/a": page("/docs/b", "/gone", "/docs/lost", title="Twin"),
        "/docs/b": page("/", title="Twin", head="<link rel=canonical href=/old>"),
        "/old": redirect("/older", 301),
        "/older": redirect("/docs/b"),
        "/notes.txt": text("words " * 1000),
        "/caf%C3%A9": page(title="Coffee"),
    })  # fmt: skip


def test_each_count_means_what_it_says_and_leads_to_its_list(web, crawl, reader, show):
    crawl(small_site(web), out="out")
    show()
    assert [" ".join(tile.split()) for tile in reader.texts(".tile")] == [
        "4 HTML pages", "1 other file", "2 redirects", "2 errors", "1 skipped URL", "2 broken links",
    ]  # fmt: skip
    reader.click(".tile", "errors")
    reader.see(".result", "2 of 10 URLs")
    assert reader.texts("td.url") == ["/gone", "/docs/lost"]
    reader.back()
    counts = reader.value("""[...document.querySelectorAll('main a[href^="#urls"]:has(b)')]
        .map(each => [each.getAttribute("href"), each.querySelector("b").innerText])""")
    assert len(counts) > 15
    for address, number in counts:
        reader.click(f'main a[href="{address}"]')
        reader.see(".result")
        assert len(reader.texts("td.url")) == int(number), address
        reader.back()
    reader.click("a", "duplicate title")
    assert reader.see(".group") == "2 pages have the title “Twin”"
    reader.click("td a", "/docs/a")
    reader.click("dd a", "duplicate title")
    reader.see(".result", "2 URLs")
    reader.click("nav a", "Site tree")
    assert reader.see(".folder").split() == ["docs/", "1", "error", "3", "URLs"]
    reader.click(".folder a", "3 URLs")
    reader.see(".result", "3 of 10 URLs")


def test_a_page_can_be_looked_up_by_keyboard(web, crawl, reader, show):
    site = small_site(web)
    crawl(site, out="out")
    show()
    reader.tab_to("nav a", "URLs")
    reader.press("Enter")
    reader.tab_to("input[type=search]")
    reader.type("TWIN /b")
    reader.see(".result", "1 of 10 URLs")
    reader.tab_to("td a", "/docs/b")
    reader.press("Enter")
    known = facts(reader)
    assert (known["Status"], known["Title"], known["Canonical"]) == ("200", "Twin", "/old 301")
    assert known["Depth"] == "1 link from a seed" and "Canonicals that lead" in known["Findings"]
    assert "/docs/a" in reader.see(".card", "Linked from 1 page")
    assert "/older" in reader.see(".card", "Redirected to from 1 URL")
    assert reader.value("document.querySelector('a[target]').href") == site.url("/docs/b")
    reader.tab_to("dd a", "/old")
    reader.press("Enter")
    reader.see("h2", site.url("/old"))
    assert facts(reader)["Redirects to"].split() == ["/older", "302", "/docs/b", "200"]
    reader.back()
    reader.back()
    assert reader.value("document.querySelector('input').value") == "TWIN /b"
    assert reader.value("document.activeElement.innerText") == "/docs/b"


def test_the_table_filters_and_sorts(web, crawl, reader, show):
    site = small_site(web)
    crawl(site, out="out")
    show()
    reader.click("nav a", "URLs")
    reader.click("th button", "Size")
    assert reader.texts("td.url")[0] == "/notes.txt" and reader.texts("td.url")[-1] == "/closed"
    reader.choose("[name=type]", "HTML")
    reader.click("th button", "URL")
    assert reader.texts("td.url") == ["/", "/café", "/docs/a", "/docs/b"]
    reader.press("Enter")  # the button has kept the focus
    assert reader.texts("td.url") == ["/docs/b", "/docs/a", "/café", "/"]
    reader.choose("[name=status]", "404")
    reader.see(".empty", "No URL matches")
    reader.click("nav a", "URLs")
    reader.click("input[type=search]")
    reader.type("café")
    assert reader.texts("td.title") == ["Coffee"]
    reader.value("document.activeElement.select()")
    reader.type(site.url("/docs/b#usage"))
    assert reader.texts("td.url") == ["/docs/b"]


def test_no_list_is_cut_short_and_back_returns_to_the_place(web, crawl, reader, show):
    leaves = {f"/{n}": page("/dead", *(f"/dead-too/{k}" for k in range(5))) for n in range(130)}
    crawl(web.site({"/": page(*leaves, "#nope")} | leaves), out="out")
    show()
    assert not reader.texts(".most")  # every page holds all of them
    reader.click(".bar", "/dead")
    reader.see("summary", "130 pages")
    assert len(reader.texts(".inside .row")) == 100
    reader.choose("[name=verdict]", "Missing anchors")
    reader.see(".empty", "No link matches")
    reader.see(".chosen", "Only links to /dead")
    reader.click(".chosen button")
    reader.see("summary", "/#nope")
    reader.click("nav a", "URLs")
    reader.click("button", "Next")
    reader.see(".pager", "101")
    assert reader.value("document.activeElement.innerText") == reader.texts("td.url")[0]
    assert 0 <= reader.value("document.activeElement.getBoundingClientRect().top") < 100
    reader.click("nav a", "Broken links")
    reader.click("summary", "/dead")
    reader.see(".inside .row")
    seen = reader.texts(".inside .row a")
    reader.click("button", "Next")
    assert sorted(seen + reader.texts(".inside .row a")) == sorted(leaves)
    reader.click(".inside a", "/120")
    assert "/dead" in reader.see(".card", "6 broken links on this page")
    assert reader.value("scrollY") == 0
    for return_to_it in (reader.back, reader.reload):
        return_to_it()
        reader.see(".pager", "130 of 130")
        assert reader.value("document.activeElement.innerText") == "/120"
        top = reader.value("document.activeElement.getBoundingClientRect().top")
        assert reader.value("scrollY") > 300 and 300 < top < 800


def test_broken_links_on_a_phone(web, crawl, reader, show):
    long = "/" + "long" * 40
    site = web.site({
        "/": page("/list", long, title="word" * 40),
        "/list": page(*(f"/dead/{n}" for n in range(9))),
    })  # fmt: skip
    crawl(site, out="out")
    show(width=360, scheme="dark")
    assert reader.see(".most") == "9 of 10 are on one page: /list" and reader.value(FITS)
    reader.click(".tile", "broken links")
    reader.click("summary .url", long)
    reader.see("[open] .inside a", "/")
    assert reader.value("document.querySelector('[open] .url').offsetWidth") > 250
    assert reader.value(FITS) and reader.value("location.protocol") == "file:"
    reader.choose("[name=by]", "Page")
    assert reader.texts("summary b") == ["9 links", "1 link"]
    reader.click("input[type=search]")
    reader.type("dead/3")
    reader.see(".result", "1 broken link on 1 page")
    reader.click("summary", "/list")
    assert reader.see(".inside .note") == "“link”"
    (row,) = rows_of(reader.download("button", "CSV"))
    assert row["text"] == "link"
    assert (row["url"], row["page"]) == (site.url("/dead/3"), site.url("/list"))
    for view in ("Site tree", "Politeness", "URLs"):
        reader.click("nav a", view)
        reader.see("h2", view)
        assert reader.value(FITS)
    widths = reader.value("[...document.querySelectorAll('td.url')].map(td => td.offsetWidth)")
    assert min(widths) > 250
    reader.click("td a", long)
    assert facts(reader)["Status"] == "404" and reader.value(FITS)


def test_text_from_pages_stays_text(web, crawl, reader, show, monkeypatch):
    escaped = HOSTILE.replace("<", "&lt;")
    site = web.site({"/": page("/1", title=escaped), "/1": page(title='=1+1;"x"')})
    crawl(site, out="out")
    texts = {"javascript:alert(1)": HOSTILE, "http://site.test:80x/": " @SUM(1)", "=cmd": "-2+3"}
    findings = [
        Finding("broken", url, "malformed", [], [site.url()], [words])
        for url, words in texts.items()
    ]
    monkeypatch.setattr(report_data, "check_links", lambda _: LinkReport(findings, None, [HOSTILE]))
    show()
    assert HOSTILE in reader.see(".notice")
    reader.click(".tile", "broken links")
    for url, words in texts.items():
        reader.click("summary", url)
        reader.see(".inside", words.strip())
    assert not reader.texts("img, [src], a:not([href^='#'])")
    assert [(row["url"], row["text"]) for row in rows_of(reader.download("button", "CSV"))] == [
        ("javascript:alert(1)", HOSTILE), ("http://site.test:80x/", "' @SUM(1)"), ("'=cmd", "'-2+3"),
    ]  # fmt: skip
    reader.click(".inside a", "/")
    assert facts(reader)["Title"] == HOSTILE
    assert reader.texts(".row span.url") == list(texts) and not reader.texts("img")
    reader.click("nav a", "URLs")
    rows = rows_of(reader.download("button", "CSV"))
    assert [row["title"] for row in rows] == [HOSTILE, '\'=1+1;"x"']


def test_it_says_what_was_not_checked(web, crawl, reader, show):
    routes = {
        "/robots.txt": text("User-agent: *\nDisallow: /closed"),
        "/": page("/closed", "/1", "/2", "http://other.test/"),
    }
    crawl(web.site(routes | {"/1": page()}), out="out", max_pages=2)
    with closing(sqlite3.connect("out/crawl.db")) as db, db:
        db.execute("DELETE FROM timings")  # as in a crawl of 0.1.0
    show()
    assert "max_pages = 2 is reached" in reader.see("main > :first-child", "Stopped at a limit")
    notice = reader.see(".notice")
    assert "not finished" in notice and "1 link to other sites" in notice
    reader.see(".card", "None among the links that were checked")
    reader.see(".card", "No sitemap was read")
    reader.see(".card", "made by Mannerly 0.1.0")
    reader.click(".notice a", "1 link")
    assert "robots.txt" in reader.see("summary", "/closed")


def test_a_soft_404_and_a_timeout_show_and_an_absent_sitemap_is_no_error(web, crawl, reader, show):
    site = web.site({
        "/": page("/lost", "/slow"),
        "/lost": page(title="Page not found"),
        "/slow": Reply(page(), latency=60),
    })  # fmt: skip
    crawl(site, out="out", sitemaps=True, timeout=2, retries=0)
    show()
    assert reader.see(".card", "Slowest").split("\n")[1] == "/slow (timed out)"
    assert reader.see(".tile", "error").split() == ["1", "error"]
    assert "--sitemaps" not in reader.see(".card", "No sitemap was found")
    reader.click(".tile", "broken links")
    reader.choose("[name=verdict]", "Soft 404s")
    assert "soft-404: HTTP 200, but it says" in reader.see("summary", "/lost")


def test_politeness_shows_every_request_of_a_refresh(web, crawl, reader, show):
    site = web.site(star(5, headers={"ETag": '"1"'}))
    crawl(site, out="out")
    site.hits.clear()
    site.routes |= {"/1": [Reply(status=503), Reply(status=304)], "/2": Reply(status=304)}
    crawl(site, out="out", refresh=True, delay=0.02)
    show()
    host = reader.see(".host")
    assert len(site.hits) > 5 and f"{len(site.hits)} requests" in host and "delay 0.02 s" in host
    assert len(reader.texts("svg line")) == 2 and reader.texts("svg rect")


def test_past_its_limits_it_says_what_it_left_out(web, crawl, reader, show, monkeypatch, caplog):
    leaves = {f"/{n}": page("/", "/dead") for n in range(9)}
    crawl(web.site({"/": page(*leaves)} | leaves), out="out")
    for name, most in (("MOST_URLS", 6), ("MOST_LINKS", 8), ("MOST_FINDING_PAGES", 7)):
        monkeypatch.setattr(report_data, name, most)
    show()
    notice = reader.see(".notice", "Left out")
    for words in ("first 6 of 11 URLs", "at most 3 to each", "7 pages", "export", "links CRAWL"):
        assert words in notice and words in caplog.text
    reader.click(".tile", "broken link")
    reader.click("summary", "9 pages")
    reader.see(".inside", "holds 7 of its pages")
    assert len(reader.texts(".inside .row")) == 7
    reader.click("nav a", "URLs")
    reader.click("td a", "/")
    assert "holds 3 of them" in reader.see(".card", "Linked from 9 pages")


def test_a_report_of_100000_pages_draws_only_what_is_shown(web, crawl, reader, show, monkeypatch):
    site = web.site(star(1))
    crawl(site, out="out")

    class Large(report_data.Graph):
        def __init__(self, source):
            super().__init__(source)
            self.nodes[0].links.append(99_999)  # a number that needs three bytes
            (first,) = self.nodes
            for n in range(1, 100_000):
                row = replace(first.row, url=site.url(f"/{n}"))
                self.nodes.append(Node(row, links_in=int(n == 99_999)))

    monkeypatch.setattr(report_data, "Graph", Large)
    show()
    reader.click("nav a", "URLs")
    reader.see(".pager", "of 100,000")
    assert len(reader.texts("main *")) < 2000
    reader.click("input[type=search]")
    reader.type("/99999")
    reader.click("td a", "/99999")
    reader.see(".card", "Linked from 1 page")
    assert reader.texts(".row a") == ["/"]
