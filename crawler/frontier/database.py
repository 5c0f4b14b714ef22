"""What the frontier needs of a database, and its tables."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from crawler.errors import ConfigError
from crawler.models import State

FORMAT_VERSION = 1

# Partial indexes are used only where a query repeats their condition, so these are named.
QUEUED = f"state <= {State.WAITING:d}"
PUT_OFF = f"state IN ({State.FAILED:d}, {State.DEFERRED:d})"
ACTIVE = "queued > 0 AND parked IS NULL"

SCHEMA = f"""
CREATE TABLE urls (
    id {{id}}, url TEXT NOT NULL, host TEXT NOT NULL, state INTEGER NOT NULL,
    kind INTEGER NOT NULL, depth INTEGER NOT NULL, hops INTEGER NOT NULL, referrer BIGINT,
    reason TEXT, detail TEXT, redirect TEXT, {{unique_url}}
);
CREATE INDEX queue ON urls (host, state, depth{{then_id}}) WHERE {QUEUED};
CREATE INDEX put_off ON urls (id) WHERE {PUT_OFF};

CREATE TABLE pages (
    id {{id}}, url BIGINT NOT NULL UNIQUE, warc TEXT, warc_offset BIGINT, etag TEXT, modified TEXT,
    leads {{bytes}} NOT NULL, record {{bytes}} NOT NULL, anchors {{bytes}}
);

CREATE TABLE hosts (
    id {{id}}, name TEXT NOT NULL UNIQUE, queued BIGINT NOT NULL, pages BIGINT NOT NULL,
    last_start FLOAT NOT NULL DEFAULT 0, paused_until FLOAT NOT NULL DEFAULT 0,
    crawl_delay FLOAT NOT NULL DEFAULT 0, slowdown FLOAT NOT NULL DEFAULT 0,
    delay FLOAT NOT NULL DEFAULT 0, per_host BIGINT NOT NULL DEFAULT 1,
    answered INTEGER NOT NULL DEFAULT 0, failed_urls INTEGER NOT NULL DEFAULT 0, parked TEXT,
    owner BIGINT, wanted_by BIGINT
);
CREATE INDEX active ON hosts (owner, last_start, id) WHERE {ACTIVE};
CREATE INDEX parked ON hosts (id) WHERE parked IS NOT NULL;
CREATE INDEX wanted ON hosts (owner) WHERE wanted_by IS NOT NULL;

CREATE TABLE workers (
    id {{id}}, expires FLOAT NOT NULL, hosts BIGINT NOT NULL DEFAULT 0,
    demand BIGINT NOT NULL DEFAULT 0, slots BIGINT NOT NULL DEFAULT 0,
    quota BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE roots (id {{id}}, source TEXT NOT NULL, url TEXT NOT NULL, moved_from TEXT);
CREATE TABLE robots (origin TEXT PRIMARY KEY, fetched_at FLOAT NOT NULL, text TEXT NOT NULL);
CREATE TABLE counts (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value {{bytes}} NOT NULL)
"""
TABLES = ("urls", "pages", "hosts", "workers", "roots", "robots", "counts", "notes")


class Database(Protocol):
    """One crawl's tables. In SQL, `?` is a value and `IN (?*)` a list. Raises only our errors."""

    shared: bool  # other workers may use it, over a network
    skip_locked: str  # ends a SELECT that claims rows

    def rows(self, sql: str, *values: Any) -> list[Any]: ...

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def transaction(self) -> AbstractContextManager[None]:
        """One at a time for the whole crawl. Refused once this worker's lease has run out."""

    def setting_up(self, while_waiting: Callable[[], None]) -> AbstractContextManager[None]:
        """Keeps other workers from joining meanwhile."""

    def join(self) -> int:
        """Become a worker. The number is never used again, so it is also the fencing token."""

    def dead_workers(self) -> list[int]: ...

    def is_alone(self) -> bool: ...

    def has_lease(self) -> bool:
        """Without I/O: is it certain that no one else has been given this worker's hosts?"""

    def now(self) -> float:
        """Without I/O: the database's clock."""

    def close(self) -> None: ...


def check_version(version: int, where: object) -> None:
    if version != FORMAT_VERSION:
        raise ConfigError(
            f"{where} was written by a newer Mannerly (format {version}; this one reads "
            f"{FORMAT_VERSION}); upgrade to open it"
        )
