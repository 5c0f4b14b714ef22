"""The PostgreSQL driver, which is an optional extra, and what its errors mean to a crawl."""

import contextlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from crawler.errors import (
    ConfigError,
    ConflictError,
    DisconnectedError,
    ReadOnlyError,
    StorageError,
)

try:
    import psycopg
except ImportError:
    raise ConfigError(
        "database: the PostgreSQL driver is missing; install the extra mannerly[postgres]"
        " (in a clone: pip install '.[postgres]')"
    ) from None

__all__ = ["explaining", "psycopg"]

_DIVISION_BY_ZERO = "22012"  # which is how the check of a lease fails
_READ_ONLY = "25006"
_NO_RIGHT = "42501"
# A serialisation failure, a deadlock, a key that is taken, and a row of another version.
_CONFLICTS = ("40001", "40P01", "23505", "23502")
# The connection's errors, an operator's doing, an idle transaction, and too many connections.
_LOST = ("08", "57", "25P03", "53300")


@contextlib.contextmanager
def explaining(url: str, schema: str) -> Iterator[None]:
    """Raises our errors in place of the driver's, without the URL's password."""
    try:
        yield
    except psycopg.Error as error:
        words = "database: " + str(error).strip().partition("\n")[0]
        for password in re.findall(r"(?::([^:/@]+)@|password=([^&]+))", url):
            words = words.replace(unquote("".join(password)), "***")
        state = error.sqlstate or ""
        if state == _DIVISION_BY_ZERO:
            raise DisconnectedError("this worker's lease ran out") from None
        if state == _READ_ONLY:
            raise ReadOnlyError("database: it is read-only") from None
        if state == _NO_RIGHT:
            raise ConfigError(f"{words}; the role lacks a right for the schema {schema}") from None
        if state in _CONFLICTS:
            raise ConflictError(words) from None
        if state.startswith(_LOST) or (not state and isinstance(error, psycopg.OperationalError)):
            raise DisconnectedError(words) from None
        raise StorageError(words) from None
