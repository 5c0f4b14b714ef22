"""What a handler has of the browser: a page's states, and what its scripts have fetched."""

from __future__ import annotations

import asyncio

from crawler.fetch.visited import Visited
from crawler.models import Press
from crawler.page import Page
from crawler.parse import extract_rules, merging
from crawler.render import outcome
from crawler.render.open_page import OpenPage
from crawler.scrape.conversation import Conversation, Services


class States:
    def __init__(
        self,
        services: Services,
        visited: Visited,
        browser: OpenPage,
        conversation: Conversation,
        matches: dict[str, bool],
    ) -> None:
        """`matches` notes whether each selector has matched on any page."""
        self._parsing, self._visited = services.parsing, visited
        self._options = services.store.frontier.admission.settings.extract_options
        self._browser, self._conversation = browser, conversation
        self._one_at_a_time, self._matches = asyncio.Lock(), matches
        self.links: list[str] = []  # the documents that clicks have led to

    async def first(self) -> Page:
        """Without the served rows that it does not show, since clicks will bring those."""
        return await self._page_of(self._browser.markup)

    async def add_responses(self, page: Page) -> None:
        visited, responses = self._visited, []
        for request, reply in self._browser.take_responses():
            record = await self._parsing.record_of(
                visited.result, request, reply, {}, visited.permit
            )
            responses.append(Page.of(record, reply.headers, reply.body, None))
            responses[-1].attach(self._options, self._conversation)
        page.responses = responses

    async def click(self, selector: str) -> Page | None:
        extract_rules.check_each([selector], "page.click")
        return await self._conversation.wait_for(self._click(selector))

    async def _click(self, selector: str) -> Page | None:
        self._conversation.count_request()
        async with self._one_at_a_time:
            before = self._browser.rendered.html or ""
            step = await self._browser.press(selector)
            self.links += step.links
            self._matches[selector] = self._matches.get(selector) or step.press is not Press.MISSING
            is_new = step.has_changed and await self._browser.is_another_state(before)
            is_in_vain = step.is_refused and not (is_new or step.links)
            if failure := step.failure or (step.problem if is_in_vain else None):
                self._conversation.note_failure(f"after a click on {selector}, {failure}")
            elif step.problem:
                outcome.note_partial(self._visited.result, step.problem)
            if step.failure or step.links or not is_new:
                return None
            page = await self._page_of(self._browser.rendered.html or "")
            record = self._visited.result.record
            record.links = merging.joined(record.links, page.links)
            return page

    async def _page_of(self, markup: str) -> Page:
        html, reply = self._browser.encoded(markup), self._visited.reply
        record = await self._parsing.record_of_state(self._visited, *html)
        record.refuses = self._visited.result.record.refuses
        page = Page.of(record, reply.headers, reply.body, html)
        page.attach(self._options, self._conversation, self)
        await self.add_responses(page)
        return page
