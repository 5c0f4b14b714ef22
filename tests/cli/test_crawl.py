"""The command, as a user runs it."""

import asyncio
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

from crawler import Crawler
from crawler.cli.progress import show_progress
from tests.conftest import ROOT
from tests.web import COMMAND, Reply, lines, page, star, text, wait_until

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"


def test_a_seed_file_is_crawled_once_and_then_said_to_be_finished(web, run):
    site = web.site({"/": page("/gone", "https://elsewhere.test/")})
    Path("seed.txt").write_text(f"{site.url()}\nnonsense\n")
    began = time.time()
    done = run("seed.txt")
    warning, first, *rest = done.stderr.splitlines()
    when, _, warning = warning.partition(" ")
    assert began - 1 <= datetime.fromisoformat(when).timestamp() <= time.time()
    assert warning.startswith("warning: seed.txt, line 2")
    assert first == "Crawling: scope site, concurrency 32, per_host 1, delay 1 s; no config file"
    assert rest[-3:] == [
        "  status    200: 1, 404: 1", "  skipped   scope: 1", "Output: crawls/seed/pages.jsonl",
    ]  # fmt: skip
    assert done.stdout == "" and list(lines("crawls/seed")) == [site.url(), site.url("/gone")]
    assert "--fresh" in run("seed.txt").stderr and len(site.hits) == 3
    assert run("seed.txt", "--fresh", "--delay", 0, "--quiet").stderr.count("\n") == 1
    assert len(site.hits) == 6


def test_seeds_from_standard_input_and_a_profile_from_the_config(web, run):
    site = web.site(star(5))
    Path("config.toml").write_text('[profiles.own-site]\nmax_pages = 2\ncontact = "me@a.test"')
    done = run("-", "--profile", "own-site", "--verbose", input=site.url())
    assert "config config.toml, profile own-site" in done.stderr
    assert re.search(rf"^{TIME}\S+ 200 {site.url()}$", done.stderr, re.MULTILINE)
    assert len(lines(f"crawls/{site.host}-{site.port}-own-site")) == 2
    assert site.hits[0].headers["user-agent"].endswith("(+me@a.test)")
    assert len(run(site.url(), "--no-config", "--delay=0", "--out=all") and lines("all")) == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "no seeds"),
        ("missing.txt", "missing.txt"),
        ("empty.txt", "empty.txt"),
        ("seed.txt --config broken.toml", "broken.toml: not valid TOML: Invalid value (at line 2"),
        ("seed.txt --config missing.toml", "missing.toml"),
        ("seed.txt --profile nope", "gentle"),
        ("seed.txt --per-host 0", "per_host"),
        ("seed.txt --per-host two", "--per-host"),
        ("seed.txt --delay soon", "delay"),
        ("seed.txt --per-hots 2", "--per-host"),
        ("seed.txt --include (", "include"),
        ("seed.txt --extract price=b[", "extract.price"),
        ("seed.txt --out seed.txt/out", "seed.txt/out"),
        ("seed.txt --proxy socks5://x", "proxy"),
        ("seed.txt --refresh --fresh", "choose one"),
        ("status nowhere", "nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_no_request(web, run, arguments, words):
    site = web.site({})
    Path("seed.txt").write_text(site.url())
    Path("empty.txt").touch()
    Path("broken.toml").write_text("delay = 1\nscope = site\n")
    (line,) = run(*arguments.split(), status=2).stderr.splitlines()
    assert line.startswith("error: ") and words in line
    assert not site.connections and not Path("crawls").exists()


def test_when_nothing_could_be_fetched_it_says_why(web, run):
    down, closed = web.site({}), web.site({"/robots.txt": text("User-agent: *\nDisallow: /")})
    down.stop()
    said = run(down.url(), closed.url(), "--retries", 0, "--quiet", status=1).stderr
    assert "connection refused" in said and "robots.txt line 2: Disallow: /" in said


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_long_delay_saves_and_exits(web, run, start, stop):
    site = web.site(star(3))
    arguments = site.url(), "--no-robots", "--out", "out"
    process = start(*arguments, "--delay", 600)
    wait_until(lambda: Path("out/pages.jsonl").exists() and Path("out/pages.jsonl").stat().st_size)
    assert run("status", "out").stdout.startswith("Running: 1 page, 2 URLs waiting")
    assert "another crawl is running" in run(*arguments, "--fresh", status=2).stderr
    process.send_signal(stop)
    assert process.wait(30) == 130
    assert "Interrupted: 1 page, 2 URLs waiting" in process.stderr.read()
    run(*arguments, "--delay", 0)
    assert site.paths == ["/", "/1", "/2"]


def test_a_terminal_shows_what_each_host_waits_for(web):
    usual = web.site(star(99))
    asking = web.site(star(2) | {"/robots.txt": text("User-agent: *\nCrawl-delay: 900")})
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = subprocess.Popen(
        [*COMMAND, usual.url(), asking.url(), "--verbose"], stderr=terminal, env=environment
    )
    wanted, seen = [b"(--delay)", b"Crawl-delay 900 s", b"pages/s", b"200 "], b""
    deadline = time.monotonic() + 60
    try:
        while not all(words in seen for words in wanted):
            assert time.monotonic() < deadline, seen
            seen += os.read(screen, 9999) if select.select([screen], [], [], 1)[0] else b""
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
    assert not re.search(TIME.encode(), seen)


@pytest.mark.looptime
async def test_a_line_of_progress_has_its_time(virtual, capsys):
    crawler = Crawler(virtual.site(star(15)).url())
    display = asyncio.create_task(show_progress(crawler, "Crawling"))
    await crawler.arun()
    display.cancel()
    assert re.fullmatch(rf"Crawling\n({TIME}\S+ \d+ done, .*\n)+", capsys.readouterr().err)


def test_a_sites_text_cannot_act_on_the_terminal(web, run):
    rules = text("User-agent: *\nDisallow: /x\x1b[2J[red]\nDisallow: /y\x1b]0;x\x07*")
    site = web.site({"/robots.txt": rules, "/": Reply(page("/x\x1b[2J[red]"))})
    run(site.url(), "--delay", 0, "--out", "out")
    for said in (run("explain", "out", site.url("/x%1B[2J[red]")), run("links", "out")):
        assert "\x1b" not in said.stdout and r"Disallow: /x\x1b[2J[red]" in said.stdout


def test_the_demo_crawls_and_writes_a_report(run, browser):
    assert "report.html" in run("demo").stderr
    assert {line["status"] for line in lines("crawls/mannerly-demo").values()} == {200, 301, 404}
    assert "Gallery: prints 4" in {line["title"] for line in lines("crawls/mannerly-demo").values()}
    assert Path("crawls/mannerly-demo/report.html").stat().st_size


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_crawls_when_installed_elsewhere(web, source, tmp_path, monkeypatch):
    def call(*command, **options):
        return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout

    for name in ("crawler", "scheduler"):
        shutil.copytree(ROOT / name, f"clone/{name}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, "clone")
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    if source == "wheel":
        call(*pip, "wheel", *offline, "./clone")
        (requirement,) = tmp_path.glob("mannerly-*.whl")
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@example.org"
        for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "all"]):
            call("git", *step, cwd="clone")
        requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    call(*pip, "install", *offline, "--target", "site", requirement)
    shutil.rmtree("clone")

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = call(sys.executable, "-c", "import crawler; print(crawler.__file__)")
    assert where.startswith(str(tmp_path / "site"))
    call("site/bin/mannerly", web.site(star(3)).url(), "--delay", "0", "--out", "out")
    call("site/bin/mannerly", "report", "out")
    assert len(lines("out")) == 3
    assert Path("site/crawler/py.typed").exists() and Path("site/scheduler/py.typed").exists()
