"""Stops rendering a kind of page that seems to await a part, once that has proved wrong."""

from collections import OrderedDict

from crawler.traps import patterns

_TRIES = 3
_MOST_KINDS = 10_000


class Guesses:
    def __init__(self) -> None:
        # How many pages of a kind have gained nothing. None once any of them has gained something.
        self._misses: OrderedDict[tuple[str, str], int | None] = OrderedDict()

    def is_wrong(self, url: str, sign: str) -> bool:
        return (self._misses.get((patterns.kind_of(url), sign)) or 0) >= _TRIES

    def note(self, url: str, sign: str, *, has_added: bool) -> None:
        kind = patterns.kind_of(url), sign
        misses = self._misses.pop(kind, 0)
        self._misses[kind] = None if has_added or misses is None else misses + 1
        if len(self._misses) > _MOST_KINDS:
            self._misses.popitem(last=False)
