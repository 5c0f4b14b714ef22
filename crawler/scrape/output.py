"""Calls one handler, and sorts what it yields into items and requests."""

import asyncio
import dataclasses
import inspect
from collections.abc import AsyncIterable, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

import msgspec
from msgspec.structs import replace

from crawler import limits, urls
from crawler.models import ExtractOptions, GivenRequest, Payload
from crawler.page import Page
from crawler.request import Link, Request
from crawler.scrape.rules import Handler, Rules


class HandlerOutput:
    def __init__(self, page: Page, rules: Rules, options: ExtractOptions) -> None:
        self._page, self._rules, self._dropped_params = page, rules, options.drop_params
        self.items = bytearray()  # as JSON Lines
        self.requests: list[GivenRequest] = []

    async def collect(self, handler: Handler, thread: Executor) -> None:
        """Plain code runs in the thread."""
        if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
            outcome = handler(self._page)
        else:
            loop = asyncio.get_running_loop()
            outcome = await loop.run_in_executor(thread, self._call_plain, handler)
        if inspect.isawaitable(outcome):
            outcome = await outcome
        if isinstance(outcome, AsyncIterable):
            async for value in outcome:
                self._add(value)
        else:
            self._add_all(outcome)

    def add_links(self, links: list[str]) -> None:
        self._add_all(map(Link, links))

    def stamped_requests(self, source: str, generation: int) -> list[GivenRequest]:
        """Each with where and when it was made, which decides whose meta wins."""
        stamped, seen = [], set()
        for wanted in self.requests:
            # After a refresh or a replay, an empty payload must be able to replace an earlier one.
            if payload := wanted.payload or (Payload() if generation else None):
                own_source = "" if wanted.key in seen else source  # it does not correct the first
                seen.add(wanted.key)
                payload = replace(payload, source=own_source, generation=generation)
            stamped.append(GivenRequest(wanted.url, payload))
        return stamped

    def _call_plain(self, handler: Handler) -> Any:
        try:
            outcome = handler(self._page)
        except StopIteration as error:  # which a future cannot carry
            raise RuntimeError("the handler raised StopIteration") from error
        if inspect.isawaitable(outcome) or isinstance(outcome, AsyncIterable):
            return outcome  # as from a lambda around an async function
        self._add_all(outcome)
        return None

    def _add_all(self, outcome: Any) -> None:
        if isinstance(outcome, Iterable) and not (
            isinstance(outcome, str | bytes) or _is_item(outcome)
        ):
            for value in outcome:
                self._add(value)
        elif outcome is not None:
            self._add(outcome)

    def _add(self, value: Any) -> None:
        if isinstance(value, Request):
            self._add_request(value)
        elif _is_item(value):
            self._add_item(value)
        elif inspect.iscoroutine(value):
            value.close()
            raise TypeError("a handler gave a coroutine; make it an async def, and await that")
        else:
            raise TypeError(
                f"a handler gave a {type(value).__name__}; yield an item (a dict, a dataclass, or a"
                " msgspec or pydantic model), a Request, or page.follow(link)"
            )
        if len(self.requests) > limits.LINKS or len(self.items) > limits.ITEM_BYTES:
            raise ValueError(
                f"one page may give {limits.LINKS:,} requests and {limits.ITEM_BYTES:,} bytes of"
                " items, and a handler gave more"
            )

    def _add_item(self, item: Any) -> None:
        try:
            self.items += msgspec.json.encode(item, enc_hook=_as_plain) + b"\n"
        except TypeError as error:
            advice = "; of a node, take its .text()" if "Node" in str(error) else ""
            raise TypeError(f"an item must be fit for JSON: {error}{advice}") from None

    def _add_request(self, request: Request) -> None:
        url = urls.resolve_page(request.url, self._page.url)
        if isinstance(request, Link):
            if not request.url or not url:
                return
            url = urls.drop_params(url, self._dropped_params)
        elif not url:
            raise ValueError(f"{urls.without_credentials(request.url)!r} is not an http(s) URL")
        payload = request.payload()
        if payload and payload.to:
            self._rules.named(payload.to)  # so that a mistake is raised by the page that made it
        self.requests.append(GivenRequest(url, payload))


def _is_item(value: Any) -> bool:
    if isinstance(value, type | Page):
        return False
    is_model = dataclasses.is_dataclass(value) or hasattr(value, "model_dump")
    return is_model or isinstance(value, Mapping | msgspec.Struct)


def _as_plain(value: Any) -> Any:
    """A pydantic model, which is known by its method so that we need not import pydantic."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")
