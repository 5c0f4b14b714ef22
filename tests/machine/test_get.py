"""One page at once, from the command and from Python."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from crawler import ConfigError, get
from tests.parse.test_pdf import pdf
from tests.web import COMMAND, Reply, app, keeps_delay, page, redirect, text

ARTICLE = page(
    "/other",
    title="Kettles",
    body="<h1>Kettles</h1><p>They boil \x1b[31mwater.</p><img src=/i.png>",
)


@pytest.fixture
def site(web):
    return web.site({
        "/robots.txt": text("User-agent: *\nDisallow: /private\nSitemap: /sitemap.xml"),
        "/": redirect("/soon"), "/soon": page(head="<meta http-equiv=refresh content='0; url=/kettles'>"),
        "/kettles": ARTICLE, "/away": redirect("/private"), "/loop": redirect("/loop"),
        "/blank": "", "/app": app("show('<h1>Made by a script</h1>')"), "/zip": Reply(b"PK", type="application/zip"),
    })  # fmt: skip


def test_it_follows_redirects_and_keeps_nothing(site, run):
    Path("config.toml").write_text(
        "delay = 0\nout = 'out'\nmax_pages = 1\nassets = true\nseeds = ['other.test']"
    )
    said = run("get", site.url())
    assert (
        said.stdout.startswith("# Kettles\n\nThey boil ")
        and "\x1b" not in said.stdout
        and not said.stderr
    )
    assert site.paths == ["/", "/soon", "/kettles"] and os.listdir() == ["config.toml"]


def test_the_formats(site, run):
    def shown(form):
        return run("get", site.url("/kettles"), "--delay=0", "--format", form).stdout

    assert (
        shown("text").startswith("Kettles\nThey boil")
        and shown("links") == site.url("/other") + "\n"
    )
    assert shown("html").startswith("<!doctype html>")
    line = json.loads(shown("json"))
    assert (line["url"], line["title"], line["markdown"][:9]) == (
        site.url("/kettles"),
        "Kettles",
        "# Kettles",
    )
    assert [hit.path for hit in site.hits].count("/robots.txt") == 1


def test_json_has_the_fields_that_a_config_names(site, run):
    Path("config.toml").write_text("delay = 0\nfields = ['text']")
    line = json.loads(run("get", site.url("/kettles"), "--format=json").stdout)
    assert line["text"].startswith("Kettles\nThey boil") and "markdown" not in line


@pytest.mark.parametrize(("path", "words"), [
    ("/none", "HTTP 404"), ("/away", "/private: disallowed"), ("/loop", "redirect-loop"), ("/zip", "application/zip, is not read"),
    ("/app", "empty without its scripts"),
])  # fmt: skip
def test_with_no_good_page_it_says_why(site, run, path, words):
    said = run("get", site.url(path), "--delay=0", "--render=never", status=1)
    assert words in said.stderr and not said.stdout and "/private" not in site.paths


def test_it_renders_and_reads_pdfs(site, run, browser):
    site.routes["/paper"] = pdf(["A paper on kettles"])
    assert run("get", site.url("/app"), "--delay=0").stdout == "# Made by a script\n"
    assert run("get", site.url("/paper"), "--delay=0").stdout == "A paper on kettles\n"


def test_in_python_it_gives_a_page_of_any_status(site):
    assert get(site.url(), delay=0).markdown.startswith("# Kettles")
    assert [
        (got.status, got.error)
        for got in (get(site.url(path), delay=0) for path in ("/none", "/private"))
    ] == [(404, None), (None, "disallowed")]
    with pytest.raises(ConfigError, match="out does not apply"):
        get(site.url(), out="out")
    Path("seeds.txt").write_text(site.url())
    with pytest.raises(ConfigError, match="not an http"):
        get("./seeds.txt")


def test_a_robots_txt_that_was_fetched_with_credentials_is_not_kept(site):
    for headers in ({"Authorization": "me"}, {}, {}, {"Authorization": "me"}):
        get(site.url("/kettles"), delay=0, headers=headers)
    assert ["authorization" in hit.headers for hit in site.hits if hit.path == "/robots.txt"] == [
        True,
        False,
        True,
    ]


def test_parallel_gets_keep_the_crawl_delay_and_share_one_robots_txt(web):
    site = web.site(
        {"/robots.txt": text("User-agent: *\nCrawl-delay: 0.2"), "*": page(body="Hello")}
    )
    processes = [
        subprocess.Popen([*COMMAND, "get", site.url(f"/{n}"), "--delay=0"], stdout=subprocess.PIPE)
        for n in range(6)
    ]
    assert [process.communicate()[0] for process in processes] == [b"Hello\n"] * 6
    assert len(site.hits) == 7 and keeps_delay(0.2, site)


def test_a_page_has_its_sites_wishes_also_from_a_kept_robots_txt(web):
    site = web.site({"/robots.txt": text("Content-Signal: ai-train=no"), "/": page()})
    assert [get(site.url(), delay=0).refuses for _ in range(2)] == [["ai-train"]] * 2 and len(
        site.hits
    ) == 3


def test_a_refresh_for_readers_without_scripts_is_not_followed(site):
    site.routes["/full"] = page(
        head="<noscript><meta http-equiv=refresh content='0; url=/kettles'></noscript>",
        body="Whole. " * 40,
    )
    assert get(site.url("/full"), delay=0).text.startswith("Whole")


@pytest.mark.parametrize("setter", ["/page", "/set"])
def test_a_cookie_that_is_set_beside_a_refresh_leads_to_the_page(web, setter):
    back = page(head="<meta http-equiv=refresh content='0; url=/page'>", body="One moment")
    first = {"/page": redirect("/set"), setter: Reply(back, headers={"Set-Cookie": "seen=1"})}
    site = web.site({"*": lambda hit: ARTICLE if "cookie" in hit.headers else first[hit.path]})
    site.routes["/robots.txt"] = text("")
    assert get(site.url("/page"), delay=0).title == "Kettles"
    assert site.paths == [*first, "/page"]


def test_a_page_that_refreshes_itself_for_ever_is_asked_for_twice_at_most(web):
    clock = page(title="Clock", head="<meta http-equiv=refresh content='1; url=/'>", body="Noon")
    site = web.site({"/": Reply(clock, headers={"Set-Cookie": "seen=1"})})
    found = get(site.url(), delay=0)
    assert (found.ok, found.title, site.paths) == (True, "Clock", ["/", "/"])


def test_it_says_so_if_a_good_page_has_nothing_to_print(site, run):
    said = run("get", site.url("/blank"), "--delay=0")
    assert (said.stdout, said.stderr) == ("", "warning: it has no text\n")


def test_a_host_that_keeps_throttling_is_given_up_with_no_word_of_patience(site):
    site.routes["/busy"] = Reply(status=429, headers={"Retry-After": "1"})
    assert get(site.url("/busy"), delay=0).detail == "it keeps answering 429"
