"""Moves back the times that a run stored while its clock was ahead.

These times say which of two things came later, so all move by the same amount. A host's pace and
the age of a robots.txt are corrected where they are read.
"""

from crawler.frontier import notes
from crawler.frontier.database import Database

_NOTES = (notes.SUBREQUESTS_SINCE, notes.REFRESH_BEGAN)


def was_ahead(db: Database) -> bool:
    """Ask before joining, which resets the last starts that a killed run has left."""
    return bool(db.rows("SELECT 1 FROM hosts WHERE last_start > ? LIMIT 1", db.now()))


def move_times_back(db: Database) -> None:
    noted = {note: time for note in _NOTES if (time := note.read(db))}
    latest = db.rows("SELECT max(saved_at) FROM subrequests")[0][0] or 0
    ahead = max([latest, *noted.values()]) - db.now()
    if ahead <= 0:
        return
    ahead += 1  # so that all of them come before what this run stores
    with db.transaction():
        db.rows("UPDATE subrequests SET saved_at = saved_at - ?", ahead)
        for note, time in noted.items():
            note.write(db, time - ahead)
