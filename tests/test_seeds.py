import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler import ConfigError, Crawler
from crawler.settings.seeds import SeedFile, Seeds

A, B = "https://a.test/x", "http://b.test/"


def read(content, name="seed.txt"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [seed.url for seed in Seeds([name])]


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeff{A}\r\n\r\n{B}",
        f"{A}\r\n{B}\r\n".encode("utf-16"),
        f"{A}\r{B}\r",
        f"# mine\n  {A}  # the first, and best\n\t{B}#top\xa0\n",
        f'"{A}"\n“{B}”\n',
        "a.test/x\nHTTP://B.test\n",
        f'My sites,,\n\nName,URL,Notes\n"Shop, the",{A},\nBlog,{B},"two\nlines"\n,,\n',
        f"Name;Link\nCafé;{A}\nb.test;{B}\n".encode("cp1252"),
        f"{A}\tShop\n{B}\tBlog\n",
        f"{A},The shop\n{B},The blog\n",
        f"{A},\n{B},\n",
        f"referrer,url\n{B}r,{A}\n{B}s,{B}\n",
        f"#,site,owner\n1,{A},ann@a.test\n2,{B},bob@b.test\n",
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it(content, caplog):
    assert read(content) == [A, B]
    assert not caplog.records


def test_a_comma_in_a_url_is_no_column():
    urls = ["https://a.test/at/1,2", "https://a.test/at/3,4;x"]
    assert read("\n".join(urls)) == urls
    assert read(f"{A},Shop\n", "seeds.csv") == [A]


def test_a_line_that_is_no_url_is_reported_without_its_password(caplog):
    assert read(f"{A}\nnot a url\nftp://ann:pw@c.test/\n{A} {A}\n{B}\n") == [A, B]
    assert [message[:16] for message in caplog.messages] == [
        f"seed.txt, line {n}" for n in (2, 3, 4)
    ]
    assert "pw" not in caplog.text


@pytest.mark.parametrize("password", ["/S3CRET", "12/S3CRET", "S3CRET//x", "S3CRET #1", "S3CRET?"])
def test_a_password_that_breaks_its_url_is_neither_crawled_nor_shown(password, caplog):
    fine = "http://localhost:81/@ann"
    assert read(f"{fine}\nhttps://bob:{password}@a.test/\n") == [fine]
    assert "line 2" in caplog.text and "S3CRET" not in caplog.text


def test_words_after_a_url_are_not_guessed_at(caplog):
    assert read(f"{A}\n{B}\n{B} Home page\n{A}\t{B}\n") == [A, B]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "holds no URL"),
        ("# nothing\nnonsense\n", "holds no URL"),
        (f"from,to\n{A},{B}\n", "columns 1 and 2"),
        (b"PK\x03\x04", "save it as CSV"),
        ("x" * 2_000_000, "line 1"),
        (f"{A}|" * 1000, "columns 1 and .* and 10 hold"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_used_says_why(content, words):
    with pytest.raises(ConfigError, match=words):
        read(content)


def test_an_argument_is_a_file_a_url_or_a_host():
    found = [seed.url for seed in Seeds([B, "example.org", "localhost:8000/a"])]
    assert found == [B, "https://example.org/", "https://localhost:8000/a"]
    for missing in ("seed.txt", "lists/seed", "seeds.md", "."):
        with pytest.raises(ConfigError, match="seed file"):
            Seeds([missing])


def test_names():
    assert Seeds(["https://ann:pw@example.org/docs/?a"]).name("docs") == "example.org-docs-docs"
    read(A, "...txt")
    assert Seeds(["...txt"]).name(None) == "crawl"


PIECES = st.sampled_from(
    [A.encode(), b",", b";", b'"', b"\n", b"\t", b"#", b"@", b"\xff\xfe", b"url"]
)


@given(st.lists(PIECES | st.binary(max_size=8)))
def test_any_bytes_give_seeds_or_a_clear_error(pieces):
    with contextlib.suppress(ConfigError):
        seeds = list(SeedFile("seed.txt", b"".join(pieces)))
        assert all(seed.url.startswith("http") and seed.url.isascii() for seed in seeds)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_long_file_is_crawled_while_it_is_read_and_a_stop_loses_none_of_it(
    web, request, monkeypatch, is_shared
):
    monkeypatch.setattr("crawler.frontier.seeding.CHUNK", 10)
    site = web.site({"*": "page"})
    Path("seeds.txt").write_text("".join(f"{site.url(f'/{n}')}\n" for n in range(5000)))
    settings = {"out": "out", "delay": 0, "max_pages": 3}
    if is_shared:
        settings |= request.getfixturevalue("shared")
    crawler, read = Crawler("seeds.txt", **settings), []
    site.routes["/robots.txt"] = lambda hit: (
        read.append(crawler.progress().seeds_read) or crawler.stop() or ""
    )
    assert crawler.run().outcome == "interrupted" and 0 < read[0] < 5000
    site.routes["/robots.txt"] = ""
    monkeypatch.setattr("crawler.frontier.seeding.CHUNK", 1000)
    summary = Crawler("seeds.txt", **settings).run()
    assert (summary.pages, summary.waiting) == (3, 4997)
