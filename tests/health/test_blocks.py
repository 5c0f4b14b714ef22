"""Blocks that answer 200, blocks that lift, challenges, and the honest sites that look like them."""

import asyncio
import secrets
import uuid

import pytest

from crawler import Crawler
from tests.virtual import now
from tests.web import Reply, items, lines, page, redirect, star, text

in_virtual_time = pytest.mark.looptime(start=0)

MENU = [f"/{n}" for n in range(1, 12)]
NOTICES = {
    "plain": lambda hit: page(title="One moment", body="Checking your browser"),
    "support id": lambda hit: page(title="Request Rejected", body=f"Your support ID is: {secrets.randbits(60) + 10**18}"),
    "token": lambda hit: page(title="Back soon", head=f'<meta name=csrf content="{uuid.uuid4()}">', body="Maintenance"),
    "in the site's frame": lambda hit: page(*MENU, title="Back soon", head=f"<style>{'p{}' * 20_000}</style>", body=f"Since 11:{int(now()) % 60:02}:00"),
    "202": lambda hit: Reply(b"", 202),
    "script": lambda hit: f"<script>solve('{uuid.uuid4()}')</script>",
    "json": lambda hit: Reply('{"error": "slow down"}', type="text/html"),
}  # fmt: skip
CHALLENGES = {
    "Cloudflare": Reply(page("/help"), 403, {"cf-mitigated": "challenge"}),
    "Cloudflare 503": Reply(page("/help"), 503, {"cf-mitigated": "challenge"}),
    "AWS": Reply("<div id=c></div><script src=/solve.js></script>", 202, {"x-amzn-waf-action": "challenge"}),
    "Incapsula": '<html><head><META NAME="robots" CONTENT="noindex,nofollow"><script src="/_Incapsula_Resource?SWJIYLWA=5074"></script></head><body></body></html>',
    "Anubis": Reply(page("/help", head='<script id="anubis_challenge" type="application/json">{}</script><script src=/solve.js></script>', body="Making sure you are not a bot"), headers={"Refresh": "1; url=/pass"}),
}  # fmt: skip


def blocked(site, first, last, reply):
    """Its requests from number `first` to `last`, less robots.txt."""
    answer = site._answer

    def blocked_answer(hit):
        if hit.path == "/robots.txt" or not first <= len(site.paths) <= last:
            return answer(hit)
        given = reply(hit)
        return Reply(given) if isinstance(given, str) else given

    site._answer = blocked_answer
    return lambda: setattr(site, "_answer", answer)


def titles():
    return {line["title"] for line in lines("out").values()}


def leaves(count):
    return {"page", *(f"leaf {n}" for n in range(1, count))}


@in_virtual_time
@pytest.mark.parametrize(("notice", "per_host"), [("plain", 1), *((name, 8) for name in NOTICES)])
async def test_a_notice_in_a_first_crawl_is_a_wall_and_no_line_holds_it(virtual, notice, per_host):
    site = virtual.site(star(200, latency=0.1))
    lift = blocked(site, 40, 999, NOTICES[notice])
    summary = await virtual.crawl(site, out="out", delay=0, per_host=per_host)
    assert (summary.outcome, summary.pages, summary.waiting) == ("unfinished", 39, 161)
    assert titles() == leaves(39) and len(site.paths) <= 40 + 30
    lift()
    assert (await virtual.crawl(site, out="out", delay=0)).outcome == "finished"
    assert titles() == leaves(200)


@in_virtual_time
@pytest.mark.parametrize("notice", NOTICES)
@pytest.mark.parametrize("archive", [True, False])
async def test_a_notice_in_a_refresh_replaces_no_page(virtual, notice, archive):
    site = virtual.site(star(31))
    await virtual.crawl(site, out="out", archive=archive)
    blocked(site, 0, 999, NOTICES[notice])
    summary = await virtual.crawl(site, out="out", archive=archive, refresh=True)
    assert (summary.outcome, titles()) == ("unfinished", leaves(31))


@in_virtual_time
async def test_the_items_of_a_notice_that_was_saved_are_taken_back(virtual):
    site = virtual.site(star(30))
    blocked(site, 10, 14, NOTICES["plain"])
    crawler = Crawler(site.url(), out="out")
    crawler.on("", follow=True)(async_title)
    summary = await crawler.arun()
    assert sorted(item["title"] for item in items("out")) == sorted(leaves(30))
    assert (summary.pages, summary.items) == (30, 30)


async def async_title(page):
    yield {"title": page.title}


def test_a_notice_is_taken_back_in_a_shared_crawl(web, crawl, shared):
    site = web.site(star(60))
    blocked(site, 21, 999, NOTICES["plain"])
    summary = crawl(site, out="out", **shared).summary
    assert (summary.outcome, summary.pages, summary.waiting) == ("unfinished", 20, 40)


@in_virtual_time
@pytest.mark.parametrize(
    "refusal", [lambda hit: Reply(status=403), NOTICES["plain"]], ids=["403", "200"]
)
@pytest.mark.parametrize("is_stopped", [False, True])
async def test_what_a_block_refused_is_asked_for_again(virtual, refusal, is_stopped):
    site = virtual.site(star(61))
    blocked(site, 20, 26, refusal)
    if is_stopped:
        crawler = Crawler(site.url(), out="out")
        running = asyncio.create_task(crawler.arun())
        await asyncio.sleep(24.5)
        crawler.stop()
        assert (await running).pages == 19
    summary = await virtual.crawl(site, out="out")
    assert (summary.outcome, summary.statuses, titles()) == ("finished", {200: 61}, leaves(61))


@in_virtual_time
async def test_runs_of_one_request_get_past_a_page_that_is_refused(virtual):
    site = virtual.site(star(4) | {"/1": Reply(status=403), "/2": redirect("/")})
    for _ in range(5):
        summary = await virtual.crawl(site, out="out", delay=60, max_time=30)
        await asyncio.sleep(60)
    assert summary.statuses == {200: 2, 302: 1, 403: 1}


@pytest.mark.parametrize("challenge", CHALLENGES)
def test_a_challenge_at_the_seed_is_an_error_and_leads_nowhere(web, crawl, challenge):
    site = web.site({"/": [CHALLENGES[challenge], page(title="real")]})
    pages = crawl(site, out="out")
    assert (pages["/"].error, pages.summary.outcome, site.paths) == ("blocked", "unfinished", ["/"])
    assert challenge.split()[0] in pages.summary.causes[0] and not pages.summary.advice
    assert crawl(site, out="out")["/"].title == "real"


@pytest.mark.parametrize("challenge", ["Cloudflare 503", "Anubis"])
def test_a_challenge_in_place_of_robots_txt(web, crawl, challenge):
    pages = crawl(web.site({"*": CHALLENGES[challenge]}))
    assert (pages["/"].error, pages.summary.outcome) == ("blocked", "unfinished")


@pytest.mark.parametrize("body", [
    "<h1>On Anubis</h1><p>Its page has a <code>anubis_challenge</code> script.",
    f"<h1>On Cloudflare</h1><p>It sets _cf_chl_opt. {'More words. ' * 200}",
    '<h1>Shop</h1><p>Welcome.<script src="/_Incapsula_Resource?SWJIYLWA=719d"></script>',
])  # fmt: skip
def test_a_page_about_challenges_or_behind_their_makers_is_none(web, crawl, body):
    assert crawl(web.site({"/": page(body=body)}), render="never")["/"].ok


@in_virtual_time
async def test_expired_adverts_are_no_wall_while_new_ones_are_served(virtual):
    def adverts(numbers):
        pages = {f"/{n}": page(title=f"job {n}", body="Apply now") for n in numbers}
        return pages | {"/": page(*pages), "/robots.txt": text("")}

    site = virtual.site(adverts(range(40)))
    await virtual.crawl(site, out="out")
    site.routes = adverts(range(40, 80)) | {"*": redirect("/")}
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, summary.statuses) == ("finished", {200: 41, 302: 40})


@in_virtual_time
@pytest.mark.parametrize("live", [range(1, 26), range(38, 63), range(76, 101), range(1, 101, 4)])
async def test_a_page_for_what_is_sold_is_no_wall_and_is_named(virtual, live):
    site = virtual.site(star(101))
    await virtual.crawl(site, out="out")
    site.routes |= {
        f"/{n}": page(title="Sold", body="Sorry") for n in range(1, 101) if n not in live
    }
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.held, summary.waiting, summary.hosts_left) == (75, 0, [])
    summary = await virtual.crawl(site, out="out", accept=True)
    assert (summary.outcome, summary.changes) == ("finished", {"same": 26, "changed": 75})
    assert (summary.alike.pages, summary.alike.title) == (75, "Sold")
    assert len(site.paths) <= 2 * 101 + 12


@in_virtual_time
@pytest.mark.parametrize("head", ["", f"<style>{'p{}' * 20_000}</style>"], ids=["short", "long"])
async def test_pages_that_differ_in_a_short_number_cost_no_probe(virtual, head):
    site = virtual.site(
        star(50) | {f"/{n}": page(head=head, body=f"Lot {n}") for n in range(1, 50)}
    )
    summary = await virtual.crawl(site)
    assert (len(site.paths), summary.pages, summary.alike) == (50, 50, None)


@in_virtual_time
async def test_pages_with_a_new_token_each_time_are_not_held_in_a_refresh(virtual):
    def answer(hit):
        return page(head=f"<meta name=t content={uuid.uuid4()}>", body="Not found")

    site = virtual.site({"/": star(30)["/"], "/robots.txt": text(""), "*": answer})
    await virtual.crawl(site, out="out")
    site.hits.clear()
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (summary.outcome, len(site.paths)) == ("finished", 30)


@in_virtual_time
@pytest.mark.parametrize(
    ("target", "is_move"),
    [("/docs/auth/keys", True), ("/blog/login-flows", True), ("/users/sign_in", False),
     ("/login/index.php", False), ("/auth/start?next=/2", False), ("/doku.php?do=login", False)],
)  # fmt: skip
async def test_a_redirect_in_a_refresh_is_a_move_unless_it_goes_to_a_login(
    virtual, target, is_move
):
    site = virtual.site(star(4) | {"*": page()})
    await virtual.crawl(site, out="out")
    site.routes["/2"] = redirect(target)
    summary = await virtual.crawl(site, out="out", refresh=True)
    assert (target in site.paths, bool(summary.kept)) == (is_move, not is_move)
