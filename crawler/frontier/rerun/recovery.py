"""Brings a crawl's files in line with its database, whatever has happened to them."""

from __future__ import annotations

import contextlib
import hashlib
import logging
from collections.abc import Iterator

from crawler.archive.files import Checkpoint
from crawler.archive.folder import new_token
from crawler.errors import CrawlError
from crawler.frontier import notes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import Frontier
from crawler.models import StoredPage
from crawler.policy import transitions
from crawler.policy.transitions import Row, Verdict

log = logging.getLogger(__name__)


def folder_token(frontier: Frontier) -> str:
    """It tells this folder's WARC files from any other crawl's or worker's."""
    token = notes.TOKEN.read(frontier.db)
    if token is None:
        token = new_token()
        with frontier.transaction():
            notes.TOKEN.write(frontier.db, token)
    if frontier.db.shared and frontier.files.folder:
        return hashlib.sha256((token + frontier.files.folder.worker_id()).encode()).hexdigest()[:12]
    return token


def open_files(frontier: Frontier, *, has_items: bool) -> None:
    token = folder_token(frontier)
    if frontier.files.folder:
        committed = notes.checkpoint_of(token).read(frontier.db) or Checkpoint()
        with frontier.transaction():  # which commits that the lines are stale, if they are
            frontier.files.open(
                token, committed, has_lines=not frontier.db.shared, has_items=has_items
            )
        rewrite_stale_lines(frontier)


def repair_archive(frontier: Frontier) -> None:
    """Queue again what the archive has lost. Call it once the scope is known."""
    if not (archive := frontier.files.archive):
        return
    found = archive.find_damage()
    for file, ranges in found.items():
        stored = frontier.db.rows("SELECT request, warc_offset FROM pages WHERE warc = ?", file)
        lost = [row_id for row_id, offset in stored if any(offset in each for each in ranges)]
        lost += _lost_renderings(frontier, file, ranges)
        fetch_again(frontier, lost)
        log.warning("%s is damaged or missing; pages to fetch again: %d", file, len(set(lost)))
    with frontier.transaction():
        archive.repair(found)


def _lost_renderings(frontier: Frontier, file: str, ranges: list[range]) -> Iterator[int]:
    for page in frontier.reader.pages_with_rendering():
        at = page.rendering.location if page.rendering else None
        if at and at.file == file and any(at.offset in each for each in ranges):
            yield page.row_id


def undelivered_pages(frontier: Frontier) -> list[StoredPage]:
    """Pages that a user's loop did not finish. A queued one waits for its new reply."""
    pages, lost = [], []
    for url in frontier.files.checkpoint.undelivered:
        key = url.rpartition("?")[2]  # with which the unique URL of a POST ends
        row = frontier.reader.row(url) or (_row_by_key(frontier, key) if key.isalnum() else None)
        if row and not row.state.is_queued and (page := frontier.reader.page(row)):
            if page.record.digest and not frontier.files.document_of(page):
                lost.append(row.id)
            else:
                pages.append(page)
    fetch_again(frontier, lost)
    return pages


def _row_by_key(frontier: Frontier, key: str) -> Row | None:
    return frontier.reader.rows_by_key([key]).get(key)


def fetch_again(frontier: Frontier, row_ids: list[int]) -> None:
    def transition(row: Row, verdict: Verdict) -> Row:
        return transitions.judged_again(transitions.body_missing(row), verdict)

    for some in chunks(row_ids):
        frontier.judge_again(frontier.reader.rows_by_id(some).values(), transition)


def rewrite_stale_lines(frontier: Frontier) -> None:
    if frontier.files.has_stale_lines:
        with frontier.transaction():
            frontier.files.rewrite_lines(frontier.reader.all_lines(), frontier.reader.all_items())


def roll_back_files(frontier: Frontier) -> None:
    """After a failed save, leave no torn line behind. If even this fails, the next run does it."""
    files = frontier.files
    if files.archive and not frontier.db.shared:
        with contextlib.suppress(CrawlError, OSError):
            if committed := notes.checkpoint_of(files.token).read(frontier.db):
                files.roll_back(committed)
