"""Loads one page in a tab, and runs its scripts until they are done.

A request may wait for seconds until its turn comes, and the page's own timeouts must not fire
meanwhile. So the page runs in virtual time, which stands still while a request is unanswered and
otherwise runs as fast as it can.
"""

from __future__ import annotations

import asyncio
import contextlib
import html
import json
import re
from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar

from selectolax.lexbor import LexborHTMLParser

from crawler.models import Press, Rendered, Reply, Shell
from crawler.parse import selectors, shells
from crawler.parse.tree import Tree
from crawler.render.chromium import scripts
from crawler.render.chromium.devtools import CallError, DevTools, Message
from crawler.render.chromium.request import BrowserRequest
from crawler.render.polls import Polls

T = TypeVar("T")

_FIRST_ROUND = 5000  # these three in milliseconds of virtual time
_STEP = 100
_LONG_STEP = 500
# Animation frames, workers and IndexedDB need real time, and virtual time for each answer.
_STEPS = 5  # in a round
_REAL_PAUSE = 0.02  # seconds in each step of a round
_ROUNDS_WHILE_CHANGING = 5  # with no request; a clock or a carousel never stops
_ROUNDS_WHILE_BLANK = 30
_TICK = 0.1
_SECONDS_TO_READ = 3.0  # a page that was cut short
_SMALL_PAGE = 100_000
_SCREENS_ABOVE_THE_END = 10  # where a list's loader is looked for
_STEPS_TO_DRAW = 50
_TAG = re.compile("<[^<>]*>")


class Network(Protocol):
    """What answers a page's requests."""

    requests: int  # that it did not turn down at once
    polls: Polls

    async def answer(self, asked: BrowserRequest) -> None:
        """A request that this leaves unanswered fails."""

    def start_anew(self) -> None:
        """Its limits do, with each click or scroll."""

    @property
    def is_waiting_for_turn(self) -> bool:
        """Such time does not count against the page."""


class PageLoad:
    """`load`, `press` and `scroll` each end when the page is at rest, or has passed a limit."""

    def __init__(
        self, devtools: DevTools, session: str, target: str, network: Network, timeout: float
    ) -> None:
        self._devtools, self._session, self._main_frame = devtools, session, target
        self._network, self._timeout = network, timeout
        self.frames = {target}
        self.rendered = Rendered()
        self._page: Reply | None = None  # until the browser has asked for it
        self._answers: set[asyncio.Task[None]] = set()
        self._is_refreshing = self._is_loaded = False
        self._url = self._address = ""  # at the start, and now
        self._time_is_up = asyncio.Event()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def load(self, page: Reply, *, is_reload: bool) -> None:
        self._page, self._url = page, page.url
        await self._within_limits(self._load(page, is_reload))
        self._is_loaded = True

    async def press(self, selector: str, *, in_turn: bool) -> Press:
        """`in_turn` has it press each of several matches before any of them again."""
        return await self._within_limits(self._press(selector, in_turn)) or Press.PRESSED

    async def changes_by_itself(self) -> bool:
        before = self.rendered.html
        await self._within_limits(self._come_to_rest())
        return self.rendered.html != before

    async def scroll(self) -> None:
        await self._within_limits(self._scroll())

    async def scroll_a_screen(self) -> bool:
        """Along the way that the last `scroll` has leapt over. False at the end of that."""
        return bool(await self._within_limits(self._scroll_a_screen()))

    async def close(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)
        for task in (answers := list(self._answers)):
            task.cancel()
        if answers:
            await asyncio.wait(answers)

    def cut_short(self, limit: str) -> None:
        if not self._ended.done():
            self.rendered.limit = limit
            self._ended.set_result(None)

    def on_event(self, name: str, params: Message) -> None:
        match name:
            case "Emulation.virtualTimeBudgetExpired":
                self._time_is_up.set()
            case "Page.frameAttached":
                self.frames.add(params["frameId"])
            case "Page.frameRequestedNavigation" if params["frameId"] == self._main_frame:
                self._is_refreshing = params["reason"] in ("metaTagRefresh", "httpHeaderRefresh")
            case "Page.windowOpen" if self._is_loaded:
                self.rendered.links.append(params["url"])
            case "Inspector.targetCrashed":
                self._crashed()

    def on_request(self, asked: BrowserRequest) -> None:
        is_navigation = asked.type == "Document" and asked.frame == self._main_frame
        if is_navigation and not self._page:
            self._note_navigation(asked)
            asked.fail("Aborted")  # which leaves the page as it is
        elif self.rendered.has_left or self._ended.done():
            asked.fail()
        else:
            if is_navigation and self._page:
                answering, self._page = asked.answer(self._page), None
            else:
                answering = self._network.answer(asked)
            task = asyncio.create_task(answering)
            self._answers.add(task)
            task.add_done_callback(lambda _: self._on_answered(asked, task))

    def _note_navigation(self, asked: BrowserRequest) -> None:
        """A refresh is a link, which the parser finds. A form is never posted."""
        rendered = self.rendered
        if self._is_refreshing or rendered.has_left:
            return
        if asked.method != "GET":
            rendered.has_posted_form |= self._is_loaded
        elif self._is_loaded:
            rendered.links.append(asked.url)
        else:
            rendered.moved_to, rendered.has_left = asked.url, True

    async def _within_limits(self, action: Coroutine[Any, Any, T]) -> T | None:
        """None if the page has passed one."""
        self._network.start_anew()
        task, clock = asyncio.create_task(action), asyncio.get_running_loop().time
        ends: list[asyncio.Future[Any]] = [task, self._ended]
        left = self._timeout
        try:
            while not (task.done() or self._ended.done()):
                began = clock()
                await asyncio.wait(ends, timeout=min(_TICK, left), return_when="FIRST_COMPLETED")
                if not self._network.is_waiting_for_turn:
                    left -= clock() - began
                if self._devtools.receiver.done():
                    self._crashed()
                elif left <= 0 and not task.done():
                    self.cut_short(
                        f"its scripts do not finish within {self._timeout:g} s; see timeout"
                    )
        finally:
            task.cancel()
            await asyncio.wait([task])
        if not task.cancelled() and isinstance(task.exception(), CallError):
            self._crashed()
        if not self._ended.done():
            return task.result()
        await self.close()
        self._ended.result()  # an answer may have raised
        if not self.rendered.has_crashed:
            await self._read_by_force()
        return None

    async def _load(self, page: Reply, is_reload: bool) -> None:
        source = scripts.AT_START % (1000 * round(page.sent_at))
        if not is_reload:
            source += scripts.FORGET_EARLIER_PAGE
        script = await self._call("Page.addScriptToEvaluateOnNewDocument", source=source)
        await self._set_time(policy="pause")
        loaded = await self._call("Page.navigate", url=page.url)
        if loaded.get("errorText"):
            self.cut_short(f"the browser does not load it: {loaded['errorText']}")
            return
        await self._first_round()
        self._devtools.send("Page.removeScriptToEvaluateOnNewDocument", self._session, **script)
        await self._settle()
        # Only now, since an endless list may later keep its place in the address.
        self.rendered.moved_to = self.rendered.moved_to or self._address
        if self.rendered.has_left:
            self.rendered.has_stored = await self._evaluate(scripts.HAS_STORED) is True

    async def _press(self, selector: str, in_turn: bool) -> Press:
        script = scripts.PRESS % json.dumps([*selectors.for_browser(selector), in_turn])
        found = await self._call("Runtime.evaluate", expression=script, userGesture=True)
        outcome = next((p for p in Press if p == found["result"].get("value")), Press.MISSING)
        if outcome not in (Press.MISSING, Press.DISABLED):
            await self._come_to_rest()
        return outcome

    async def _come_to_rest(self) -> None:
        await self._first_round()
        await self._settle()

    async def _scroll(self) -> None:
        """To the end, and back up until something is added, since a footer may hide the loader."""
        before = _text_of(self.rendered.html or "")
        elements = await self._evaluate(scripts.COUNT_ELEMENTS)
        for screens in range(_SCREENS_ABOVE_THE_END + 1):
            if not await self._evaluate(scripts.SCROLL % screens):
                break
            await self._draw()
            await self._round()
            await self._read()
            has_turned = _text_of(self.rendered.html or "") != before
            if has_turned or await self._evaluate(scripts.COUNT_ELEMENTS) != elements:
                break
        await self._settle()

    async def _scroll_a_screen(self) -> bool:
        has_moved = await self._evaluate(scripts.SCROLL_A_SCREEN) is True
        if has_moved:
            await self._draw()
            await self._settle()
        return has_moved

    async def _draw(self) -> None:
        await self._evaluate(scripts.ASK_FOR_DRAWING)
        for _ in range(_STEPS_TO_DRAW):
            await asyncio.sleep(_REAL_PAUSE)
            await self._step()
            if await self._evaluate(scripts.IS_DRAWN):
                return

    async def _settle(self) -> None:
        """Until a round asks for nothing and changes nothing."""
        quiet_rounds = 0
        await self._read()
        while not self.rendered.has_left:
            requests, before = self._network.requests, self.rendered.html
            await self._round()
            await self._read()
            quiet_rounds = quiet_rounds + 1 if self._network.requests == requests else 0
            if _shows_nothing_yet(_parsed_if_small(self._url, self.rendered.html or "")):
                enough = _ROUNDS_WHILE_BLANK
            elif self.rendered.html != before:
                enough = _ROUNDS_WHILE_CHANGING
            else:
                enough = 1
            if quiet_rounds >= enough:
                return

    async def _first_round(self) -> None:
        """Short steps stop polls early, but each costs time, so they follow only a request."""
        passed, milliseconds = 0, _STEP
        while passed < _FIRST_ROUND:
            requests = self._network.requests
            await self._step(milliseconds)
            passed += milliseconds
            milliseconds = _LONG_STEP if self._network.requests == requests else _STEP

    async def _round(self) -> None:
        for _ in range(_STEPS):
            await asyncio.sleep(_REAL_PAUSE)
            await self._step()

    async def _step(self, milliseconds: int = _STEP) -> None:
        self._time_is_up.clear()
        await self._set_time(
            policy="pauseIfNetworkFetchesPending",
            budget=milliseconds,
            maxVirtualTimeTaskStarvationCount=1000,  # or tasks that post tasks stop the clock
        )
        await self._time_is_up.wait()
        while self._answers:  # a worker's requests do not stop the clock
            await asyncio.wait(self._answers)
        if self._network.polls.has_repeat:
            await self._read()
            markup = self.rendered.html or ""
            dom = _parsed_if_small(self._url, markup)
            self._network.polls.judge(
                len(markup),
                has_content=not _shows_nothing_yet(dom),
                may_be_waiting=dom is not None and shells.may_be_waiting(dom),
            )
        self._network.polls.end_step(milliseconds)

    async def _read(self) -> None:
        """By the protocol, since a script can forge `outerHTML`."""
        root = (await self._call("DOM.getDocument", depth=0))["root"]
        if not root["documentURL"].startswith("http"):
            return
        found = await self._call(
            "DOM.getOuterHTML", backendNodeId=root["backendNodeId"], includeShadowDOM=True
        )
        self._address, markup = root["documentURL"], found["outerHTML"]
        if self._address.partition("#")[0] != self._url.partition("#")[0]:
            markup = _with_base(markup, root["baseURL"])
        self.rendered.html = markup

    async def _read_by_force(self) -> None:
        self._devtools.send("Emulation.setScriptExecutionDisabled", self._session, value=True)
        reading = asyncio.create_task(self._read())
        with contextlib.suppress(TimeoutError, CallError):
            try:
                async with asyncio.timeout(_SECONDS_TO_READ):
                    while not reading.done():  # another timer may start the loop anew
                        self._devtools.send("Runtime.terminateExecution", self._session)
                        await asyncio.wait([reading], timeout=_TICK)
                reading.result()
            finally:
                reading.cancel()

    async def _evaluate(self, expression: str) -> object:
        """None if it throws."""
        found = await self._call("Runtime.evaluate", expression=expression)
        return found["result"].get("value")

    async def _set_time(self, **params: Any) -> None:
        await self._call("Emulation.setVirtualTimePolicy", **params)

    async def _call(self, method: str, **params: Any) -> Message:
        return await self._devtools.call(method, self._session, **params)

    def _crashed(self) -> None:
        if not self._ended.done():  # or it was killed for a limit that it had passed
            self.rendered.has_crashed = True
            self.cut_short("the browser crashed on it")

    def _on_answered(self, asked: BrowserRequest, task: asyncio.Task[None]) -> None:
        self._answers.remove(task)
        if task.cancelled():
            return  # a failure would make the page show an error, just before it is read
        asked.fail()
        error = task.exception()
        is_ours = error and not isinstance(error, CallError)  # as when the page has withdrawn it
        if error and is_ours and not self._ended.done():
            self._ended.set_exception(error)


def _parsed_if_small(url: str, markup: str) -> LexborHTMLParser | None:
    if len(markup) > _SMALL_PAGE:  # it would be parsed in this process, under no limit
        return None
    return Tree(url, "text/html; charset=utf-8", markup.encode(errors="replace")).dom


def _shows_nothing_yet(dom: LexborHTMLParser | None) -> bool:
    return dom is not None and shells.judge_rendered(dom) is not Shell.NO


def _text_of(markup: str) -> str:
    """Roughly, to tell whether it has changed."""
    return _TAG.sub("", markup)


def _with_base(markup: str, base: str) -> str:
    """For a page whose scripts have changed the address that its links are relative to."""
    tag = f'<base href="{html.escape(base)}">'
    return re.sub(r"<head\b[^>]*>", lambda head: head[0] + tag, markup, count=1)
