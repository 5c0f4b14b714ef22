"""Results that may be losses. They wait here, and not in the archive, until they are judged."""

from __future__ import annotations

import msgspec

from crawler.frontier.database import Database, chunks
from crawler.frontier.schema import PENDING_OR_HELD
from crawler.models import Result, StoredPage
from crawler.policy import losses
from crawler.policy.transitions import Row

_MOST_REMEMBERED = 100_000
_decode = msgspec.msgpack.Decoder(Result).decode


class Losses:
    """What a run remembers about them."""

    def __init__(self, *, has_new_handlers: bool) -> None:
        self._has_new_handlers = has_new_handlers
        self._said: set[int] = set()  # by the pages that have changed
        self.samples: dict[str, list[int]] = {}  # by host: old results that are asked for again
        self.were_judged_again = False

    def must_wait(self, row: Row, old: StoredPage | None, result: Result) -> bool:
        if result.is_judged or (self._has_new_handlers and result.is_same):
            return False
        is_repeated = result.edit is not None and result.edit.says in self._said
        if result.edit and len(self._said) < _MOST_REMEMBERED:
            self._said.add(result.edit.says)
        return losses.may_be_loss(row, old, result, is_repeated=is_repeated)


def add(db: Database, results: list[Result], run: int) -> None:
    db.many(
        "INSERT INTO pending VALUES (?, ?, ?)"
        " ON CONFLICT (request) DO UPDATE SET run = excluded.run, result = excluded.result",
        [(result.request.id, run, msgspec.msgpack.encode(result)) for result in results],
    )


def read(db: Database, row_ids: list[int]) -> list[Result]:
    sql = "SELECT result FROM pending WHERE request IN (?*) ORDER BY request"
    return [_decode(result) for (result,) in db.rows(sql, row_ids)]


def from_before(db: Database, row_ids: list[int], run: int) -> list[int]:
    sql = "SELECT request FROM pending WHERE request IN (?*) AND run < ?"
    return [row_id for some in chunks(row_ids) for (row_id,) in db.rows(sql, some, run)]


def remove(db: Database, row_ids: list[int]) -> None:
    for some in chunks(row_ids):
        db.rows("DELETE FROM pending WHERE request IN (?*)", some)


def remove_unused(db: Database) -> None:
    wanted = f"SELECT 1 FROM requests WHERE id = request AND {PENDING_OR_HELD}"
    db.rows(f"DELETE FROM pending WHERE NOT EXISTS ({wanted})")
