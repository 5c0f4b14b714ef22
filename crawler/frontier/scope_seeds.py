"""The seeds that decide the scope, stored so that resuming need not read all seeds again."""

from crawler import urls
from crawler.frontier.database import Database
from crawler.policy.scope import Scope

ADDED = "scope seeds"  # a count of all that were ever stored


class ScopeSeeds:
    """A seed's source is `seed`, `added` (by the user's program) or `moved` (by a redirect)."""

    def __init__(self, db: Database, scope: Scope) -> None:
        self._db, self._scope = db, scope
        self.unsaved: list[tuple[str, str, str | None]] = []
        self._moves: set[tuple[str, str]] = set()
        self._last_id = 0
        self.version = 0  # the count that the scope is in step with

    def add(self, seeds: list[str], source: str) -> None:
        for url in seeds:
            if self._scope.add_seed(url):
                self.unsaved.append((source, url, None))

    def move(self, seed: str, target: str) -> None:
        """Stored even if the scope has the target now, for seeds and settings may change."""
        has_grown = self._scope.move_seed(target)
        places = {(urls.site_of(urls.origin_of(url)), urls.path_of(url)) for url in (seed, target)}
        if (has_grown or len(places) == 2) and (seed, target) not in self._moves:
            self._moves.add((seed, target))
            self.unsaved.append(("moved", target, seed))

    def remove_listed(self) -> None:
        self._db.rows("DELETE FROM scope_seeds WHERE source = 'seed'")

    def write(self) -> None:
        sql = "INSERT INTO scope_seeds (source, url, moved_from) VALUES (?, ?, ?)"
        self._db.many(sql, self.unsaved)

    def mark_saved(self) -> None:
        if not self._db.shared:  # there, they come back among the other workers'
            self.version += len(self.unsaved)
        self.unsaved.clear()

    def load_all(self, counts: dict[str, int]) -> None:
        self._load(after=0)
        self.version = counts.get(ADDED, 0)

    def update(self, counts: dict[str, int]) -> None:
        """Apply what other workers have stored."""
        if self.version < counts.get(ADDED, 0):
            self.version += self._load(after=self._last_id)
        if self.version < counts.get(ADDED, 0):  # one with a lower id was committed later
            self.load_all(counts)

    def _load(self, after: int) -> int:
        sql = "SELECT id, url, moved_from FROM scope_seeds WHERE id > ? ORDER BY id"
        rows = self._db.rows(sql, after)
        for _, url, moved_from in rows:
            if not moved_from:
                self._scope.add_seed(url)
        for row_id, url, moved_from in rows:
            self._last_id = row_id
            if moved_from:
                self._moves.add((moved_from, url))
                if self._scope.covers(moved_from):  # a move counts while its seed does
                    self._scope.move_seed(url)
        return len(rows)
