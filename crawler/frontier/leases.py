"""Which worker has which hosts, slots and share of max_pages.

A host has one owner, who alone sends it requests. With SQLite there is one worker, and a killed
run is simply a worker that died. Slots and quota are handed out only after their last holder has
reported that it no longer uses them, so the sums never pass the limits.
"""

from __future__ import annotations

import sys
from math import ceil
from typing import NamedTuple

from crawler.config import Settings
from crawler.frontier.database import ACTIVE, Database
from crawler.frontier.messages import Batch, Supply
from crawler.models import HostState

_CLAIMS = 400  # in one transaction
_CHEAP_COUNT = 2000
_FREE = f"{ACTIVE} AND owner IS NULL AND wanted_by IS NULL"
HOST_COLUMNS = ", ".join(HostState.__struct_fields__)


class Worker(NamedTuple):
    id: int
    hosts: int
    demand: int
    slots: int
    quota: int


class Leases:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self.worker = 0
        self._active, self._counted_at = 0, 0.0

    def join(self, as_before: int = 0) -> None:
        """A worker that joins anew knows that its former self has stopped."""
        if as_before:
            self.remove(as_before)
        self.worker = self._db.join()
        self.reap()

    def reap(self) -> None:
        for dead in self._db.dead_workers():
            self.remove(dead)

    def remove(self, worker: int) -> None:
        """Its last requests may have left just now, so each of its hosts waits a full delay."""
        db = self._db
        db.rows("DELETE FROM workers WHERE id = ?", worker)
        db.rows("UPDATE hosts SET owner = NULL, last_start = ? WHERE owner = ?", db.now(), worker)
        db.rows("UPDATE hosts SET wanted_by = NULL WHERE wanted_by = ?", worker)

    def leave(self) -> None:
        """All that was sent to its hosts has been saved, so their times stand."""
        self._db.rows("UPDATE hosts SET owner = NULL WHERE owner = ?", self.worker)
        self.remove(self.worker)

    def save(self, batch: Batch) -> None:
        self._db.many(
            "UPDATE hosts SET last_start = ?, paused_until = ?, crawl_delay = ?, slowdown = ?,"
            " delay = ?, per_host = ?, answered = ?, failed_urls = ?, parked = ?, owner = ?"
            " WHERE name = ? AND owner = ?",
            [
                (
                    *(host.last_start, host.paused_until, host.crawl_delay, host.slowdown),
                    *(
                        host.delay,
                        host.per_host,
                        host.answered,
                        host.failed_urls,
                        host.parked,
                        owner,
                    ),
                    *(host.name, self.worker),
                )
                for hosts, owner in ((batch.states, self.worker), (batch.released, None))
                for host in hosts
            ],
        )

    def share_out(self, batch: Batch, supply: Supply) -> None:
        others = self._others() if self._db.shared else []
        supply.is_alone = not others
        share = self._share_of_hosts(others)
        room = min(share - batch.hosts, batch.room, _CLAIMS)
        supply.claimed = self._claim(room) if room > 0 and not supply.is_done else []
        supply.has_more_hosts = len(supply.claimed) == _CLAIMS
        supply.is_crowded = len(supply.claimed) == batch.room and bool(
            self._db.rows(f"SELECT 1 FROM hosts WHERE {_FREE} LIMIT 1")
        )
        supply.claimed += self._borrow(batch.borrowed)
        if others:
            sql = "SELECT name FROM hosts WHERE wanted_by IS NOT NULL AND owner = ?"
            supply.recalled = [name for (name,) in self._db.rows(sql, self.worker)]
            gap = batch.hosts - min(other.hosts for other in others)
            if share == 0 or gap > max(1, share // 5):  # a small gap is not worth a handover
                supply.surplus = max(0, batch.hosts - share)

        demand = batch.demand + len(supply.claimed)
        free = self._settings.concurrency - sum(other.slots for other in others)
        supply.slots = max(0, min(self._share_of_slots(demand, others), free))
        quota = batch.quota
        if self._settings.max_pages:
            left = self._settings.max_pages - supply.counts.get("pages", 0)
            left -= sum(other.quota for other in others)
            quota = max(quota, min(left, batch.wanted_quota) if others else left)
        supply.more_quota = quota - batch.quota
        if self._db.shared:
            self._db.rows(
                "UPDATE workers SET hosts = ?, demand = ?, slots = ?, quota = ? WHERE id = ?",
                *(batch.hosts + len(supply.claimed), demand, max(batch.slots, supply.slots)),
                *(quota, self.worker),
            )

    def _others(self) -> list[Worker]:
        sql = "SELECT id, hosts, demand, slots, quota FROM workers WHERE id <> ?"
        return [Worker(*row) for row in self._db.rows(sql, self.worker)]

    def _share_of_hosts(self, others: list[Worker]) -> int:
        if not others:
            return sys.maxsize
        concurrency = self._settings.concurrency
        if sum(other.id < self.worker for other in others) >= concurrency:
            return 0  # there is no slot for it, so it stands by
        if self._active < _CHEAP_COUNT or self._db.now() > self._counted_at + 1:
            self._active = self._db.rows(f"SELECT count(*) FROM hosts WHERE {ACTIVE}")[0][0]
            self._counted_at = self._db.now()
        return ceil(self._active / min(len(others) + 1, concurrency))

    def _share_of_slots(self, demand: int, others: list[Worker]) -> int:
        """One for each worker that has hosts, and the rest in proportion to their demand."""
        concurrency = self._settings.concurrency
        demands = {other.id: other.demand for other in others if other.demand}
        if not others or not demand:
            return 0 if others else concurrency
        demands[self.worker] = demand
        spare, total = max(0, concurrency - len(demands)), sum(demands.values())
        before = sum(size for worker, size in demands.items() if worker < self.worker)
        return 1 + spare * (before + demand) // total - spare * before // total

    def _claim(self, count: int) -> list[HostState]:
        """Those that have gone longest without a request."""
        return self._take(f"{_FREE} ORDER BY owner, last_start, id LIMIT {count}")

    def _borrow(self, names: list[str]) -> list[HostState]:
        if not names:
            return []
        self._db.many(
            "INSERT INTO hosts (name, queued, pages) VALUES (?, 0, 0) ON CONFLICT DO NOTHING",
            [(name,) for name in names],
        )
        self._db.rows(
            "UPDATE hosts SET wanted_by = ?"
            " WHERE name IN (?*) AND owner <> ? AND wanted_by IS NULL",
            *(self.worker, names, self.worker),
        )
        return self._take("name IN (?*) AND owner IS NULL", names)

    def _take(self, condition: str, *values: object) -> list[HostState]:
        sql = f"SELECT {HOST_COLUMNS} FROM hosts WHERE {condition} {self._db.skip_locked}"
        hosts = [HostState(*row) for row in self._db.rows(sql, *values)]
        if hosts:
            sql = "UPDATE hosts SET owner = ?, wanted_by = NULL WHERE name IN (?*)"
            self._db.rows(sql, self.worker, [host.name for host in hosts])
        return hosts
