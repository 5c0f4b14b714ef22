"""A site that only JavaScript can show

Needs the package chromium-headless-shell.
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.measure import MANNERLY, PEERS, launch, scratch, table
from tests.web import Reply, Web, lines, text

PAGES, PAGES_AT_ONCE, FAN_OUT = 40, 2, 5
FILTERS = 3000  # makes a bundle of about 350 kB
SAMPLE_INTERVAL, TIME_LIMIT = 0.2, 300
PR_SET_CHILD_SUBREAPER = 36

SHELL = """<!doctype html><html><head><meta charset="utf-8"><title>App</title>
<script type="module" src="/assets/app.js"></script></head>
<body><div id="root"></div></body></html>"""

APP = """
const root = document.getElementById("root");
root.textContent = "Loading";
const number = Number(location.pathname.split("/")[2] ?? 0);
const [view, article] = await Promise.all([
  import("/assets/view.js"),
  fetch(`/api/articles/${number}`).then(reply => reply.json()),
]);
const clean = words => filters.reduce((result, filter) => filter(result), words);
root.replaceChildren(view.draw(article, clean));
"""

VIEW = """
export function draw(article, clean) {
  const main = document.createElement("main");
  const add = (tag, fields) => main.appendChild(Object.assign(document.createElement(tag), fields));
  document.title = article.title;
  add("h1", {textContent: clean(article.title)});
  for (const paragraph of article.paragraphs) add("p", {textContent: paragraph});
  for (const href of article.links) add("a", {href, textContent: ` See ${href} `});
  return main;
}
"""


@dataclass
class TreeUsage:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0  # peak PSS


def path_of(number: int) -> str:
    return f"/articles/{number}" if number else "/"


def paragraphs_of(number: int) -> list[str]:
    return [
        f"Paragraph {n} of article {number} came from the API, and a script put it on the page."
        for n in range(20)
    ]


def bundle() -> str:
    """Every page calls every function, so that the browser has to compile them all."""
    filters = (
        f'function filter{n}(words) {{ const slot = "[slot {n}]";'
        f' return words.includes(slot) ? words.replace(slot, "{n}") : words; }}'
        for n in range(FILTERS)
    )
    return "const filters = [\n" + ",\n".join(filters) + "];" + APP


def routes(pages: int) -> dict[str, Reply]:
    cached = {"Cache-Control": "max-age=31536000, immutable"}
    replies = {
        "*": Reply(SHELL),
        "/robots.txt": text("User-agent: *\nAllow: /"),
        "/assets/app.js": Reply(bundle(), headers=cached, type="text/javascript"),
        "/assets/view.js": Reply(VIEW, headers=cached, type="text/javascript"),
    }
    for number in range(pages):
        first = FAN_OUT * number + 1
        article = {
            "title": f"Article {number}",
            "paragraphs": paragraphs_of(number),
            "links": [path_of(n) for n in (0, *range(first, min(first + FAN_OUT, pages)))],
        }
        replies[f"/api/articles/{number}"] = Reply(json.dumps(article), type="application/json")
    return replies


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    """A browser's processes can outlive their parents, and would then leave our tree."""
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


def reaped_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_seconds(tree: list[psutil.Process]) -> float:
    """Parents must come first, or a child that is reaped meanwhile would count twice."""
    total = reaped_cpu_seconds()
    for process in tree:
        with contextlib.suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def megabytes(tree: list[psutil.Process]) -> float:
    total = 0
    for process in tree:
        with contextlib.suppress(psutil.NoSuchProcess):
            try:
                total += process.memory_full_info().pss
            except psutil.AccessDenied:  # a sandbox can hide its PSS, and RSS is never less
                total += process.memory_info().rss
    return total / 1e6


def measure_tree(command: list[object], folder: Path) -> TreeUsage:
    """Runs a command until its last descendant has ended.

    The CPU time is the highest total seen, not the last. When a sandbox's PID namespace closes,
    the kernel reaps what is left in it, and adds that time to no parent.
    """
    us, usage = psutil.Process(), TreeUsage()
    others = set(us.children(recursive=True))
    began, cpu_before = time.monotonic(), reaped_cpu_seconds()
    with adopting_orphans(), launch(command, folder) as crawler:
        while tree := [each for each in us.children(recursive=True) if each not in others]:
            usage.cpu_seconds = max(usage.cpu_seconds, cpu_seconds(tree) - cpu_before)
            usage.megabytes = max(usage.megabytes, megabytes(tree))
            time.sleep(SAMPLE_INTERVAL)
            crawler.poll()
            for process in tree:
                with contextlib.suppress(psutil.NoSuchProcess, ChildProcessError):
                    if time.monotonic() - began > TIME_LIMIT:
                        process.kill()
                    if process.pid != crawler.pid:
                        os.waitpid(process.pid, os.WNOHANG)
    usage.seconds = time.monotonic() - began
    usage.cpu_seconds = max(usage.cpu_seconds, reaped_cpu_seconds() - cpu_before)
    if usage.seconds > TIME_LIMIT:
        raise SystemExit(f"{command[:3]} or its browser still ran after {TIME_LIMIT} seconds")
    if crawler.returncode:
        raise SystemExit(f"{command[:3]} ended with status {crawler.returncode}")
    return usage


def crawl(command: list[object], pages: int) -> tuple[int, TreeUsage]:
    """Returns how many pages have all their text, and what the crawl used."""
    with contextlib.closing(Web()) as web, scratch() as folder:
        site = web.site(routes(pages))
        usage = measure_tree([*command, site.url()], folder)
        records = lines(folder / "out")
    right = 0
    for number in range(pages):
        shown = records.get(site.url(path_of(number)), {}).get("text") or ""
        if " ".join(paragraphs_of(number)) in " ".join(shown.split()):
            right += 1
    return right, usage


def run(options: argparse.Namespace) -> None:
    browser = shutil.which("chromium-headless-shell")
    if not browser:
        print("Skipped, because chromium-headless-shell is not on PATH.")
        return
    pages = 3 if options.small else PAGES
    commands = {"Mannerly": [*MANNERLY, "--out", "out", "--delay", 0, "--fields", "text"]}
    if options.peers:
        script = PEERS / "with_crawlee_playwright.py"
        commands["Crawlee"] = [options.peers, script, browser, PAGES_AT_ONCE]
    results = {name: crawl(command, pages) for name, command in commands.items()}
    _, ours = results["Mannerly"]
    table(
        ["crawler", "pages right", "seconds", "CPU seconds a page", "CPU over ours", "peak MB"],
        [
            [name, f"{right} of {pages}", f"{usage.seconds:.1f}",
             f"{usage.cpu_seconds / pages:.3f}", f"{usage.cpu_seconds / ours.cpu_seconds:.1f}",
             f"{usage.megabytes:.0f}"]
            for name, (right, usage) in results.items()
        ],
    )  # fmt: skip
    if any(right < pages for right, _ in results.values()):
        raise SystemExit("not every page was rendered, so the figures do not compare")
