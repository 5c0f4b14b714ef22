"""Which hosts a worker holds. Only a host's owner sends it requests.

A crawl in one file has one worker, who gets all there is. cluster/ shares a crawl among many.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from crawler.errors import CrawlError
from crawler.frontier import inbox
from crawler.frontier.database import Database, Query
from crawler.frontier.reader import Reader, StoredHost
from crawler.frontier.schema import ACTIVE
from crawler.policy.pace import STORED, Pace, on_clock, wait_after
from crawler.settings.config import Settings

FREE = f"{ACTIVE} AND owner IS NULL AND wanted_by IS NULL"
# Their last requests may have left just now, so each waits a full delay. A pause is moved as by
# `on_clock`, since the last start that it is measured from is overwritten.
FREE_HOSTS = """UPDATE hosts SET owner = NULL, last_start = {now},
    paused_until = paused_until - CASE WHEN last_start > {now} THEN last_start - {now} ELSE 0 END"""
_SAVE_PACE = (
    f"UPDATE hosts SET {', '.join(f'{name} = ?' for name in STORED)}, owner = ?"
    " WHERE name = ? AND owner = ?"
)


@dataclass
class Usage:
    """What a worker holds, gives back and needs."""

    paces: dict[str, Pace] = field(default_factory=dict)  # that have changed
    released: dict[str, Pace] = field(default_factory=dict)
    wanted: list[str] = field(default_factory=list)  # to be recalled if another worker has them
    more_hosts: int = 1  # that it has room for
    quota: int = 0  # new lines that it may still write


@dataclass
class Grant:
    counts: dict[str, int]
    is_full: bool  # max_pages is reached
    is_done: bool  # no URL is left for any worker
    slots: int
    more_quota: int = 0
    claimed: list[StoredHost] = field(default_factory=list)
    has_more_hosts: bool = False  # to claim at once
    is_crowded: bool = False  # hosts are waiting for room


class Leases:
    MOST_CLAIMS = 400  # in one transaction

    def __init__(self, db: Database, settings: Settings) -> None:
        self.db, self._settings, self._reader = db, settings, Reader(db)
        self.worker = 1

    def setting_up(
        self, while_waiting: Callable[[], None]
    ) -> contextlib.AbstractContextManager[None]:
        """Keeps other workers from joining meanwhile, as the folder's lock does here."""
        return contextlib.nullcontext()

    def catching_up(self) -> contextlib.AbstractContextManager[bool]:
        """Says whether no other worker is."""
        return contextlib.nullcontext(True)

    def may_write(self, host: str) -> bool:
        """Its rows. If not, links to it go to the inbox."""
        return True

    def take_inbox(self, *, all_of_it: bool) -> inbox.Taken:
        return inbox.Taken([], [])

    def has_work(self) -> bool:
        """Has another worker queued URLs since the last round?"""
        return False

    def join(self, as_before: int | None) -> bool:
        """Says whether this worker is the only one."""
        with self.db.transaction():
            self._free_hosts("owner IS NOT NULL")
        return True

    def is_held(self) -> bool:
        """Without I/O: is it certain that no one else has been given this worker's hosts?"""
        return True

    def why_lost(self) -> CrawlError | None:
        """The error that kept the lease from being renewed."""
        return None

    def renew(self, usage: Usage) -> Grant:
        with self.db.transaction():
            self.db.together(self._pace_updates(usage.paces, owner=self.worker))
            self.db.together(self._pace_updates(usage.released, owner=None))
            has_urls = bool(self.db.rows(f"SELECT 1 FROM hosts WHERE {ACTIVE} LIMIT 1"))
            grant = self._new_grant(self._reader.counts(), has_urls=has_urls)
            self._claim(usage, grant)
        if most := self._settings.max_pages:
            grant.more_quota = max(0, most - grant.counts.get("pages", 0) - usage.quota)
        return grant

    def leave(self, paces: dict[str, Pace]) -> None:
        with self.db.transaction():
            self.db.together(self._pace_updates(paces, owner=None))
            self._free_hosts("owner = ?", self.worker)

    def waits(self) -> dict[str, Pace]:
        """What hosts are still owed, to carry into a crawl that starts over."""
        now = self.db.now()
        recent = "paused_until > ? OR last_start + delay + crawl_delay > ?"
        waits = {}
        for host in self._reader.hosts(recent, now, now - 60):
            pace = on_clock(host.pace, now)
            waits[host.name] = wait_after(pace, pace.last_start)
        for host in self._reader.hosts("owner IS NOT NULL"):  # of a run that was killed
            waits[host.name] = wait_after(on_clock(host.pace, now), now)
        return waits

    def keep_waits(self, paces: dict[str, Pace]) -> None:
        """Inside a transaction: let no host be asked sooner than these say."""
        later = "{0} = CASE WHEN excluded.{0} > hosts.{0} THEN excluded.{0} ELSE hosts.{0} END"
        columns = "last_start", "paused_until", "crawl_delay"
        self.db.many(
            f"INSERT INTO hosts (name, queued, pages, {', '.join(columns)})"
            " VALUES (?, 0, 0, ?, ?, ?) ON CONFLICT (name)"
            f" DO UPDATE SET {', '.join(map(later.format, columns))}",
            [(name, p.last_start, p.paused_until, p.crawl_delay) for name, p in paces.items()],
        )

    def _new_grant(self, counts: dict[str, int], *, has_urls: bool) -> Grant:
        most = self._settings.max_pages
        is_full = most is not None and counts.get("pages", 0) >= most
        has_revisits = bool(counts.get("revisit") or counts.get("retry"))
        is_done = not has_urls or (is_full and not has_revisits)
        return Grant(counts, is_full, is_done, self._settings.concurrency)

    def _claim(self, usage: Usage, grant: Grant) -> None:
        """The hosts that have gone longest without a request, and those that are wanted."""
        count = min(usage.more_hosts, self.MOST_CLAIMS)
        if count > 0 and not grant.is_done:
            grant.claimed = self._take(f"{FREE} ORDER BY owner, last_start, id LIMIT {count}")
        grant.has_more_hosts = len(grant.claimed) == self.MOST_CLAIMS
        if len(grant.claimed) == usage.more_hosts:
            grant.is_crowded = bool(self.db.rows(f"SELECT 1 FROM hosts WHERE {FREE} LIMIT 1"))
        if usage.wanted:
            self.keep_waits(dict.fromkeys(usage.wanted, Pace()))  # which makes their rows
            grant.claimed += self._take("name IN (?*) AND owner IS NULL", usage.wanted)

    def _take(self, condition: str, *values: object) -> list[StoredHost]:
        hosts = self._reader.hosts(condition, *values)
        if hosts:
            sql = "UPDATE hosts SET owner = ?, wanted_by = NULL WHERE name IN (?*)"
            self.db.rows(sql, self.worker, [host.name for host in hosts])
        return hosts

    def _pace_updates(self, paces: dict[str, Pace], owner: int | None) -> list[Query]:
        return [
            (_SAVE_PACE, (*(getattr(pace, column) for column in STORED), owner, name, self.worker))
            for name, pace in paces.items()
        ]

    def _free_hosts(self, condition: str, *values: object) -> None:
        now = self.db.now()
        self.db.rows(f"{FREE_HOSTS.format(now='?')} WHERE {condition}", now, now, now, *values)
