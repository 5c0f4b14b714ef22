"""The versions that pages had before they changed. Their bodies are in the archive."""

import msgspec

from crawler.frontier.database import Database
from crawler.models import LinkInfo, StoredPage


def add(db: Database, old: StoredPage, now: float) -> None:
    kept = msgspec.structs.replace(old, link_info=LinkInfo(), anchors=None, items=None)
    kept.record = msgspec.structs.replace(old.record, links=[])
    db.rows("INSERT INTO versions VALUES (?, ?, ?)", old.row_id, now, msgspec.json.encode(kept))


def latest(db: Database, row_id: int) -> StoredPage | None:
    sql = "SELECT page FROM versions WHERE request = ? ORDER BY replaced_at DESC LIMIT 1"
    found = db.rows(sql, row_id)
    return msgspec.json.decode(found[0][0], type=StoredPage) if found else None
