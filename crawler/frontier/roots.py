"""The seeds that shape the scope, stored so that resuming need not read all seeds again."""

from crawler import urls
from crawler.frontier.database import Database
from crawler.policy.scope import Scope


class Roots:
    """A root's source is `seed`, `added` (by the user's program) or `moved` (by a redirect)."""

    def __init__(self, db: Database, scope: Scope) -> None:
        self._db, self._scope = db, scope
        self._new: list[tuple[str, str, str | None]] = []
        self._moves: set[tuple[str, str]] = set()
        self.last = 0  # grows with the scope

    def plant(self, url: str, source: str) -> None:
        if self._scope.add_seed(url):
            self._new.append((source, url, None))

    def move(self, seed: str, target: str) -> None:
        """Stored even if the scope has the target now, for seeds and settings may change."""
        has_grown = self._scope.move_seed(target)
        places = {(urls.site_of(urls.origin_of(url)), urls.path_of(url)) for url in (seed, target)}
        if (has_grown or len(places) == 2) and (seed, target) not in self._moves:
            self._moves.add((seed, target))
            self._new.append(("moved", target, seed))

    def forget_seeds(self) -> None:
        self._db.rows("DELETE FROM roots WHERE source = 'seed'")

    def flush(self) -> None:
        if self._new:
            self._db.many("INSERT INTO roots (source, url, moved_from) VALUES (?, ?, ?)", self._new)
            self._new.clear()
            self.last = self._db.rows("SELECT max(id) FROM roots")[0][0]

    def catch_up(self, after: int | None = None) -> None:
        """Apply what earlier runs or other workers stored. A move counts while its seed does."""
        sql = "SELECT id, url, moved_from FROM roots WHERE id > ? ORDER BY id"
        rows = self._db.rows(sql, self.last if after is None else after)
        for _, url, moved_from in rows:
            if not moved_from:
                self._scope.add_seed(url)
        for self.last, url, moved_from in rows:
            if moved_from:
                self._moves.add((moved_from, url))
                if self._scope.covers(moved_from):
                    self._scope.move_seed(url)
