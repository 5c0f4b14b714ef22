"""What a site that turns us away may cost: no share of max_pages, little memory, no session."""

import pytest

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
async def test_large_refusals_are_judged_as_soon_as_they_pass_32_mib(virtual):
    size = 12 * MIB
    site = virtual.site(closing_after(5, Reply(b"x" * size, 403)))
    summary = await virtual.crawl(site, delay=1)
    assert (summary.outcome, summary.statuses) == ("unfinished", {200: 5})
    served, later = site.paths[:5], site.paths[5:]
    held = next(number for number, path in enumerate(later) if path in served)  # the first probe
    assert (held - 2) * size <= 32 * MIB  # one passes the bound, and one may be on its way by then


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
