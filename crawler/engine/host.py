"""A host that this worker owns: the head of its queue, its robots.txt files and its pace."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from math import log2

from crawler import limits
from crawler.config import Settings
from crawler.models import Entry, HostState, Reply, RobotsFile
from crawler.policy.robots import Robots, robots_from

# A host with twice the work left goes ahead of one that has waited this many seconds longer.
_HEAD_START = 5.0
_SCOUTING = 1e6  # ahead of all others; see scouts.py
_FAILURES_BEFORE_PROBATION = 10


@dataclass(slots=True)
class Gate:
    """One origin of a host, and what is known of its robots.txt."""

    settings: Settings
    robots: Robots | None = None
    fetched_at: float = 0.0
    failure: Reply | None = None
    waiting: list[Entry] | None = None  # while robots.txt is being fetched


@dataclass(slots=True)
class Errand:
    """A request for robots.txt. After a redirect it waits at another host than the asker."""

    url: str
    origin: str
    asker: Host
    hops: int = 0
    tries: int = 0


class Host:
    __slots__ = (
        "begun", "cleared", "configured", "errands", "failures", "gates", "has_sent", "held",
        "in_flight", "is_leaving", "is_scouted", "latency", "page_limit", "ready", "retries",
        "served_at", "since", "slowed_at", "state", "successes", "turn",
    )  # fmt: skip

    def __init__(self, state: HostState, settings: Settings, now: float) -> None:
        self.state = state
        state.delay, state.per_host = settings.delay, settings.per_host
        self.page_limit = settings.max_pages_per_host
        self.held: set[int] = set()  # every entry on loan: ready, at a gate, under way or unsaved
        self.ready: list[Entry] = []
        self.retries: dict[int, asyncio.TimerHandle] = {}
        self.gates: dict[str, Gate] = {}
        self.errands: list[Errand] = []
        self.turn: asyncio.Future[None] | None = None  # its place in the scheduler
        self.cleared: Entry | None = None  # the last one that robots.txt allowed
        self.configured: tuple[int, float, float] | None = None  # as the scheduler knows it
        self.in_flight = 0
        self.begun = 0  # new lines that are under way
        self.successes = 0
        self.failures = 0  # requests, in a row
        self.since = self.served_at = now
        self.slowed_at, self.latency = 0.0, 0.1
        self.has_sent = self.is_leaving = self.is_scouted = False

    @property
    def is_closed(self) -> bool:
        return self.is_leaving or self.state.parked is not None

    @property
    def is_idle(self) -> bool:
        return not (self.held or self.errands or self.in_flight)

    @property
    def is_on_probation(self) -> bool:
        """It may be down, so the URLs that failed settle that before more are spent on it."""
        return self.failures >= _FAILURES_BEFORE_PROBATION and bool(self.retries)

    @property
    def buffered(self) -> int:
        return len(self.ready) + sum(len(gate.waiting or ()) for gate in self.gates.values())

    @property
    def delay(self) -> float:
        return max(self.state.delay, self.state.crawl_delay, self.state.slowdown)

    @property
    def urgency(self) -> float:
        """The host with the most time left decides when a crawl ends, but none waits for ever."""
        pace = max(self.delay, self.latency / self.state.per_host, 1e-4)
        head_start = _HEAD_START * log2(max(self.state.queued, 1) * pace)
        return head_start + _SCOUTING * self.is_scouted - self.served_at

    def gate(self, origin: str, settings: Settings) -> Gate:
        """Its origins share the strictest of their limits."""
        if gate := self.gates.get(origin):
            return gate
        gate = self.gates[origin] = Gate(settings.at(origin))
        own = [gate.settings for gate in self.gates.values()]
        self.state.delay = max(each.delay for each in own)
        self.state.per_host = min(each.per_host for each in own)
        self.page_limit = min(each.max_pages_per_host for each in own)
        if not any(each.robots for each in own):
            self.state.crawl_delay = 0.0
        return gate

    def learn_robots(self, gate: Gate, file: RobotsFile) -> None:
        earlier = [] if gate.robots else [self.state.crawl_delay]  # another origin's, perhaps
        gate.robots = robots_from(file.text, gate.settings.user_agent)
        gate.fetched_at = file.fetched_at
        asked = [
            g.robots.crawl_delay for g in self.gates.values() if g.robots and g.settings.robots
        ]
        self.state.crawl_delay = max(earlier + asked, default=0.0)

    def needs_robots(self, gate: Gate, now: float) -> bool:
        if gate.failure or gate.waiting is not None:
            return False
        if gate.robots is None:
            return gate.settings.robots or gate.settings.sitemaps
        # With a Crawl-delay of a day, the file would else use up every turn.
        is_unused = gate.fetched_at >= self.state.last_start
        if is_unused and self.state.crawl_delay > limits.LONGEST_WAIT:
            return False
        return gate.settings.robots and now > gate.fetched_at + limits.ROBOTS_LIFETIME

    def is_due(self, now: float) -> bool:
        """Could it use a slot within a second?"""
        return max(self.state.paused_until, self.state.last_start + self.delay) <= now + 1

    def long_wait(self, now: float) -> str | None:
        """What it asks for, if that is more than a run waits."""
        state = self.state
        if state.paused_until - now > limits.LONGEST_WAIT:
            return f"it asked to be left alone for {(state.paused_until - now) / 3600:.0f} h"
        if state.last_start + state.crawl_delay - now > max(limits.LONGEST_WAIT, state.delay):
            return f"its robots.txt asks for {state.crawl_delay:g} s between requests"
        return None

    def drop_entries(self) -> None:
        """Those that are not under way go back to the frontier, where they never left the queue."""
        for gate in self.gates.values():
            self.ready += gate.waiting or ()
            gate.waiting = gate.waiting and []
        for timer in self.retries.values():
            timer.cancel()
        self.held -= {entry.id for entry in self.ready} | self.retries.keys()
        self.ready.clear()
        self.retries.clear()
