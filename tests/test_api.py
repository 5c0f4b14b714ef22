"""`Crawler` in a program."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web as server

from crawler import ConfigError, Crawler, CrawlError
from tests.web import Reply, lines, page, star, tree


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
        "import logging, signal, threading\nfrom crawler import *\n"
        "assert threading.active_count() == 1 and not logging.root.handlers\n"
        "assert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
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
