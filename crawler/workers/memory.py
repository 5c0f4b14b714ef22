"""How much memory a worker may use, and how it gives memory back."""

from crawler import limits
from crawler.parse.parsed import Document

_MARGIN = 100 * limits.MIB  # for the program's code, which RLIMIT_DATA does not count


def limit_for(document: Document) -> int:
    return limits.PARSE_MEMORY + 2 * len(document.body)


def is_over_limit(pid: int, document: Document) -> bool:
    """For the worker's parent, since macOS does not enforce RLIMIT_DATA."""
    import psutil  # slow to load, and an ordinary page is done before the first look

    try:
        used: int = psutil.Process(pid).memory_info().rss
    except psutil.Error:  # it has just died
        return False
    # Archiving takes two more copies of the body.
    return used > limit_for(document) + 2 * len(document.body) + _MARGIN


def release_unused() -> None:
    """Unless it is asked, glibc keeps all freed memory that lies below a block still in use."""
    import ctypes  # slow to load, and only a large page needs it

    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)
