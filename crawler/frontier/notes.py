"""What a crawl stores about itself as a whole. Each note is one row of `notes`, as JSON.

Their names and types are part of the stored format.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import msgspec

from crawler.archive.files import Checkpoint
from crawler.frontier.database import Database
from crawler.models import ExtractOptions, Outcome

T = TypeVar("T")

RefreshStage = Literal["starting", "running", "unfinished", "ended"]

_WRITE = "INSERT INTO notes VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"


class RefreshPlan(NamedTuple):
    behind: frozenset[str] = frozenset()  # hosts that go on with the refresh before this one
    keeps_news: bool = False  # the changes that it found still count


@dataclass(frozen=True)
class Note(Generic[T]):
    name: str
    kind: Any  # T, for the decoder
    default: T

    def read(self, db: Database) -> T:
        found = db.rows("SELECT value FROM notes WHERE name = ?", self.name)
        return msgspec.json.decode(found[0][0], type=self.kind) if found else copy(self.default)

    def write(self, db: Database, value: T | msgspec.Raw) -> None:
        db.rows(_WRITE, self.name, msgspec.json.encode(value))

    def remove(self, db: Database) -> None:
        db.rows("DELETE FROM notes WHERE name = ?", self.name)


# Tells this crawl's files from any other's.
TOKEN: Note[str | None] = Note("token", str, None)
# The number of the latest run.
RUN: Note[int] = Note("run", int, 0)
# How that run has ended.
OUTCOME: Note[Outcome] = Note("outcome", Outcome, "interrupted")
# How many refreshes and replays there have been.
GENERATION: Note[int] = Note("generation", int, 0)

# Tells which file the seeds came from. Empty if they came from none.
SEED_FILE: Note[str] = Note("seed file", str, "")
# How many seeds are stored, while some are not.
SEEDS_STORED: Note[int] = Note("seeds stored", int, 0)

# Those of the last run that got through its set-up, as `stored_settings` describes them.
SETTINGS: Note[dict[str, Any]] = Note("settings", dict[str, Any], {})
# The names of the settings whose change has not reached all rows yet.
SETTINGS_CHANGED: Note[set[str]] = Note("settings changed", set[str], set())
# When the limits on the pace last changed.
LIMITS_SINCE: Note[float] = Note("limits since", float, 0.0)
# Those that all stored pages were made with. None while they differ.
EXTRACT_OPTIONS: Note[ExtractOptions | None] = Note("extract options", ExtractOptions, None)

# The version of the scope by which the URLs outside it were last judged.
SCOPE_JUDGED: Note[int] = Note("scope judged", int, 0)
# The count of fruitful pages by which the URLs in traps were last judged.
TRAPS_JUDGED: Note[int] = Note("traps judged", int, 0)

# Where the latest refresh stands. None if there has been none.
REFRESH: Note[RefreshStage | None] = Note("refresh", RefreshStage, None)
# What that refresh takes over from one that could not finish.
REFRESH_PLAN: Note[RefreshPlan] = Note("refresh plan", RefreshPlan, RefreshPlan())
# When the first refresh began whose changes still count.
REFRESH_BEGAN: Note[float] = Note("refresh began", float, 0.0)
# Older replies to sub-requests are asked for again.
SUBREQUESTS_SINCE: Note[float] = Note("sub-requests since", float, 0.0)


def checkpoint_of(token: str) -> Note[Checkpoint | None]:
    """What is committed of one folder's files. Each worker of a shared crawl has its own."""
    return Note(f"folder {token}", Checkpoint, None)
