"""Refreshes, replays and shared crawls of rendered pages."""

from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler import ConfigError, Crawler, StoredCrawl
from crawler.hosts import memory
from tests.web import Reply, app, keeps_delay, lines, page, peak, script, text

ARTICLE = """
    const words = await get("/data" + location.pathname);
    show(`<p id="${crypto.getRandomValues(new Uint32Array(1))}">${words}</p><a href=/b></a>`);
"""


@pytest.fixture
def site(web):
    shell = app(ARTICLE, "<script src=/bundle.js></script>")
    return web.site({
        "*": lambda hit: Reply(status=304) if "if-none-match" in hit.headers else Reply(shell, headers={"ETag": "1"}),
        "/bundle.js": script(""),
        "/data/": text("front"),
        "/data/b": text("old"),
    })  # fmt: skip


def test_a_refresh_sees_a_change_that_lies_only_in_the_data(site, crawl):
    crawl(site, out="out")
    site.routes["/data/b"] = text("new")
    pages = crawl(site, out="out", refresh=True)
    assert [(each.change, each.text) for each in (pages["/"], pages["/b"])] == [
        ("same", "front"),
        ("changed", "new"),
    ]
    assert site.paths.count("/bundle.js") == 2


def test_a_bad_refresh_leaves_the_good_page_standing(site, crawl):
    crawl(site, out="out")
    without_browser = crawl(site, out="out", refresh=True, browser="/nowhere")
    site.routes["/data/b"] = text("", 502)
    with_outage = crawl(site, out="out", refresh=True)
    for pages in (without_browser, with_outage):
        assert (pages["/b"].text, pages["/b"].rendered, pages["/b"].change) == ("old", True, None)


def test_a_replay_requests_only_what_the_archive_lacks(web, crawl):
    code = """
        const post = () => get("/count", {method: "POST"});
        const own = await get(`/own?${Date.now()}&${+new Date}&${Math.random()}`);
        show([await post(), await post(), own, await get("/extra").catch(() => "none")]);
        root.innerHTML += "<a href=/plain></a><a href=#/route></a>";
    """
    site = web.site({
        "/": app(code),
        "/count": [text(str(n)) for n in range(1, 9)],
        "/plain": page(title="plain"),
        "/extra": text("extra"),
        "*": Reply("own", headers={"Cache-Control": "no-store"}),
    })  # fmt: skip
    first = crawl(site, out="out", exclude=["extra"])
    before, site.hits = lines("out"), []
    again = crawl(site, out="out", exclude=["extra"], replay=True)
    assert not site.hits and lines("out") == before and again.keys() == first.keys()
    assert [again["/"].text, again["/#/route"].text] == ["1,2,own,none", "3,4,own,none"]
    assert crawl(site, out="out", replay=True)["/"].text == "1,2,own,extra"
    assert site.paths == ["/extra"]


def test_a_replay_that_is_stopped_goes_on_from_the_archive(web, crawl):
    site = web.site({"*": page(*(f"/{n}" for n in range(300)))})
    crawl(site, out="out")
    site.hits.clear()
    for _ in Crawler(site.url(), out="out", replay=True):
        break
    assert crawl(site, out="out").summary.handled and not site.hits
    with pytest.raises(ConfigError, match="set out"):
        Crawler(site.url(), replay=True)


def test_exports_and_new_fields_need_no_browser(site, crawl):
    crawl(site, out="out")
    site.stop()
    crawl(site, out="out", browser="/nowhere", fields=["text"])
    assert lines("out")[site.url("/b")]["text"] == "old"
    with StoredCrawl("out") as stored:
        stored.export("jsonl", "data.jsonl", extract={"words": "p"})
    assert '"data":{"words":"old"}' in Path("data.jsonl").read_text()


def test_a_damaged_rendering_is_made_again(site, crawl):
    crawl(site, out="out")
    archive = next(Path("out").glob("*.warc.gz"))
    archive.write_bytes(archive.read_bytes()[:-20])
    assert crawl(site, out="out")["/b"].text == "old"


def test_pages_that_wait_for_the_browser_cannot_block_their_own_requests(web, crawl, monkeypatch):
    monkeypatch.setattr(memory, "_SHARE", 1000)
    shell = app("show(await get('/data' + location.pathname))", f"<!--{'x' * 2000}-->")
    site = web.site({"*": shell, **{f"/data/{n}": text(str(n)) for n in range(6)}})
    pages = crawl(*(site.url(f"/{n}") for n in range(6)), concurrency=1)
    assert sorted(each.text for each in pages.values()) == list("012345")


def test_workers_whose_pages_need_each_others_hosts_keep_the_limits(web, shared, start):
    sites = [web.site({}), web.site({})]
    for site, other in (sites, sites[::-1]):
        data = Reply(
            "data", headers={"Access-Control-Allow-Origin": "*", "Cache-Control": "no-store"}
        )
        site.routes |= {"/data": data, "*": app(f"show(await get('{other.url('/data')}'))")}
        site.routes["/"] = page("/wait/1", "/wait/2", "/wait/3", "/wait/4", "/1", "/2")
        site.routes |= {f"/wait/{n}": page() for n in range(1, 5)}
    flags = [f"--{name}={value}" for name, value in shared.items()]
    flags += ["--delay=0.3", "--private-hosts=all", "--fields=text"]
    workers = [start(*(site.url() for site in sites), *flags, f"--out=w{n}") for n in (1, 2)]
    assert [worker.wait(200) for worker in workers] == [0, 0]
    with StoredCrawl(shared["database"], shared["name"]) as stored:
        assert [each.text for each in stored.pages(r":\d+/\d")] == ["data"] * 4
    assert all(keeps_delay(0.3, site) and peak(site) == 1 for site in sites)


def test_a_urls_newest_record_is_the_servers_good_reply(site, crawl):
    """That is the one that a replay tool shows."""
    crawl(site, out="out")
    site.routes["/data/b"] = text("", 503)
    crawl(site, out="out", refresh=True, retries=0)
    newest, by_id = {}, {}
    with next(Path("out").glob("*.warc.gz")).open("rb") as file:
        for record in ArchiveIterator(file):
            fields = record.rec_headers
            status = record.http_headers and record.http_headers.get_statuscode()
            by_id[fields["WARC-Record-ID"]] = record.rec_type, status
            if record.rec_type != "request":  # a revisit stands for the record that it refers to
                shown = fields["WARC-Refers-To"] or fields["WARC-Record-ID"]
                newest[fields["WARC-Target-URI"]] = by_id[shown]
    for path in ("/", "/b", "/data/b"):
        assert newest[site.url(path)] == ("response", "200")
    assert newest[f"urn:rendered:{site.url()}"] == ("conversion", None)
