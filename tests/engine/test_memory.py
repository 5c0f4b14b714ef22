"""Replies that are each within the limits stay within a bound together."""

import gzip
import time
from pathlib import Path

import pytest

from tests.web import Reply, lines, page, text


def megabytes(pid):
    """Of a process and its children."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = "".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    own = sum(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmRSS"))
    # A child that has not yet started its own program shows its parent's memory.
    started = [child for child in children.split() if command_of(child) != command_of(pid)]
    return own / 1000 + sum(map(megabytes, started))


def command_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


@pytest.fixture
def peak_of(start):
    def peak_of(sites, *flags):
        process, peak = start(*(s.url() for s in sites), "--delay=0", "--out=out", "-q", *flags), 0
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            time.sleep(0.02)
        assert process.returncode == 0, process.stderr.read()
        return peak

    return peak_of


@pytest.mark.parametrize("coding", [None, "gzip"])
def test_many_large_pages_at_once(web, peak_of, coding):
    body = f"<p>{'word ' * 4_800_000}".encode()
    headers = {"Content-Encoding": coding}
    reply = Reply(gzip.compress(body, 1) if coding else body, headers=headers)
    assert peak_of([web.site({"/": reply}) for _ in range(20)]) < 450
    assert [(line["size"], line["error"]) for line in lines("out").values()] == [
        (len(body), None)
    ] * 20


def test_small_pages_whose_links_are_large(web, peak_of):
    base = f'<base href="http://other.test/{"x" * 4000}/">'
    sites = [web.site({"/": page(*range(4000), head=base)}) for _ in range(24)]
    assert peak_of(sites) < 500
    assert {len(line["links"]) for line in lines("out").values()} == {4000}


def test_many_large_robots_files(web, peak_of):
    def site(number):
        rules = "".join(f"Disallow: /{number}x{n:x}\n" for n in range(25_000))
        robots = text(f"User-agent: *\n{rules}")
        return web.site({"/robots.txt": robots, "/": page("/a", f"/{number}x1", "/b"), "*": page()})

    sites = [site(number) for number in range(16)]
    # On a busy machine, parsing these can outlast a request's usual timeout, which costs a retry.
    assert peak_of(sites, "--timeout=240") < 220
    assert [(site.paths, len(site.hits)) for site in sites] == [(["/", "/a", "/b"], 4)] * 16
