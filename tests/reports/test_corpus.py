"""What a Markdown export keeps, and what it leaves out."""

import re
from pathlib import Path

import pytest

from crawler import ConfigError, Crawler, StoredCrawl
from tests.web import Reply, lines, page, redirect

NOINDEX = '<meta name="robots" content="noindex">'


def article(topic, *, head="", more=""):
    sentences = " ".join(f"Fact {n} about {topic} is {topic}{n}." for n in range(20))
    return page(head=head, body=f"<main><p>{sentences}</p>{more}</main>")


def canonical(to):
    return f'<link rel="canonical" href="{to}">'


def front(*links, head=""):
    return page(
        head=head,
        body="<nav>" + "".join(f'<a href="{to}">x</a>' for to in links) + "</nav><p>Front",
    )


def exported(**options):
    with StoredCrawl("out") as stored:
        stored.export("markdown", "notes", **options)
    found = (
        re.search(r'url: "http://[^/]+(.*)"', each.read_text())
        for each in Path("notes").rglob("*.md")
    )
    return {match[1] for match in found}


def test_copies_and_noindex_pages_are_left_out_counted_and_listed(web, run):
    pages = {
        "/tea?from=menu": article("tea"),
        "/tea": article("tea"),
        "/tea?revision=1": article("tea", head=canonical("/old-tea"), more="<p>An old revision."),
        "/coffee": article("coffee", head=canonical("/tea")),
        "/history": article("edits", head=NOINDEX),
        "/latest": page(
            head='<meta http-equiv="refresh" content="0; url=/tea">', body="Redirecting"
        ),
        "/a": article("water", head=canonical("/b"), more="<p>First"),
        "/b": article("water", head=canonical("/a"), more="<p>Second"),
    }
    site = web.site({"/": front(*pages, "/old-tea"), "/old-tea": redirect("/tea"), **pages})
    run(site.url(), "--out=out", "--delay=0")
    assert exported(all=True) == {"/", *pages}
    assert exported() == {"/", "/tea", "/coffee", "/b"}
    done = run("export", "out", "--format=markdown", "--to=notes", "--list-left-out")
    for words in (
        "1 page marked noindex",
        "2 pages whose canonical",
        "1 page with the same Markdown",
    ):
        assert f"Left out {words}" in done.stderr
    assert f"/tea?from=menu  with the same Markdown as another: {site.url('/tea')}" in done.stdout
    assert len(done.stdout.splitlines()) == 5


def test_a_page_stands_for_another_only_if_it_is_exported_too(web):
    site = web.site({
        "/": front("/tea", "/print", "/hidden", "/shown"),
        "/tea": article("tea"),
        "/print": article("tea", head=canonical("/tea")),
        "/hidden": article("cups", head=NOINDEX),
        "/shown": article("cups", head=canonical("/hidden")),
    })  # fmt: skip
    Crawler(site.url(), out="out", delay=0).run()
    assert exported(exclude=["/tea", "/$"]) == {"/print", "/shown"}


@pytest.mark.parametrize("why", ["seed", "sitemap", "once indexable"])
def test_noindex_pages_that_are_kept(web, why):
    site = web.site(
        {"/": front("/tea", head=NOINDEX * (why == "seed")), "/tea": article("tea", head=NOINDEX)}
    )
    settings = {"out": "out", "delay": 0, "sitemaps": True}
    if why == "sitemap":
        sitemap = f"<urlset><url><loc>{site.url('/tea')}</loc></url></urlset>"
        site.routes["/sitemap.xml"] = Reply(sitemap, type="application/xml")
    if why == "once indexable":
        site.routes["/tea"] = [article("tea"), site.routes["/tea"]]
        Crawler(site.url(), **settings).run()
    for _ in range(2):
        Crawler(site.url(), refresh=True, **settings).run()
    assert exported() == {"/", "/tea"}


def test_front_matter_and_no_urls(web, run):
    head = '<meta name="description" content="About tea">'
    body = (
        '<p>See <a href="/cups">the cups</a> and <img src="/pot.png" alt="a pot">.<pre>[a](b)</pre>'
    )
    site = web.site({"/": f'<html lang="en"><title>Tea</title>{head}<body>{body}'})
    run(site.url(), "--out=out", "--delay=0", "--fields=markdown")
    run("export", "out", "--format=markdown", "--to=notes", "--no-urls")
    fetched_at = lines("out")[site.url()]["fetched_at"]
    assert next(Path("notes").rglob("*.md")).read_text() == (
        f'---\nurl: "{site.url()}"\ntitle: "Tea"\ndescription: "About tea"\nlanguage: "en"\n'
        f'fetched_at: "{fetched_at}"\n---\n\nSee the cups and a pot.\n\n```\n[a](b)\n```\n'
    )


def test_main_and_strip_decide_in_a_crawl_a_loop_and_an_export(web, run):
    site = web.site({"/": page(body="<main>usual</main><aside>mine <b>ad</b></aside>")})
    chosen = {"main": "aside", "strip": ["b"]}
    assert [each.text for each in Crawler(site.url(), delay=0, **chosen)] == ["mine"]
    Crawler(site.url(), out="out", delay=0, fields=["text"]).run()
    assert '"text":"mine ad"' in run("export", "out", "--main=aside").stdout
    Crawler(site.url(), out="out", fields=["text"], **chosen).run()
    assert lines("out")[site.url()]["text"] == "mine"
    with StoredCrawl("out") as stored:
        assert next(stored.pages()).markdown == "mine"
    with pytest.raises(ConfigError, match="strip: 'a >' is not a CSS selector"):
        Crawler(site.url(), strip=["a >"])
