"""URLs that nest for ever: a relative link on a server that answers every path."""

from collections.abc import Callable

from crawler import urls
from crawler.models import Record

NESTING = "paths that nest for ever"

MOST_SEGMENTS = 40
MOST_REPEATS = 5
MOST_REPEATS_WITH_NUMBERS = 10


def is_endless(url: str) -> bool:
    """By the path alone. Numbers may repeat more often, as in dates and map tiles."""
    if url.count("/") < MOST_REPEATS + 4:
        return False
    segments = urls.path_of(url).split("/")[1:]
    words = [segment for segment in segments if not segment.isdigit()]
    return (
        len(segments) > MOST_SEGMENTS
        or len(words) - len(set(words)) > MOST_REPEATS
        or len(segments) - len(set(segments)) > MOST_REPEATS_WITH_NUMBERS
    )


def is_echo(page: Record, parent_of: Callable[[Record], Record | None]) -> bool:
    """Is this page a copy of its parent, one folder down, with the same relative link again?

    An identical body proves it. Otherwise the title and the links into subfolders must be the same
    on three levels.
    """
    if not _repeats_its_step(page):
        return False
    parent = parent_of(page)
    if not parent:
        return False
    if parent.digest == page.digest:
        return True
    if not _repeats_its_step(parent):
        return False
    grandparent = parent_of(parent)
    if not grandparent:
        return False
    return _outline(page) == _outline(parent) == _outline(grandparent)


def ways_down(page: Record) -> set[str]:
    """Its links into folders below its own."""
    folder = folder_of(page.url)
    return {link for link in page.links if link.startswith(folder) and "/" in link[len(folder) :]}


def _outline(page: Record) -> tuple[str | None, set[str]]:
    return page.title, {link.removeprefix(folder_of(page.url)) for link in ways_down(page)}


def _repeats_its_step(page: Record) -> bool:
    step = page.url.removeprefix(folder_of(page.referrer or page.url))
    is_down = step != page.url and "/" in step.partition("?")[0]
    return is_down and folder_of(page.url) + step in page.links


def folder_of(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[0] + "/"
