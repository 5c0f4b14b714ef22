"""What the frontier promises, on SQLite and on PostgreSQL alike."""

import contextlib
import random
from collections import Counter
from pathlib import Path

import pytest

from crawler import StoredCrawl
from crawler.config import Settings
from crawler.engine.opening import open_database
from crawler.engine.store import Store
from crawler.frontier.messages import Batch, Want
from crawler.frontier.pages import all_pages
from crawler.frontier.summary import summarize
from crawler.models import Record, Refusal, RobotsFile, State, Visit
from crawler.outputs.folder import Folder
from crawler.policy.admission import Admission
from tests.web import Reply, page, redirect, star, text

A = "http://a.test"


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request):
    return request.getfixturevalue("shared") if request.param == "postgres" else {"name": "out"}


@pytest.fixture
def join(backend):
    """Opens the crawl as a new worker, once the one before has died."""
    with contextlib.ExitStack() as stack:

        def join(**values):
            stack.close()
            settings = Settings.of(**backend, **values)
            folder = stack.enter_context(contextlib.closing(Folder(Path("out"))))
            db = open_database(settings, settings.name, folder)
            store = stack.enter_context(contextlib.closing(Store(db, Admission(settings), folder)))
            with store.transaction():
                db.rows("UPDATE workers SET expires = 0")
                store.frontier.leases.join()
                store.frontier.roots.catch_up()
            return store

        yield join


def visit(entry, *links):
    return Visit(entry, "a.test", Record(entry.url, 200, depth=entry.depth, links=list(links)))


def step(store, *visits, held=(), count=100, **batch):
    """Saves visits, and returns the next entries of a.test."""
    wants = {"a.test": Want(count, [entry.id for entry in held], [])} if visits or held else {}
    supply = store.exchange(Batch(list(visits), wants=wants, first_helping=count, **batch))
    return supply.entries.get("a.test", [])


def test_a_url_is_queued_once_and_served_nearest_first(join):
    store, long = join(), f"{A}/{random.Random(1).randbytes(3900).hex()}"
    (front,) = step(store, added=[f"{A}/", f"{A}/"])
    first, second = step(store, visit(front, f"{A}/1", long, f"{A}/", "http://b.test/"))
    assert (second.url, second.depth, second.referrer) == (long, 1, f"{A}/")
    after = step(store, visit(first, long, f"{A}/2"), held=[second], added=[f"{A}/seed"])
    assert [entry.url for entry in after] == [f"{A}/seed", f"{A}/2"]
    assert summarize(store.db, "running", None).skipped == {"scope": 1}


def test_a_failed_transaction_leaves_nothing(join):
    store = join()
    (front,) = step(store, added=[f"{A}/"])
    with pytest.raises(KeyError), store.transaction():
        store.frontier.exchange(Batch([visit(front, f"{A}/1")]))
        raise KeyError
    store = join()
    assert [entry.url for entry in step(store)] == [f"{A}/"]
    assert list(all_pages(store.db)) == []


def test_a_dead_workers_host_comes_with_its_pause_and_waits_a_full_delay(join):
    store = join()
    (host,) = store.exchange(Batch(added=[f"{A}/"])).claimed
    host.paused_until, host.crawl_delay = 2e9 + 0.25, 7
    robots = {A: RobotsFile("User-agent: * # é", 5.5)}
    store.exchange(Batch(states=[host], robots=robots))
    died = store.db.now()
    supply = join().exchange(Batch())
    (taken,) = supply.claimed
    assert (taken.paused_until, taken.crawl_delay, supply.robots) == (2e9 + 0.25, 7, robots)
    assert taken.last_start >= died - 0.05


def test_a_parked_host_is_not_handed_out_and_does_not_keep_the_crawl_open(join):
    store = join()
    (host,) = store.exchange(Batch(added=[f"{A}/"])).claimed
    host.parked = "down"
    supply = store.exchange(Batch(released=[host]))
    assert (supply.claimed, supply.is_done) == ([], True)


@pytest.mark.parametrize("seed", range(3))
def test_depths_are_the_shortest_and_counts_are_true_in_any_order(join, seed):
    chance, store = random.Random(seed), join(max_depth=4)
    names = [f"{A}/{n}" for n in range(120)]
    links = {url: chance.sample(names, 3) for url in names}
    closed = set(chance.sample(names[1:], 5))
    held = step(store, added=names[:1])
    while held:
        entry = held.pop(chance.choice([-1, -1, -1, chance.randrange(len(held))]))
        if entry.url in closed:
            refusal = Refusal(entry, "a.test", State.SKIPPED, "robots", "a line")
            step(store, refusals=[refusal])
        else:
            held += step(store, visit(entry, *links[entry.url]), held=held)

    depths, level = {}, names[:1]
    for depth in range(6):
        depths |= dict.fromkeys(level, depth)
        level = {link for url in level if url not in closed for link in links[url]} - depths.keys()
    expected = {url: depth for url, depth in depths.items() if depth <= 4 and url not in closed}
    assert {p.record.url: p.record.depth for p in all_pages(store.db)} == expected
    summary = summarize(store.db, "finished", None)
    causes = Counter(
        "depth" if depths[url] > 4 else "robots" for url in depths.keys() - expected.keys()
    )
    assert (summary.pages, summary.waiting, summary.skipped) == (len(expected), 0, causes)


def test_a_crawl_is_resumed_refreshed_read_and_started_over(web, crawl, backend):
    site = web.site(star(4) | {"/robots.txt": text("User-agent: *\nDisallow: /3\0")})
    site.routes |= {"/1": page("/old", "/2#nope", title="a\0b"), "/old": redirect("/gone")}
    site.routes["/2"] = [Reply(status=500), page()]
    settings = backend | {"out": "out", "retries": 0, "sitemaps": True}
    assert crawl(site, max_pages=2, **settings).summary.outcome == "limit"
    crawl(site, **settings)
    assert crawl(site, **settings).summary.statuses == {200: 4, 302: 1, 404: 2}
    site.routes["/3"] = page(title="other")
    assert crawl(site, refresh=True, **settings).summary.changes == {"same": 6, "changed": 1}

    with StoredCrawl(backend.get("database", "out"), backend["name"], ["out"]) as stored:
        assert (stored.status().outcome, stored.status().pages) == ("finished", 7)
        assert stored.explain(site.url("/gone")).path == list(
            map(site.url, ["/", "/1", "/old", "/gone"])
        )
        assert [found.verdict for found in stored.links().findings] == ["broken", "missing-anchor"]
        assert (stored.export("csv", "x.csv"), stored.export("markdown", "md")) == (7, 4)
        stored.report("report.html")
    assert len(crawl(site, fresh=True, max_pages=1, **settings)) == 1
    assert len(list(Path("out").glob("*.warc.gz"))) == 1
