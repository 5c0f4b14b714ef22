"""Workers save without waiting for each other, and share addresses and CDNs."""

import asyncio
import random
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawler import Crawler, StoredCrawl
from crawler.frontier.frontier import Batch
from crawler.frontier.leases import Usage
from crawler.frontier.queues import Refill
from crawler.models import GivenRequest, Record, Result
from tests.postgres import find_programs
from tests.shared.test_workers import finish, joined, owners, records
from tests.web import (
    Reply,
    app,
    keeps_delay,
    lines,
    page,
    peak,
    text,
    tree,
    wait_until,
)


def test_a_worker_that_is_stuck_inside_a_save_does_not_stop_the_others(web, worker, shared, db):
    sites, is_over = [web.site({}) for _ in range(6)], threading.Event()

    def answer(hit):
        """Each page links to the next ones on every site, so both workers find the same URLs."""
        number = int(hit.path[1:] or 0)
        links = [site.url(f"/{number + step}") for site in sites for step in (1, 2)]
        return page() if is_over.is_set() else page(*links, *(f"/{number + n}" for n in range(9)))

    for site in sites:
        site.routes |= {"*": answer, "/robots.txt": text("")}
    workers = [worker(n, sites, "--delay", 0.05) for n in range(2)]
    wait_until(lambda: owners(db) == 2)
    ((stuck,),) = db.rows("SELECT max(id) FROM workers")
    db.rows("SELECT pg_advisory_lock(1)")
    db.rows(f"""CREATE FUNCTION stick() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.worker = {stuck} AND NEW.name = 'pages' THEN PERFORM pg_advisory_xact_lock(1); END IF;
        RETURN NEW; END $$""")  # a save writes its counts last, so by then it holds all its locks
    db.rows("CREATE TRIGGER stick BEFORE INSERT ON counts FOR EACH ROW EXECUTE FUNCTION stick()")
    is_stuck = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
    wait_until(lambda: db.rows(is_stuck))
    saved = len(records(shared))
    wait_until(lambda: len(records(shared)) > saved + 20, 30)
    assert db.rows(is_stuck)
    is_over.set()
    db.rows("SELECT pg_advisory_unlock(1)")
    finish(*workers)
    assert all(len(site.paths) == len(set(site.paths)) for site in sites)


def test_depths_and_counts_are_those_of_one_machine(web, crawl, worker, shared, far):
    sites, chance = [web.site({}) for _ in range(8)], random.Random(1)
    every = [site.url(f"/{n or ''}") for site in sites for n in range(60)]
    outside = [f"http://outside{n}.test/" for n in range(40)]
    for site in sites:
        for n in range(60):
            links = [*chance.sample(every, 3), chance.choice(outside)]
            site.routes[f"/{n or ''}"] = Reply(page(*links), latency=chance.choice([0, 0, 0.05]))
    settings = "--delay", 0, "--max-depth", 4, *far
    finish(*[worker(n, sites, *settings) for n in range(3)])
    assert all(len(site.paths) == len(set(site.paths)) for site in sites)
    alone = crawl(*sites, max_depth=4, out="alone").summary
    with StoredCrawl(shared["database"], shared["name"]) as stored:
        depths, summary = {each.url: each.depth for each in stored.pages()}, stored.status()
    assert depths == {url: line["depth"] for url, line in lines("alone").items()}
    assert (summary.pages, summary.skipped, summary.waiting) == (alone.pages, alone.skipped, 0)


def test_a_save_takes_a_few_round_trips_and_a_conflict_is_unseen(shared, monkeypatch):
    with joined(shared) as first, joined(shared) as second:
        first.add_seeds([GivenRequest(f"http://a.test/{n}") for n in range(200)], "seed")
        (requests,) = first.queues_of([Refill("a.test", [], 200)])
        results = [
            Result(each, Record(each.url, 200, digest="x", links=[f"{each.url}/more", "http://a.test/new"]))
            for each in requests
        ]  # fmt: skip
        trips, explaining = [], first.db._explaining
        monkeypatch.setattr(first.db, "_explaining", lambda: trips.append(1) or explaining())
        first.save(Batch(results[:100]))
        assert len(trips) <= 5

        conflicts = [[GivenRequest("http://a.test/150/more")], [GivenRequest("http://a.test/new")]]
        first.files.add_lines = lambda *_, **__: (
            conflicts and second.add_seeds(conflicts.pop(0), "added")
        )
        first.save(Batch(results[100:]))
        assert not conflicts
        counts = first.reader.counts()
        assert (counts["pages"], counts["waiting"]) == (200, 201)


def test_an_idle_worker_takes_no_lock(shared, monkeypatch):
    with joined(shared) as busy, joined(shared) as idle:
        busy.add_seeds([GivenRequest("http://a.test/")], "seed")
        assert busy.renew(Usage()).claimed
        idle.renew(Usage())
        sent, together = [], idle.db.together
        monkeypatch.setattr(
            idle.db,
            "together",
            lambda queries, **how: sent.append((queries, how)) or together(queries, **how),
        )
        assert not idle.renew(Usage()).is_done
    ((queries, how),) = sent
    assert not how["is_fenced"]
    assert all(
        sql.startswith("SELECT") and not re.search("advisory|FOR ", sql) for sql, _ in queries
    )


def test_per_ip_holds_across_workers(web, shared):
    address = "127.0.7.7"
    sites = [
        web.site(tree(12, latency=0.1), address=address, name=f"site{n}.test") for n in range(8)
    ]
    others = [web.site(tree(12)) for _ in range(4)]
    settings = shared | {"delay": 0.1, "per_ip": 2, "private_hosts": "all"}

    def work(number):
        return Crawler([site.url() for site in sites + others], out=f"w{number}", **settings).run()

    with ThreadPoolExecutor() as threads:  # in this process, which has the test's DNS
        summaries = list(threads.map(work, range(3)))
    assert {(each.outcome, each.pages) for each in summaries} == {("finished", 12 * 12)}
    assert sum(each.requests > 0 for each in summaries) > 1
    assert peak(*sites) == 2 and keeps_delay(0.05, *sites)


async def test_a_worker_that_renders_has_a_cdns_holder_fetch_for_it(web, shared, db, browser):
    headers = {"Access-Control-Allow-Origin": "*", "Cache-Control": "no-store"}
    release = threading.Event()
    cdn = web.site(
        {"/": lambda hit: release.wait() and page(), "/data": Reply("data", headers=headers)}
    )
    shell = app(f"show(await get('{cdn.url('/data')}'))")
    site = web.site({"/": page("/1", "/2", "/3"), "*": shell})
    settings = shared | {"delay": 0.1, "per_host": 2, "private_hosts": "all", "fields": ["text"]}
    holder, renderer = (Crawler(cdn.url(), out=f"w{n}", **settings) for n in range(2))
    holding = asyncio.create_task(holder.arun())
    await asyncio.to_thread(wait_until, lambda: cdn.paths)
    renderer.add(site.url())
    texts = []
    async for each in renderer:
        texts.append(each.text)
        if len(texts) == 4:
            release.set()
    assert texts[1:] == ["data"] * 3 and keeps_delay(0.1, cdn)
    assert ((await holding).requests, renderer.summary.requests) == (2 + 3, 1 + 4)


@pytest.mark.parametrize(
    "options",
    [  # neither needs a preflight, and the first brings no Content-Type with it
        "{method: 'POST', body: new Blob(['s3cret-word'])}",
        "{headers: {'Content-Language': 's3cret-word'}}",
    ],
    ids=["body", "header"],
)
async def test_what_a_script_sends_is_kept_out_of_the_database(web, new_database, browser, options):
    database, dumps, is_over = new_database(), {}, threading.Event()

    def data(hit):
        """A request that is passed on lies in the database until it has been answered."""
        command = [find_programs() / "pg_dump", "--data-only", database]
        dumps[hit.path] = subprocess.run(command, capture_output=True, check=True).stdout
        return Reply("data", headers={"Access-Control-Allow-Origin": "*"})

    def was_stored(words, path):
        return any(form.encode() in dumps[path] for form in (words, words.encode().hex()))

    def next_page(hit):
        """Keeps the CDN's holder at work."""
        return page() if is_over.is_set() else page(f"/{int(hit.path[1:] or 0) + 1}")

    cdn = web.site({"/robots.txt": text(""), "/plain": data, "/own": data, "*": next_page})
    code = f"show([await get('{cdn.url('/plain')}'), await get('{cdn.url('/own')}', {options})])"
    site = web.site({"/": app(code)})
    settings = {"database": database, "name": "cdn", "delay": 0.1, "private_hosts": "all"}
    holder, renderer = (Crawler(cdn.url(), out=f"w{n}", **settings) for n in range(2))
    holding = asyncio.create_task(holder.arun())
    await asyncio.to_thread(wait_until, lambda: cdn.paths)
    renderer.add(site.url())
    rendering = asyncio.create_task(renderer.arun())
    try:
        await asyncio.to_thread(wait_until, lambda: "/own" in dumps)
    finally:
        is_over.set()
        await asyncio.gather(holding, rendering)
    (sent,) = (hit for hit in cdn.hits if hit.path == "/own")
    assert "s3cret-word" in (sent.body.decode(), sent.headers.get("content-language"))
    assert was_stored(cdn.url("/plain"), "/plain")
    assert not was_stored("s3cret-word", "/own")
