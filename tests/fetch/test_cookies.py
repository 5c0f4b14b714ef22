"""Cookies go back as a browser sends them."""

from pathlib import Path

import pytest

from crawler import limits
from crawler.http.cookies import CookieJar
from tests.web import Reply, page, star

EPOCH = "Thu, 01 Jan 1970 00:00:00 GMT"


def setting(*cookies, then):
    return Reply(page(then), headers={"Set-Cookie": "\r\nSet-Cookie: ".join(cookies)})


@pytest.mark.parametrize(
    "cookie",
    ['q="a b"', r'q="a\054b"', "q=a,b", 'q={"a":1}', "q=a b", "s=a/b=", "q=", "version=2", "path=/x", "secure=1", "$x=1", "cart[id]=1", "a b=1", "bare", "q=thÃ©"],
)  # fmt: skip
def test_a_cookie_goes_back_as_it_came(web, crawl, cookie):
    site = web.site({"/": setting(cookie, then="/1")})
    crawl(site)
    assert site.hits[-1].headers["cookie"] == cookie


@pytest.mark.parametrize(
    "ending",
    [f"Expires={EPOCH}", "expires=Thu, 01-Jan-70 00:00:01 GMT", "Expires=Mon, 01 Jan 1900 00:00:00 GMT", "Max-Age=0", "max-age=-1"],
)  # fmt: skip
def test_a_cookie_that_has_expired_is_removed(web, crawl, ending):
    site = web.site(
        {"/": setting("a=1", "b=2", then="/1"), "/1": setting(f"a=; {ending}", then="/2")}
    )
    crawl(site)
    assert [hit.headers["cookie"] for hit in site.hits[-2:]] == ["a=1; b=2", "b=2"]


@pytest.mark.parametrize("name", ["Cookie", "cookie"])
def test_the_users_cookie_header_is_sent_as_given(web, crawl, name):
    site = web.site({"/": setting("sp=theirs", "new=1", then="/1")})
    crawl(site, hosts={site.host: {"headers": {name: "z=1;sp=a b"}}})
    assert [hit.headers["cookie"] for hit in site.hits[-2:]] == ["z=1;sp=a b", "z=1;sp=a b; new=1"]


def test_a_cookie_for_a_public_suffix_goes_to_no_other_site(web, crawl):
    cookies = {"Set-Cookie": "wide=1; Domain=.co.uk\r\nSet-Cookie: own=1; Domain=a.co.uk"}
    other = web.site({}, name="b.co.uk")
    site = web.site({"/": Reply(page("/1", other.url()), headers=cookies)}, name="a.co.uk")
    crawl(site, scope="any", private_hosts="all")
    assert site.hits[-1].headers["cookie"] == "own=1"
    assert [hit.headers.get("cookie") for hit in other.hits] == [None, None]


def test_cookies_are_bounded(web, crawl):
    flood = "\r\nSet-Cookie: ".join(f"c{n}={'x' * 3000}" for n in range(70))
    site = web.site(star(2) | {"/": Reply(page("/1"), headers={"Set-Cookie": flood})})
    crawl(site)
    assert 0 < len(site.hits[-1].headers["cookie"]) <= 8190


@pytest.mark.parametrize(
    ("cookies", "url", "sent"),
    [
        (["a=1"], "http://www.a.org:81/x/z", "a=1"),
        (["a=1"], "https://www.a.org/xy", ""),
        (["a=1"], "https://a.org/x", ""),
        (["a=1"], "https://sub.www.a.org/x", ""),
        (["a=1; Domain=.A.org"], "https://b.a.org/x", "a=1"),
        (["a=1; Domain=b.org"], "https://b.org/x", ""),
        (["a=1; Domain=b.a.org"], "https://b.a.org/x", ""),
        (["a=1; Path=/", "a=2; Path=/x/", "b=3; Path=x"], "https://www.a.org/x/y", "a=2; b=3; a=1"),
        (["a=1", "b=2", " a = 3 "], "https://www.a.org/x", "a=3; b=2"),
        (["a=1; Secure"], "http://www.a.org/x", ""),
        (["a=1; Unknown; b=2; Secure; HttpOnly"], "https://www.a.org/x", "a=1"),
        (["a=1; Max-Age=5", "b=2; Max-Age=50", "c=3; Max-Age=x; Expires=x"], "https://www.a.org/x", "b=2; c=3"),
        ([f"a=1; Max-Age={'9' * 999}; Expires={EPOCH}"], "https://www.a.org/x", "a=1"),
        (["__Secure-a=1", "__Host-b=2; Secure", "__Host-c=3; Secure; Path=/"], "https://www.a.org/x", "__Host-c=3"),
        (["", "=", "a=\x01", "b=\udce9", "c=" + "x" * 4096], "https://www.a.org/x", ""),
    ],
)  # fmt: skip
def test_where_a_cookie_goes(cookies, url, sent):
    jar = CookieJar()
    for cookie in cookies:
        jar.receive("https://www.a.org/x/y", cookie, now=1000)
    assert jar.header_for(url, now=1010) == sent


def test_http_cannot_set_or_replace_a_secure_cookie():
    jar = CookieJar()
    jar.receive("https://a.org/", "a=1; Secure", now=0)
    for cookie in ("a=2", "a=3; Domain=a.org", "b=4; Secure"):
        jar.receive("http://a.org/", cookie, now=0)
    assert jar.header_for("https://a.org/", now=0) == "a=1"


def test_a_full_jar_drops_the_oldest_and_one_site_cannot_empty_it():
    jar = CookieJar()
    jar.receive("http://busy.org/", "a=1", now=0)
    for n in range(limits.COOKIES + 1):
        jar.receive(f"http://{n}.flood.org/", "a=1", now=0)
    kept = [n for n in range(limits.COOKIES + 1) if jar.header_for(f"http://{n}.flood.org/", now=0)]
    assert (len(kept), kept[-1]) == (limits.COOKIES_PER_DOMAIN, limits.COOKIES)
    for n in range(limits.COOKIES):
        assert jar.header_for("http://busy.org/", now=0) == "a=1"
        jar.receive(f"http://site{n}.org/", "a=1", now=0)
    assert [jar.header_for(f"http://site{n}.org/", now=0) for n in (0, 1)] == ["", "a=1"]


@pytest.mark.parametrize(
    ("host", "is_sent"),
    [
        ("localhost:8000", True), ("app.localhost", True), ("127.0.0.1", True), ("[::1]", True),
        ("localhost.a.org", False), ("127.0.0.1.a.org", False), ("mylocalhost", False), ("10.0.0.1", False),
    ],
)  # fmt: skip
def test_this_machine_is_secure_without_https(host, is_sent):
    jar, url = CookieJar(), f"http://{host}/"
    for cookie in ("__Host-a=1; Secure; Path=/", "b=1; Secure", "b=2"):
        jar.receive(url, cookie, now=0)
    assert jar.header_for(url, now=0) == ("__Host-a=1; b=2" if is_sent else "b=2")
    assert len(jar.seen_by_scripts(url, now=0)) == 1 + is_sent


def test_malformed_lines_of_a_file_are_named_and_skipped(web, crawl, caplog):
    site = web.site({"/": setting("new=3; Secure", then="/1")}, name="localhost")
    start = "localhost\tFALSE\t/\tTRUE"
    lines = [
        "# a form feed ends no line: \f",
        f"{start}\t0\ta\t1",
        "s3cret",
        f"{start}\t-\tx\ts3cret",
        f"#HttpOnly_{start}\t0\tx\ts3cret\x7f",
        f"{start}\t{'9' * 5000}\tb\t2",
    ]
    Path("cookies.txt").write_text("\n".join(lines))
    crawl(site, cookies="cookies.txt")
    assert site.hits[-1].headers["cookie"] == "a=1; b=2; new=3"
    assert "cookies.txt, line 3, line 4, line 5: " in caplog.text and "s3cret" not in caplog.text
