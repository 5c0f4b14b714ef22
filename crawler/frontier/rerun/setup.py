"""Brings a stored crawl in line with today's seeds and settings, before a run.

It works in small transactions, and stores the settings only at its end. Until then a note says
which of them have changed, so a run that is stopped in the middle leaves the work to the next.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from crawler import urls
from crawler.archive.files import warc_files
from crawler.frontier import notes
from crawler.frontier.database import chunks
from crawler.frontier.frontier import WITHDRAWALS_DUE, Frontier
from crawler.frontier.history import pending, runs, signals
from crawler.frontier.opening import Remains
from crawler.frontier.refresh import start
from crawler.frontier.rerun import recovery
from crawler.frontier.schema import PENDING_OR_HELD, PUT_OFF, TABLES
from crawler.frontier.seeding import Seeding
from crawler.models import State, StoredPage
from crawler.policy import media, refusals, transitions
from crawler.policy.outcome import has_any_page
from crawler.policy.robots import Robots
from crawler.policy.transitions import Row
from crawler.render import rules
from crawler.settings import stored_settings

T = TypeVar("T")


class Setup:
    def __init__(
        self, frontier: Frontier, described: dict[str, Any], check_stop: Callable[[], None]
    ) -> None:
        self._frontier, self._db, self._reader = frontier, frontier.db, frontier.reader
        self._described, self._check_stop = described, check_stop

    def start_over(self) -> Remains:
        """Empty the crawl."""
        frontier = self._frontier
        token = recovery.folder_token(frontier)
        remains = Remains(frontier.leases.waits(), notes.RUN.read(self._db))
        with frontier.transaction():
            for table in TABLES.keys() - {"workers"}:
                self._db.rows(f"DELETE FROM {table}")
        if frontier.files.folder:
            for path in warc_files(frontier.files.folder.path, token):
                path.unlink()
        return remains

    def begin(self, remains: Remains, seed_file_id: str | None, *, is_alone: bool) -> None:
        frontier = self._frontier
        with frontier.transaction():
            frontier.run = runs.begin(self._db, is_alone=is_alone, last_removed=remains.last_run)
            frontier.leases.keep_waits(remains.waits)
            notes.OUTCOME.write(self._db, "interrupted")
            notes.SEED_FILE.write(self._db, seed_file_id or "")
        self._reader.read_notes()

    def update_crawl(
        self,
        seeding: Seeding,
        *,
        is_refresh: bool,
        is_replay: bool,
        has_browser: Callable[[], bool],
        handler_code: str,
        is_handled: Callable[[int | None], bool],
    ) -> None:
        """For the first worker of a run. `is_handled` says whether a handler takes a status."""
        frontier, changed = self._frontier, self._changed_settings()
        while frontier.empty_inbox():  # its links were judged by the earlier settings
            self._check_stop()
        is_new = not self._reader.select("id > 0 LIMIT 1")
        has_new_handlers = "handlers" in changed and bool(self._described["handlers"])
        if not is_new and (is_refresh or is_replay or has_new_handlers):
            frontier.generation += 1
            self._commit_note(notes.GENERATION, frontier.generation)
        if changed.intersection(stored_settings.SCOPE):
            with frontier.transaction():
                frontier.scope_seeds.remove_listed()
            seeding.begin()
            seeding.step()
        else:
            seeding.take_over()
        # Stored URLs are judged by the whole scope. A new crawl has none, and need not wait.
        while seeding.is_under_way and changed and not is_new:
            self._check_stop()
            seeding.step()
        frontier.scope_seeds.load_all(self._reader.counts())
        if is_new:
            self._commit_note(notes.SCOPE_JUDGED, frontier.scope_seeds.version)
        else:
            self._apply_settings(changed)
        if self._reader.counts().get("withdrawn"):  # this run may ask for some again
            with frontier.transaction() as changes:
                changes.count(WITHDRAWALS_DUE, 1)
        start.start_if_due(frontier, self._check_stop, is_asked_for=is_refresh)
        if not (is_new or has_any_page(self._reader.counts())):
            self._ask_again_for_all()
        for rows in self._scan(PUT_OFF):
            frontier.judge_again(rows, transitions.queued_again)
        self._take_up_losses(are_outdated=is_replay or bool(changed - {"follow"}))
        handles_all = is_replay or has_new_handlers
        if handles_all and not is_new:
            self._replay(
                page for page in self._reader.all_pages() if _is_replayed(page, is_handled)
            )
        elif not is_new:
            self._render_anew(changed, has_browser)
        migrated_run = notes.MIGRATED_RUN.read(self._db)
        with frontier.transaction() as changes:
            # The lines of an earlier release lack some fields.
            changes.has_replaced_lines = 0 < migrated_run == frontier.run - 1
            self._db.rows(
                "UPDATE hosts SET set_aside = NULL, detail = NULL, failed_urls = 0"
                " WHERE set_aside IS NOT NULL OR failed_urls > 0"
            )
            if changed.intersection(stored_settings.PACE):
                notes.LIMITS_SINCE.write(self._db, time.time())
            notes.SETTINGS.write(self._db, self._described)
            notes.HAS_NEW_HANDLERS.write(self._db, has_new_handlers)
            if handles_all or not notes.HANDLER_CODE.read(self._db):
                notes.HANDLER_CODE.write(self._db, handler_code)
            # There is no telling whether a function has changed, so it counts as changed each time.
            still_changed = {"follow"} if frontier.admission.follow else set()
            notes.SETTINGS_CHANGED.write(self._db, still_changed)

    def _take_up_losses(self, *, are_outdated: bool) -> None:
        """What is held is asked for again, so that the hold lifts once the site is back."""
        frontier = self._frontier
        # Their index is by host, so a plain scan in the order of ids would read every row.
        for rows in self._scan(f"id IN (SELECT id FROM requests WHERE {PENDING_OR_HELD})"):
            due, accepted = list[Row](), list[Row]()
            for row in rows:
                if are_outdated:
                    due.append(row)
                elif row.state is State.HELD:
                    (accepted if frontier.refresh.accepts_losses else due).append(row)
            frontier.judge_again(due, transitions.refreshed)
            frontier.judge_again(accepted, transitions.pending_again)
        with frontier.transaction():
            pending.remove_unused(self._db)

    def _ask_again_for_all(self) -> None:
        """No URL has given a page, so a block may have answered them all, and robots.txt too."""
        if self._reader.counts().get("fetched"):
            with self._frontier.transaction():
                self._db.rows("UPDATE robots SET fetched_at = 0")
            for rows in self._scan(f"state = {State.DONE:d} AND redirect IS NULL"):
                self._frontier.judge_again(rows, transitions.refreshed)

    def _changed_settings(self) -> set[str]:
        """Since the last run that got through its set-up, or in any run after that one."""
        earlier = notes.SETTINGS.read(self._db)
        changed = notes.SETTINGS_CHANGED.read(self._db)
        changed |= {name for name, value in self._described.items() if earlier.get(name) != value}
        if self._frontier.admission.follow:
            changed.add("follow")
        self._commit_note(notes.SETTINGS_CHANGED, changed)
        return changed

    def _apply_settings(self, changed: set[str]) -> None:
        frontier = self._frontier
        if "user_agent" in changed:
            user_agent = frontier.admission.settings.user_agent
            frontier.add_signals(signals.changed_by_stored_files(self._db, user_agent))
        if changed.intersection(stored_settings.VERDICTS):
            for rows in self._scan("id > 0"):
                self._carry_waits_over(rows)
                frontier.judge_again(rows, transitions.judged_again)
            self._add_sitemaps()
            self._commit_note(notes.SCOPE_JUDGED, frontier.scope_seeds.version)
        if changed.intersection(stored_settings.LINKS):
            for rows in self._scan("id IN (SELECT request FROM pages)"):
                frontier.judge_again(rows, lambda row, _: transitions.links_changed(row))
        if "sessions" in changed and self._described["sessions"]:
            self._commit_note(notes.SUBREQUESTS_SINCE, self._db.now())
            has_credentials = frontier.admission.access.has_credentials
            refused = (
                page for page in self._reader.all_pages() if refusals.is_refusal(page.record)
            )
            due = [p.row_id for p in refused if has_credentials(urls.origin_of(p.record.url))]
            for some in chunks(due):
                frontier.judge_again(self._reader.rows_by_id(some).values(), transitions.refreshed)
        if changed.intersection(stored_settings.BODIES):
            settings, pages = frontier.admission.settings, self._reader.all_pages()
            wanted = [page.row_id for page in pages if media.would_read(settings, page.record)]
            recovery.fetch_again(frontier, wanted)

    def _render_anew(self, changed: set[str], has_browser: Callable[[], bool]) -> None:
        settings, counts = self._frontier.admission.settings, self._reader.counts()
        has_errors = any(name.startswith(("error:render-", "partial")) for name in counts)
        is_owed = not counts.keys().isdisjoint(["unrendered", "render again", "error:render-crash"])
        has_new_clicks = changed & {"click", "hosts"} and rules.all_clicks(self._described)
        if has_new_clicks or (changed & {"render", "hosts"} and rules.is_ever_always(settings)):
            pages = self._reader.all_pages()
        elif is_owed or changed & {"scroll", "hosts"} or (changed and has_errors):
            pages = self._reader.pages_with_rendering()
        else:
            return
        if has_browser():
            self._replay(page for page in pages if rules.is_due(page, settings, changed))

    def _replay(self, pages: Iterable[StoredPage]) -> None:
        for row_ids in chunks(page.row_id for page in pages):
            self._check_stop()
            rows = self._reader.rows_by_id(row_ids).values()
            self._frontier.judge_again(rows, transitions.replayed)

    def _carry_waits_over(self, rows: list[Row]) -> None:
        """To the names under which they wait now, if group_by has changed."""
        host_key = self._frontier.admission.settings.host_key
        for old, new in {(row.host, host_key(row.url)) for row in rows}:
            if old != new:
                with self._frontier.transaction():
                    self._frontier.leases.keep_waits({new: self._reader.host(old).pace})

    def _add_sitemaps(self) -> None:
        frontier, settings = self._frontier, self._frontier.admission.settings
        last, sql = "", "SELECT origin, text FROM robots WHERE origin > ? ORDER BY origin LIMIT 100"
        while settings.sitemaps and (files := self._db.rows(sql, last)):
            self._check_stop()
            links = []
            for origin, text in files:
                sitemaps = Robots(text, settings.user_agent).sitemaps
                links += frontier.links.of_robots(origin, sitemaps)
            with frontier.transaction() as changes:
                changes.add_links(links)
            last = files[-1][0]

    def _scan(self, condition: str) -> Iterator[list[Row]]:
        for rows in self._reader.scan(condition):
            self._check_stop()
            yield rows

    def _commit_note(self, note: notes.Note[T], value: T) -> None:
        with self._frontier.transaction():
            note.write(self._db, value)


def _is_replayed(page: StoredPage, is_handled: Callable[[int | None], bool]) -> bool:
    record = page.record
    if record.has_body:
        return True
    is_for_handler = page.link_info.is_taken or is_handled(record.status)
    return is_for_handler and not record.ok and (record.digest is not None or not record.method)
