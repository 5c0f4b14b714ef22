"""URLs that nest for ever: a relative link on a server that answers every path."""

from crawler import urls

MOST_SEGMENTS = 40
MOST_REPEATS = 5


def is_endless(url: str) -> bool:
    """By the path alone. Numbers may repeat, as in dates and map tiles."""
    if url.count("/") < MOST_REPEATS + 4:
        return False
    segments = urls.path_of(url).split("/")[1:]
    words = [segment for segment in segments if not segment.isdigit()]
    return len(segments) > MOST_SEGMENTS or len(words) - len(set(words)) > MOST_REPEATS


def repeats_its_step(url: str, referrer: str, links: list[str]) -> bool:
    """Did a step down lead to this page, which offers the same step down again?

    If its body is also that of its referrer, the server ignores the path.
    """
    above = folder_of(referrer)
    step = url.removeprefix(above)
    return step != url and "/" in step.partition("?")[0] and folder_of(url) + step in links


def folder_of(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[0] + "/"
