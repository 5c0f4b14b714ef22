import csv
import gzip
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler import ConfigError, StoredCrawl
from tests.web import Raw, Reply, archived, lines, page, redirect, star

CARDS = (
    '<h1>Shop</h1><div class="card"><h2>=1+1</h2><b>-3.5</b></div>'
    '<div class="card"><h2>Thé, "vert"</h2></div>'
)


def export(*arguments, **options):
    with StoredCrawl("out") as stored:
        return stored.export(*arguments, **options)


def files(folder):
    found = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return sorted(str(path.relative_to(folder)) for path in found)


def test_markdown_has_a_file_for_each_good_html_page(web, crawl):
    site = web.site({
        "/": page("/a/b.html", "/gone", "/data", title='Say "hi":\n---', body="<nav>Menu</nav><h1>Hi</h1>"),
        "/a/b.html": page(),
        "/data": Reply("{}", type="application/json"),
    })  # fmt: skip
    crawl(site, out="out")
    site.stop()
    assert export("markdown", "md") == 2
    folder = f"{site.host}_{site.port}"
    assert files("md") == [f"{folder}/a/b.md", f"{folder}/index.md"]
    _, front_matter, markdown = Path(f"md/{folder}/index.md").read_text().split("---\n")
    assert front_matter.startswith(
        f'url: "{site.url()}"\ntitle: "Say \\"hi\\": ---"\nfetched_at: "2'
    )
    assert markdown.startswith(f"\n# Hi\n\n[link]({site.url('/a/b.html')})")


def test_jsonl_is_the_crawl_in_order_and_can_be_extracted_anew(web, crawl, run):
    site = web.site(star(30) | {"/7": page(body=CARDS)})
    crawl(site, out="out", per_host=4)
    assert run("export", "out").stdout == Path("out/pages.jsonl").read_text()
    done = run("export", "out", "--match", "/7$", "--extract", "all[]=h2", "--fields", "text")
    (record,) = map(json.loads, done.stdout.splitlines())
    assert record["data"] == {"all": ["=1+1", 'Thé, "vert"']} and record["text"].startswith("Shop")


def test_csv_has_a_row_for_each_item_and_runs_no_formula(web, crawl):
    crawl(web.site({"/": page("/x", title="@cmd", body=CARDS)}), out="out")
    export(
        "csv",
        "x.csv",
        extract={"title": "h1", "item": {"each": ".card", "name": "h2", "price": "b"}},
    )
    assert Path("x.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open("x.csv", encoding="utf-8-sig", newline="") as file:
        rows = [
            (r["title"], r["data.title"], r["item.name"], r["item.price"])
            for r in csv.DictReader(file)
        ]
    assert rows == [
        ("'@cmd", "Shop", "'=1+1", "-3.5"), ("'@cmd", "Shop", 'Thé, "vert"', ""), ("", "", "", ""),
    ]  # fmt: skip


@pytest.mark.parametrize("form", ["markdown", "mirror"])
def test_no_url_writes_outside_the_folder_or_over_another_page(web, crawl, form):
    paths = [
        "/..%2f..%2fevil", "/%2e%2e%5cevil", "/a", "/A", "/a.html", "/a.md", "/a/", "/a/index.html",
        "/a.html/b", "/a.md/b", "/a?x=1", "/a?x=2", "/%00", "/con", "/.mannerly-exports", "/%ff",
        "/" + "x" * 999, "/" + "x" * 998, "".join(f"/{str(n) * 100}" for n in range(30)),
    ]  # fmt: skip
    site = web.site({path: page(body=f"<p>page{n}end") for n, path in enumerate(paths)})
    crawl(*map(site.url, paths), out="out")
    assert export(form, "deep/to") == len(paths)
    assert sorted(os.listdir()) == ["deep", "out"] and os.listdir("deep") == ["to"]
    written = "".join(Path("deep/to", name).read_text() for name in files("deep/to"))
    assert sorted(map(int, re.findall(r"page(\d+)end", written))) == list(range(len(paths)))
    assert len({name.casefold() for name in files("deep/to")}) == len(files("deep/to"))


@pytest.mark.parametrize("form", ["csv", "markdown"])
def test_an_export_overwrites_only_its_own_unchanged_files(web, crawl, form):
    crawl(web.site(star(2)), out="out")
    assert export(form, "to") == export(form, "to") == 2
    mine = Path("to") if form == "csv" else Path("to", files("to")[-1])
    mine.write_text("edited")
    with pytest.raises(ConfigError, match="has changed"):
        export(form, "to")
    assert mine.read_text() == "edited"
    with pytest.raises(ConfigError, match="is no export"):
        export("jsonl", "out/pages.jsonl")


def test_exporting_again_removes_the_files_of_pages_that_are_gone(web, crawl):
    site = web.site(star(4))
    crawl(site, out="out")
    export("markdown", "to")
    next(Path("to").rglob("2.md")).write_text("my notes")
    del site.routes["/1"], site.routes["/2"]
    crawl(site, out="out", refresh=True)
    export("markdown", "to")
    assert [Path(name).name for name in files("to")] == ["2.md", "3.md", "index.md"]


def test_the_format_follows_the_suffix(web, crawl, run):
    crawl(web.site(star(1)), out="out")
    run("export", "out", "--to", "x.CSV")
    assert Path("x.CSV").read_text("utf-8-sig").startswith('"url",')
    assert "--format" in run("export", "out", "--to", "notes", status=2).stderr


def test_an_image_that_is_also_linked_is_read_whatever_its_type(web, crawl):
    image = Reply(b"\x89PNG\0", type="application/octet-stream")
    site = web.site({"/": page("/x", body='<img src="/x">'), "/x": image})
    assert crawl(site, assets=True)["/x"].body == image.body


def test_an_export_follows_no_symbolic_link(web, crawl):
    site = web.site(star(1))
    crawl(site, out="out")
    for folder in ("to", "elsewhere"):
        Path(folder).mkdir()
    Path(f"to/{site.host}_{site.port}").symlink_to("../elsewhere")
    with pytest.raises(ConfigError, match="symbolic link"):
        export("mirror", "to")
    assert os.listdir("elsewhere") == []


def test_an_export_that_needs_bodies_says_so(web, crawl):
    crawl(web.site(star(2)), out="out", archive=False, fields=["markdown"])
    assert not list(Path("out").glob("*.gz"))
    assert export("markdown", "md") == export("csv", "x.csv") == 2
    for form, options in (("mirror", {}), ("csv", {"extract": {"a": "b"}})):
        with pytest.raises(ConfigError, match="without the archive"):
            export(form, "to", **options)
    assert not Path("to").exists()


def test_a_mirror_has_its_assets_and_links_only_to_its_own_files(web, crawl):
    cdn = web.site({
        "/s?v=1": Reply('@import "more.css"; a > b { content: "é" }', type="text/css"),
        "/more.css": Reply("a { background: url(img/a b.png) url('img/c.png') }", type="text/css"),
        "/img/c.png": Reply(b"\x89PNG", type="image/png"),
    })  # fmt: skip
    head = f'<base href="/docs/"><link rel="stylesheet" href="{cdn.url("/s?v=1")}" integrity="x">'
    style = f"<style>a > b {{ background: url({cdn.url('/img/c.png')}) }}</style>"
    site = web.site({
        "/": page("old#part", "/unfetched", head=head + style, body='é<img srcset="/pic 2x">'),
        "/docs/old": redirect("/docs/new%20one"),
        "/docs/new%20one": Reply(page("/", body="é").encode("cp1252"), type="text/html; charset=latin1"),
        "/pic": Reply(b"GIF8", type="image/gif"),
    })  # fmt: skip
    crawl(site, out="out", assets=True, private_hosts="all", exclude="unfetched", max_depth=1)
    export("mirror", "to")
    home = Path(f"to/{site.host}_{site.port}/index.html")
    markup = home.read_text()
    links = re.findall(r'(?:href|srcset)="([^" ]*)|url\("(.*?)"', markup)
    local = [unquote("".join(link)) for link in links if not link[0].startswith("http")]
    assert local[2:] == ["pic.gif", "docs/new one.html#part"]
    assert all((home.parent / link.partition("#")[0]).is_file() for link in local)
    assert site.url("/unfetched") in markup and "a > b" in markup and "integrity" not in markup
    assert '@import "more.css"' in (home.parent / local[0]).read_text()
    assert '<meta charset="utf-8">' in (moved := (home.parent / "docs/new one.html").read_text())
    assert "é" in moved and 'href="../index.html"' in moved
    assert str(home.relative_to("to")) in Path("to/index.html").read_text()


def test_assets_can_be_added_to_a_finished_crawl(web, crawl):
    site = web.site({"/": page("/a.png", body='<img src="/a.png"><img src="/b.png">')})
    site.routes["*"] = Reply(b"\x89PNG", type="image/png")
    crawl(site, out="out")
    crawl(site, out="out", assets=True)
    assert site.paths == ["/", "/a.png", "/a.png", "/b.png"]
    assert export("mirror", "to") == 3


def test_the_archives_headers_agree_with_its_bytes(web, crawl):
    packed = gzip.compress(b"<p>tea")
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n"
    chunks = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed)
    site = web.site({"/": Raw([head + chunks]), "/big": Reply(b"x" * 99, type="video/mp4")})
    crawl(site, site.url("/big"), out="out", robots=False)
    assert sorted(archived("out")) == sorted(lines("out"))
    with next(Path("out").glob("*.warc.gz")).open("rb") as file:
        records = [(r, r.raw_stream.read()) for r in ArchiveIterator(file)]
    assert [r.rec_type for r, _ in records] == ["warcinfo"] + ["response", "request"] * 2
    assert {r.rec_headers.protocol for r, _ in records} == {"WARC/1.1"}
    (whole, body), (unread, nothing) = sorted(records[1::2], key=lambda pair: not pair[1])
    assert (body, whole.http_headers["Content-Length"]) == (b"<p>tea", "6")
    assert not (whole.http_headers["Content-Encoding"] or whole.http_headers["Transfer-Encoding"])
    assert (nothing, unread.http_headers["Content-Length"]) == (b"", "0")
    assert unread.rec_headers["WARC-Truncated"]


def test_archive_files_are_rotated(web, crawl, monkeypatch):
    monkeypatch.setattr("crawler.archive.files.WARC_BYTES", 4000)
    crawl(web.site(star(12)), out="out")
    sizes = [path.stat().st_size for path in Path("out").glob("*.warc.gz")]
    assert len(sizes) > 2 and max(sizes) <= 4000
    assert len(archived("out")) == 13 and export("markdown", "md") == 12


@pytest.mark.parametrize("max_pages", [2, 3])
def test_an_export_is_called_partial_while_urls_are_waiting(web, crawl, caplog, max_pages):
    crawl(web.site(star(3)), out="out", max_pages=max_pages)
    export("csv", "pages.csv")
    assert ("partial" in caplog.text) == (max_pages == 2)
