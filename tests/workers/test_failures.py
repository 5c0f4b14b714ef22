"""Bugs, memory and death in a worker."""

import contextlib
import logging
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from crawler import StoredCrawl
from crawler.workers import spares
from tests.conftest import ROOT
from tests.web import archived, lines, page, wait_until

BAD_PARSE = """
import logging, time
from crawler.parse import document
usual = document.parse

def bad_parse(source):
    parsed = usual(source)
    if source.url.endswith("/bad"):
{}
    return parsed

document.parse = bad_parse
"""


@pytest.fixture
def in_new_processes(monkeypatch, tmp_path):
    """Has each Python that starts from now on run some code first."""

    def install(code):
        Path("custom").mkdir()
        Path("custom/sitecustomize.py").write_text(code)
        monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'custom'}{os.pathsep}{ROOT}")
        spares.stop_all()

    return install


@pytest.fixture
def site(web):
    return web.site({"/": page("/bad", "/good"), "/bad": page(title="bad"), "/good": page()})


def on_the_bad_page(code):
    return BAD_PARSE.format(textwrap.indent(code, " " * 8))


@pytest.mark.parametrize(
    ("bug", "name"),
    [
        ("raise KeyError('oops')", "KeyError"),
        ("raise BaseException('a panic \\ud800' * 99_999)", "BaseException"),
        ("parsed.title = object()", "TypeError"),
        ("parsed.links = [None]", "ValidationError"),
    ],
    ids=["exception", "panic", "cannot be sent", "cannot be received"],
)
def test_a_bug_is_logged_and_costs_only_its_page(site, crawl, in_new_processes, caplog, bug, name):
    in_new_processes(on_the_bad_page(bug))
    pages = crawl(site, out="out")
    assert pages["/bad"].error == "internal-error" and pages["/bad"].detail.startswith(name)
    assert pages["/good"].ok and site.url("/bad") in archived("out")
    (record,) = caplog.records
    assert (record.name, record.levelno) == ("crawler", logging.ERROR)
    assert site.url("/bad") in record.getMessage()
    assert "Traceback" in caplog.text and name in caplog.text and len(caplog.text) < 50_000


def test_a_workers_log_reaches_the_parent_at_the_parents_level(
    site, crawl, in_new_processes, caplog
):
    code = "log = logging.getLogger('crawler.parse.html')\nlog.debug('no')\nlog.warning('%d%%', 5)"
    in_new_processes(on_the_bad_page(code))
    assert crawl(site)["/bad"].title == "bad"
    assert caplog.messages == ["5%"]


def test_the_command_prints_the_traceback_as_plain_text(site, start, in_new_processes):
    in_new_processes(on_the_bad_page("raise ValueError(chr(27) + '[2J')"))
    process = start(site.url("/bad"), "--no-robots", "--quiet", "--out", "out")
    said = process.stderr.read()
    assert ", in bad_parse\n" in said and "\nValueError: \\x1b[2J\n" in said and "\x1b" not in said
    assert lines("out")[site.url("/bad")]["error"] == "internal-error"


def test_a_bug_in_rewriting_leaves_the_page_as_it_came(web, crawl, in_new_processes, caplog):
    crawl(web.site({"/": "<p>Tea"}), out="out", assets=True)
    in_new_processes("from crawler.parse import offline\noffline.rewrite = lambda *_: 1 / 0")
    with StoredCrawl("out") as stored:
        assert stored.export("mirror", "to") == 1
    assert next(Path("to").glob("*/index.html")).read_text() == "<p>Tea"
    assert "ZeroDivisionError" in caplog.text


def test_memory_is_bounded_where_the_kernel_sets_no_limit(
    site, crawl, in_new_processes, monkeypatch
):
    monkeypatch.setattr("crawler.limits.PARSE_MEMORY", 0)  # the pool's margin is then the limit
    no_limit = "import resource\nresource.setrlimit = lambda *_: None\n"
    in_new_processes(no_limit + on_the_bad_page("held = b'x' * 150_000_000\ntime.sleep(30)"))
    pages = crawl(site, out="out")
    assert pages["/bad"].error == "parse-limit" and "memory" in pages["/bad"].detail
    assert pages["/good"].ok and site.url("/bad") in archived("out")


def test_a_worker_ends_with_its_parent_even_if_no_hang_up_is_reported(site, in_new_processes):
    deaf = (
        "import select, time, unittest.mock\n"
        "select.poll = lambda: unittest.mock.Mock(poll=lambda ms=1e6: time.sleep(ms / 1000))\n"
    )
    in_new_processes(deaf + on_the_bad_page("open('parsing', 'w').close()\ntime.sleep(200)"))
    program = "import sys, crawler; crawler.Crawler(sys.argv[1], robots=False).run()"
    with subprocess.Popen([sys.executable, "-c", program, site.url("/bad")]) as parent:
        try:
            wait_until(Path("parsing").exists)
            workers = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    try:
        assert workers
        wait_until(lambda: not any(map(is_alive, workers)), seconds=20)
    finally:
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
