"""`Crawler` in a program."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from aiohttp import web as server

from crawler import ConfigError, Crawler, CrawlError
from tests.web import Reply, lines, page, star, tree, wait_until


@pytest.fixture
async def shop(aiohttp_server):
    asked = []

    async def answer(request):
        asked.append(request.path)
        if request.path == "/api":
            return server.json_response({"next": ["/items/1", "items/2"]})
        links = ["/api", "/cart"] if request.path == "/" else []
        body = f"<nav>Menu</nav><main><h1>At {request.path}</h1><p>Some <b>tea</b></main>"
        return server.Response(text=page(*links, body=body), content_type="text/html")

    app = server.Application()
    app.router.add_get("/{path:.*}", answer)
    shop = await aiohttp_server(app)
    shop.asked, shop.home = asked, str(shop.make_url("/"))
    return shop


async def test_pages_come_with_their_content(shop):
    async with Crawler([shop.home], delay=0, max_pages=1) as crawler:
        (home,) = [each async for each in crawler]
    assert (home.url, home.status, home.depth, home.content_type) == (
        shop.home,
        200,
        0,
        "text/html",
    )
    assert home.text == "At /\nSome tea"
    assert home.markdown == "# At /\n\nSome **tea**"
    assert [node.text() for node in home.css("nav")] == ["Menu"]
    assert home.size == len(home.body) and crawler.summary.pages == 1
    assert os.listdir() == []


async def test_follow_and_parsers(shop):
    await Crawler(
        shop.home,
        delay=0,
        follow=lambda url: not url.endswith("/cart"),
        parsers={"application/json": lambda found: found.json()["next"]},
    ).arun()
    assert shop.asked == ["/robots.txt", "/", "/api", "/items/1", "/items/2"]


async def test_add_works_before_the_start_and_on_the_last_page(shop, web):
    other, seen = web.site(star(2)), []
    async with Crawler(delay=0) as crawler:
        crawler.add(shop.home + "cart")
        async for each in crawler:
            seen.append(each.url)
            await asyncio.sleep(0.3)
            crawler.add(other.url())
    assert seen == [shop.home + "cart", other.url(), other.url("/1")]
    with pytest.raises(CrawlError, match="ended"):
        crawler.add(other.url())


def test_an_added_seed_is_still_one_on_resume(web):
    site, added = web.site(star(1)), web.site(star(4))
    crawler = Crawler(site.url(), delay=0, out="out", max_pages=2)
    crawler.add(added.url())
    crawler.run()
    assert Crawler([site.url(), site.url("/x")], delay=0, out="out").run().pages == 6


@pytest.mark.parametrize("where", ["loop", "follow", "parser"])
async def test_an_exception_in_the_users_code_reaches_the_user(shop, where):
    def fail(_):
        raise ZeroDivisionError

    hooks = {"follow": {"follow": fail}, "parser": {"parsers": {"text/html": fail}}}
    before = asyncio.all_tasks()
    with pytest.raises(ZeroDivisionError):
        async with Crawler(shop.home, delay=0, out="out", **hooks.get(where, {})) as crawler:
            async for each in crawler:
                fail(each)
    assert not [t for t in asyncio.all_tasks() - before if "crawler" in repr(t.get_coro())]
    assert (await Crawler(shop.home, delay=0, out="out").arun()).pages == len(lines("out")) == 3


async def test_a_slow_consumer_slows_the_crawl(web):
    site = web.site(star(400))
    async with Crawler(site.url(), delay=0) as crawler:
        async for _ in crawler:
            await asyncio.sleep(1.5)
            break
    assert len(site.paths) < 300


async def test_cancelling_a_run_saves_it(web):
    site = web.site(tree(500))
    task = asyncio.create_task(Crawler(site.url(), delay=0.005, out="out").arun())
    while len(site.paths) < 20:
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert 5 < len(lines("out")) < 500


async def test_run_works_where_a_loop_is_running(web):
    assert Crawler(web.site(star(2)).url(), delay=0).run().pages == 2


def test_from_toml(web):
    site = web.site(star(3) | {"/1": Reply(page(body="<h1>One</h1>"))})
    Path("site.toml").write_text(
        f'delay = 0\n[profiles.mine]\nseeds = ["{site.url()}"]\nextract = {{ heading = "h1" }}\n'
    )
    summary = Crawler.from_toml("site.toml", profile="mine", out="out", max_pages=2).run()
    assert (summary.pages, summary.out) == (2, Path("out"))
    assert lines("out")[site.url("/1")]["data"] == {"heading": "One"}


def test_a_config_file_is_never_read_unasked():
    Path("config.toml").write_text("delay = 9")
    assert Crawler().settings.delay == 1


def test_wrong_arguments_fail_at_once():
    for wrong in (
        {"per_hots": 1},
        {"delay": -1},
        {"follow": "x"},
        {"follow": asyncio.sleep},
        {"extract": {"a": "h1["}},
    ):
        with pytest.raises(ConfigError):
            Crawler("http://127.0.0.1/", **wrong)


@pytest.mark.parametrize(
    "program",
    [
        "for page in Crawler(url, delay=0, out='out'): break",
        "pages = iter(Crawler(url, delay=0, out='out')); next(pages)",
        "Crawler(url, delay=0, max_pages=3).run()",
        """async def main():
               async for page in Crawler(url, delay=0, out='out'): break
           \nasyncio.run(main())""",
        """async def main():
               async with Crawler(url, delay=0) as crawler:
                   async for page in crawler: break
           \nasyncio.run(main())""",
    ],
)
def test_a_script_needs_no_main_guard_and_ends_quietly(web, program):
    start = "import asyncio, sys\nfrom crawler import Crawler\nurl = sys.argv[1]\nprint('once')\n"
    Path("script.py").write_text(start + program)
    command = [sys.executable, "script.py", web.site(tree(5000)).url()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")


def test_importing_has_no_side_effect():
    program = (
        "import logging, signal, threading\nbefore = signal.getsignal(signal.SIGINT)\n"
        "from crawler import *\n"
        "assert threading.active_count() == 1 and not logging.root.handlers\n"
        "assert signal.getsignal(signal.SIGINT) is before"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert os.listdir() == []


def test_an_outside_link_that_is_added_as_a_seed_is_read(web):
    other = web.site(star(3) | {"/robots.txt": Reply(status=404, latency=0.5)})
    site = web.site({"/": page(other.url())})
    crawler = Crawler(site.url(), delay=0, check_external=True, private_hosts="all")
    for _ in crawler:
        crawler.add(other.url())
    assert crawler.summary.pages == 4


def test_max_time_counts_from_the_run(web):
    crawler = Crawler(web.site(star(1)).url(), delay=0, max_time=30)
    with pytest.MonkeyPatch.context() as patch:
        real = time.monotonic
        patch.setattr(time, "monotonic", lambda: real() + 60)
        assert crawler.run().pages == 1


def test_max_time_holds_with_a_slow_loop(web):
    crawler, taken = Crawler(web.site(star(200)).url(), delay=0, max_time=2, out="out"), []
    for each in crawler:
        taken.append(each.url)
        time.sleep(0.5)
    assert crawler.summary.outcome == "limit" and len(taken) <= 4
    rest = [each.url for each in Crawler(crawler.settings.seeds, delay=0, out="out")]
    assert sorted(taken + rest) == sorted(lines("out")) and len(lines("out")) == 200


async def raise_cancellation(_):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("fail", "error"), [(lambda _: 1 / 0, ZeroDivisionError), (raise_cancellation, CrawlError)]
)
def test_a_parser_that_raises_costs_its_page_and_then_names_it(web, fail, error):
    site = web.site(star(5) | {"/2": Reply(page("/behind"), headers={"ETag": '"1"'})})
    parsers = {"text/html": lambda found: fail(found) if found.url.endswith("/2") else None}
    crawler = Crawler(site.url(), delay=0, out="out", parsers=parsers)
    with pytest.raises(error, match=site.url("/2")):
        crawler.run()
    assert (crawler.summary.pages, crawler.summary.errors) == (6, {"handler": 1})
    assert lines("out")[site.url("/2")]["error"] == "handler"

    site.hits.clear()
    assert (
        Crawler(site.url(), delay=0, out="out", parsers={"html": lambda _: None}).run().errors == {}
    )
    assert not site.hits  # it came from the archive


def test_ten_failures_of_a_parser_in_a_row_raise_at_once(web):
    site, calls = web.site(star(500)), []
    with pytest.raises(ZeroDivisionError):
        parsers = {"html": lambda found: calls.append(found) or 1 / 0}
        Crawler(site.url(), delay=0.02, parsers=parsers).run()
    assert len(calls) >= 10 and len(site.paths) < 400


async def test_after_a_break_a_new_crawler_goes_on(web):
    site = web.site(star(3) | {"/1": [Reply(latency=60), page()]})
    async for _ in Crawler(site.url(), delay=0, out="out"):
        while "/1" not in site.paths:
            await asyncio.sleep(0.01)
        break
    assert (await Crawler(site.url(), delay=0, out="out").arun()).pages == 3


async def test_after_a_second_cancel_a_new_crawler_goes_on(web):
    site = web.site(star(3) | {"/1": [Reply(latency=60), page()]})
    task = asyncio.create_task(Crawler(site.url(), delay=0, out="out").arun())
    while "/1" not in site.paths:
        await asyncio.sleep(0.01)
    while task.cancel():
        await asyncio.sleep(0)
    assert (await Crawler(site.url(), delay=0, out="out").arun()).pages == 3


def test_a_process_forked_inside_the_loop_does_not_keep_the_folder(web):
    site = web.site(star(2))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        for each in Crawler(site.url(), delay=0, out="out"):
            assert pool.submit(len, each.url).result()
        assert Crawler(site.url(), delay=0, out="out").run().pages == 2


def test_a_queued_url_that_is_added_gets_a_line_even_if_robots_txt_forbids_it(web):
    rules = Reply("User-agent: *\nDisallow: /9", type="text/plain")
    site, is_added = web.site(star(10) | {"/robots.txt": rules}), threading.Event()
    crawler = Crawler(site.url(), delay=0, out="out")
    site.routes["/1"] = lambda hit: is_added.wait(60) and Reply(page(), latency=0.1)
    for each in crawler:
        if each.url == site.url():
            wait_until(lambda: "/1" in site.paths)
            crawler.add(site.url("/9"))
            is_added.set()
    assert lines("out")[site.url("/9")]["error"] == "disallowed"
