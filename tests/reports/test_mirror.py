"""A mirror works with its site gone."""

import asyncio
import contextlib
import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from crawler import Crawler, StoredCrawl
from crawler.render.chromium import process
from crawler.render.chromium.devtools import CallError, DevTools
from tests.conftest import needs
from tests.web import Reply, page, script

MANUAL = Path("/usr/share/doc/python3.11/html")
IMAGE = Reply(b"\x89PNG", type="image/png")


def mirrored(site, **options):
    with StoredCrawl("out") as stored:
        stored.export("mirror", "mirror", **options)
    return Path(f"mirror/{site.host}_{site.port}")


def test_every_kind_of_reference_is_local(web, crawl):
    body = (
        """words""" * 50
        + """<form action="../search"></form>
        <svg><use href="/a.svg#x"/><use xlink:href="/b.svg#x"/><use href="#own"/></svg>
        <link rel=preload as=image imagesrcset="/1.png 1x, /2.png 2x"><link rel=stylesheet href=/s.css>
        <p style='background: image-set("/3.png" 1x type("image/png"), url(/4.png) 2x)'>"""
    )
    site = web.site({
        "/": page("/docs/a", "/docs/b", "/search"),
        "/docs/a": page(body=body), "/docs/b": page(body=body), "/search": page(),
        "/s.css": Reply("a {background: -webkit-image-set('5.png' 1x)}", type="text/css"),
        "/a.svg": Reply("<svg/>", type="image/svg+xml"), "/b.svg": Reply("<svg/>", type="image/svg+xml"),
        **{f"/{n}.png": IMAGE for n in range(1, 6)},
    })  # fmt: skip
    assert crawl(site, out="out", assets=True).summary.statuses == {200: 12}
    folder = mirrored(site)
    for name in ("a", "b"):
        copy = (folder / f"docs/{name}.html").read_text()
        assert site.origin not in copy and 'href="#own"' in copy
        expected = {"search.html", "a.svg", "b.svg", "s.css", *(f"{n}.png" for n in range(1, 5))}
        assert set(re.findall(r"\.\./([\w.]+)", copy)) == expected
    assert (folder / "5.png").exists()


def test_lazy_images_are_fetched_mirrored_and_tested(web, crawl):
    body = """<img src="data:," srcset="data:," data-src=/1.png><p data-bg=/2.png>
        <img src=/3.png data-zoom-src=/4.png><img alt=Lost data-lazy-src=/lost.png>
        <iframe data-src=/frame></iframe><object><param name=src value=/frame></object>"""
    site = web.site({"/": page(body=body), "/frame": page(), **{f"/{n}.png": IMAGE for n in range(1, 5)}})  # fmt: skip
    crawl(site, out="out", assets=True)
    folder = mirrored(site)
    copy = (folder / "index.html").read_text()
    assert re.findall(r' (?:src|value)="([\w.]+)"', copy) == ["1.png", "3.png", *["frame.html"] * 2]
    assert "url(&quot;2.png&quot;)" in copy and 'zoom-src="4.png"' in copy and "data:" not in copy
    assert len(list(folder.glob("*.png"))) == 4
    with StoredCrawl("out") as stored:
        assert "/lost.png" in str(stored.links()) and "Lost" in str(stored.links())


def test_shadow_roots_lead_to_the_mirrors_files(web, crawl):
    inner = "<template shadowrootmode=closed><a href=/docs/b>b</a><img src=/1.png></template>"
    outer = f"<style>p {{background: url(/2.png)}}</style><a href=/docs/a>a</a><p>{inner}</p>"
    site = web.site({
        "/": page(body=f"<div><template shadowrootmode=open>{outer}</template></div>"),
        "/docs/a": page(), "/docs/b": page(), "/1.png": IMAGE, "/2.png": IMAGE,
    })  # fmt: skip
    crawl(site, out="out", assets=True)
    copy = (mirrored(site) / "index.html").read_text()
    links = re.findall(r'(?:href=|src=|url\()"(.*?)"', copy)
    assert links == ["2.png", "docs/a.html", "docs/b.html", "1.png"]
    assert copy.count("shadowrootmode") == 2


def test_a_part_of_a_site_keeps_its_assets(web, crawl):
    site = web.site({
        "/": page("/tutorial/", body="<img src=/other.png>"),
        "/tutorial/": page(head="<link rel=stylesheet href=/s.css>"),
        "/s.css": Reply("a {background: url(a.png)}", type="text/css"),
        "/a.png": IMAGE, "/other.png": IMAGE,
    })  # fmt: skip
    crawl(site, out="out", assets=True)
    folder = mirrored(site, match="/tutorial/")
    assert {path.name for path in folder.iterdir()} == {"tutorial", "s.css", "a.png"}


def test_it_says_how_to_get_the_files_that_it_lacks(web, crawl, caplog):
    site = web.site({"/": page("/a.zip"), "/a.zip": Reply(b"PK", type="application/zip")})
    crawl(site, out="out", assets=True)
    assert not (mirrored(site) / "a.zip").exists() and "--types '*'" in caplog.text
    crawl(site, out="out", assets=True, types=["*"])
    assert (mirrored(site) / "a.zip").read_bytes() == b"PK"


def test_a_script_in_its_pages_charset_stays_right(web, crawl):
    front = Reply(
        page(body="words " * 50 + "<script src=/a.js></script>"), type="text/html; charset=koi8-r"
    )
    site = web.site({"/": front, "/a.js": script("alert('мир')".encode("koi8-r"))})
    crawl(site, out="out", assets=True)
    assert (mirrored(site) / "a.js").read_text("utf-8-sig") == "alert('мир')"


def test_a_short_page_that_needed_no_browser_keeps_its_scripts(web, crawl, browser):
    site = web.site({"/": page(body="<h1>Search</h1><script>search = 1</script>")})
    assert crawl(site, out="out")["/"].rendered
    assert "<script>search" in (mirrored(site) / "index.html").read_text()


@contextlib.contextmanager
def serving(folder):
    """HandlerOutput its URL, and the paths that it could not find."""
    missing = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code="-", size="-"):
            if code == 404:
                missing.append(self.path)

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as server:
        server.handle_error = lambda *_: None  # a browser hangs up when it leaves a page
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", missing
        finally:
            server.shutdown()


async def test_a_manual_can_be_browsed_and_searched_with_its_server_stopped(browser, monkeypatch):
    needs("python3.11-doc", MANUAL.exists())
    with serving(MANUAL) as (origin, _):
        pages = ["/tutorial/(index|errors)", "/search.html"]
        await Crawler(
            f"{origin}/tutorial/index.html",
            out="out",
            delay=0,
            assets=True,
            include=pages,
            exclude=[f"^(?!{origin}/)"],
        ).arun()
    with StoredCrawl("out") as stored:
        stored.export("mirror", "mirror")

    monkeypatch.setattr(
        process, "NO_NETWORK", ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    )
    with serving("mirror") as (mirror, missing), contextlib.ExitStack() as stack:
        chromium = process.Process(browser, "reader", sandbox=False)
        stack.callback(chromium.kill)
        tools = DevTools(*await asyncio.open_unix_connection(sock=chromium.socket), lambda *_: None)
        stack.callback(tools.receiver.cancel)
        target = await tools.call("Target.createTarget", url=mirror)
        session = (await tools.call("Target.attachToTarget", flatten=True, **target))["sessionId"]

        async def once(expression):
            """Its value, as soon as it has one on a page that has loaded."""
            async with asyncio.timeout(90):
                while True:
                    with contextlib.suppress(CallError):
                        asked = f"document.readyState == 'complete' && ({expression})"
                        found = await tools.call("Runtime.evaluate", session, expression=asked)
                        if "exceptionDetails" not in found and found["result"].get("value"):
                            return found["result"]["value"]
                    await asyncio.sleep(0.05)

        await once("document.title == 'Mirror' && !document.querySelector('a').click()")
        assert (
            await once(
                "document.title.includes('Tutorial') && getComputedStyle(document.body).fontFamily"
            )
            != '"Times New Roman"'
        )
        await once(
            "(document.querySelector('[name=q]').value = 'exception chaining') && !document.querySelector('[name=q]').form.submit()"
        )
        await once("!document.querySelector('.search a[href*=\"tutorial/errors\"]').click()")
        assert (await once("document.title.includes('Errors') && location.href")).startswith(mirror)
    # Only a script names the glossary, and a mirror has what the pages themselves name.
    assert {path.rpartition("/")[2] for path in missing if "/_static/" in path} <= {"glossary.json"}
