"""Links on their way to the worker that holds their host, which alone writes that host's rows.

So no save waits for another. Hosts that no one holds are divided among the workers by a hash.
"""

import zlib
from typing import NamedTuple

import msgspec

from crawler.frontier.database import Database, Query
from crawler.policy.transitions import Link

_MOST_ROWS = 1000
_MOST_LINKS = 30_000
_OURS = """FROM inbox LEFT JOIN hosts ON name = host WHERE owner = ? OR (owner IS NULL AND
    mod(hash, greatest((SELECT count(*) FROM workers), 1))
    = (SELECT count(*) FROM workers WHERE id < ?))"""

_decode = msgspec.msgpack.Decoder(list[Link]).decode


class Taken(NamedTuple):
    ids: list[int]
    links: list[Link]


def add(db: Database, links: dict[str, list[Link]]) -> None:
    """`links` are by host."""
    db.many(
        "INSERT INTO inbox (host, hash, links) VALUES (?, ?, ?)",
        [
            (host, zlib.crc32(host.encode()), msgspec.msgpack.encode(own))
            for host, own in links.items()
        ],
    )


def has_any(worker: int) -> Query:
    return f"SELECT 1 {_OURS} LIMIT 1", (worker, worker)


def take(db: Database, worker: int | None) -> Taken:
    """Some of a worker's, or of anyone's. They stay there until `remove` commits with them."""
    where, values = (_OURS, (worker, worker)) if worker else ("FROM inbox", ())
    taken = Taken([], [])
    sql = f"SELECT inbox.id, links {where} ORDER BY inbox.id LIMIT {_MOST_ROWS}"
    for row_id, packed in db.rows(sql, *values):
        taken.ids.append(row_id)
        taken.links.extend(_decode(packed))
        if len(taken.links) > _MOST_LINKS:
            break
    return taken


def remove(db: Database, taken: Taken) -> None:
    if taken.ids:
        db.rows("DELETE FROM inbox WHERE id IN (?*)", taken.ids)
