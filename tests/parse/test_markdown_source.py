"""Pages that are served as Markdown."""

import time
from pathlib import Path

import pytest

from crawler.models import ExtractOptions
from crawler.parse.document import parse
from crawler.parse.parsed import Document
from tests.web import Reply, page, text


def parsed(source, **options):
    url = "http://a.test/x/y"
    return parse(Document(url, "text/markdown", None, source.encode(), ExtractOptions(**options)))


@pytest.mark.parametrize(
    ("source", "links"),
    [
        ('- [A](/1): one\n- [B](2 "Title") [C](<3 4>) [D](5_(b)#c)', ["/1", "/x/2", "/x/3%204", "/x/5_(b)"]),
        ("[![Badge](/i.png)](/1) ![Photo](/j.png) [`code`](/2) [two\nlines](/3)", ["/2", "/3", "/1"]),
        ("See [it][a].\r\n\r\n[a]: /1 'Title'\r\n[^note]: Words\r\n[b]: some words", ["/1"]),
        ("At http://a.test/1. (Or **http://a.test/2**) <http://a.test/3?a=1&amp;b=2>", ["/1", "/2", "/3?a=1&b=2"]),
        ('<a class=x href="/1">a</a> <img src="http://a.test/i.png">', ["/1"]),
        ("```py\nf[0](x) # http://a.test/no\n```\n`g[0](y)` \\[a](b) [A](/1)\n~~~\n[B](/no)", ["/1"]),
        ("```inline``` and [A](/1)", ["/1"]),
        ("[Mail](mailto:a@a.test) [Top](#top)", ["/x/y"]),
    ],
)  # fmt: skip
def test_links(source, links):
    assert [link.removeprefix("http://a.test") for link in parsed(source).links] == links


@pytest.mark.parametrize(
    ("source", "title"),
    [
        ('---\ntitle: "Tea: a guide"\n---\n# Other', "Tea: a guide"),
        ("```sh\n# comment\n```\n# The [`tea`](/t) tool\r\n", "The `tea` tool"),
        ("Tea\n===\n\n# Later", "Tea"),
        ("## Part\ntitle: no", None),
    ],
)
def test_title(source, title):
    assert parsed(source).title == title


def test_the_text_is_the_source_and_can_lose_its_urls():
    source = "[![A](/i.png)](/1) and [`b`](/2), `f[0](x)`"
    assert parsed(source, fields=("markdown",)).markdown == source
    assert parsed(source, fields=("markdown",), keeps_urls=False).markdown == "A and `b`, `f[0](x)`"
    assert parsed(source, assets=True).link_info.assets == ["http://a.test/i.png"]


@pytest.mark.parametrize("unit", ["[", "[a](", "`", "` ``", "<a ", "http://(", "[a](b '", "\n```", "a\n", "[a]: <"])  # fmt: skip
def test_no_text_takes_long(unit):
    began = time.process_time()
    parsed(unit * (200_000 // len(unit)), fields=("markdown",), keeps_urls=False)
    assert time.process_time() - began < 3


def test_llms_txt_is_a_seed_and_its_pages_are_exported(web, run):
    site = web.site({
        "/llms.txt": text("# Tea\n\n- [Brew](/brew): how\n- [Buy](buy.md)\n- [Notes](notes.txt)"),
        "/brew": Reply("# Brewing\n\nWarm the [pot](/pot.md).", type="text/markdown"),
        "/pot.md": Reply("<div>Pots</div>\n\n[Shop](/shop)", type="application/octet-stream"),
        "/buy.md": text("# Buying\n\nLoose leaves."),
        "/notes.txt": text("Plain text has no [links](/no)."),
        "/shop": page(body="<p>Open daily."),
    })  # fmt: skip
    run(site.url("/llms.txt"), "--out=out", "--delay=0")
    assert sorted(site.paths) == sorted(site.routes)
    run("export", "out", "--format=markdown", "--to=notes")
    files = {path.name: path.read_text() for path in Path("notes").rglob("*.md")}
    assert sorted(files) == ["brew.md", "buy.md", "llms.md", "pot.md", "shop.md"]
    assert 'title: "Brewing"' in files["brew.md"]
    assert files["brew.md"].endswith("# Brewing\n\nWarm the [pot](/pot.md).\n")
