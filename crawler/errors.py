"""What can end a crawl. A bad URL or page never does: it is a line of output."""


class CrawlError(Exception):
    """The base of our errors. The message is one line, fit to show to a user."""


class ConfigError(CrawlError, ValueError):
    """Wrong settings or seeds, or a folder or database that cannot be used. Exit status 2."""


class StorageError(CrawlError):
    """Results could not be saved. What was saved before is whole. Exit status 1."""


class DisconnectedError(StorageError):
    """A worker of a shared crawl has lost the database, or its lease."""


class ReadOnlyError(DisconnectedError):
    """The database takes no writes, as for a while after a failover."""


class ConflictError(StorageError):
    """Another worker has changed what a transaction had read, so it must be made again."""


def first_of(error: BaseException) -> BaseException:
    """Task groups wrap an error once for each level, and callers expect it bare."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
