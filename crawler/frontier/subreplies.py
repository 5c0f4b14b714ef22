"""Where the replies to pages' own requests are kept. They have no row and no line."""

from msgspec.structs import astuple

from crawler.archive.crawl_files import CrawlFiles
from crawler.frontier import notes
from crawler.frontier.database import Database
from crawler.frontier.reader import Reader
from crawler.models import Kind, Location, State, SubReply

_MOST_COPIES = 100  # each worker of a shared crawl has its own


def archive(reader: Reader, files: CrawlFiles, replies: list[SubReply]) -> None:
    for reply in replies:
        if reply.is_archived:
            found = find(reader, reply.key, any_age=True)
            earlier = next((place for place in found if isinstance(place, Location)), None)
            reply.location = files.archive_once(reply.records, earlier)


def write(db: Database, replies: list[SubReply]) -> None:
    rows = []
    for reply in replies:
        place = (*astuple(reply.location), None) if reply.location else (None, None, reply.records)
        rows.append((reply.key, db.now(), *place))
    places = [(key, file, offset) for key, _, file, offset, _ in rows if file]
    db.many("DELETE FROM subrequests WHERE key = ? AND warc = ? AND warc_offset = ?", places)
    db.many("INSERT INTO subrequests VALUES (?, ?, ?, ?, ?)", rows)


def find(reader: Reader, key: str, any_age: bool) -> list[Location | bytes]:
    """The latest first."""
    since = 0.0 if any_age else notes.SUBREQUESTS_SINCE.read(reader.db)
    found = reader.db.rows(
        "SELECT warc, warc_offset, records FROM subrequests WHERE key = ? AND saved_at >= ?"
        f" ORDER BY saved_at DESC LIMIT {_MOST_COPIES}",
        *(key, since),
    )
    return [Location(file, offset) if file else records for file, offset, records in found]


def find_asset(reader: Reader, url: str) -> list[Location | bytes]:
    """A bundle may have been fetched as another page's asset."""
    row = reader.row(url)
    if row and row.kind is Kind.ASSET and row.state is State.DONE:
        page = reader.page(row)
        if page and page.record.ok and page.record.digest and page.location:
            return [page.location]
    return []


def drop_unarchived(db: Database) -> None:
    """Once a crawl has finished, no page needs them."""
    db.rows("DELETE FROM subrequests WHERE warc IS NULL")
