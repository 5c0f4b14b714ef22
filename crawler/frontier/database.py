"""What the frontier needs of a database."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

T = TypeVar("T")

Query = tuple[str, Sequence[Any]]

CHUNK = 2000  # rows in one query, and in one transaction of a long job


class Dialect(NamedTuple):
    """The pieces of SQL that differ."""

    id: str
    bytes: str
    key: str
    then_id: str  # SQLite ends every index with the id by itself
    text_of: str  # of a column of bytes
    position: str  # the function that finds one text in another
    key_of_url: str  # as `request_key` makes it
    skip_locked: str  # ends a SELECT that claims rows


class Database(Protocol):
    """One crawl's tables. In SQL, `?` is a value and `IN (?*)` a list. Raises only our errors."""

    shared: bool  # other workers may use it, over a network
    dialect: Dialect

    def rows(self, sql: str, *values: Any) -> list[Any]: ...

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    def transaction(self) -> AbstractContextManager[None]:
        """Its writes commit together, and its reads may not see them.

        Raises ConflictError, or DisconnectedError once this worker's lease has run out.
        """

    def together(self, queries: Sequence[Query]) -> list[list[Any]]:
        """The rows of each, for one round trip."""

    def now(self) -> float:
        """Without I/O: the database's clock."""

    def close(self) -> None: ...


def chunks(items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
