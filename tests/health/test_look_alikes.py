"""Ordinary sites that look like a block. They are no wall, and cost few requests."""

import json
import sqlite3
import uuid

import pytest

from crawler import Crawler, Request
from tests.virtual import now
from tests.web import Reply, page, redirect, star, text

in_virtual_time = pytest.mark.looptime(start=0)

MIB = 1024 * 1024
FORM = "<form method=post action=/session><input name=user><input type=password name=pw></form>"
PATHS = [f"/{n}" for n in range(1, 31)]


def login_at(site):
    site.routes |= {"/enter": FORM, "/session": "Welcome"}
    return {site.host: {"login": {"url": site.url("/enter"), "form": {"user": "me", "pw": "x"}}}}


def forget_signs():
    """As in a crawl that 0.2.0 has stored."""
    db = sqlite3.connect("out/crawl.db")
    for row, info in db.execute("SELECT request, link_info FROM pages").fetchall():
        kept = {name: value for name, value in json.loads(info).items() if name != "sign"}
        db.execute(
            "UPDATE pages SET link_info = ? WHERE request = ?", (json.dumps(kept).encode(), row)
        )
    db.commit()
    db.close()


def shell(title):
    def token():
        return f'<meta name="csrf-token" content="{uuid.uuid4()}">'

    return lambda hit: page(
        title=title, head=token(), body='<div id="app"></div><script src=/app.js></script>'
    )


@in_virtual_time
@pytest.mark.parametrize("since", ["0.2.0", "a new title", "a replay"])
async def test_shells_with_a_token_are_no_wall_in_a_refresh(virtual, since):
    site = virtual.site({"/robots.txt": text(""), "*": shell("Shop")})
    seeds = [site.url(path) for path in PATHS]
    await virtual.crawl(*seeds, out="out", render="never")
    if since == "0.2.0":
        forget_signs()
    elif since == "a replay":
        await virtual.crawl(*seeds, out="out", render="never", replay=True)
    else:
        site.routes["*"] = shell("Shop and more")
    runs = [await virtual.crawl(*seeds, out="out", render="never", refresh=True) for _ in range(3)]
    assert [run.outcome for run in runs] == ["finished"] * 3, runs[-1].hosts_left


@in_virtual_time
@pytest.mark.parametrize("since", ["0.2.0", "an edit"])
async def test_a_login_box_on_every_page_is_no_wall(virtual, since):
    news = ["Welcome"]

    def answer(hit):
        links, body = (PATHS[:6], news[0]) if hit.path == "/" else ([], "Words")
        return page(
            *links, title=hit.path, head=f"<meta name=t content={uuid.uuid4()}>", body=FORM + body
        )

    site = virtual.site({"/robots.txt": text(""), "*": answer})
    settings = {"out": "out", "headers": {"Authorization": "Basic c3RhZ2luZzp4"}}
    await virtual.crawl(site, max_pages=3, **settings)
    if since == "0.2.0":
        forget_signs()
    else:
        news[0] = "Welcome, and happy new year"
    runs = [await virtual.crawl(site, max_pages=100, **settings) for _ in range(3)]
    assert (runs[-1].outcome, runs[-1].pages) == ("finished", 7), runs[-1].hosts_left


@in_virtual_time
async def test_a_section_behind_a_challenge_does_not_set_its_host_aside(virtual):
    challenge = Reply("Prove it", 403, {"cf-mitigated": "challenge"})
    site = virtual.site(star(200) | {f"/{n}": challenge for n in range(20, 80)})
    summary = await virtual.crawl(site, out="out")
    assert (summary.outcome, summary.statuses.get(200)) == ("finished", 140), summary.hosts_left


@in_virtual_time
async def test_a_shell_that_names_a_captcha_host_in_its_policy_is_no_challenge(virtual):
    policy = (
        """<meta http-equiv="Content-Security-Policy" content="frame-src *.captcha-delivery.com">"""
    )
    site = virtual.site(
        {"/": page("/1", head=policy, body="<h1>Our shop</h1>"), "/1": page(title="1")}
    )
    summary = await virtual.crawl(site, render="never")
    assert (summary.outcome, summary.errors) == ("finished", {})


def test_a_post_that_gets_403_is_sent_once(web):
    site = web.site(star(2) | {"*": Reply("No", 403)})
    posts = [Request(site.url(f"/vote/{n}"), form={"n": str(n)}) for n in range(5)]
    Crawler([site.url(), *posts], delay=0).run()
    assert sorted(hit.body for hit in site.hits if hit.method == "POST") == [
        b"n=%d" % n for n in range(5)
    ]


@in_virtual_time
async def test_large_files_that_have_changed_are_fetched_once(virtual):
    def files(byte):
        return {
            f"/{n}": Reply(bytes([byte + n]) * 17 * MIB, type="text/plain") for n in range(1, 7)
        }

    site = virtual.site(star(7) | files(65))
    await virtual.crawl(site, out="out", archive=False)
    site.routes |= files(97)
    site.hits.clear()
    await virtual.crawl(site, out="out", archive=False, refresh=True)
    assert len(site.paths) == 7, site.paths


@in_virtual_time
async def test_a_forbidden_page_costs_at_most_one_probe_with_a_login(virtual):
    forbidden = {f"/{n}": Reply("Staff only", 403) for n in range(2, 101, 2)}
    site = virtual.site(star(101) | forbidden)
    summary = await virtual.crawl(site, hosts=login_at(site))
    assert summary.statuses == {200: 51, 403: 50}
    assert len(site.paths) <= 101 + 50 + 12


@in_virtual_time
async def test_a_probe_keeps_exclude(virtual):
    site = virtual.site(star(30) | {f"/{n}": Reply(status=403) for n in range(10, 30)})
    await virtual.crawl(site, out="out", max_pages=10)
    site.hits.clear()
    await virtual.crawl(site, out="out", max_pages=100, exclude=[r"/\d$"])
    assert not [path for path in site.paths if len(path) == 2]


@in_virtual_time
@pytest.mark.parametrize("change", ["each time", "once", "a token, since 0.2.0"])
async def test_a_refresh_asks_once_for_each_ordinary_page(virtual, change):
    year = [2025]

    def answer(hit):
        first = 5 * int(hit.path[1:] or 0)  # a tree, so that no page has more than five links
        footer = f"Viewed {int(now())} times" if change == "each time" else f"(c) {year[0]}"
        head = f"<meta name=t content={uuid.uuid4()}>" if "token" in change else ""
        return page(
            *PATHS[first : first + 5], title=hit.path, head=head, body=f"About {hit.path}. {footer}"
        )

    site = virtual.site({"/robots.txt": text(""), "*": answer})
    await virtual.crawl(site, out="out")
    if "token" in change:
        forget_signs()
    else:
        year[0] += 1
    site.hits.clear()
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert summary.outcome == "finished"
    assert (max(len(site.paths), 36), summary.alike) == (36, None)


@in_virtual_time
async def test_a_resumed_crawl_asks_once_for_each_redirect(virtual):
    moved = {f"/{n}": redirect(f"/{n}/", 301) for n in range(1, 101)}
    site = virtual.site(
        {"/": page(*moved), "/robots.txt": text(""), "*": lambda hit: page(title=hit.path)} | moved
    )
    await virtual.crawl(site, out="out", max_pages=1)
    site.hits.clear()
    await virtual.crawl(site, out="out", max_pages=1000)
    assert len(site.paths) <= 200 + 5


@in_virtual_time
async def test_a_redirect_to_a_new_url_each_time_is_asked_for_once_or_twice(virtual):
    cdn = virtual.site({})

    def download(hit):
        return redirect(cdn.url(f"/file?signature={uuid.uuid4()}"))

    site = virtual.site(star(31) | {f"/{n}": download for n in range(1, 31)})
    await virtual.crawl(site, out="out", max_pages=1)
    site.hits.clear()
    await virtual.crawl(site, out="out", max_pages=1000)
    assert len(site.paths) <= 2 * 30
