"""A page that is open in a tab: presses its buttons, scrolls it, and keeps all that it shows."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crawler import limits, urls
from crawler.fetch.parsing import Parsing
from crawler.fetch.visited import Visited
from crawler.models import CrawlRequest, Press, Rendered, Reply
from crawler.parse import charsets, merging
from crawler.parse.parsed import Joined, Parsed
from crawler.render.chromium.devtools import CallError
from crawler.render.outcome import Problems
from crawler.render.page_cookies import PageCookies
from crawler.render.subrequests import SubRequests
from crawler.settings.config import Settings

if TYPE_CHECKING:
    from crawler.render.chromium.load import PageLoad

Html = tuple[str, bytes]  # after its Content-Type

_BUTTONS_STATE = re.compile(
    r'<button\b[^>]*>[^<]*|\s(?:aria-)?disabled(?:="\w*")?|(?<=")disabled\s?|\stabindex="-?\d"'
)
_MOST_MISSES = 5  # in a row, among the several buttons that one selector matches


@dataclass
class Step:
    """What came of one press."""

    press: Press
    has_changed: bool = False
    links: list[str] = field(default_factory=list)  # the documents that it has led to
    failure: str | None = None  # after which a part is missing that another try may get
    problem: str | None = None  # that may have cost a part, or was only a counter's
    is_refused: bool = False  # the problem is of our own rules


class OpenPage:
    def __init__(
        self,
        visited: Visited,
        settings: Settings,
        parsing: Parsing,
        load: PageLoad,
        network: SubRequests,
        cookies: PageCookies,
    ) -> None:
        self._visited, self._settings, self._parsing = visited, settings, parsing
        self._load, self._network, self._cookies = load, network, cookies
        self.rendered: Rendered = load.rendered
        self.problems: Problems = network.problems  # of its loading
        self.markup = load.rendered.html or ""  # with the rows of all its states
        self.earlier = Parsed()  # where those have led
        self.pressed: Counter[str] = Counter()  # for `click`
        self._screens = 0

    async def show_all(self) -> None:
        """As `click` and `scroll` ask. Either may bring a button that was not there before."""
        if self._is_over:
            return
        await self._press_all()
        if await self._scroll():
            await self._press_all()
        await self._take_cookies()

    async def press(self, selector: str, *, in_turn: bool = False) -> Step:
        rendered, before = self.rendered, self.rendered.html
        if self._is_over:
            return Step(Press.MISSING, failure=rendered.limit)
        problems = self._network.problems = Problems()
        rendered.links, rendered.has_posted_form = [], False
        with contextlib.suppress(CallError):
            await self._cookies.give_to_browser()
        step = Step(await self._load.press(selector, in_turn=in_turn), rendered.html != before)
        await self._take_cookies()
        step.links = [link for link in map(urls.resolve_page, rendered.links) if link]
        step.failure = rendered.limit or problems.failed_on_own_site
        if problems.turned_away - self.problems.turned_away:  # as it was not while it loaded
            self.problems.turned_away |= problems.turned_away
            step.failure = step.failure or problems.turned_away_on_own_site
        step.is_refused = bool(problems.refused or rendered.has_posted_form)
        step.problem = problems.refused or problems.missing or problems.failed
        if rendered.has_posted_form:
            step.problem = f"{selector} posts a form, which only a handler's page.submit does"
        return step

    async def is_another_state(self, before: str) -> bool:
        """A button that is now disabled makes none, and nor does a clock that has moved on."""
        now = self.rendered.html or ""
        if _BUTTONS_STATE.sub("", before) == _BUTTONS_STATE.sub("", now):
            return False
        if await self._parsing.join_states(self._visited.reply, before, now) != Joined():
            return True
        return not await self._load.changes_by_itself()

    def encoded(self, markup: str) -> Html:
        """In the page's own encoding, since its links' queries are in that."""
        reply, most = self._visited.reply, self._settings.max_size
        encoding = charsets.declared_in_html(reply.headers.get("content-type"), reply.body or b"")
        html = markup.encode(encoding, "xmlcharrefreplace")
        if len(html) > most:
            self.rendered.limit = f"it grows to more than {most:,} bytes; see max_size"
        return f"{reply.media_type}; charset={encoding}", html[:most]

    def take_responses(self) -> list[tuple[CrawlRequest, Reply]]:
        """What its scripts have fetched since this was last called."""
        responses, self._network.responses = self._network.responses, []
        return responses or []

    @property
    def _is_over(self) -> bool:
        return bool(self.rendered.limit or self.rendered.has_left)

    async def _press_all(self) -> None:
        """A selector gets a new turn when another has added something, or shown its button."""
        selectors = self._settings.click
        due = list(selectors)
        while due:
            selector, before = due.pop(0), self.rendered.html
            has_added = await self._press_while_it_adds(selector)
            if has_added or self.rendered.html != before:
                others = (each for each in selectors if each not in (selector, *due))
                due += [each for each in others if has_added or each not in self.pressed]

    async def _press_while_it_adds(self, selector: str) -> bool:
        has_added, misses = False, 0
        while not self._is_over and misses < _MOST_MISSES:
            if self.pressed.total() == limits.RENDER_CLICKS:
                words = f"click has pressed {limits.RENDER_CLICKS} times, and it may have more"
                self.problems.of_clicks = self.problems.of_clicks or words
                return False
            step = await self.press(selector, in_turn=True)
            if step.press in (Press.MISSING, Press.DISABLED):
                break
            self.pressed[selector] += 1
            is_new = not set(step.links) <= set(self.earlier.links)
            self.earlier.links = merging.joined(self.earlier.links, step.links)
            adds = step.has_changed and await self._keep(self.rendered.html or "")
            self._note(step, has_added=adds or is_new)
            has_added, misses = has_added or adds, 0 if adds or is_new else misses + 1
            if not adds and step.press is not Press.ONE_OF_SEVERAL:
                break
        return has_added

    def _note(self, step: Step, *, has_added: bool) -> None:
        problems = self.problems
        problems.of_clicks = problems.of_clicks or step.failure
        problems.has_failed_click |= step.failure is not None and not self.rendered.limit
        if not has_added:
            problems.of_clicks = problems.of_clicks or step.problem

    async def _scroll(self) -> bool:
        has_added, self._network.problems = False, self.problems
        for count in range(1, self._settings.scroll + 1):
            before = self.rendered.html
            if not self._is_over:
                await self._load.scroll()
            if self.rendered.html == before:
                break
            is_growing = await self._keep_scrolled()
            has_added |= is_growing
            if is_growing and count == self._settings.scroll:
                words = f"it was still growing when scroll = {count} was used up"
                self.problems.of_clicks = self.problems.of_clicks or words
        return has_added

    async def _keep_scrolled(self) -> bool:
        """A list that drops its rows may have had others on the way, so that is gone over again."""
        at_the_end, has_added = self.rendered.html or "", False
        if (await self._join(at_the_end)).html:
            while not self._is_over and await self._load.scroll_a_screen():
                if self._screens == limits.RENDER_CLICKS:
                    self.problems.of_clicks = f"its list is longer than {self._screens} screens"
                    break
                self._screens += 1
                has_added |= await self._keep(self.rendered.html or "")
        return await self._keep(at_the_end) or has_added

    async def _keep(self, state: str) -> bool:
        """False if it adds nothing. It is then dropped, since it may only have closed a fold."""
        visited, joined = self._visited, await self._join(state)
        for each in (state,) if self.earlier.anchors else (self.markup, state):
            merging.add(
                self.earlier, await self._parsing.parse_version(visited, *self.encoded(each))
            )
        if joined.has_added:
            self.markup = joined.html.decode() if joined.html else state
        return joined.has_added

    async def _join(self, state: str) -> Joined:
        joined = await self._parsing.join_states(self._visited.reply, self.markup, state)
        if joined is None:
            self.rendered.limit = "its states are too large to be joined"
        return joined or Joined()

    async def _take_cookies(self) -> None:
        with contextlib.suppress(CallError):
            await self._cookies.take_from_browser()
