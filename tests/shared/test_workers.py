"""Several processes, one crawl, one real PostgreSQL."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psycopg
import pytest

from crawler import ConfigError, StoredCrawl
from crawler.archive.crawl_files import CrawlFiles
from crawler.errors import DisconnectedError
from crawler.frontier.frontier import Batch, Frontier
from crawler.frontier.leases import Usage
from crawler.frontier.opening import open_leases
from crawler.frontier.queues import Refill
from crawler.models import GivenRequest, Record, Result
from crawler.policy.admission import Admission
from crawler.settings.config import Settings
from tests.postgres import PASSWORD, Cable
from tests.web import (
    Reply,
    archived,
    keeps_delay,
    page,
    peak,
    redirect,
    star,
    text,
    tree,
    wait_until,
)


def finish(*workers):
    for process in workers:
        assert process.wait(200) == 0, process.stderr.read()
        said = process.stderr.read()
        assert "Traceback" not in said and PASSWORD not in said


def records(shared):
    with StoredCrawl(shared["database"], shared["name"]) as stored:
        return [each.url for each in stored.pages() if each.ok]


@contextlib.contextmanager
def joined(shared):
    settings = Settings.of(**shared)
    leases = open_leases(settings, None)
    with contextlib.closing(leases.db):
        leases.join(as_before=None)
        yield Frontier(leases, Admission(settings), CrawlFiles(None))


def owners(db):
    return db.rows("SELECT count(DISTINCT owner) FROM hosts")[0][0]


@pytest.mark.parametrize("is_far", [False, True])
def test_one_worker_killed_and_one_frozen(web, worker, shared, db, far, is_far):
    sites = [web.site(tree(150, latency=0.03)) for _ in range(9)]
    settings = "--concurrency", 6, "--per-host", 2, "--delay", 0.1, *(far if is_far else ())
    killed, frozen, steady = (worker(n, sites, *settings) for n in range(3))
    wait_until(lambda: owners(db) == 3 and all(site.paths for site in sites))
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    stopped_at = time.time()
    wait_until(lambda: len(db.rows("SELECT id FROM workers")) == 1)
    wait_until(lambda: all(s.hits[-1].start > stopped_at + 5 or len(s.paths) >= 150 for s in sites))
    assert time.time() - stopped_at < 20
    frozen.send_signal(signal.SIGCONT)
    finish(frozen, steady)

    assert all(len(set(site.paths)) == 150 for site in sites)
    assert len(records(shared)) == len(set(records(shared))) == 9 * 150
    assert peak(*sites) <= 6 and max(map(peak, sites)) <= 2
    assert all(keeps_delay(0.1, site) for site in sites)


def test_workers_that_join_and_leave_share_the_work_and_fetch_nothing_twice(
    web, worker, shared, flags, run, db
):
    sites = [web.site(tree(100)) for _ in range(6)]
    first = worker(0, sites, "--delay", 0.1)
    wait_until(lambda: all(site.paths for site in sites))
    second, third = (worker(n, sites, "--delay", 0.1) for n in (1, 2))
    wait_until(lambda: owners(db) == 3)
    first.send_signal(signal.SIGINT)
    assert first.wait(30) == 130
    finish(second, third)
    assert all(len(set(site.paths)) == 100 and keeps_delay(0.1, site) for site in sites)
    assert sum(len(site.paths) for site in sites) <= 600 + 2
    assert all(archived(f"w{n}") for n in range(3))

    url, name = flags[1], flags[2:]
    assert run("status", url, *name).stdout.startswith("Finished: 600 pages")
    assert len([json.loads(line) for line in run("export", url, *name).stdout.splitlines()]) == 600
    mirror = "export", url, *name, "--format=mirror", "--to=mirror", "--folder=w0", "--folder=w1"
    assert "--folder" in run(*mirror, status=2).stderr
    assert "600 pages" in run(*mirror, "--folder=w2").stderr
    stored = b"".join(path.read_bytes() for path in Path("w0").iterdir())
    assert PASSWORD.encode() not in stored + repr(db.rows("SELECT * FROM notes")).encode()


def test_one_slot_is_one_slot_however_many_workers_there_are(web, worker):
    sites = [web.site(tree(30, latency=0.02)) for _ in range(4)]
    finish(*[worker(n, sites, "--delay", 0, "--concurrency", 1) for n in range(3)])
    assert sum(len(site.paths) for site in sites) == 120 and peak(*sites) == 1


def test_max_pages_is_exact_with_every_worker_busy(web, worker, shared):
    sites = [web.site(tree(500, latency=0.05)) for _ in range(6)]
    finish(*[worker(n, sites, "--delay", 0, "--max-pages", 401) for n in range(3)])
    assert sum(len(site.paths) for site in sites) == len(records(shared)) == 401


def test_a_paused_host_keeps_neither_slots_nor_pages_from_other_workers(web, worker, shared, db):
    paused = web.site({"/": Reply(status=429, headers={"Retry-After": 900})})
    busy = web.site(star(200, latency=0.1))
    busy.routes["/"] = lambda hit: wait_until(lambda: owners(db) == 2) or star(200)["/"]
    settings = "--delay", 0, "--concurrency", 8, "--per-host", 8, "--max-pages", 150
    finish(*[worker(n, [paused, busy], *settings) for n in range(2)])
    assert len(records(shared)) == 150 and peak(busy) == 8


def test_workers_carry_on_after_a_database_restart(web, worker, shared, postgres):
    sites = [web.site(tree(60)) for _ in range(4)]
    workers = [worker(n, sites, "--delay", 0.1) for n in range(2)]
    wait_until(lambda: all(Path(f"w{n}/worker.id").exists() for n in range(2)))
    wait_until(lambda: all(len(site.paths) > 15 for site in sites))
    postgres.stop()
    try:
        time.sleep(2)
    finally:
        postgres.start()
    finish(*workers)
    assert len(records(shared)) == len(set(records(shared))) == 240
    assert all(keeps_delay(0.1, site) for site in sites)


def test_a_worker_cut_off_in_silence_stops_before_its_hosts_move(web, worker, shared, postgres, db):
    sites = [web.site(tree(200)) for _ in range(2)]
    with contextlib.closing(Cable(postgres.port)) as cable:
        url = cable.reroute(shared["database"])
        sites[0].routes["/"] = page(*(f"/{n}" for n in range(1, 200)))  # enough to go on alone
        cut_off = worker(0, sites, "--delay", 0.1, "--database", url)
        wait_until(lambda: len(sites[0].paths) > 3)
        cable.is_whole.clear()
        wait_until(lambda: not db.rows("SELECT 1 FROM workers WHERE expires > ?", db.now()))
        sent = len(sites[0].hits)
        time.sleep(0.5)
        assert len(sites[0].hits) == sent
        cable.is_whole.set()
        finish(cut_off)
    assert len(records(shared)) == len(set(records(shared))) == 400
    assert all(keeps_delay(0.1, site) for site in sites)


def test_a_robots_redirect_to_another_workers_host_keeps_its_limits(web, worker, shared, db):
    busy = web.site(tree(80))
    busy.routes["/rules"] = text("User-agent: *\nDisallow: /1")
    asking = web.site(star(3))
    asking.routes["/robots.txt"] = lambda hit: (
        wait_until(lambda: len(db.rows("SELECT id FROM workers")) == 2)
        or redirect(busy.url("/rules"))
    )
    finish(*[worker(n, [busy, asking], "--delay", 0.05) for n in range(2)])
    assert asking.paths == ["/", "/2"] and keeps_delay(0.05, busy)


def test_a_worker_that_does_not_fit_is_refused(web, worker, run, flags):
    site = web.site(star(9))
    first = worker(0, [site], "--delay", 5)
    wait_until(lambda: site.hits)
    same = site.url(), *flags, "--out", "w1", "--delay"
    assert "delay is 0.0, not 5.0" in run(*same, 0, status=2).stderr
    assert "seeds differ" in run(site.url("/x"), *same, 5, status=2).stderr
    assert "other workers" in run(*same, 5, "--fresh", status=2).stderr
    assert first.poll() is None


def test_late_writes_are_refused(shared, db):
    with joined(shared) as late, joined(shared) as heir:
        late.add_seeds([GivenRequest("http://a.test/")], "added")
        assert late.leases.renew(Usage()).claimed
        ((request,),) = late.queues_of([Refill("a.test", [], 1)])
        batch = Batch([Result(request, Record(request.url, 200))])
        expire = "UPDATE workers SET expires = 0 WHERE id = ?"

        def lose_the_lease(*_, **__):
            db.rows(expire, late.leases.worker)
            wait_until(lambda: heir.leases.renew(Usage()).claimed)

        late.files.add_lines = lose_the_lease  # the last step before a save is sent
        with pytest.raises(DisconnectedError):
            late.save(batch)
        wait_until(lambda: not late.leases.is_held())
    with joined(shared) as slow:
        db.rows(expire, slow.leases.worker)
        with pytest.raises(DisconnectedError, match="lease"):
            slow.save(batch)
    assert records(shared) == []


def test_crawls_in_one_database_do_not_meet(web, crawl, shared):
    site, other = web.site(star(3)), shared | {"name": shared["name"].lower()}
    assert len(crawl(site, **shared)) == len(crawl(site, **other)) == 3


def test_a_database_without_an_encoding_works(web, crawl, new_database):
    site = web.site(star(3) | {"/robots.txt": text("User-agent: *\nDisallow: /1 # 茶")})
    url = new_database("ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    assert crawl(site, database=url, name="x", exclude="2|茶").summary.pages == 1
    with StoredCrawl(url, "x") as stored:
        assert "茶" in stored.explain(site.url("/2")).reason


def test_a_database_that_cannot_hold_all_text_is_refused(web, run, new_database):
    site, url = web.site({}), new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    (said,) = run(site.url(), "--database", url, status=2).stderr.splitlines()
    assert "LATIN1" in said and "UTF8" in said and not site.connections


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_the_databases_default_isolation_does_not_matter(web, start, new_database, level):
    sites, url = [web.site(tree(60)) for _ in range(4)], new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = '{level}'")
    arguments = *(site.url() for site in sites), "--database", url, "--name", "x", "--delay", 0.05
    workers = [start(*arguments, "--out", number, "--quiet") for number in range(2)]
    assert [(process.wait(200), process.stderr.read()) for process in workers] == [(0, "")] * 2
    assert sum(len(site.paths) for site in sites) == 240


def test_a_newer_format_is_refused(shared, db):
    db.rows("UPDATE format SET version = 99")
    with pytest.raises(ConfigError, match="newer"):
        records(shared)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (PASSWORD, "wr0ng-s3cret", "password authentication failed"),
        ("127.0.0.1", "127.0.0.2", "refused"),
        (PASSWORD, "%zz-s3cret", "not a valid"),
        (PASSWORD, "a@s3cret", "%40"),
        ("postgresql", "mysql", "postgresql://"),
    ],
)
def test_a_wrong_url_gets_one_line_without_the_password(web, run, postgres, old, new, words):
    url = postgres.url.replace(old, new)
    for command in ([web.site({}).url(), "--database", url], ["status", url, "--name", "x"]):
        (said,) = run(*command, status=2).stderr.splitlines()
        assert words in said and "s3cret" not in said


def test_without_the_driver_it_says_what_to_install():
    program = "import sys; sys.modules['psycopg'] = None; import crawler.__main__"
    command = [sys.executable, "-c", program, "http://127.0.0.1/", "--database", "postgresql:///x"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "mannerly[postgres]" in done.stderr
