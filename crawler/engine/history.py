"""What one origin's latest replies have shown, for the checks for outages and walls."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from crawler.models import Read, Reply

Probe = Callable[[str, Read], Awaitable[Reply | None]]


class Wake(Enum):
    """Why a visit that was held goes on."""

    ANSWERED = auto()
    STALLED = auto()  # its host has nothing else to ask for
    CLOSED = auto()


@dataclass(slots=True, eq=False)
class Held:
    """A visit that waits for what later replies show."""

    since: float  # only requests that were sent later say anything about it
    sign: str = ""  # of a wall
    run_length: int = 0  # how many were held with that sign
    woken: asyncio.Future[Wake] = field(default_factory=asyncio.Future)

    def wake(self, reason: Wake) -> None:
        if not self.woken.done():
            self.woken.set_result(reason)


@dataclass(slots=True)
class History:
    origin: str
    good_url: str | None = None  # the latest page that it served in this run
    answered_at: float = 0.0  # when the latest request that did not fail was sent
    failed_urls: set[str] = field(default_factory=set)  # since then
    failed: list[Held] = field(default_factory=list)
    outages: int = 0  # that have ended
    refused: list[Held] = field(default_factory=list)
    passed_check_at: float = 0.0  # the refusals held until then were only results
    harmless_forms: int = 0  # login forms that a probe found to be no sign of a wall
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def good_urls(self, stored: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, [*stored, self.good_url])))
