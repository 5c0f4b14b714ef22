"""What a site that turns us away may cost: no share of max_pages, little memory, no session."""

import gc

import pytest

from crawler import Crawler
from crawler.models import Reply as Received
from tests.web import Reply, page, redirect, star, text

MIB = 1024 * 1024


def closing_after(count, refusal):
    """A site of 100 pages, which refuses every page once it has served `count`."""
    pages, served = star(100), []

    def answer(hit):
        if len(served) == count:
            return refusal
        served.append(hit)
        return pages[hit.path]

    return {"/robots.txt": text(""), "*": answer}


@pytest.mark.looptime(start=0)
async def test_urls_that_stay_queued_behind_a_wall_use_up_none_of_max_pages(virtual):
    walled = virtual.site(closing_after(5, Reply("Blocked", 403)))
    healthy = virtual.site(star(100))
    summary = await virtual.crawl(walled, healthy, delay=1, max_pages=60, max_time=600)
    assert len(summary.hosts_left) == 1 and len(walled.paths) > 5
    assert (summary.statuses, len(healthy.paths)) == ({200: 60}, 55)


@pytest.mark.looptime(start=0)
@pytest.mark.parametrize("hosts", [1, 12])
async def test_held_replies_take_at_most_32_mib_and_are_saved_whole(virtual, hosts):
    size = 8 * MIB
    closed = {
        f"/{n}": lambda hit: Reply(bytes(size), 403, type="text/plain")
        for n in range(3, 3 + 12 // hosts)
    }
    sites = [virtual.site(star(20) | closed) for _ in range(hosts)]
    most = 0

    def measure(hit):
        nonlocal most
        most = max(
            most,
            sum(len(each.body or b"") for each in gc.get_objects() if isinstance(each, Received)),
        )
        return answer(hit)

    answer, sites[0]._answer = sites[0]._answer, measure
    crawler = Crawler([site.url() for site in sites], delay=1, archive=False, concurrency=1)
    sizes = [each.size async for each in crawler if each.status == 403]
    assert sizes == [size] * 12
    assert 3 * size <= most <= 32 * MIB + size  # one may be on its way to be saved


@pytest.mark.parametrize("way", [["/logout"], ["/welcome", "/account?do=sign-out"]])
def test_a_login_follows_no_redirect_that_would_end_its_session(web, crawl, way):
    form = "<form method=post action=/session><input name=user><input type=password name=pw></form>"
    site = web.site({
        "/enter": form,
        "/session": redirect(way[0], Set_Cookie="id=1"),
        "/welcome": redirect(way[-1]),
        way[-1]: Reply(page(), headers={"Set-Cookie": "id=; Max-Age=0"}),
        "/": lambda hit: page(title="inside") if "cookie" in hit.headers else Reply(status=403),
    })  # fmt: skip
    login = {"url": site.url("/enter"), "form": {"user": "me", "pw": "secret"}}
    pages = crawl(site, hosts={site.host: {"login": login}})
    assert site.paths == ["/enter", "/session", *way[:-1], "/"]
    assert pages["/"].title == "inside"
