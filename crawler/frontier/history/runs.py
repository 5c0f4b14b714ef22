"""Numbers a crawl's runs. Once a run has ended, no version is ever stored under its number."""

from crawler.frontier import notes
from crawler.frontier.database import Database
from crawler.frontier.reader import Reader
from crawler.models import ExtractOptions


def begin(db: Database, *, is_alone: bool, last_removed: int) -> int:
    """Inside a transaction. A worker that joins others takes part in their run.

    `last_removed` is the last run of a crawl that this one starts over. The numbers go on from
    there, so that a reader's RUN never names a run of the wrong crawl.
    """
    last = notes.RUN.read(db)
    if not is_alone:
        return last
    if not last and last_removed:
        last = last_removed
        notes.FIRST_RUN.write(db, last + 1)
    else:
        notes.ENDED_RUN.write(db, last)  # also if it was killed
    notes.RUN.write(db, last + 1)
    return last + 1


def end(reader: Reader, run: int) -> None:
    """Once this worker has left. Whoever joins after the last has left begins a new run."""
    if not reader.has_live_workers():
        notes.ENDED_RUN.write(reader.db, run)


def set_extract_options(db: Database, options: ExtractOptions | None, run: int) -> None:
    """Inside a transaction."""
    earlier = notes.EXTRACT_OPTIONS.read(db)
    if options == earlier:
        return
    notes.EXTRACT_OPTIONS_BEFORE.write(db, {run: earlier} | notes.EXTRACT_OPTIONS_BEFORE.read(db))
    if options:
        notes.EXTRACT_OPTIONS.write(db, options)
    else:
        notes.EXTRACT_OPTIONS.remove(db)


def extract_options_as_of(db: Database, run: int) -> ExtractOptions | None:
    before = notes.EXTRACT_OPTIONS_BEFORE.read(db)
    later_runs = [each for each in before if each > run]
    return before[min(later_runs)] if later_runs else notes.EXTRACT_OPTIONS.read(db)
