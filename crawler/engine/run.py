"""One run of a crawl: open it, bring it up to date, crawl, sum up. loop.py does the crawling."""

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import Mapping

from crawler.archive.crawl_files import CrawlFiles
from crawler.archive.folder import Folder
from crawler.engine.control import Control
from crawler.engine.loop import Engine, Tools
from crawler.errors import ConfigError, DisconnectedError, ReadOnlyError, StorageError
from crawler.frontier import notes, opening
from crawler.frontier.frontier import Frontier
from crawler.frontier.history import runs
from crawler.frontier.opening import Remains
from crawler.frontier.refresh import start as refresh
from crawler.frontier.rerun import clock, re_extract, recovery
from crawler.frontier.rerun.setup import Setup
from crawler.frontier.seeding import Seeding
from crawler.frontier.store import Store
from crawler.frontier.summary import settle_outcome, summarize
from crawler.hosts.coordinator import Coordinator
from crawler.http import credentials
from crawler.machine.pace import MachinePace
from crawler.models import GivenRequest, Outcome, Summary
from crawler.policy.admission import Admission, Follow
from crawler.render import rules
from crawler.render.chromium.programs import NoBrowserError
from crawler.render.lazy_browser import LazyBrowser
from crawler.scrape import edits, notices
from crawler.scrape.handlers import Handlers, Parser
from crawler.settings.config import Settings
from crawler.settings.paths import user_path
from crawler.settings.seeds import Seeds
from crawler.settings.stored_settings import check_agreement, check_handlers, describe
from crawler.workers.pool import Pool

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = 600
_STEADY_SECONDS = 60  # a worker that had nothing to save has worked if it stayed so long


class _StoppedError(Exception):
    """The run was stopped while it was being set up."""


@dataclasses.dataclass
class Plan:
    settings: Settings
    seeds: Seeds
    follow: Follow | None
    parsers: Mapping[str, Parser]
    refresh: bool
    fresh: bool
    replay: bool
    accept: bool
    is_get: bool  # its caller waits for one page


class Run:
    def __init__(self, plan: Plan, control: Control) -> None:
        self._plan, self._settings, self._control = plan, plan.settings, control
        self._admission = Admission(plan.settings, plan.follow)
        self.access = self._admission.access
        self._cookies = credentials.load(plan.settings, plan.seeds, self.access)
        self.handlers = Handlers(plan.settings, plan.parsers)
        self._handler_code = ""
        self.engine: Engine | None = None
        self._requests = self._handled = 0
        self._worker: int | None = None  # set once this run has joined the crawl
        self._is_set_up = False
        self._remains = Remains({})  # to carry into the next database that is opened

    async def go(self) -> Summary:
        settings, now = self._settings, asyncio.get_running_loop().time
        began = now()
        self._handler_code = edits.digest_of(rule.handler for rule in self.handlers.rules)
        if settings.max_time:
            self._control.deadline = began + settings.max_time
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._control.output.close)
            stack.push_async_callback(self.handlers.close)
            pool = Pool()
            stack.push_async_callback(pool.close)
            pool.warm_up()
            from crawler.http.fetcher import Fetcher  # aiohttp loads while the workers start

            fetcher = Fetcher(settings, self.access, self._cookies)
            stack.push_async_callback(fetcher.close)
            browser = LazyBrowser(settings)
            stack.push_async_callback(browser.close)
            if rules.is_ever_always(settings):
                await _require(browser, 'render is "always"')
            elif any(rule.render for rule in self.handlers.rules):
                await _require(browser, "a handler has render=True")
            machine = MachinePace(obeys_robots=settings.robots, is_get=self._plan.is_get)
            stack.callback(machine.close)
            tools = Tools(fetcher, pool, browser, _coordinator_for(settings), machine)
            folder = None
            if settings.out:
                folder = stack.enter_context(contextlib.closing(Folder(user_path(settings.out))))
                await folder.lock(is_leaving=lambda: self._control.is_stopping)
            try:
                if self._plan.fresh and folder:
                    self._remains = opening.clear_folder(folder, settings)
                summary = await self._stay_connected(folder, tools)
            except OSError as error:
                if folder and str(error.filename).startswith(str(folder.path)):
                    raise StorageError(f"cannot use {error.filename}: {error.strerror}") from error
                raise
        return dataclasses.replace(
            summary, requests=self._requests, handled=self._handled, seconds=now() - began
        )

    async def _stay_connected(self, folder: Folder | None, tools: Tools) -> Summary:
        """A worker that loses the database or its lease drops all it holds, and joins anew."""
        now, give_up_at, last_cause = asyncio.get_running_loop().time, None, None
        while True:
            self.engine, handled, began = None, self._handled, now()
            try:
                return await self._connect_and_crawl(folder, tools)
            except DisconnectedError as error:
                if self.engine:
                    paces = self.engine.hosts.paces()
                    paused = {name: pace for name, pace in paces.items() if pace.paused_until}
                    self._remains = Remains(paused)
                elif give_up_at is None and not isinstance(error, ReadOnlyError):
                    raise ConfigError(str(error)) from None
                # If joining were enough, a worker that is always thrown out would never end.
                has_worked = self._handled > handled or now() > began + _STEADY_SECONDS
                if give_up_at is None or (self.engine and has_worked):
                    give_up_at, last_cause = now() + _RECONNECT_SECONDS, None
                if str(error) != last_cause:
                    last_cause = str(error)
                    log.warning("%s; trying to join the crawl again", error)
                deadline = min(give_up_at, self._control.deadline or give_up_at)
                if self._control.is_stopping or now() > deadline:
                    raise
                await asyncio.sleep(1)

    async def _connect_and_crawl(self, folder: Folder | None, tools: Tools) -> Summary:
        leases = await asyncio.to_thread(opening.open_leases, self._settings, folder)
        files = CrawlFiles(folder, tracks_delivery=self._control.output.is_read)
        frontier = Frontier(leases, self._admission, files)
        frontier.refresh.accepts_losses = self._plan.accept
        with contextlib.closing(Store(frontier)) as store:
            try:
                outcome = await self._crawl(store, tools)
            except DisconnectedError as error:
                raise leases.why_lost() or error from None
            finally:
                if frontier.is_broken:
                    recovery.roll_back_files(frontier)
                elif not (self._control.is_stopping and files.has_many_lines):
                    await store.call(recovery.rewrite_stale_lines, frontier)
            await store.call(runs.end, frontier.reader, frontier.run)
            out = folder.path if folder else None
            summary = await store.call(summarize, frontier.reader, outcome, out)
            if self.handlers.rules:
                arguments = frontier.reader, self.handlers, self._handler_code, summary
                summary = await store.call(notices.report, *arguments)
            return summary

    async def _crawl(self, store: Store, tools: Tools) -> Outcome:
        frontier, output = store.frontier, self._control.output
        seeding = Seeding(
            frontier, lambda: (GivenRequest(s.url, s.payload) for s in self._plan.seeds)
        )
        try:
            if await store.call(self._set_up, frontier, seeding, tools.browser):
                await re_extract.re_extract(frontier, tools.pool, self._check_stop)
        except _StoppedError:
            await store.call(frontier.leases.leave, {})
            return "interrupted"
        if output.is_read:
            output.take_over(await store.call(recovery.undelivered_pages, frontier), frontier.files)

        engine = self.engine = Engine(store, seeding, tools, self.handlers, self._control)
        try:
            await engine.run()
        finally:
            self._requests += engine.sender.requests
            self._handled += engine.committer.results_saved
        if engine.was_stopped and not engine.is_out_of_time:
            return "interrupted"
        max_pages = self._settings.max_pages
        return await store.call(settle_outcome, frontier.reader, max_pages, engine.is_out_of_time)

    def _set_up(self, frontier: Frontier, seeding: Seeding, browser: LazyBrowser) -> bool:
        """Says whether the stored pages must be parsed again."""
        plan, leases, options = self._plan, frontier.leases, self._settings.extract_options
        digest, with_credentials = plan.seeds.survey()
        for seed in with_credentials:
            self.access.authorize(seed.url, seed.authorization or "")
        handlers = self.handlers.rules.described()
        described = describe(self._settings, digest, handlers, self.access.sessions)
        setup = Setup(frontier, described, self._check_stop)
        with leases.setting_up(self._check_stop):
            is_rejoining, was_ahead = self._is_set_up, clock.was_ahead(frontier.db)
            is_alone = leases.join(as_before=self._worker)
            is_first = is_alone and not is_rejoining
            self._worker = leases.worker
            try:
                if not is_first:
                    if (plan.fresh or plan.replay) and not is_rejoining:
                        flag = "--fresh" if plan.fresh else "--replay"
                        raise ConfigError(f"{flag}: other workers are running; stop them first")
                    check_agreement(described, notes.SETTINGS.read(frontier.db))
                elif plan.fresh and frontier.db.shared:  # a folder has been cleared already
                    self._remains = setup.start_over()
                check_handlers(described, notes.SETTINGS.read(frontier.db))
                must_re_extract = is_first and re_extract.is_needed(frontier, options)
            except ConfigError:
                leases.leave({})
                raise
            setup.begin(self._remains, plan.seeds.file_id, is_alone=is_alone)
            recovery.open_files(frontier, has_items=bool(handlers))
            frontier.generation = notes.GENERATION.read(frontier.db)
            if is_first:
                self.handlers.items_before = frontier.reader.counts().get("items", 0)
                if was_ahead:
                    clock.move_times_back(frontier.db)
                setup.update_crawl(
                    seeding,
                    is_refresh=plan.refresh,
                    is_replay=plan.replay,
                    has_browser=lambda: browser.is_installed,
                    handler_code=self._handler_code,
                    is_handled=self.handlers.rules.take_status,
                )
                if not must_re_extract:
                    frontier.set_extract_options(re_extract.as_stored(frontier, options))
            else:
                frontier.scope_seeds.load_all(frontier.reader.counts())
            recovery.repair_archive(frontier)
        refresh.take_part(frontier)
        self._is_set_up = True
        return must_re_extract

    def _check_stop(self) -> None:
        if self._control.is_stopping:
            raise _StoppedError


def _coordinator_for(settings: Settings) -> type[Coordinator]:
    if not settings.database:
        return Coordinator
    from crawler.cluster.coordinator import SharedCoordinator  # its driver is an optional extra

    return SharedCoordinator


async def _require(browser: LazyBrowser, why: str) -> None:
    try:
        await browser.get()
    except NoBrowserError as error:
        raise ConfigError(f"{why}, but {error}") from None
