"""A pattern that was taken for a trap gets another chance once it has led to content."""

import pytest

from tests.web import Reply, page, text


def empty_record(hit):
    return page(f"/record?id={int(hit.path.rpartition('=')[2]) + 1}")


@pytest.mark.looptime(start=0)
@pytest.mark.parametrize("has_content", [True, False])
async def test_a_trap_is_tried_again_once_its_pattern_has_brought_content(virtual, has_content):
    site = virtual.site({
        "/robots.txt": text(""),
        "/": page("/record?id=0", "/news", body="<p>Welcome</p>"),
        "/news": Reply(status=500),  # so the next run asks for it again
        "*": empty_record,
    })  # fmt: skip
    # Both runs have the same settings, since a change would have every URL judged again anyway.
    settings = {"out": "out", "delay": 0, "retries": 0, "max_pages": 1000}
    (trap,) = (await virtual.crawl(site, **settings)).traps
    skipped = trap.example.removeprefix(site.origin)
    assert trap.skipped == 1 and skipped not in site.paths

    site.hits.clear()
    site.routes["/news"] = page("/record?id=new", body="<p>A record has been added</p>")
    site.routes["*"] = page(body="<p>A story at last</p>" if has_content else "")
    summary = await virtual.crawl(site, **settings)
    assert site.paths == ["/news", "/record?id=new", *([skipped] if has_content else [])]
    assert (summary.outcome, summary.traps) == ("finished", [] if has_content else [trap])
