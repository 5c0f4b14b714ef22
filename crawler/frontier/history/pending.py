"""Results that may be losses. They wait here, and not in the archive, until they are judged."""

from __future__ import annotations

import msgspec
from msgspec.structs import replace

from crawler.frontier.database import Database, chunks
from crawler.models import Result, StoredPage
from crawler.policy import losses
from crawler.policy.transitions import Row

_MOST_REMEMBERED = 100_000
_decode = msgspec.msgpack.Decoder(Result).decode


class Sieve:
    """Picks the results of a run that are to wait."""

    def __init__(self) -> None:
        self._said: set[int] = set()  # by the pages that have changed

    def must_wait(self, row: Row, old: StoredPage | None, result: Result) -> bool:
        if result.is_judged:
            return False
        is_repeated = result.says in self._said
        if result.says is not None and len(self._said) < _MOST_REMEMBERED:
            self._said.add(result.says)
        return losses.may_be_loss(row, old, result, is_repeated=is_repeated)


def add(db: Database, results: list[Result]) -> None:
    db.many(
        "INSERT INTO pending VALUES (?, ?)"
        " ON CONFLICT (request) DO UPDATE SET result = excluded.result",
        [(each.request.id, msgspec.msgpack.encode(replace(each, html=None))) for each in results],
    )


def read(db: Database, row_ids: list[int]) -> list[Result]:
    sql = "SELECT result FROM pending WHERE request IN (?*) ORDER BY request"
    return [_decode(result) for (result,) in db.rows(sql, row_ids)]


def remove(db: Database, row_ids: list[int]) -> None:
    for some in chunks(row_ids):
        db.rows("DELETE FROM pending WHERE request IN (?*)", some)
