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
    max_age: float | None = None
    began: float = 0.0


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
# That of the last one that has ended, and that of the first since the crawl was started over.
ENDED_RUN: Note[int] = Note("ended run", int, 0)
FIRST_RUN: Note[int] = Note("first run", int, 1)
# The last run of a release that did not number its versions. 0 if there was none.
MIGRATED_RUN: Note[int] = Note("migrated run", int, 0)
# How the latest run has ended.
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
# Whether that run has changed the handlers' patterns, which may then give fewer items.
HAS_NEW_HANDLERS: Note[bool] = Note("has new handlers", bool, False)
# A digest of the handlers' code, as it was when they last handled all pages.
HANDLER_CODE: Note[str] = Note("handler code", str, "")
# When the limits on the pace last changed.
LIMITS_SINCE: Note[float] = Note("limits since", float, 0.0)
# Those that all stored pages were made with. None while they differ.
EXTRACT_OPTIONS: Note[ExtractOptions | None] = Note("extract options", ExtractOptions, None)
# What they were before each run that changed them.
EXTRACT_OPTIONS_BEFORE: Note[dict[int, ExtractOptions | None]] = Note(
    "extract options before", dict[int, ExtractOptions | None], {}
)

# The version of the scope by which the URLs outside it were last judged.
SCOPE_JUDGED: Note[int] = Note("scope judged", int, 0)
# The count of fruitful pages by which the URLs in traps were last judged.
TRAPS_JUDGED: Note[int] = Note("traps judged", int, 0)

# Where the latest refresh stands. None if there has been none.
REFRESH: Note[RefreshStage | None] = Note("refresh", RefreshStage, None)
# What that refresh asks for, and what it takes over from one that could not finish.
REFRESH_PLAN: Note[RefreshPlan] = Note("refresh plan", RefreshPlan, RefreshPlan())
# The run in which it began.
REFRESH_RUN: Note[int] = Note("refresh run", int, 0)
# When the first refresh began whose changes still count, and in which run.
REFRESH_BEGAN: Note[float] = Note("refresh began", float, 0.0)
NEWS_RUN: Note[int] = Note("news run", int, 0)
# A line that was last noted in an earlier run than this was not due in that refresh.
NOT_DUE_BEFORE: Note[int] = Note("not due before", int, 0)
# Those whose dates it has not believed.
DOUBTED_HOSTS: Note[list[str]] = Note("doubted hosts", list[str], [])
# The rows after this one were found by refreshes.
LAST_OF_FIRST_CRAWL: Note[int] = Note("last of first crawl", int, 0)
# Older replies to sub-requests are asked for again.
SUBREQUESTS_SINCE: Note[float] = Note("sub-requests since", float, 0.0)


def checkpoint_of(token: str) -> Note[Checkpoint | None]:
    """What is committed of one folder's files. Each worker of a shared crawl has its own."""
    return Note(f"folder {token}", Checkpoint, None)
