"""`Crawler`: a crawl as a Python program sees it. engine/loop.py has the life of a URL."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import os
import re
import sys
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from crawler.blocking import LoopThread
from crawler.engine.control import Control
from crawler.engine.progress import progress_of
from crawler.engine.run import Plan, Run
from crawler.errors import ConfigError, CrawlError
from crawler.models import GivenRequest, Progress, Summary
from crawler.page import Page
from crawler.parse import extract_rules
from crawler.policy.admission import Follow
from crawler.request import Request
from crawler.scrape import rules
from crawler.scrape.failures import RunEndedError
from crawler.scrape.handlers import Parser
from crawler.settings.crawl_input import CrawlInput
from crawler.settings.seeds import seed_of

Source = str | os.PathLike[str]
H = TypeVar("H", bound=rules.Handler)


class Crawler:
    """Crawls from `seeds`: URLs, files of them, or Requests. Other keywords are settings.

    Iterate over it, with or without `async`, or call `run()`. With `out` set, the crawl is kept in
    that folder, and a later Crawler with the same `out` goes on where this one stopped.

    `@crawler.on(pattern)` routes pages to your functions, which yield items and requests.
    `follow(url)` may decline a link that the settings admit. `parsers` maps a media type to a
    function that takes a Page and returns more links.
    """

    def __init__(
        self,
        seeds: Source | Request | Iterable[Source | Request] | CrawlInput | None = None,
        *,
        profile: str | None = None,
        follow: Follow | None = None,
        parsers: Mapping[str, Parser] | None = None,
        refresh: bool = False,
        fresh: bool = False,
        replay: bool = False,
        accept: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(seeds, CrawlInput):
            if settings or profile:
                raise ConfigError("these settings are loaded already, and take no others")
            given = seeds
        else:
            if seeds is not None:
                settings["seeds"] = seeds
            given = CrawlInput.load(None, profile, settings)
        self.settings = given.settings
        extract_rules.check_selectors(self.settings.extract_options)
        extract_rules.check_each(self.settings.click, "click")
        for name, entry in self.settings.hosts.items():
            extract_rules.check_each(entry.get("click", ()), f'hosts."{name}".click')
            if selector := entry.get("login", {}).get("logged_out"):
                extract_rules.check({"logged_out": selector}, f'hosts."{name}".login')
        if refresh and fresh:
            raise ConfigError("refresh revisits a crawl and fresh removes it; choose one")
        if accept and fresh:
            raise ConfigError(
                "accept stores what a refresh has held and fresh removes it; choose one"
            )
        if replay and (refresh or fresh):
            other = "refresh asks the sites again" if refresh else "fresh removes it"
            raise ConfigError(f"replay works from the archive and {other}; choose one")
        if replay and not (self.settings.out and self.settings.archive):
            raise ConfigError("replay works from the archive; set out, and leave archive on")
        if not all(map(callable, [*(parsers or {}).values(), *filter(None, [follow])])):
            raise ConfigError("follow takes a function, and parsers a function for each media type")
        if inspect.iscoroutinefunction(follow):
            raise ConfigError("follow takes a plain function, not an async one")
        sources, self.name = given.seeds, given.name
        self.summary: Summary | None = None  # once the run has ended
        plan = Plan(
            self.settings,
            sources,
            follow,
            parsers or {},
            refresh,
            fresh,
            replay,
            accept,
            given.is_get,
        )
        self._control = Control()
        self._run = Run(plan, self._control)
        self._task: asyncio.Task[Summary] | None = None
        self._is_reported = False

    @classmethod
    def from_toml(
        cls, path: Source = "config.toml", profile: str | None = None, **own: Any
    ) -> Self:
        """Settings from a file, then from one of its profiles, then from the keywords."""
        names = "follow", "parsers", "refresh", "fresh", "replay", "accept"
        options = {name: own.pop(name) for name in names if name in own}
        return cls(CrawlInput.load(Path(path), profile, own), **options)

    def on(
        self,
        pattern: str | re.Pattern[str] | None = None,
        *,
        follow: bool = False,
        status: rules.Status | None = None,
        render: bool = False,
    ) -> Callable[[H], H]:
        """Make a function the handler of the pages in whose URL the pattern is found.

        It also gets the requests that name it with `to=`, and with no pattern only those. It gets
        the 2xx pages, or those with a `status`. It yields items and requests, and the page's own
        links are followed only with `follow`. With `render`, its pages are open in the browser.
        """
        compiled, statuses = rules.checked_pattern(pattern), rules.checked_statuses(status)

        def register(handler: H) -> H:
            if self._task:
                raise CrawlError("the crawl has started, so it takes no more handlers")
            self._run.handlers.rules.add(rules.Rule(compiled, handler, follow, statuses, render))
            return handler

        return register

    def add(self, *seeds: str | Request) -> None:
        """More seeds, at any time and from any thread. A URL is still fetched only once."""
        if self._task and self._task.done():
            raise CrawlError("the crawl has ended, so nothing can be added to it")
        for seed in map(seed_of, seeds):
            if seed.authorization:
                self._run.access.authorize(seed.url, seed.authorization)
            self._control.added.append(GivenRequest(seed.url, seed.payload))
        self._notify()

    def stop(self) -> None:
        """Save what has arrived, and end the run. From any thread."""
        self._control.is_stopping = True
        self._notify()

    def progress(self) -> Progress | None:
        """While it runs, on its event loop."""
        return progress_of(self._run.engine) if self._run.engine else None

    def run(self) -> Summary:
        """Crawl to the end."""
        with LoopThread() as loop:
            self._run.handlers.thread = loop.caller
            loop.call(self._run_to_end())
        return self._outcome()

    async def arun(self) -> Summary:
        """`run`, for a program that has an event loop."""
        await self._run_to_end()
        return self._outcome()

    async def __aiter__(self) -> AsyncGenerator[Page, None]:
        self._start(is_read=True)
        try:
            while page := await self._next_page():
                yield page
        finally:
            await self.__aexit__()

    def __iter__(self) -> Iterator[Page]:
        async def start() -> None:
            self._start(is_read=True)

        with LoopThread() as loop:
            self._run.handlers.thread = loop.caller
            loop.call(start())
            try:
                while page := loop.call(self._next_page()):
                    yield page
            finally:
                if not sys.is_finalizing():
                    loop.call(self._end())
                    self._raise_once()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._end()
        self._raise_once()

    async def _run_to_end(self) -> None:
        task = self._start()
        try:
            await asyncio.wait([task])
        finally:
            await self._end()

    async def _next_page(self) -> Page | None:
        """Which shows that the user's loop is done with the last one."""
        control = self._control
        if not control.output.is_returned.is_set():
            control.output.finish()
        page = await control.output.next()
        if page is None or control.is_stopping or control.is_past_deadline:
            return None
        page.attach(self.settings.extract_options)
        return page

    def _start(self, *, is_read: bool = False) -> asyncio.Task[Summary]:
        if self._task:
            raise CrawlError("a Crawler runs once; make another with the same out to go on")
        self._control.output.is_read = is_read
        self._task = asyncio.create_task(self._run.go())
        return self._task

    async def _end(self) -> None:
        """Stop the run and wait for it."""
        if self._task:
            self.stop()
            self._control.output.close()
            self._control.output.is_returned.set()
            await asyncio.wait([self._task])

    def _outcome(self) -> Summary:
        """A handler's error is raised from here, so that little but its own frames are shown."""
        assert self._task
        self._is_reported = True
        with contextlib.suppress(RunEndedError):
            self.summary = self._task.result()
        if error := self._run.handlers.failures.error:
            raise error
        return self._task.result()

    def _raise_once(self) -> None:
        if self._task and not (self._is_reported or self._task.cancelled()):
            self._outcome()

    def _notify(self) -> None:
        if self._task:
            with contextlib.suppress(RuntimeError):  # its loop has closed
                self._task.get_loop().call_soon_threadsafe(self._control.notify)
