"""Sites that begin to refuse what they served."""

from pathlib import Path

import pytest

from tests.web import Reply, archived, lines, page, redirect, star

in_virtual_time = pytest.mark.looptime(start=0)

WALLS = {
    "403": lambda hit: Reply("Blocked", 403),
    "401": lambda hit: Reply("Who are you?", 401),
    "login": lambda hit: redirect(f"/login?next={hit.path}"),
    "one-url": lambda hit: redirect("/sorry"),
}
SAME_BODY = {"same-body": lambda hit: Reply(page(body="Checking your browser"))}


def walled(site, after, wall, open_paths=()):
    """From its request number `after` on."""
    answer = site._answer

    def walled_answer(hit):
        is_open = hit.path in ("/robots.txt", *open_paths)
        return answer(hit) if is_open or len(site.paths) <= after else wall(hit)

    site._answer = walled_answer
    return lambda: setattr(site, "_answer", answer)


@in_virtual_time
@pytest.mark.parametrize("wall", WALLS.values(), ids=WALLS)
@pytest.mark.parametrize("per_host", [1, 8])
async def test_a_wall_sets_the_host_aside_and_the_next_run_goes_on(virtual, wall, per_host):
    site = virtual.site(star(200))
    lift = walled(site, 40, wall, open_paths=["/"])
    summary = await virtual.crawl(site, out="out", per_host=per_host, delay=0)
    assert len(site.paths) <= 40 + 30
    assert summary.outcome == "unfinished" and "--accept" in summary.hosts_left[0].reason
    assert list(summary.statuses) == [200] and summary.pages + summary.waiting == 200

    site.hits[40:] = site.hits[40:41]
    assert (await virtual.crawl(site, out="out")).outcome == "unfinished" and len(site.paths) <= 70
    lift()
    summary = await virtual.crawl(site, out="out")
    assert (summary.outcome, summary.statuses) == ("finished", {200: 200})


@in_virtual_time
@pytest.mark.parametrize("wall", (WALLS | SAME_BODY).values(), ids=WALLS | SAME_BODY)
@pytest.mark.parametrize("size", [4, 100])
async def test_a_wall_in_a_refresh_leaves_the_stored_pages(virtual, wall, size):
    site = virtual.site(star(size))
    await virtual.crawl(site, out="out")
    before = {url: line["digest"] for url, line in lines("out").items()}
    lift = walled(site, 0, wall)
    assert (await virtual.crawl(site, out="out", refresh=True)).outcome == "unfinished"
    assert len(site.paths) <= size + 30
    assert {url: line["digest"] for url, line in lines("out").items()} == before
    lift()
    assert (await virtual.crawl(site, out="out", refresh=True)).changes == {"same": size}


@in_virtual_time
@pytest.mark.parametrize("wall", (WALLS | SAME_BODY).values(), ids=WALLS | SAME_BODY)
async def test_open_pages_and_dead_links_do_not_hide_a_wall(virtual, wall):
    site = virtual.site(star(100) | {f"/{n}": Reply(status=404) for n in range(5, 100, 5)})
    await virtual.crawl(site, out="out")
    before = {url: line["digest"] for url, line in lines("out").items()}
    walled(site, 0, wall, open_paths=["/", "/1"])
    assert (await virtual.crawl(site, out="out", refresh=True)).outcome == "unfinished"
    assert {url: line["digest"] for url, line in lines("out").items()} == before


@in_virtual_time
async def test_a_section_that_has_closed_is_no_wall(virtual):
    site = virtual.site(star(100))
    await virtual.crawl(site, out="out")
    site.routes |= {f"/{n}": redirect("/") for n in (*range(1, 12), *range(45, 55), 99)}
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.held, summary.waiting, summary.hosts_left) == (22, 0, [])
    summary = await virtual.crawl(site, out="out", accept=True)
    assert (summary.outcome, summary.changes) == ("finished", {"same": 78, "changed": 22})


@in_virtual_time
async def test_pages_that_were_always_alike_are_no_wall(virtual):
    site = virtual.site({"/": star(30)["/"], "*": page(body="App 1")})
    site.routes |= {f"/{n}": [Reply(status=404), page(body="App 1")] for n in range(20, 30)}
    await virtual.crawl(site, out="out")
    assert (await virtual.crawl(site, out="out", refresh=True)).changes == {
        "same": 20,
        "changed": 10,
    }
    site.routes = {"/": star(30)["/"], "*": page(body="App 2")}
    assert (await virtual.crawl(site, out="out", refresh=True)).changes == {
        "same": 1,
        "changed": 29,
    }


def test_a_probe_that_fails_is_no_refusal(web, crawl):
    busy_once = [page(), Reply(status=429, headers={"Retry-After": 0}), page()]
    closed = {f"/{n}": WALLS["403"] for n in range(2, 12)}
    site = web.site(star(12) | {"/1": busy_once} | closed)
    assert crawl(site).summary.statuses == {200: 2, 403: 10}


@in_virtual_time
async def test_a_wall_is_found_when_few_urls_are_queued(virtual):
    site = virtual.site({"/": page("/next"), "/next": page("/a", "/b", "/c")})
    walled(site, 2, WALLS["403"])
    summary = await virtual.crawl(site)
    assert (summary.outcome, summary.waiting) == ("unfinished", 3)


@in_virtual_time
@pytest.mark.parametrize("wall", WALLS.values(), ids=WALLS)
async def test_a_members_area_is_only_a_result(virtual, wall):
    site = virtual.site(star(120) | {f"/{n}": wall for n in range(10, 110)} | {"*": page()})
    summary = await virtual.crawl(site)
    assert (summary.outcome, summary.waiting) == ("finished", 0)
    assert sum(n for status, n in summary.statuses.items() if status != 200) == 100
    assert len(site.paths) <= summary.pages + 16


@in_virtual_time
async def test_a_few_refusals_and_moved_pages_cause_no_probe(virtual):
    moved = {f"/{n}": redirect(f"/item?id={n}") for n in range(1, 30)}
    closed = {f"/{n}": Reply(status=403) for n in range(30, 32)}
    site = virtual.site(star(32) | moved | closed | {"*": page()})
    assert (await virtual.crawl(site)).outcome == "finished"
    assert len(site.paths) == len(set(site.paths))


@in_virtual_time
async def test_refusals_that_use_up_max_pages_are_saved(virtual):
    site = virtual.site(star(20) | {f"/{n}": Reply(status=403) for n in range(1, 20)})
    assert (await virtual.crawl(site, max_pages=4)).statuses == {200: 1, 403: 3}


@in_virtual_time
async def test_refused_assets_are_no_wall(virtual):
    images = "".join(f'<img src="/{n}.png">' for n in range(40))
    site = virtual.site({"/": [page(body=images), Reply(status=403)], "*": Reply(status=403)})
    summary = await virtual.crawl(site, assets=True)
    assert (summary.outcome, summary.statuses) == ("finished", {200: 1, 403: 40})


@pytest.mark.parametrize("wall", ["403", "401", "login"])
def test_one_page_that_is_refused_in_a_refresh_is_kept_and_named(web, run, wall):
    site = web.site(star(5))
    arguments = site.url(), "--out", "out", "--delay", 0
    run(*arguments)
    site.routes["/2"] = WALLS[wall]
    said = run(*arguments, "--refresh").stderr
    kept = lines("out")[site.url("/2")]
    assert (kept["status"], kept["title"], kept["change"]) == (200, "leaf 2", None)
    assert f"kept      {site.url('/2')}" in said and "--accept" in said
    assert archived("out").count(site.url("/2")) == 1
    run("export", "out", "--format", "markdown", "--to", "md")
    assert len(list(Path("md").rglob("*.md"))) == 5


def test_a_page_about_logins_may_move(web, crawl):
    site = web.site({"/": page("/docs/login"), "*": page()})
    crawl(site, out="out")
    site.routes["/docs/login"] = redirect("/manual/login", 301)
    assert crawl(site, out="out", refresh=True)["/docs/login"].status == 301


def test_a_wall_is_found_in_a_shared_crawl(web, crawl, shared):
    site = web.site(star(100))
    walled(site, 20, WALLS["403"])
    summary = crawl(site, out="out", **shared).summary
    assert (summary.outcome, summary.statuses) == ("unfinished", {200: 20})


@in_virtual_time
async def test_a_stop_saves_no_changed_page_that_may_be_a_wall(virtual):
    site = virtual.site(star(20))
    await virtual.crawl(site, out="out", delay=0)
    walled(site, 20 + 5, SAME_BODY["same-body"])
    summary = await virtual.crawl(site, out="out", refresh=True, max_time=7.5)
    assert len(site.paths) == 20 + 6 and "changed" not in summary.changes
