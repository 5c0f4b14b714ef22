"""When each request of the latest run was sent, for the report. Many have no line."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from crawler.frontier.database import Database


class Timing(NamedTuple):
    host: str
    sent_at: float
    elapsed: float


def write(db: Database, run: int, timings: list[Timing]) -> None:
    """A run that sends nothing leaves those of the run before."""
    if timings:
        old = f"SELECT id FROM timings WHERE run < ? {db.dialect.skip_locked}"
        db.rows(f"DELETE FROM timings WHERE id IN ({old})", run)
        db.rows(
            "INSERT INTO timings (run, packed) VALUES (?, ?)", run, msgspec.msgpack.encode(timings)
        )


def read(db: Database) -> Iterator[Timing]:
    last = 0
    while rows := db.rows(
        "SELECT id, packed FROM timings WHERE id > ? ORDER BY id LIMIT 100", last
    ):
        last = rows[-1][0]
        for _, packed in rows:
            yield from msgspec.msgpack.decode(packed, type=list[Timing])
