"""Saves what came of URLs, and adds the URLs that they lead to.

A save has two parts. First it reads and judges, which may be slow or call the user's code. Then
one short transaction applies `transitions` to the rows as they are by then.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from crawler import urls
from crawler.frontier import subrequests, timings, traps, withdrawals
from crawler.frontier.changes import Changes
from crawler.frontier.database import write_note
from crawler.frontier.leases import Leases
from crawler.frontier.reader import Reader
from crawler.frontier.schema import LINKS_DUE, TRAPPED
from crawler.frontier.scope_seeds import ScopeSeeds
from crawler.frontier.timings import Timing
from crawler.models import (
    ExtractOptions,
    Kind,
    Refusal,
    Request,
    Result,
    RobotsFile,
    StoredPage,
    SubReply,
    Wanted,
    request_key,
)
from crawler.outputs.crawl_files import CrawlFiles
from crawler.policy import rendering, revisit, transitions, walls
from crawler.policy.admission import Admission
from crawler.policy.links import LinkJudge
from crawler.policy.redirects import LoopCheck
from crawler.policy.revisit import Update
from crawler.policy.transitions import Link, Row, Verdict

LINKS_PER_TRANSACTION = 30_000

_DUE_PAGES_AT_ONCE = 200


@dataclass
class Batch:
    results: list[Result] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    robots: list[RobotsFile] = field(default_factory=list)
    subreplies: list[SubReply] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    added: list[Wanted] = field(default_factory=list)  # seeds, from the user's program
    delivered: list[str] = field(default_factory=list)  # pages that this program is done with


class Saved(NamedTuple):
    pages: dict[int, StoredPage]  # as they now stand, by row
    sizes: dict[str, tuple[int, int]]  # URLs queued and lines, of each host that was touched


class Frontier:
    def __init__(self, leases: Leases, admission: Admission, files: CrawlFiles) -> None:
        self.db, self.leases, self.admission, self.files = leases.db, leases, admission, files
        self.reader = Reader(self.db)
        self.scope_seeds = ScopeSeeds(self.db, admission.scope)
        self.links = LinkJudge(admission, self.reader.page_at, self.scope_seeds.move)
        self.notes_changes = False  # the crawl has been refreshed
        self.run = 0  # its number
        self.generation = 0  # of refreshes and replays
        self.is_broken = False  # a transaction failed, so what is in memory cannot be trusted
        self._loops = LoopCheck(self.reader.row)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Changes]:
        """The files are appended to first, and their new lengths commit with the rows."""
        self.is_broken = True
        with self.db.transaction():
            changes = Changes(self.reader)
            yield changes
            changes.write(self.leases.worker)
            if self.db.shared and self.scope_seeds.load(after=self.scope_seeds.version):
                write_note(self.db, "scope judged", 0)  # these links were judged without them
            self.scope_seeds.write()
            self.files.add_lines(
                changes.new_lines, changes.new_items, others_replaced=changes.has_replaced_lines
            )
            if checkpoint := self.files.changed_checkpoint():
                write_note(self.db, self.files.note_name, checkpoint)
        self.is_broken = False

    def add_seeds(self, seeds: list[Wanted], source: str) -> None:
        links = self._links_to_seeds(seeds, source)
        with self.transaction() as changes:
            changes.add_links(links)

    def queue_of(self, host: str, held: list[int], count: int) -> list[Request]:
        requests = self.reader.queue_of(host, held, count)
        if self.admission.settings.skip_traps:
            traps.mark_trapped(self.db, host, requests)
        return requests

    def save(self, batch: Batch) -> Saved:
        if self.db.shared:
            self.scope_seeds.load(after=self.scope_seeds.version)
        links = self._links_to_seeds(batch.added, "added")
        accepted, ask_again = self._accept(batch.results)
        findings = traps.Findings(self.db, accepted)  # which marks the barren pages
        updates = self._updates_for(accepted)
        for update in updates:
            links += self.links.of_page(update.row, update.page)
        for file in batch.robots:
            links += self.links.of_robots(file.origin, file.sitemaps)
        self.files.archive_all([file.warc for file in batch.robots])
        subrequests.archive(self.files, batch.subreplies)

        refusals = {refusal.request.key: refusal for refusal in batch.refusals}
        again = [request_key(url) for url in ask_again]
        with self.transaction() as changes:
            if self.db.shared:
                changes.load(update.row.key for update in updates)
            for update in updates:
                changes.apply(update)
            changes.load([*refusals, *again])
            for key, refusal in refusals.items():
                changes[key] = transitions.refused(changes[key], refusal.cause, refusal.detail)
            for key in again:
                changes[key] = transitions.cookie_received(changes[key])
            changes.add_links(links)
            findings.write()
            if any(map(revisit.may_withdraw_requests, updates)):
                write_note(self.db, withdrawals.ARE_DUE, True)
            self._save_robots(batch.robots)
            subrequests.write(self.db, batch.subreplies)
            timings.write(self.db, self.run, batch.timings)
            self.files.note_deliveries(
                [each.page.record.unique_url for each in updates], batch.delivered
            )

        hosts = changes.hosts | self.follow_due_links()
        found = self.db.rows(
            "SELECT name, queued, pages FROM hosts WHERE name IN (?*)", list(hosts)
        )
        sizes = {name: (queued, pages) for name, queued, pages in found}
        return Saved({update.row.id: update.page for update in updates}, sizes)

    def follow_due_links(self) -> set[str]:
        """For some pages that have moved nearer to a seed, or changed their kind. Returns hosts."""
        rows, links = [], list[Link]()
        for row in self.reader.select(f"{LINKS_DUE} ORDER BY id LIMIT {_DUE_PAGES_AT_ONCE}"):
            rows.append(row)
            if page := self.reader.page(row):
                links += self.links.of_page(row, page)
            if len(links) > LINKS_PER_TRANSACTION:
                break
        if not rows:
            return set()
        with self.transaction() as changes:
            changes.load(row.key for row in rows)
            for row in rows:
                changes[row.key] = transitions.followed(changes[row.key], row)
                page = self.reader.page(row)
                if page and page.record.depth != row.depth:
                    changes.replace_page(page, self._at_depth_of(row, page))
            changes.add_links(links)
        return changes.hosts | {row.host for row in rows}

    def catch_up(self) -> bool:
        """Do some of what may still add URLs once the queues are empty. False if none is left."""
        if self.follow_due_links() or self._reopen_patterns() or withdrawals.settle(self):
            return True
        self.scope_seeds.load(after=self.scope_seeds.version)
        version = self.scope_seeds.version
        if version <= (self.reader.note("scope judged", int) or 0):
            return False
        # Links may have been turned away before a seed moved to their site, or was added.
        for rows in self.reader.scan(f"cause = 'scope' OR kind = {Kind.OUTSIDE:d}"):
            inside = [row for row in rows if self.admission.scope.covers(row.url)]
            self.judge_again(inside, transitions.judged_again)
        with self.transaction():
            write_note(self.db, "scope judged", version)
        return True

    def judge_again(self, rows: Iterable[Row], transition: Callable[[Row, Verdict], Row]) -> None:
        verdicts = {row.key: self.admission.judge_again(row) for row in rows}
        with self.transaction() as changes:
            changes.load(verdicts)
            for key, verdict in verdicts.items():
                changes[key] = transition(changes[key], verdict)

    def set_extract_options(self, options: ExtractOptions | None) -> None:
        """Those that all stored pages were made with, or None while they differ."""
        with self.transaction():
            self.db.rows("DELETE FROM notes WHERE name = 'extract options'")
            if options:
                write_note(self.db, "extract options", options)

    def replace_pages(self, pages: list[tuple[StoredPage, StoredPage]]) -> None:
        """Each old one with the same page, parsed again."""
        with self.transaction() as changes:
            keys = [old.record.key for old, _ in pages]
            changes.load(keys)
            for key, (old, new) in zip(keys, pages, strict=True):
                changes.replace_page(old, new)
                changes[key] = transitions.links_changed(changes[key])

    def _links_to_seeds(self, seeds: list[Wanted], source: str) -> list[Link]:
        self.scope_seeds.add([seed.url for seed in seeds], source)
        for seed in seeds:
            if seed.payload:
                seed.payload = replace(seed.payload, generation=self.generation)
        return self.links.of_seeds(seeds)

    def _reopen_patterns(self) -> bool:
        """Queue the URLs of patterns that were taken for traps, and have led to content since."""
        fruitful = traps.fruitful_pages(self.db)
        if fruitful == (self.reader.note("traps judged", int) or 0):
            return False
        for rows in self.reader.scan(f"{TRAPPED} AND detail IS NOT NULL"):
            still_trapped = traps.trapped(self.db, {row.url: row.host for row in rows})
            freed = [row for row in rows if row.url not in still_trapped]
            self.judge_again(freed, transitions.judged_again)
        with self.transaction():
            write_note(self.db, "traps judged", fruitful)
        return True

    def _accept(self, results: list[Result]) -> tuple[list[tuple[Row, Result]], list[str]]:
        """Also the URLs that are to be asked once more, now that we have a cookie."""
        rows = self.reader.rows_by_id(result.request.id for result in results)
        queued = [(rows[each.request.id], each) for each in results]
        queued = [(row, result) for row, result in queued if row.state.is_queued]
        return self._loops.check([pair for pair in queued if not revisit.has_old_headers(*pair)])

    def _updates_for(self, accepted: list[tuple[Row, Result]]) -> list[Update]:
        old_pages = [self.reader.page(row) if row.has_line else None for row, _ in accepted]
        for (row, result), old in zip(accepted, old_pages, strict=True):
            walls.keep_if_refused(row, old, result)
            rendering.keep_if_worse(old, result)
            if row.kind is Kind.SEED and walls.is_refusal(result.record):
                # The next run may have better credentials.
                result.has_failed |= self.admission.access.has_credentials(urls.origin_of(row.url))
        locations = self.files.archive_results([result for _, result in accepted], old_pages)
        updates = []
        for (row, result), old, location in zip(accepted, old_pages, locations, strict=True):
            update = revisit.update_for(row, old, result, location, self.notes_changes)
            if update.page.record.depth != row.depth:  # a shorter path was found meanwhile
                update.page = self._at_depth_of(row, update.page)
            updates.append(update)
        return updates

    def _at_depth_of(self, row: Row, page: StoredPage) -> StoredPage:
        referrer = self.reader.referrer_of(row)
        record = replace(page.record, depth=row.depth, referrer=referrer.url if referrer else None)
        return replace(page, record=record)

    def _save_robots(self, files: list[RobotsFile]) -> None:
        self.db.many(
            "INSERT INTO robots VALUES (?, ?, ?) ON CONFLICT (origin)"
            " DO UPDATE SET fetched_at = excluded.fetched_at, text = excluded.text",
            [(file.origin, file.fetched_at, file.text) for file in files],
        )
