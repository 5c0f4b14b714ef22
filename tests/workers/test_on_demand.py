"""`Page.text` and `Page.markdown` are computed in a worker, under its limits."""

import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from crawler import Page, StoredCrawl
from tests.web import Reply, page, wait_until

# Each is quick to parse, so the crawl finds nothing wrong with it.
HUGE_MARKDOWN = f"<base href=/{'x' * 7000}/>" + "<img src=a>" * 150_000
SLOW_MARKDOWN = "<b>*</b>*" * 60_000

PROGRAM = """
import os, psutil
from crawler import Page

def markdown(body):
    return Page("http://127.0.0.1/", content_type="text/html", body=body.encode()).markdown

def workers():
    return [child.pid for child in psutil.Process().children()]
"""


def html_page(body):
    return Page("http://127.0.0.1/a", content_type="text/html", body=body.encode())


def output_of(code):
    command = [sys.executable, "-W", "error", "-c", PROGRAM + code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_a_page_past_the_limits_is_empty_and_the_next_is_not(web, crawl, caplog):
    site = web.site({"/": page("/bad", "/gone", body="<h1>Tea</h1>"), "/bad": HUGE_MARKDOWN})
    pages = crawl(site, out="out")
    assert pages["/bad"].ok and len(pages["/bad"].markdown) == 0
    (record,) = caplog.records
    assert record.levelname == "WARNING" and site.url("/bad") in record.getMessage()
    assert pages["/gone"].text == "not found"
    with StoredCrawl("out") as stored:
        assert next(stored.pages()).markdown.startswith("# Tea\n")


def test_processor_time_is_limited():
    shorter = "from crawler import limits; limits.PARSE_SECONDS = 0.2; "
    code = f"""
import logging, sys
from crawler.workers import launch
launch._PROGRAM = launch._PROGRAM.replace("main()", {shorter!r} + "main()")
logging.basicConfig(stream=sys.stdout, format="%(message)s")
print(len(markdown("<b>*</b>*" * 60_000)))
"""
    warning, length = output_of(code)
    assert "takes too long" in warning and length == "0"


async def test_each_thread_gets_its_own_page_with_or_without_a_loop():
    def text_of(number):
        return html_page(f"<p>{number}").text

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(text_of, range(200))) == [str(n) for n in range(200)]
    assert text_of(1) == await asyncio.to_thread(text_of, 1) == "1"


def test_one_worker_starts_on_first_use_and_ends_with_the_program():
    before, after = output_of("""
print(len(workers()))
assert [markdown(f"<b>{n}</b>") for n in range(20)] == [f"**{n}**" for n in range(20)]
print(*workers())
""")
    assert before == "0" and len(after.split()) == 1
    wait_until(lambda: not psutil.pid_exists(int(after)), seconds=20)


def test_a_fork_gets_its_own_worker_and_leaves_its_parents_alone():
    assert output_of("""
markdown("<p>first")
before = workers()
if os.fork() == 0:
    print(markdown("<p>child"), len(workers()))
    raise SystemExit
os.wait()
print(markdown("<p>parent"), workers() == before)
""") == ["child 1", "parent True"]


def test_a_worker_that_was_killed_costs_no_page():
    assert output_of("""
markdown("<p>first")
psutil.Process(workers()[0]).kill()
print(markdown("<p>second"))
""") == ["second"]


def test_after_an_interruption_no_page_gets_the_result_of_another():
    def interrupt(*_):
        raise KeyboardInterrupt

    assert html_page("<p>first").markdown == "first"
    slow = html_page(SLOW_MARKDOWN)
    usual = signal.signal(signal.SIGUSR1, interrupt)
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            _ = slow.markdown
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, usual)
    assert html_page("<p>next").markdown == "next"


def test_css_is_guarded_where_the_crawl_read_the_page_as_a_feed(web, crawl, caplog):
    bomb = "<p>" + "".join(f"<b x={n}>" for n in range(2000)) + "<p>x" * 2000
    site = web.site({"/": Reply(f"<rss>{bomb}"), "/feed": Reply("<rss><item>Tea</item></rss>")})
    pages = crawl(site.url(), site.url("/feed"))
    assert len(pages["/"].css("rss")) == 0 and site.url() in caplog.text
    assert [item.text() for item in pages["/feed"].css("item")] == ["Tea"]
