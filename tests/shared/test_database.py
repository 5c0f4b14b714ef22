"""A database that is read-only for a while, or that does not let a role do all."""

import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from crawler import ConfigError, StorageError, StoredCrawl
from crawler.cluster import postgres as driver
from crawler.engine import run
from crawler.errors import DisconnectedError
from crawler.frontier.leases import Usage
from crawler.hosts.coordinator import Coordinator
from tests.postgres import PASSWORD
from tests.shared.test_workers import joined
from tests.web import page, star, wait_until


@pytest.fixture
def admin(postgres):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        yield connection.execute


@pytest.fixture
def role(admin, shared):
    """It has no rights, and `shared` connects as it."""
    name = f"role_{secrets.token_hex(4)}"
    admin(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    shared["database"] = shared["database"].replace("//crawler:", f"//{name}:")
    return name


@pytest.fixture
def creator(admin, role):
    admin(f"GRANT CREATE ON DATABASE postgres TO {role}")
    return role


def test_a_read_only_database_is_waited_for(web, crawl, shared, admin, creator, caplog):
    def fail_over(is_read_only):
        admin(f"ALTER ROLE {creator} SET default_transaction_read_only = {is_read_only}")
        admin(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", [creator]
        )

    def allow_writes_once_it_has_said_so(times):
        wait_until(lambda: caplog.text.count("it is read-only") == times)
        admin(f"ALTER ROLE {creator} RESET default_transaction_read_only")

    site = web.site(star(5))
    site.routes["/3"] = [lambda hit: fail_over(True) or page(), page()]
    fail_over(True)
    with ThreadPoolExecutor(1) as administrator:
        administrator.map(allow_writes_once_it_has_said_so, [1, 2])
        summary = crawl(site, **shared).summary
    assert (summary.outcome, summary.pages) == ("finished", 5)


def test_one_connection_is_too_few(web, crawl, shared, admin, creator):
    site = web.site(star(2))
    admin(f"ALTER ROLE {creator} CONNECTION LIMIT 1")
    with pytest.raises(ConfigError, match=r"too many connections for role.*needs two"):
        crawl(site, **shared)
    assert not site.hits


def test_a_role_is_told_what_it_lacks_and_uses_an_empty_schema(web, crawl, shared, admin, role):
    site = web.site(star(3))

    def refusal():
        with pytest.raises(ConfigError, match="permission denied") as caught:
            crawl(site, **shared)
        return str(caught.value)

    schema = re.search(r"for database postgres.* (mannerly_\w+)", refusal())[1]
    admin(f"CREATE SCHEMA {schema}")
    for right in ("CREATE", "USAGE"):
        assert f"denied for schema {schema}" in refusal()
        admin(f"GRANT {right} ON SCHEMA {schema} TO {role}")
    assert crawl(site, **shared).summary.pages == 3

    admin(f"REVOKE INSERT ON {schema}.notes FROM {role}")
    assert "denied for table notes" in refusal()
    admin(f"REVOKE USAGE ON SCHEMA {schema} FROM {role}")
    with pytest.raises(ConfigError, match="denied for schema"):
        StoredCrawl(shared["database"], shared["name"])


def test_a_heartbeat_that_fails_says_why(web, crawl, shared, admin, creator, monkeypatch):
    def refuse_renewals(hit):
        schema = admin("SELECT schemaname FROM pg_tables WHERE tableowner = %s", [creator])
        workers = f"{schema.fetchone()[0]}.workers"
        admin(f"REVOKE UPDATE ON {workers} FROM {creator}")
        admin(f"GRANT UPDATE (hosts, demand, slots, quota) ON {workers} TO {creator}")
        return page()

    monkeypatch.setattr(driver, "_HEARTBEAT_SECONDS", 0.05)
    with pytest.raises(ConfigError, match="denied for table workers"):
        crawl(web.site({"/robots.txt": refuse_renewals}), **shared, delay=30)


def test_a_worker_that_joins_and_never_works_gives_up(web, crawl, shared, monkeypatch):
    async def renew(coordinator):
        raise DisconnectedError("thrown out")

    monkeypatch.setattr(Coordinator, "renew", renew)
    monkeypatch.setattr(run, "_RECONNECT_SECONDS", 0.5)
    with pytest.raises(StorageError, match="thrown out"):
        crawl(web.site({}), **shared)


def test_what_a_dead_worker_left_while_the_clock_was_ahead_lasts_its_own_length(shared, db):
    ahead = db.now() + 10**6
    ((dead,),) = db.rows("INSERT INTO workers (expires) VALUES (?) RETURNING id", ahead)
    columns = "name, queued, pages, owner, last_start, paused_until"
    db.rows(f"INSERT INTO hosts ({columns}) VALUES ('a', 1, 0, ?, ?, ?)", dead, ahead, ahead + 300)
    with joined(shared) as frontier:
        ((expires,),) = db.rows("SELECT expires FROM workers WHERE id = ?", dead)
        assert 0 < expires - db.now() < driver.LEASE_SECONDS + 1
        db.rows("UPDATE workers SET expires = 0 WHERE id = ?", dead)
        frontier.leases.renew(Usage())
        ((_, _, _, pace),) = frontier.leases.renew(Usage()).claimed
    assert pace.paused_until - pace.last_start == pytest.approx(300, abs=1)


def test_a_worker_joins_anew_when_the_clock_is_set_back(shared, monkeypatch):
    monkeypatch.setattr(driver, "_HEARTBEAT_SECONDS", 0.05)
    with joined(shared) as frontier:
        monkeypatch.setattr(driver, "NOW", f"({driver.NOW} - 3600)")
        wait_until(lambda: not frontier.leases.is_held())
        assert "clock was set back" in str(frontier.leases.why_lost())
