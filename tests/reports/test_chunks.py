"""Chunks: their sizes, their anchors, their ids, and what --since gives."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from crawler import ConfigError, StoredCrawl
from crawler.models import ExtractOptions
from crawler.parse import html
from crawler.parse.parsed import Document
from crawler.reports.export.chunks import sections
from tests.parse.test_pdf import pdf
from tests.reports.test_corpus import NOINDEX, article, exported, front
from tests.web import Reply, page, text

parser = MarkdownIt("commonmark").enable("table")


def cut(body, size=2000):
    options = ExtractOptions(fields=("markdown",), main="body")
    document = Document(
        "http://a.test/", "text/html", "text/html; charset=utf-8", body.encode(), options
    )
    plain = html.parse_fields(document).markdown
    document.wants_places = True
    parsed = html.parse_fields(document)
    assert parsed.markdown == plain
    pieces = list(sections.cut(parsed.markdown, parsed.places, size))
    assert all(0 < len(piece.text) <= size for piece in pieces)
    return pieces


def chunks(**options):
    with StoredCrawl("out") as stored:
        written = stored.export("chunks", "chunks.jsonl", **options)
    found = [json.loads(line) for line in Path("chunks.jsonl").read_bytes().splitlines()]
    assert written == len(found)
    return found


def news(since, **options):
    """What there is of each page: `gone`, or `chunks`."""
    return {
        "/" + line.get("page", line["url"]).split("/", 3)[3]: line.get("change", "chunks")
        for line in chunks(since=since, **options)
    }


ANCHORS = {
    "own": ("<h2 id=x>Tea</h2>", "x"),
    "sphinx": ('<section id=x><span id=old></span><h2><a href="#id3">Tea</a><a href="#x">¶</a></h2>', "x"),
    "permalink": ('<section id=s><span id=x></span><h2>Tea<a href="#x">¶</a></h2>', "x"),
    "docbook": ("<div class=sect2 id=x><div class=titlepage><div><h3>Tea<a id=i class=indexterm></a></h3></div></div>", "x"),
    "old docbook": ("<div class=section><h2><a name=x></a>Tea</h2>", "x"),
    "xhtml": ('<h2><a id="first"/>Milk</h2><p>Cold<h2><a id="x"/>Tea</h2>', "x"),
    "mkdocs": ('<h2 id=x>Tea<a class=headerlink href="#x">¶</a></h2>', "x"),
    "hugo": ('<h2>Tea <a class=anchor id=x href="#x">#</a></h2>', "x"),
    "docusaurus": ('<h2 id=x>Tea<a class=hash-link href="/#x">\u200b</a></h2>', "x"),
    "mediawiki": ("<h2><span id=.E8.8C.B6></span><span class=mw-headline id=茶>Tea</span></h2>", "茶"),
    "old texinfo": ("<a name=node></a><p>Next: Milk</p><hr><a name=x></a>\n<!-- -->\n<h3>Tea</h3>", "x"),
    "texinfo": ("<div class=section-level-extent id=x><div><p>Next: Milk</div><hr><h3>Tea</h3>", "x"),
    "github": ('<div><h2>Tea</h2><a id=x href="#tea"></a></div>', "x"),
    "markdown": ("<p><a name=x></a></p><h2>Tea</h2>", "x"),
    "wrapper": ("<div id=x><h2>Tea</h2>", "x"),
    "none": ("<h2>Tea</h2>", None),
    "dead permalink": ('<h2>Tea<a href="#tea">¶</a></h2>', None),
    "taken id": ("<h2 id=x>Milk</h2><p>Cold<h2 id=x>Tea</h2>", None),
    "outer section": ("<section id=s><h1>Milk</h1><h2>Tea</h2>", None),
    "earlier anchor": ("<a name=a></a><p>Cold</p><h2>Tea</h2>", None),
    "layout": ("<div id=root><h1>Tea</h1>", None),
    "forged": ("<h2 data-mannerly-anchor=x>Tea</h2>", None),
}  # fmt: skip


@pytest.mark.parametrize("kind", ANCHORS)
def test_a_section_has_its_real_anchor_or_none(kind):
    start, anchor = ANCHORS[kind]
    last = cut(f"{start}<p>It is hot.")[-1]
    assert (last.anchor, last.headings[-1]) == (anchor, "Tea") and "It is hot." in last.text


def test_it_is_cut_at_headings_but_not_in_code_or_a_note():
    body = """<p>Intro<h1>A <code>*b*</code></h1><p>1<h3>C</h3><pre># no</pre>
        <div class=note><h3>Note</h3><p>2</div><p>3<h2>D</h2><p># 4"""
    assert [(piece.headings, piece.text) for piece in cut(body)] == [
        ([], "Intro"),
        (["A *b*"], "# A `*b*`\n\n1"),
        (["A *b*", "C"], "### C\n\n```\n# no\n```\n\n> ### Note\n>\n> 2\n\n3"),
        (["A *b*", "D"], "## D\n\n\\# 4"),
    ]


@pytest.mark.parametrize("around", ["", "<blockquote>", "<ol><li>One<ul><li>Two<ul><li>"])
def test_a_cut_fence_is_closed_and_reopened(around):
    code = [f"    line({n})" for n in range(60)]
    pieces = cut(f"{around}<pre class=language-py>" + "\n".join(code), 120)
    fences = [t for piece in pieces for t in parser.parse(piece.text) if t.type == "fence"]
    assert len(fences) > 5 and {fence.info for fence in fences} == {"py"}
    assert "".join(fence.content for fence in fences).splitlines() == code
    assert all(piece.text.count("```") in (0, 2) for piece in pieces)


@pytest.mark.parametrize("around", ["", "<blockquote>", "<ul><li>One<ul><li>Two<p>"])
def test_a_cut_table_repeats_its_header_even_within_a_row(around):
    cells = [(f"k{n}", f"v{n} " * (200 if n == 7 else 2)) for n in range(30)]
    rows = "".join(f"<tr><td>{key}<td>{value}" for key, value in cells)
    pieces = cut(f"<!doctype html>{around}<table><tr><th>Key<th>Value{rows}</table>", 150)
    shown = [parser.render(piece.text) for piece in pieces if "|" in piece.text]
    assert len(shown) > 5 and all("<th>Key</th>\n<th>Value</th>" in each for each in shown)
    found = re.findall(r"<td>(.*)</td>", "".join(shown))
    for column in (0, 1):
        assert " ".join(found[column::2]).split() == " ".join(c[column] for c in cells).split()


def test_a_paragraph_is_cut_between_sentences_and_outside_links():
    assert {p.text[-1] for p in cut("<p>" + "お茶を飲みます。" * 50, 60)} == {"。"}
    pieces = cut("<p>" + 'so <a href="/a">a link of many words</a> ' * 20, 100)
    assert sum(parser.render(piece.text).count("<a ") for piece in pieces) == 20


@pytest.mark.parametrize("size", [50, 51, 77, 300])
def test_nothing_is_too_long_or_lost(size):
    chance = random.Random(size)
    parts = [
        "<h2>{}</h2>", "<p>{}", "<pre>{}</pre>", "<ul><li>{}", "<blockquote>{}", "</ul></blockquote>",
        "<table><tr><th>a<th>b<tr><td>{0}<td>{0}</table>", "<pre>" + "`" * 60 + "{}</pre>",
        "<table><tr>" + "<th>a" * 30 + "<tr><td>{}</table>", "<p>" + "\\" * 90,
    ]  # fmt: skip
    for _ in range(40):
        words = (
            chance.choice(["Z", "Z ", "Z\n", "Z|"]) * chance.choice([1, 40, 400]) for _ in range(8)
        )
        body = "".join(chance.choice(parts).format(each) for each in words)
        assert sum(piece.text.count("Z") for piece in cut(body, size)) == body.count("Z")


def test_lines_of_html_markdown_and_a_pdf(web, run):
    source = "---\ntitle: Notes\n---\nOne\n===\n~~~\n# code\n~~~\n## [Two](/x) ##\nText"
    site = web.site({
        "/": page("/n.md", "/m.pdf", head="<meta charset=utf-8>", body='<h1 id="茶 100%#">Tea</h1>'),
        "/n.md": text(source),
        "/m.pdf": pdf(["Usage", "Boil it."], ["Then pour it into a cup that you have warmed."]),
    })  # fmt: skip
    run(site.url(), "--out=out", "--delay=0", "--profile=docs")
    done = run("export", "out", "--format=chunks", "--chunk-size=50", "--no-urls")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert list(found[0]) == ["id", "url", "page", "title", "headings", "text"]
    assert sorted((line["url"].removeprefix(site.origin), line["headings"]) for line in found) == [
        ("/#%E8%8C%B6%20100%25%23", ["Tea"]),
        ("/m.pdf#page=1", ["Usage"]),
        ("/m.pdf#page=2", ["Usage"]),
        ("/n.md", []),
        ("/n.md", ["One"]),
        ("/n.md", ["One", "Two"]),
    ]
    assert (
        "at least 50" in run("export", "out", "--format=chunks", "--chunk-size=3", status=2).stderr
    )
    with StoredCrawl("out") as stored, pytest.raises(ConfigError, match="only for"):
        stored.export("csv", "a.csv", chunk_size=100)


def test_an_id_is_unique_and_stays_while_its_text_does(web, crawl):
    tea, same = "<h2>Tea</h2><p>Hot", "<h2>See</h2><p>Above"
    site = web.site({"/": page("/b", body=f"<h1>A</h1>{tea}{same}{same}<h2>End</h2>"), "/b": tea})
    crawl(site, out="out")
    before = chunks()
    site.routes["/"] = page("/b", body=f"<h1>B</h1><h2>New</h2>{same}{same}{tea}<h2>End</h2>")
    crawl(site, out="out", refresh=True)
    after = chunks()
    assert len({line["id"] for line in before}) == len(before) == 6
    kept = {line["id"] for line in before} & {line["id"] for line in after}
    assert [line["text"] for line in after if line["id"] not in kept] == ["# B", "## New"]
    assert chunks(as_of=1) == before


def test_it_leaves_out_what_markdown_does(web, crawl, run):
    pages = {"/a": article("tea"), "/a?x": article("tea"), "/h": article("h", head=NOINDEX)}
    site = web.site({"/": front(*pages, "/missing"), **pages})
    crawl(site, out="out")
    for options in ({}, {"all": True}):
        assert set(news(0, **options)) == exported(**options)
    assert set(news(0, match="/a", exclude="/a$")) == {"/a?x"}
    assert {line["text"] for line in chunks(main="nav", strip="a + a", urls=False, match="/$")} == {
        "x"
    }
    done = run("export", "out", "--format=chunks", "--list-left-out")
    assert len(list(map(json.loads, done.stdout.splitlines()))) == 2
    assert "/h  marked noindex" in done.stderr


def test_since_gives_the_pages_that_changed_entered_or_left(web, crawl):
    pages = {f"/{name}": article(name) for name in ("same", "edited", "emptied", "a", "copied")}
    pages |= {"/a?copy": article("a"), "/same?copy": article("same"), "/c": article("c")}
    site = web.site({"/": front(*pages), **pages})
    crawl(site, out="out")
    assert news(1) == {}
    site.routes |= {
        "/edited": article("edited", more="<h2>More</h2>"),
        "/emptied": page(),
        "/a": Reply(status=404),
        "/c": article("copied"),
    }
    crawl(site, out="out", refresh=True)
    assert news(1) == {
        "/edited": "chunks", "/a?copy": "chunks", "/c": "chunks",
        "/emptied": "gone", "/a": "gone", "/copied": "gone",
    }  # fmt: skip
    assert Counter(line.get("page") for line in chunks(since=1))[site.url("/edited")] == 2
    assert {"url": site.url("/a"), "change": "gone"} in chunks(since=1)
    assert news(2) == {}


def test_without_the_archive_there_are_no_anchors(web, crawl, caplog):
    site = web.site({"/": "<h1 id=x>Tea</h1>"})
    crawl(site, out="out", archive=False, fields=["markdown"])
    assert [(line["url"], line["headings"]) for line in chunks()] == [(site.url(), ["Tea"])]
    assert "no anchors" in caplog.text


def test_a_term_stays_with_its_definition():
    terms = "".join(
        f"<dt>term{n}</dt><dd>{'It is explained. ' * (3 + n % 5)}</dd>" for n in range(40)
    )
    texts = [piece.text for piece in cut(f"<dl>{terms}</dl>", size=300)]
    assert len(texts) > 10 and all(each.startswith("term") and each.endswith(".") for each in texts)


def test_since_gives_a_page_whose_sections_have_other_anchors(web, crawl):
    def night(anchor, token):
        more = f"<h2 id={anchor}>Tea</h2><p>It is a drink.</p><input id=f{token} type=hidden>"
        site.routes["/a"] = article("a", more=more)
        return crawl(site, out="out", refresh=True).summary.changes

    site = web.site({"/": front("/a")})
    night("tea", 1)
    assert night("tea", 2) == {"same": 2} and news(1) == {}
    assert night("drinks", 3) == night("drinks", 4) == {"same": 2}
    assert site.url("/a#drinks") in [line["url"] for line in chunks(since=2)]
    assert news(3) == {}


@pytest.mark.parametrize("middle", ["<!--\n# No heading\n\n# Nor this\n-->", "- ```\n  # code"])
def test_a_comment_or_an_open_fence_leaves_the_headings_as_they_are(middle):
    pieces = sections.cut(f"# Tea\n\n{middle}\n\n## Green\n\nSencha", {}, 2000)
    assert [piece.headings for piece in pieces] == [["Tea"], ["Tea", "Green"]]
