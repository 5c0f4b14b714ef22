"""Shares hosts, slots and max_pages among the workers of a crawl on PostgreSQL.

A round takes one round trip, in which a worker reports what it uses and reads what the others do.
Only a worker that is owed more hosts, slots or quota makes another. Slots and quota are handed out
after their last holder has reported that it no longer uses them, so the sums never pass the limits.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from crawler.cluster import forwarding, shares
from crawler.cluster.postgres import NOW, Postgres
from crawler.cluster.rounds import News, Report
from crawler.cluster.shares import Worker
from crawler.errors import CrawlError
from crawler.frontier import inbox
from crawler.frontier.database import Query
from crawler.frontier.leases import FREE, FREE_HOSTS, Grant, Leases, Usage
from crawler.frontier.reader import COUNTS, HOST_COLUMNS, StoredHost, as_counts, as_hosts
from crawler.frontier.schema import ACTIVE
from crawler.policy.pace import Pace
from crawler.settings.config import Settings

_CHEAP_COUNT = 2000  # with more hosts than this, they are counted once a second

# One statement, so that a URL on its way from the inbox to a queue is seen in one or the other.
_FACTS = f"""SELECT
    EXISTS (SELECT 1 FROM hosts WHERE {ACTIVE}) OR EXISTS (SELECT 1 FROM inbox),
    EXISTS (SELECT 1 FROM hosts WHERE {FREE}),
    EXISTS (SELECT 1 FROM workers WHERE expires <= {NOW})
        OR EXISTS (SELECT 1 FROM hosts WHERE wanted_by IS NOT NULL
            AND wanted_by NOT IN (SELECT id FROM workers))"""
_HANDED_OVER = "wanted_by IS NOT NULL AND owner IS NULL AND wanted_by = ?"
_LOCK_HOSTS = "SELECT id FROM hosts WHERE {} FOR UPDATE SKIP LOCKED"
_REMOVE_WORKERS = f"""
    WITH gone AS (DELETE FROM workers WHERE id IN (
        SELECT id FROM workers WHERE id = ? OR expires <= {NOW} FOR UPDATE SKIP LOCKED
    ) RETURNING id)
    {FREE_HOSTS.format(now=NOW)} WHERE owner IN (SELECT id FROM gone)"""
_FORGET_WANTS = "UPDATE hosts SET wanted_by = NULL WHERE id IN ({})".format(
    _LOCK_HOSTS.format("wanted_by IS NOT NULL AND wanted_by NOT IN (SELECT id FROM workers)")
)
_RAISE_SHARES = """
    UPDATE workers SET
        slots = greatest(slots, least(?, ? - others.slots_used)),
        quota = greatest(quota, least(?, ? - others.quota_used - (
            SELECT coalesce(sum(value), 0) FROM counts WHERE name = 'pages')))
    FROM (SELECT coalesce(sum(slots), 0) AS slots_used, coalesce(sum(quota), 0) AS quota_used
        FROM workers WHERE id <> ?) others
    WHERE id = ? AND current_setting('mannerly.has_lock')::boolean RETURNING slots, quota"""


class SharedLeases(Leases):
    db: Postgres

    def __init__(self, db: Postgres, settings: Settings) -> None:
        super().__init__(db, settings)
        self.worker = 0  # until it joins
        self._held: set[str] = set()
        self._others: list[Worker] = []
        self._reported: tuple[int, ...] = ()
        self._active_hosts, self._counted_at = 0, 0.0

    def setting_up(
        self, while_waiting: Callable[[], None]
    ) -> contextlib.AbstractContextManager[None]:
        return self.db.setting_up(while_waiting)

    def catching_up(self) -> contextlib.AbstractContextManager[bool]:
        return self.db.setting_up_if_free()

    def join(self, as_before: int | None) -> bool:
        self._remove(as_before)  # a worker that joins anew knows that its former self has stopped
        self.worker = self.db.join()
        return self.db.is_alone()

    def is_held(self) -> bool:
        return self.db.has_lease()

    def why_lost(self) -> CrawlError | None:
        return self.db.heartbeat_error

    def may_write(self, host: str) -> bool:
        return not self._others or host in self._held

    def take_inbox(self, *, all_of_it: bool) -> inbox.Taken:
        return inbox.take(self.db, None if all_of_it else self.worker)

    def has_work(self) -> bool:
        return not self._read_grant(*self.db.together([(COUNTS, ()), (_FACTS, ())])).is_done

    def renew(self, usage: Usage) -> Grant:
        return self.exchange(usage, Report())[0]

    def exchange(self, usage: Usage, report: Report) -> tuple[Grant, News]:
        self._held -= usage.released.keys()
        me = self.worker
        counts_hosts = self._active_hosts < _CHEAP_COUNT or self.db.now() > self._counted_at + 1
        questions: list[Query] = [
            (COUNTS, ()),
            (_FACTS, ()),
            ("SELECT id, hosts, demand, slots, quota FROM workers WHERE id <> ?", (me,)),
            ("SELECT name FROM hosts WHERE wanted_by IS NOT NULL AND owner = ?", (me,)),
            (f"SELECT 1 FROM hosts WHERE {_HANDED_OVER}", (me,)),
            inbox.has_any(me),
            (f"SELECT count(*) FROM hosts WHERE {ACTIVE} AND ?", (counts_hosts,)),
            *forwarding.questions(me),
        ]  # fmt: skip
        answers = self._run(self._reports(usage, report), questions)
        counts, facts, others, recalled, handed_over, in_inbox, active, to_fetch, replies = answers
        if counts_hosts:
            self._active_hosts, self._counted_at = active[0][0], self.db.now()
        self._others = [Worker(*row) for row in others]
        grant = self._read_grant(counts, facts)
        news = News(not others, bool(in_inbox), [name for (name,) in recalled])
        news.to_fetch, news.replies = dict(to_fetch), dict(replies)
        _, has_free_hosts, has_dead_workers = facts[0]
        if has_dead_workers:
            self._remove(None)
        self._share_hosts(usage, report, grant, news, bool(has_free_hosts), bool(handed_over))
        self._share_slots_and_quota(usage, report, grant)
        return grant, news

    def leave(self, paces: dict[str, Pace]) -> None:
        self._run(self._pace_updates(paces, owner=None), [])
        self._remove(self.worker)

    def _read_grant(self, counts: list[Any], facts: list[Any]) -> Grant:
        return self._new_grant(as_counts(counts), has_urls=facts[0][0])

    def _reports(self, usage: Usage, report: Report) -> list[Query]:
        """None from a worker that is idle."""
        hand_over = (
            "UPDATE hosts SET wanted_by = ? WHERE name = ? AND owner = ? AND wanted_by IS NULL"
        )
        reports: list[Query] = [
            *((hand_over, (heir, name, self.worker)) for name, heir in report.heirs.items()),
            *self._pace_updates(usage.paces, owner=self.worker),
            *self._pace_updates(usage.released, owner=None),
            *forwarding.reports(self.worker, report),
        ]
        now = report.hosts, report.demand, report.slots, usage.quota
        if now != self._reported:
            self._reported = now
            sql = "UPDATE workers SET hosts = ?, demand = ?, slots = ?, quota = ? WHERE id = ?"
            reports.append((sql, (*now, self.worker)))
        return reports

    def _share_hosts(
        self, usage: Usage, report: Report, grant: Grant, news: News, has_free: bool, is_heir: bool
    ) -> None:
        count = usage.more_hosts
        if self._others:
            concurrency = self._settings.concurrency
            share = shares.of_hosts(self.worker, self._others, self._active_hosts, concurrency)
            count = min(share - report.hosts, count)
            news.surplus = shares.surplus(report.hosts, share, self._others)
        count = min(count, self.MOST_CLAIMS) if has_free and not grant.is_done else 0
        named = [*usage.wanted, *report.asked_for]
        writes: list[Query] = []
        if count > 0:
            writes.append(self._claim_query(f"{FREE} ORDER BY owner, last_start, id LIMIT {count}"))
        if is_heir:
            writes.append(
                self._claim_query(f"{_HANDED_OVER} LIMIT {self.MOST_CLAIMS}", self.worker)
            )
        if named:
            writes += self._queries_for_named(named, usage.wanted)
        if writes:
            sql = "SELECT name, coalesce(owner, wanted_by) FROM hosts WHERE name IN (?*)"
            *claimed, owners = self._run([], [*writes, (sql, (report.asked_for,))], is_fenced=True)
            grant.claimed = [host for rows in claimed for host in _in_turn(rows)]
            news.owners = {
                name: owner for name, owner in owners if owner not in (None, self.worker)
            }
            self._held.update(host.name for host in grant.claimed)
        grant.has_more_hosts = len(grant.claimed) >= self.MOST_CLAIMS
        grant.is_crowded = has_free and len(grant.claimed) >= usage.more_hosts

    def _queries_for_named(self, named: list[str], wanted: list[str]) -> list[Query]:
        """Claim those that are free, and recall the wanted ones that are not."""
        add = """INSERT INTO hosts (name, queued, pages) SELECT new, 0, 0 FROM unnest(?::text[]) new
            WHERE NOT EXISTS (SELECT 1 FROM hosts WHERE name = new) ON CONFLICT DO NOTHING"""
        is_free = "name IN (?*) AND owner IS NULL AND coalesce(wanted_by, ?) = ?"
        taken = _LOCK_HOSTS.format("name IN (?*) AND owner <> ? AND wanted_by IS NULL")
        me = self.worker
        return [
            (add, (sorted(named),)),
            self._claim_query(is_free, named, me, me),
            (f"UPDATE hosts SET wanted_by = ? WHERE id IN ({taken})", (me, wanted, me)),
        ]

    def _claim_query(self, condition: str, *values: object) -> Query:
        sql = f"""WITH free AS MATERIALIZED ({_LOCK_HOSTS.format(condition)})
            UPDATE hosts SET owner = ?, wanted_by = NULL WHERE id IN (SELECT id FROM free)
            RETURNING id, {HOST_COLUMNS}"""
        return sql, (*values, self.worker)

    def _share_slots_and_quota(self, usage: Usage, report: Report, grant: Grant) -> None:
        concurrency, most = self._settings.concurrency, self._settings.max_pages or 0
        demand = report.demand + len(grant.claimed)
        slots = shares.of_slots(self.worker, self._others, demand, concurrency)
        quota = most - grant.counts.get("pages", 0) - sum(other.quota for other in self._others)
        if self._others:
            quota = min(quota, report.wanted_quota)
        else:
            slots = concurrency
        allowed_slots, allowed_quota = report.slots, usage.quota
        if slots > report.slots or quota > usage.quota:
            # It is only tried, so that a worker that is frozen with it holds no other up.
            values = slots, concurrency, quota, most, self.worker, self.worker
            _, raised = self._run([], [self.db.try_lock(), (_RAISE_SHARES, values)], is_fenced=True)
            if raised:
                allowed_slots, allowed_quota = raised[0]
                self._reported = ()
        grant.slots = min(slots, allowed_slots)
        grant.more_quota = allowed_quota - usage.quota

    def _remove(self, worker: int | None) -> None:
        """And all that are dead. Their hosts' last requests may have left just now."""
        self.db.together([(_REMOVE_WORKERS, (worker,)), (_FORGET_WANTS, ()), forwarding.CLEAN_UP])

    def _run(
        self, reports: list[Query], questions: list[Query], *, is_fenced: bool = False
    ) -> list[list[Any]]:
        """Returns the answers to the questions."""
        found = self.db.together([*reports, *questions], is_fenced=is_fenced or bool(reports))
        return found[len(reports) :]


def _in_turn(rows: list[Any]) -> list[StoredHost]:
    """Those that have gone longest without a request first."""
    return sorted(as_hosts(row[1:] for row in sorted(rows)), key=lambda host: host.pace.last_start)
