"""What the frontier promises, on SQLite and on PostgreSQL alike."""

import contextlib
import random
from collections import Counter
from pathlib import Path

import pytest

from crawler import StoredCrawl
from crawler.archive.crawl_files import CrawlFiles
from crawler.archive.folder import Folder
from crawler.frontier.catch_up import catch_up
from crawler.frontier.frontier import Batch, Frontier
from crawler.frontier.leases import Usage
from crawler.frontier.opening import open_leases
from crawler.frontier.queues import Refill
from crawler.frontier.summary import summarize
from crawler.models import GivenRequest, Record, Refusal, Result, RobotsFile
from crawler.policy import redirects
from crawler.policy.admission import Admission
from crawler.policy.pace import Pace
from crawler.settings.config import Settings
from crawler.traps import nesting
from tests.web import Reply, page, redirect, star, text

A = "http://a.test"


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request):
    return request.getfixturevalue("shared") if request.param == "postgres" else {"name": "out"}


@pytest.fixture
def join(backend):
    """Opens the crawl as a new worker, once the one before has died."""
    with contextlib.ExitStack() as stack:

        def join(follow=None, **values):
            stack.close()
            settings = Settings.of(**backend, **values)
            folder = stack.enter_context(contextlib.closing(Folder(Path("out"))))
            leases = open_leases(settings, folder)
            stack.callback(leases.db.close)
            leases.db.rows("UPDATE workers SET expires = 0")
            leases.join(as_before=None)
            frontier = Frontier(leases, Admission(settings, follow), CrawlFiles(None))
            frontier.scope_seeds.load_all(frontier.reader.counts())
            return frontier

        yield join


def result(request, *links, **record):
    return Result(
        request,
        Record(request.url, 200, depth=request.depth, links=list(links), digest="x", **record),
    )


def step(frontier, *results, held=(), added=(), **batch):
    """Saves results, and returns the next requests of a.test."""
    frontier.save(Batch(list(results), added=list(map(GivenRequest, added)), **batch))
    frontier.leases.has_work = bool  # the test itself does the work
    while catch_up(frontier):
        pass
    return frontier.queues_of([Refill("a.test", [request.id for request in held], 100)])[0]


def test_a_url_is_queued_once_and_served_nearest_first(join):
    frontier, long = join(), f"{A}/{random.Random(1).randbytes(3900).hex()}"
    (front,) = step(frontier, added=[f"{A}/", f"{A}/"])
    first, second = step(frontier, result(front, f"{A}/1", long, f"{A}/", "http://b.test/"))
    assert (second.url, second.depth, second.referrer) == (long, 1, f"{A}/")
    after = step(frontier, result(first, long, f"{A}/2"), held=[second], added=[f"{A}/seed"])
    assert [request.url for request in after] == [f"{A}/seed", f"{A}/2"]
    assert summarize(frontier.reader, "running", None).skipped == {"scope": 1}


def test_a_failed_transaction_leaves_nothing(join):
    frontier = join()
    (front,) = step(frontier, added=[f"{A}/"])
    frontier.files.add_lines = lambda *_, **__: {}["its last step fails"]
    with pytest.raises(KeyError):
        step(frontier, result(front, f"{A}/1"))
    frontier = join()
    assert [request.url for request in step(frontier)] == [f"{A}/"]
    assert list(frontier.reader.all_pages()) == []


def test_no_user_code_redirect_walk_or_trap_check_runs_in_a_transaction(join, monkeypatch):
    depth, calls = [], set()

    def watched(name, function):
        return lambda *arguments: calls.add((name, len(depth))) or function(*arguments)

    @contextlib.contextmanager
    def transaction():
        with real():
            depth.append(1)
            yield
            depth.pop()

    for module, name in ((redirects, "chain"), (nesting, "is_echo"), (nesting, "is_endless")):
        monkeypatch.setattr(module, name, watched(name, getattr(module, name)))
    frontier = join(follow=watched("follow", bool), max_depth=2)
    real, frontier.db.transaction = frontier.db.transaction, transaction
    (front,) = step(frontier, added=[f"{A}/"])
    (one,) = step(frontier, result(front, f"{A}/1", "http://b.test/x"))
    (two,) = step(frontier, result(one, f"{A}/2"))
    step(frontier, result(two, f"{A}/3", redirect=f"{A}/1"))
    nearer = step(frontier, added=[f"{A}/2", "http://b.test/"])
    assert [request.url for request in nearer] == [f"{A}/3"]
    assert calls == {("follow", 0), ("chain", 0), ("is_echo", 0), ("is_endless", 0)}


def test_a_dead_workers_host_comes_with_its_pause_and_waits_a_full_delay(join):
    frontier, robots = join(), RobotsFile(A, "User-agent: * # é", 5.5)
    step(frontier, added=[f"{A}/"], robots=[robots])
    (host,) = frontier.leases.renew(Usage()).claimed
    frontier.leases.renew(Usage(paces={host.name: Pace(paused_until=2e9 + 0.25, crawl_delay=7)}))
    died = frontier.db.now()
    frontier = join()
    (taken,) = frontier.leases.renew(Usage()).claimed
    assert (taken.pace.paused_until, taken.pace.crawl_delay) == (2e9 + 0.25, 7)
    assert taken.pace.last_start >= died - 0.05 and frontier.reader.robots_file(A) == robots


def test_a_host_that_is_set_aside_is_not_handed_out_and_does_not_keep_the_crawl_open(join):
    frontier = join()
    step(frontier, added=[f"{A}/"])
    (host,) = frontier.leases.renew(Usage()).claimed
    grant = frontier.leases.renew(Usage(released={host.name: Pace(set_aside="failing")}))
    assert (grant.claimed, grant.is_done) == ([], True)


@pytest.mark.parametrize("seed", range(3))
def test_depths_are_the_shortest_and_counts_are_true_in_any_order(join, seed):
    chance, frontier = random.Random(seed), join(max_depth=4)
    names = [f"{A}/{n}" for n in range(120)]
    links = {url: chance.sample(names, 3) for url in names}
    closed = set(chance.sample(names[1:], 5))
    held = step(frontier, added=names[:1])
    while held:
        request = held.pop(chance.choice([-1, -1, -1, chance.randrange(len(held))]))
        if request.url in closed:
            step(frontier, refusals=[Refusal(request, "robots", "a line")])
        else:
            held += step(frontier, result(request, *links[request.url]), held=held)

    depths, level = {}, names[:1]
    for depth in range(6):
        depths |= dict.fromkeys(level, depth)
        level = {link for url in level if url not in closed for link in links[url]} - depths.keys()
    expected = {url: depth for url, depth in depths.items() if depth <= 4 and url not in closed}
    assert {p.record.url: p.record.depth for p in frontier.reader.all_pages()} == expected
    summary = summarize(frontier.reader, "finished", None)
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
