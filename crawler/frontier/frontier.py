"""Saves what came of URLs, and adds the URLs that they lead to.

A save has two parts. First it reads and judges, which may be slow or call the user's code. Then
one short transaction applies `transitions` to the rows. In a shared crawl it takes no lock, and is
made again if another worker has changed one of them meanwhile.
"""

from __future__ import annotations

import contextlib
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from crawler.archive.crawl_files import CrawlFiles
from crawler.errors import ConflictError
from crawler.frontier import inbox, notes, queues, scope_seeds, subreplies, timings
from crawler.frontier.arrivals import Arrivals, at_their_depths
from crawler.frontier.changes import Changes
from crawler.frontier.database import chunks
from crawler.frontier.history import pending, runs, signals
from crawler.frontier.inbox import Taken
from crawler.frontier.leases import Grant, Leases, Usage
from crawler.frontier.queues import Refill
from crawler.frontier.reader import Reader
from crawler.frontier.refresh.state import Refresh
from crawler.frontier.schema import LINKS_DUE
from crawler.frontier.scope_seeds import ScopeSeeds
from crawler.frontier.timings import Timing
from crawler.models import (
    ExtractOptions,
    GivenRequest,
    QueuedRequest,
    Refusal,
    Result,
    RobotsFile,
    StoredPage,
    SubReply,
    TakenBack,
    request_key,
)
from crawler.policy import revisit, transitions
from crawler.policy.admission import Admission
from crawler.policy.links import LinkJudge
from crawler.policy.transitions import Link, Row, Verdict
from crawler.traps import novelty

LINKS_PER_TRANSACTION = 30_000
WITHDRAWALS_DUE = "withdrawals due"  # a count

_DUE_PAGES_AT_ONCE = 200
_MOST_CONFLICTS = 1000


@dataclass
class Batch:
    results: list[Result] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    taken_back: list[str] = field(default_factory=list)  # keys
    robots: list[RobotsFile] = field(default_factory=list)
    subreplies: list[SubReply] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    added: list[GivenRequest] = field(default_factory=list)  # seeds, from the user's program
    delivered: list[str] = field(default_factory=list)  # pages that this program is done with
    takes_inbox: bool = False  # links from other workers


class Saved(NamedTuple):
    pages: dict[int, StoredPage]  # as they now stand, by row
    sizes: dict[str, tuple[int, int]]  # URLs queued and lines, of each host that was touched


Item = Result | Refusal | RobotsFile | SubReply | TakenBack
Commit = Callable[[Item], Awaitable[Saved]]  # saves it with the next batch


class Frontier:
    def __init__(self, leases: Leases, admission: Admission, files: CrawlFiles) -> None:
        self.db, self.leases, self.admission, self.files = leases.db, leases, admission, files
        self.reader = Reader(self.db)
        self.scope_seeds = ScopeSeeds(self.db, admission.scope)
        self.links = LinkJudge(admission, self.reader.page_at, self.scope_seeds.move)
        self.run = 0  # its number
        self.refresh = Refresh(joined_at=self.db.now())
        self.generation = 0  # of refreshes and replays
        self.is_broken = False  # a transaction failed, so what is in memory cannot be trusted
        self.renewed: set[tuple[str, object]] = set()  # what lost_secrets.py has tried in this run
        self._arrivals = Arrivals(self.reader, files, admission.access, self.refresh)
        self._hosts_with_due_links: set[str] = set()

    @property
    def is_kept(self) -> bool:
        """What is saved outlasts the run."""
        return self.files.folder is not None or self.db.shared

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Changes]:
        """The files are appended to first, and their new lengths commit with the rows.

        Where other workers may be saving, call `commit`.
        """
        self.is_broken = True
        with self.db.transaction():
            changes = Changes(self.reader, self.leases.may_write, self.run)
            yield changes
            changes.count(scope_seeds.ADDED, len(self.scope_seeds.unsaved))
            changes.write(self.leases.worker)
            self.scope_seeds.write()
            self.files.add_lines(
                changes.new_lines, changes.new_items, others_replaced=changes.has_replaced_lines
            )
            if checkpoint := self.files.changed_checkpoint():
                notes.checkpoint_of(self.files.token).write(self.db, checkpoint)
        self.scope_seeds.mark_saved()
        self.files.mark_committed(checkpoint)
        self._hosts_with_due_links |= changes.hosts_with_due_links
        self.is_broken = False

    def commit(self, change: Callable[[Changes, bool], object]) -> Changes:
        """`change` is called for each try, and told whether an earlier one met a conflict."""
        for tries in count():
            try:
                with self.transaction() as changes:
                    change(changes, tries > 0)
                break
            except ConflictError:
                if tries == _MOST_CONFLICTS:
                    raise
                time.sleep(random.uniform(0, min(0.01 * tries, 0.5)))
        return changes

    def renew(self, usage: Usage) -> Grant:
        grant = self.leases.renew(usage)
        self.scope_seeds.update(grant.counts)  # before any page of the hosts that it claims
        return grant

    def add_seeds(
        self, seeds: list[GivenRequest], source: str, also: Callable[[], None] = lambda: None
    ) -> set[str]:
        """`also` writes in the same transaction. Returns the hosts that were touched."""
        links = self._links_to_seeds(seeds, source)

        def change(changes: Changes, had_conflict: bool) -> None:
            changes.add_links(links)
            also()

        return self.commit(change).hosts

    def queues_of(self, refills: list[Refill]) -> list[list[QueuedRequest]]:
        heads = queues.load(self.reader, refills)
        return novelty.mark_trapped(self.db, heads) if self.admission.settings.skip_traps else heads

    def save(self, batch: Batch) -> Saved:
        links = self._links_to_seeds(batch.added, "added")
        taken = self.leases.take_inbox(all_of_it=False) if batch.takes_inbox else Taken([], [])
        outdated = [result.request.key for result in batch.results if result.is_outdated]
        texts = {file.origin: file.text for file in batch.robots}
        self.add_signals(signals.changed_by(self.db, texts, self.admission.settings.user_agent))
        arrived, to_judge, ask_again, by_origin = self._arrivals.sort(batch.results, self.run)
        findings = novelty.Novelty(self.db, [(row, result) for row, _, result in arrived])
        updates = self._arrivals.updates_for(arrived)  # once the barren pages are marked
        signals.fill_in((update.page.record for update in updates), by_origin)
        for update in updates:
            links += self.links.of_update(update, self.db.now())
        for row, _, result in to_judge:  # so that it can be seen where its items have moved
            if result.record.ok and not result.link_info.moves_to:
                links += self.links.of_update(revisit.update_for(row, None, result), self.db.now())
        for file in batch.robots:
            links += self.links.of_robots(file.origin, file.sitemaps)
        self.files.archive_all([file.warc for file in batch.robots if self._is_new(file)])
        subreplies.archive(self.reader, self.files, batch.subreplies)
        saved = (update.page.record.unique_url for update in updates)
        self.files.note_deliveries(saved, batch.delivered)
        refused = {refusal.request.key: refusal for refusal in batch.refusals}
        again = [request_key(url) for url in ask_again]

        def change(changes: Changes, had_conflict: bool) -> None:
            if had_conflict:
                changes.load(update.row.key for update in updates)
            for update in updates:
                changes.apply(update)
            changes.load([*refused, *again, *outdated, *(each.row.key for each in to_judge)])
            for row, _, result in to_judge:
                changes[row.key] = transitions.made_pending(changes[row.key])
                changes.count(WITHDRAWALS_DUE, bool(result.link_info.requests))
            pending.remove(self.db, [update.row.id for update in updates if update.old])
            pending.add(self.db, [each.result for each in to_judge], self.run)
            for key, refusal in refused.items():
                changes[key] = transitions.refused(changes[key], refusal.cause, refusal.detail)
            for key in again:
                changes[key] = transitions.cookie_received(changes[key])
            for key in outdated:
                changes[key] = transitions.body_missing(changes[key])
            changes.take_back(batch.taken_back)
            for update in updates:
                if update.old and update.page.record.digest != update.old.record.digest:
                    changes.hint(revisit.unlisted_by(update), transitions.unlisted)
                    changes.hint(revisit.newly_linked_by(update), transitions.newly_linked)
            changes.add_links(links, taken.links)
            changes.count(WITHDRAWALS_DUE, sum(map(revisit.may_withdraw_requests, updates)))
            inbox.remove(self.db, taken)
            findings.write()
            self._save_robots(batch.robots)
            subreplies.write(self.db, batch.subreplies)
            timings.write(self.db, self.run, batch.timings)

        hosts = self.commit(change).hosts
        if self._hosts_with_due_links:
            hosts |= self.follow_due_links(self._hosts_with_due_links)
        return Saved({update.row.id: update.page for update in updates}, self.sizes_of(hosts))

    def add_signals(self, by_origin: dict[str, bytes]) -> None:
        if not by_origin:
            return
        hosts = {self.admission.settings.host_key(f"{origin}/") for origin in by_origin}
        sizes = [size for some in chunks(hosts) for size in self.sizes_of(set(some)).values()]

        def change(changes: Changes, had_conflict: bool) -> None:
            signals.add(self.db, by_origin, self.run)
            changes.has_replaced_lines = any(lines for _, lines in sizes)

        self.commit(change)

    def sizes_of(self, hosts: set[str]) -> dict[str, tuple[int, int]]:
        sql = "SELECT name, queued, pages FROM hosts WHERE name IN (?*)"
        found = self.db.rows(sql, list(hosts)) if hosts else []
        return {name: (queued, pages) for name, queued, pages in found}

    def empty_inbox(self) -> bool:
        """Some of it, whoever it is for. False if it is empty."""
        taken = self.leases.take_inbox(all_of_it=True)

        def change(changes: Changes, had_conflict: bool) -> None:
            changes.add_links([], taken.links)
            inbox.remove(self.db, taken)

        if taken.ids:
            self.commit(change)
        return bool(taken.ids)

    def follow_due_links(self, hosts: set[str] | None) -> set[str]:
        """For some pages that have moved nearer to a seed, or changed their kind. Returns hosts."""
        condition, values = LINKS_DUE, []
        if hosts:
            condition, values = (
                f"{LINKS_DUE} AND host IN (?*)",
                [list(filter(self.leases.may_write, hosts))],
            )
        found = self.reader.select(f"{condition} ORDER BY id LIMIT {_DUE_PAGES_AT_ONCE}", *values)
        due, links = [], list[Link]()
        for row, page in zip(found, self.reader.pages_of([row.id for row in found]), strict=True):
            due.append((row, page))
            if page:
                links += self.links.of_page(row, page)
            if len(links) > LINKS_PER_TRANSACTION:
                break
        if hosts and len(due) == len(found) < _DUE_PAGES_AT_ONCE:
            self._hosts_with_due_links = set()
        if not due:
            return set()
        moved = [(row, page) for row, page in due if page and page.record.depth != row.depth]
        nearer = at_their_depths(self.reader, moved)

        def change(changes: Changes, had_conflict: bool) -> None:
            changes.load(row.key for row, _ in due)
            for row, page in due:
                if changes[row.key].version != row.version:
                    continue  # its page may be another by now, so it stays due
                changes[row.key] = transitions.followed(changes[row.key], row)
                if page and row.id in nearer:
                    changes.replace_page(page, nearer[row.id], is_new_version=False)
            changes.add_links(links)

        return self.commit(change).hosts | {row.host for row, _ in due}

    def judge_again(self, rows: Iterable[Row], transition: Callable[[Row, Verdict], Row]) -> None:
        verdicts = {row.key: self.admission.judge_again(row) for row in rows}

        def change(changes: Changes, had_conflict: bool) -> None:
            changes.load(verdicts)
            for key, verdict in verdicts.items():
                changes[key] = transition(changes[key], verdict)

        self.commit(change)

    def set_extract_options(self, options: ExtractOptions | None) -> None:
        """Those that all stored pages were made with, or None while they differ."""
        with self.transaction():
            runs.set_extract_options(self.db, options, self.run)

    def replace_pages(self, pages: list[tuple[StoredPage, StoredPage]]) -> None:
        """Each old one with the same page, parsed again."""
        with self.transaction() as changes:
            keys = [old.record.key for old, _ in pages]
            changes.load(keys)
            for key, (old, new) in zip(keys, pages, strict=True):
                new.link_info.is_kept &= new.record.detail == old.record.detail  # a PDF's is new
                changes.replace_page(old, new, is_new_version=revisit.differs(old, new))
                changes[key] = transitions.links_changed(changes[key])

    def _links_to_seeds(self, seeds: list[GivenRequest], source: str) -> list[Link]:
        self.scope_seeds.add([seed.url for seed in seeds], source)
        self.admission.access.take_secrets(seeds)
        for seed in seeds:
            if seed.payload:
                seed.payload = replace(seed.payload, generation=self.generation)
        return self.links.of_seeds(seeds)

    def _is_new(self, file: RobotsFile) -> bool:
        stored = self.reader.robots_file(file.origin) if self.refresh.has_begun else None
        return stored is None or stored.text != file.text

    def _save_robots(self, files: list[RobotsFile]) -> None:
        self.db.many(
            "INSERT INTO robots VALUES (?, ?, ?) ON CONFLICT (origin)"
            " DO UPDATE SET fetched_at = excluded.fetched_at, text = excluded.text",
            [(file.origin, file.fetched_at, file.text) for file in files],
        )
