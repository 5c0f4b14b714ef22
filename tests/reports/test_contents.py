"""A refresh and `diff` go by the same lines."""

import pytest

from crawler import ConfigError, Crawler, StoredCrawl
from tests.web import Reply, page


def site_of(price, visit):
    data = [f'"visit": "no. {visit}"', f'"price": {price}'][:: 1 if visit % 2 else -1]
    return {
        "/page": page(body=f"<main>Visitor no. {visit}</main><aside><button>${price}</aside>"),
        "/data": Reply(f"{{{', '.join(data)}}}", headers={"Content-Type": "application/json"}),
    }


@pytest.mark.parametrize("archive", [True, False])
def test_a_refresh_finds_the_edit_and_not_what_is_ignored(web, crawl, archive):
    site = web.site(site_of(price=3, visit=1))
    seeds = site.url("/page"), site.url("/data")
    settings = {"out": "out", "archive": archive, "ignore": [r"no\. \d+"]}
    crawl(*seeds, **settings)
    for price, visit, change in [(3, 2, "same"), (4, 3, "changed")]:
        site.routes |= site_of(price, visit)
        after = crawl(*seeds, refresh=True, **settings)
        assert after["/page"].change == after["/data"].change == change


def test_diff_shows_what_made_the_change_by_the_latest_patterns(web, crawl):
    site = web.site(site_of(price=3, visit=1))
    seeds = site.url("/page"), site.url("/data")
    crawl(*seeds, out="out")
    site.routes |= site_of(price=4, visit=2)
    crawl(*seeds, out="out", refresh=True, ignore=[r"no\. \d+"])
    with StoredCrawl("out") as stored:
        said = [line for found in stored.diff() for line in found.lines]
    edits = {line for line in said if line[0] in "+-" and line[:3] not in ("+++", "---")}
    assert edits == {"-[$3]", "+[$4]", '-  "price": 3', '+  "price": 4'}


def test_a_bad_pattern_is_refused():
    with pytest.raises(ConfigError, match=r"'\(a' is not a regular expression"):
        Crawler("http://a.test/", ignore=["(a"])
