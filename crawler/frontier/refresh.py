"""Starts a refresh: every page goes back into its queue.

The note "refresh" is `starting`, `running`, `unfinished` or `ended`. One that is running was
interrupted, and simply goes on. After one that could not finish, the hosts with pages left go on
too. The others are asked again, so that a dead host blocks none, but what they showed is kept for
a while, so that running the command until it succeeds loses no change.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager

from crawler.frontier.frontier import Frontier
from crawler.frontier.ledger import chunks, read_note, write_note
from crawler.frontier.pages import all_pages, tallies
from crawler.frontier.results import NEWS
from crawler.models import State

_NEWS_LIFETIME = 12 * 3600


class Refresh:
    def __init__(
        self, frontier: Frontier, transaction: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._frontier, self._db, self._transaction = frontier, frontier.db, transaction

    def start_if_due(self, *, is_asked_for: bool) -> None:
        db, stage = self._db, read_note(self._db, "refresh", str)
        if is_asked_for and stage not in ("starting", "running"):
            with self._transaction():
                self._plan(is_sequel=stage == "unfinished")
        elif stage != "starting":
            return
        behind, keeps_news = read_note(db, "refresh plan", tuple[set[str], bool]) or (set(), False)
        host_key = self._frontier.settings.host_key
        for pages in chunks(all_pages(db), 200):
            with self._transaction():
                for page in pages:
                    is_kept = keeps_news and page.record.change in NEWS
                    if not is_kept and host_key(page.record.url) not in behind:
                        old, page.record.change = tallies(page), None
                        self._frontier.pages.replace(page, old)
        done = f"(state IN ({State.FAILED:d}, {State.DONE:d}) OR reason = 'robots')"
        for rows in self._frontier.ledger.scan(done):
            with self._transaction():
                for row in rows:
                    if row.host not in behind:
                        self._frontier.requeue(row)
        with self._transaction():
            write_note(db, "refresh", "running")

    def _plan(self, *, is_sequel: bool) -> None:
        db, now = self._db, self._db.now()
        sql = f"SELECT DISTINCT host FROM urls WHERE state = {State.REVISIT:d}"
        behind = [host for (host,) in db.rows(sql)] if is_sequel else []
        keeps_news = (
            is_sequel and now < (read_note(db, "refresh began", float) or 0) + _NEWS_LIFETIME
        )
        if not keeps_news:
            write_note(db, "refresh began", now)
        write_note(db, "refresh plan", (behind, keeps_news))
        write_note(db, "refresh", "starting")
        db.rows("UPDATE robots SET fetched_at = 0")
