"""Pages that cannot be rendered, and machines that cannot render."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.web import Reply, app, lines, page, text, wait_until

NO_STORE = {"Cache-Control": "no-store"}


def browser_of(pid):
    return [each for each in psutil.Process(pid).children(True) if "chrom" in each.name()]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("setInterval(() => { while (true); }, 10)", "within 5 s"),
        ("const kept = []; while (true) kept.push(new Uint8Array(1e7).fill(1))", "MiB"),
        ("while (true) await get('/poll')", "again and again"),
        ("for (let n = 0; ; n++) await get('/poll?' + n)", "within 5 s"),
        ("while (true) await get('/shared')", "requests"),
    ],
)
def test_a_bad_page_costs_itself_and_keeps_what_it_showed(web, crawl, code, words):
    site = web.site({
        "/": app(f"show('kept <a href=/good></a>'); {code}"),
        "/good": app("show('good')"),
        "/robots.txt": text(""),
        "*": Reply(headers=NO_STORE),
        "/shared": text(""),
    })  # fmt: skip
    settings = {"out": "out", "timeout": 5 if "within" in words else 60, "delay": 0.1}
    pages = crawl(site, **settings)
    assert (pages["/"].error, pages["/"].text) == ("render-limit", "kept")
    assert words in pages["/"].detail
    assert (pages["/good"].error, pages["/good"].text) == (None, "good")
    assert crawl(site, **settings).summary.requests == 0 and site.paths.count("/") == 1


def test_a_crashed_browser_costs_one_page(web, crawl):
    def kill_the_browser(hit):
        wait_until(lambda: "/wait" in site.paths)
        for each in browser_of(os.getpid()):
            with contextlib.suppress(psutil.NoSuchProcess):  # it has ended with its parent
                each.kill()
        return Reply(headers=NO_STORE)

    def wait(hit):
        wait_until(lambda: "/kill" in site.paths)
        return Reply("waited", latency=0.5)

    site = web.site({
        "/": app("show(await get('/kill'))"),
        "/2": Reply(app("show(await get('/wait'))"), latency=0.3),
        "/kill": kill_the_browser,
        "/wait": wait,
    })  # fmt: skip
    pages = crawl(site, site.url("/2"), per_host=2)
    assert pages["/"].error == "render-crash" and site.paths.count("/kill") in (2, 3)
    assert (pages["/2"].error, pages["/2"].text) == (None, "waited")


def test_a_page_whose_renderer_is_killed_is_tried_again_now_and_by_the_next_run(web, crawl):
    def kill_the_renderer(hit):
        for each in browser_of(os.getpid()):
            if "--type=renderer" in " ".join(each.cmdline()):
                each.kill()
        return Reply(headers=NO_STORE, latency=0.3)

    code = "show(await get('/data' + location.pathname))"
    site = web.site({"*": app(code), "/short": f"<p>Served</p>{app(code)}".replace("root", "box")})
    site.routes["/data/once"] = [kill_the_renderer, text("once")]
    site.routes["/data/shell"] = site.routes["/data/short"] = kill_the_renderer
    for path in ("/once", "/shell", "/short"):  # one at a time, since all renderers are killed
        pages = crawl(site.url(path), out=path[1:])
        assert pages[path].error == ("render-crash" if path == "/shell" else None)
        assert site.paths.count(f"/data{path}") == (2 if path == "/once" else 3)
    site.routes["/data/shell"] = site.routes["/data/short"] = text("data")
    assert crawl(site.url("/shell"), out="shell")["/shell"].text == "data"
    assert crawl(site.url("/short"), out="short")["/short"].text == "Served\ndata"


def test_a_kill_leaves_no_browser_and_loses_nothing(web, run, start):
    code = "if (await get('/mode') == 'spin') { get('/spins'); setTimeout(() => { while (true); }) } show('whole')"
    site = web.site({"/": app(code), "/mode": Reply("spin", headers=NO_STORE)})
    with tempfile.TemporaryDirectory() as temporary:
        os.chmod(temporary, 0o777)
        crawler = start(
            site.url(), "--delay=0", "--out=out", env=os.environ | {"TMPDIR": temporary}
        )
        wait_until(lambda: "/spins" in site.paths)
        processes = browser_of(crawler.pid)
        assert processes and 0 not in {each.uids().real for each in processes}
        assert not [each for each in processes if "--no-sandbox" in each.cmdline()]
        crawler.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, processes)) and not os.listdir(temporary))
    site.routes["/mode"] = text("")
    run(site.url(), "--delay=0", "--out=out", "--fields=text")
    assert lines("out")[site.url()]["text"] == "whole"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_empty_page_says_what_was_refused_and_a_new_setting_renders_it(web, run):
    site = web.site({
        "/": app("show('Loading…'); show(await get('/api/data'))"),
        "/robots.txt": text("User-agent: *\nDisallow: /api"),
        "/api/data": text("content"),
    })  # fmt: skip
    command = site.url(), "--delay=0", "--out=out", "--fields=text"
    said = run(*command, status=1).stderr
    assert site.url("/api/data") in said and "--no-robots" in said and "not read" in said
    assert lines("out")[site.url()]["error"] == "render-refused"
    run(*command, "--no-robots")
    assert lines("out")[site.url()]["text"] == "content" and site.paths == ["/", "/api/data"]


def test_a_missing_bundle_is_named(web, crawl):
    site = web.site({"/": "<div id=app></div><script src=/gone.js></script>"})
    pages = crawl(site)
    assert pages["/"].error == "render-empty" and "/gone.js failed: HTTP 404" in pages["/"].detail
    assert pages.summary.outcome == "unfinished"


def test_a_page_whose_data_fails_is_tried_again_by_the_next_run(web, crawl):
    site = web.site(
        {"/": app("show('<nav>menu</nav>' + await get('/api'))"), "/api": text("", 502)}
    )
    assert crawl(site, out="out")["/"].error == "render-failed"
    site.routes["/api"] = text("content")
    assert crawl(site, out="out")["/"].text == "content"


def test_without_a_browser_it_says_what_to_install_and_a_later_run_renders(web, run):
    site = web.site({"/": app("show('content <a href=/next></a>')"), "/next": page()})
    command = site.url(), "--delay=0", "--out=out"
    no_browser = os.environ | {"PATH": "/nowhere"}
    run(*command, "--render=always", status=2, env=no_browser)
    assert not site.hits
    said = run(*command, status=1, env=no_browser).stderr
    assert "1 page may need a browser" in said and "install Chromium" in said
    assert lines("out")[site.url()]["rendered"] is False
    assert "browser" not in run(*command).stderr
    assert lines("out")[site.url()]["rendered"] is True and site.paths == ["/", "/next"]


@pytest.mark.parametrize(
    ("front", "outcome"),
    [
        (app(""), "unfinished"),
        (page(body="Thanks!<script></script>"), "finished"),
        (page("/app"), "finished"),
    ],
)
def test_a_sandbox_that_cannot_start_is_never_done_without(web, crawl, front, outcome):
    fake = Path("/tmp", f"mannerly-test-{os.getpid()}")  # where the user `nobody` can run it
    fake.write_text("#!/bin/sh\necho 'No usable sandbox!' >&2; exit 1")
    fake.chmod(0o755)
    try:
        summary = crawl(web.site({"/": front, "/app": app("")}), browser=str(fake)).summary
    finally:
        fake.unlink()
    assert (summary.outcome, summary.unrendered) == (outcome, 1)
    assert "--no-sandbox" in summary.why_unrendered
