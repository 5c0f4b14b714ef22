"""Stores the seeds of a run. A new crawl starts on the first ones while the rest are read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from crawler.frontier import notes
from crawler.frontier.database import CHUNK
from crawler.frontier.frontier import Frontier
from crawler.models import GivenRequest


class Seeding:
    def __init__(
        self, frontier: Frontier, read_seeds: Callable[[], Iterable[GivenRequest]]
    ) -> None:
        self._frontier, self._read_seeds = frontier, read_seeds
        self._rest: Iterator[GivenRequest] | None = None
        self.stored = 0

    @property
    def is_under_way(self) -> bool:
        return self._rest is not None

    def begin(self) -> None:
        self._rest, self.stored = iter(self._read_seeds()), 0

    def take_over(self) -> bool:
        """From a run or a worker that was stopped. False if all seeds are stored."""
        stored = notes.SEEDS_STORED.read(self._frontier.db)
        if stored and not self.is_under_way:
            self._rest, self.stored = islice(self._read_seeds(), stored, None), stored
        return self.is_under_way

    def step(self) -> set[str]:
        """Returns the hosts that got seeds."""
        assert self._rest is not None
        seeds = list(islice(self._rest, CHUNK))
        stored = self.stored + len(seeds)
        is_last = len(seeds) < CHUNK
        db = self._frontier.db
        hosts = self._frontier.add_seeds(
            seeds, "seed", also=lambda: notes.SEEDS_STORED.write(db, 0 if is_last else stored)
        )
        self.stored = stored
        if is_last:
            self._rest = None
        return hosts
