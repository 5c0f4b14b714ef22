"""Replies as the real web sends them."""

import gzip
import itertools
import random
import tracemalloc
import zlib

import brotli
import pytest

from crawler.http.codings import zstd
from tests.parse.test_pdf import pdf
from tests.web import Raw, Reply, page, star

HTML = page(title="café", body="words " * 500)
PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}


def head(*headers):
    return "\r\n".join(["HTTP/1.1 200 OK", *headers, "", ""]).encode("latin-1")


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        *((coding, pack(HTML.encode())) for coding, pack in PACKERS.items()),
        ("deflate", zlib.compress(HTML.encode(), wbits=-15)),
        ("gzip", gzip.compress(HTML[:9].encode()) + gzip.compress(HTML[9:].encode()) + b"\0\n"),
        ("gzip, br", brotli.compress(gzip.compress(HTML.encode()))),
        ("UTF-8", HTML.encode()),
        ("gzip", gzip.compress(HTML.encode())[:-8]),
        ("gzip", gzip.compress(HTML[:9].encode()) + gzip.compress(HTML[9:].encode())[:-3]),
        (
            "gzip",
            b"\x1f\x8b\x08\x0c\0\0\0\0\0\3\2\0xxname\0" + zlib.compress(HTML.encode(), wbits=-15),
        ),
        ("deflate", zlib.compress(HTML.encode())[:-4]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_codings_are_undone(web, crawl, coding, body):
    site = web.site({"/": Reply(body, headers={"Content-Encoding": coding})})
    assert crawl(site)["/"].body == HTML.encode()
    assert site.hits[-1].headers["accept-encoding"] == ", ".join(PACKERS)


@pytest.mark.parametrize("coding", PACKERS)
def test_a_bomb_is_too_large_at_flat_memory(web, crawl, coding):
    bomb = PACKERS[coding](bytes(200_000_000))
    site = web.site({"/": Reply(bomb, headers={"Content-Encoding": coding})})
    tracemalloc.start()
    try:
        assert crawl(site, max_size="2MB")["/"].error == "too-large"
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "reply",
    [
        Raw([head("Content-Type: text/html", "Content-Length: 900") + b"x" * 300]),
        Raw([head("Content-Type: text/html", "Transfer-Encoding: chunked") + b"5\r\nhello\r\n"]),
        *(
            # Each is cut within its data, which for gzip lies before a trailer of 8 bytes.
            Reply(pack(HTML.encode())[:-9], headers={"Content-Encoding": coding})
            for coding, pack in PACKERS.items()
        ),
    ],
)
def test_a_body_cut_short_is_tried_again_and_is_never_a_clean_page(web, crawl, reply):
    site = web.site({"/": reply})
    result = crawl(site)["/"]
    assert (result.error, result.title, len(site.paths)) == ("truncated", None, 3)


@pytest.mark.parametrize(
    ("media_type", "piece", "pause", "error"),
    [
        ("audio/mpeg", b"x" * 65536, 0, None),
        ("text/html", b"x" * 65536, 0, "too-large"),
        ("text/html", b"x", 0.1, "timeout"),
    ],
    ids=["audio", "html", "drip"],
)
def test_endless_bodies(web, crawl, media_type, piece, pause, error):
    pieces = itertools.chain([head(f"Content-Type: {media_type}")], itertools.repeat(piece))
    site = web.site({"/": Raw(pieces, pause)})
    result = crawl(site, timeout=2 if pause else 60, retries=0, robots=False)["/"]
    assert (result.error, result.body) == (error, b"")


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Long": "x" * 12_000},
        {f"X-{n}": n for n in range(200)},
        {"X-Odd": "\xff\xfe", "ETag": '"\xe9"', "Content-Type": "text/html; x=\xe9"},
        {"Set-Cookie": "odd=\xe9\xff"},
        {"Content-Length": str(len(page("/1"))).zfill(5000)},
    ],
    ids=["long", "many", "bytes", "cookie", "length"],
)
def test_odd_headers_make_a_normal_page(web, crawl, headers):
    site = web.site(star(2) | {"/": Reply(page("/1"), headers=headers)})
    assert crawl(site, out="out").summary.errors == {}
    assert site.paths == ["/", "/1"]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Raw([b"SSH-2.0-OpenSSH_9\x1b[2J\xff\r\n"]), "bad-reply"),
        (Reply(headers={"X-Long": "x" * 100_000}), "bad-headers"),
        (Reply(headers={f"X-{n}": n for n in range(900)}), "bad-headers"),
        (Reply(b"this is not gzip at all", headers={"Content-Encoding": "gzip"}), "bad-encoding"),
        (Reply(headers={"Content-Length": 10**12}), "too-large"),
        (Reply(headers={f"X-{n}": "x" * 60_000 for n in range(9)}), "bad-headers"),
        (
            Reply(
                gzip.compress(zstd.compress(b"") * 99_999),
                headers={"Content-Encoding": "zstd, gzip"},
            ),
            "bad-encoding",
        ),
        (Reply(gzip.compress(b""), headers={"Content-Encoding": "deflate, gzip"}), None),
    ],
    ids=["ssh", "long", "many", "gzip", "length", "total", "streams", "empty"],
)
def test_replies_that_get_an_error_code(web, crawl, reply, error):
    assert crawl(web.site({"/": reply}), out="out")["/"].error == error


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (HTML.encode("cp1252"), "text/html; charset=windows-1252"),
        (b'<meta charset="latin1">' + HTML.encode("cp1252"), "text/html"),
        (HTML.encode("utf-16"), "text/html"),
        (HTML.encode(), "text/html"),
        (HTML.encode(), None),
    ],
    ids=["header", "meta", "bom", "nowhere", "no type"],
)
def test_the_title_is_right_wherever_the_charset_stands(web, crawl, body, content_type):
    assert crawl(web.site({"/": Reply(body, type=content_type)}))["/"].title == "café"


@pytest.mark.parametrize("media_type", ["text/plain", "application/json", "text/xml"])
@pytest.mark.parametrize("fields", [(), ("text",)])
def test_only_html_is_searched_for_a_meta_charset(web, crawl, media_type, fields):
    body = '"café <META charset=windows-1251>"'
    site = web.site({"/": Reply(body, type=media_type)})
    assert crawl(site, types=[media_type], fields=fields)["/"].text == body


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("привет".encode("koi8-r"), "text/plain; charset=koi8-r"),
        ("привет".encode("utf-16"), "text/plain"),
        ('<?xml version="1.0" encoding="koi8-r"?>привет'.encode("koi8-r"), "text/xml"),
    ],
    ids=["header", "bom", "declaration"],
)
def test_other_text_is_read_in_its_own_charset(web, crawl, body, content_type):
    site = web.site({"/": Reply(body, type=content_type)})
    assert crawl(site, types=["text/*"])["/"].text.endswith("привет")


@pytest.mark.parametrize(
    "bomb",
    ["<div>" * 200_000, "".join(f"<b x={n}>" for n in range(4000)).join(["<p>", "<p>x" * 4000])],
    ids=["time", "memory"],
)
def test_a_page_that_ruins_the_parser_costs_only_itself(web, crawl, bomb):
    hostile, other = web.site({"/": bomb}), web.site(star(30))
    # All at once, since on a busy machine thirty round trips can outlast the bomb.
    pages = crawl(hostile, other, out="out", per_host=30)
    assert (pages["/"].error, pages["/"].body) == ("parse-limit", bomb.encode())
    assert pages["/"].css("div") == []
    assert list(pages)[-1] == hostile.url() and len(pages) == 31


def test_a_pdf_is_told_by_its_content_and_an_embedded_one_is_a_link(web, crawl):
    body = pdf(["Tea for two."]).body.encode()
    types = ["application/octet-stream", "application/x-download", "text/html", "text/plain", "image/png"]  # fmt: skip
    files = {f"/{n}": Reply(body, type=kind) for n, kind in enumerate(types)}
    files["/packed"] = Reply(gzip.compress(body), 200, {"Content-Encoding": "gzip"}, "a/b")
    outside = web.site({"/a.pdf": pdf(["Not ours."])})
    embedded = "".join(f"<embed src={url}>" for url in [*files, outside.url("/a.pdf")])
    site = web.site({"/": page(body=embedded), **files})
    pages = crawl(site, out="out", assets=True, fields=["text"], private_hosts="all")
    for path in files:
        assert (pages[path].content_type, pages[path].text) == ("application/pdf", "Tea for two.")
    assert not outside.paths and pages.summary.skipped == {"scope": 1}
    again = crawl(site, out="out", assets=True, fields=["text"], private_hosts="all", replay=True)
    assert {again[path].text for path in files} == {"Tea for two."}


def test_a_fault_in_a_body_that_is_not_wanted_is_no_error(web, crawl, monkeypatch):
    monkeypatch.setattr("crawler.http.body._PEEK_SECONDS", 0.05)
    replies = {
        "/cut": Raw([head("Content-Type: application/zip", "Content-Length: 99"), b"PK"]),
        "/corrupt": Reply(b"\x1f\x8b" + b"x" * 99, 200, {"Content-Encoding": "gzip"}, "video/mp4"),
        "/silent": Raw(itertools.chain([head("Content-Type: text/event-stream")], itertools.repeat(b"", 9999)), 0.01),
    }  # fmt: skip
    pages = crawl(web.site({"/": page(*replies), **replies}))
    assert [(pages[path].error, pages[path].body) for path in replies] == [(None, b"")] * 3


def test_a_body_larger_than_a_parsers_memory_is_archived(web, crawl):
    body = random.Random(0).randbytes(10**6) * 180
    site = web.site({"/": Reply(body, type="application/pdf")})
    assert crawl(site, max_size="200MB", out="out")["/"].ok
