"""Tells a URL that fails from a host or a network that is down, and waits for those."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator
from itertools import cycle
from typing import NoReturn

from crawler import urls
from crawler.engine.history import Held, History, Probe, Wake
from crawler.engine.host import Host
from crawler.engine.hosts import ActiveHosts
from crawler.engine.store import Store
from crawler.models import Kind, Read, Reply, Request
from crawler.policy import pace, retry

_SEVERAL = 3  # URLs, or new hosts, that fail in a row


class Outages:
    def __init__(self, probe: Probe, store: Store, hosts: ActiveHosts) -> None:
        self._probe, self._store, self._hosts = probe, store, hosts
        self._reader = store.frontier.reader
        self._answering: OrderedDict[str, None] = OrderedDict()  # the latest few origins
        self._silent: set[str] = set()  # new hosts, since the last reply from anywhere
        self._network_check = asyncio.Lock()
        self._network_outages = 0  # that have ended
        self._is_network_lost = False

    def observe(self, host: Host, request: Request, reply: Reply) -> None:
        if reply.status is not None:
            self._silent.clear()
            self._is_network_lost = False
            self._answering[urls.origin_of(request.url)] = None
            if len(self._answering) > _SEVERAL:
                self._answering.popitem(last=False)
        if request.kind > Kind.PAGE:
            return
        history = host.history_of(request.url)
        if not retry.has_failed(reply):
            _note_answer(history, reply)
        elif retry.may_be_outage(reply):
            history.failed_urls.add(request.url)
            if reply.status is None and not history.answered_at:
                self._silent.add(host.name)

    async def wait_out(self, host: Host, request: Request, failure: Reply) -> bool:
        """Before a URL's last try. Says whether there was an outage, which is over now.

        If one outlasts `patience`, the host is set aside, and the visit is cancelled.
        """
        if request.kind > Kind.PAGE or not retry.may_be_outage(failure) or host.is_closed:
            return False
        history = host.history_of(request.url)
        stored = await self._store.call_quick(self._reader.good_urls, host.name, history.origin)
        pages = history.good_urls(stored)
        if not (pages or history.answered_at):
            return failure.status is None and await self._wait_for_network(host)
        if request.is_robots:  # no page may be asked for without it
            probes = cycle([request.url])
            return bool(pages) and await self._wait_for_host(host, history, failure, probes)

        outages = history.outages
        if history.answered_at <= failure.sent_at and len(history.failed_urls) < _SEVERAL:
            held = Held(failure.sent_at)
            history.failed.append(held)
            await host.hold(held.woken)
        async with history.checking:
            if history.answered_at <= failure.sent_at:
                await self._wait_for_host(host, history, failure, _probes_for(history, pages))
        return history.outages > outages

    async def _wait_for_host(
        self, host: Host, history: History, failure: Reply, probes: Iterator[str]
    ) -> bool:
        async def is_up() -> bool:
            reply = await self._probe(next(probes), Read.NOTHING)
            if reply and retry.may_be_outage(reply):
                return False
            history.answered_at = max(history.answered_at, failure.sent_at + 1e-3)
            _note_answer(history, reply or failure)
            return True

        has_answered = history.answered_at > 0
        with host.waiting_for("the host to come back (--patience)"):
            failed_probes = await self._probe_until(is_up, has_answered=has_answered)
        if failed_probes is None:
            detail = f"it stopped answering, for longer than patience allows: {failure.detail}"
            _set_aside(host, pace.OUTAGE, detail)
        was_down = failed_probes > 1  # one alone may have met a broken page
        history.outages += was_down
        return was_down

    async def _wait_for_network(self, host: Host) -> bool:
        outages = self._network_outages
        with host.waiting_for("the network to come back (--patience)"):
            async with self._network_check:
                if len(self._silent) >= _SEVERAL and not self._is_network_lost:
                    await self._check_network()
        if self._is_network_lost:
            _set_aside(host, pace.NO_NETWORK, "no host answers, so the network seems to be down")
        return self._network_outages > outages

    async def _check_network(self) -> None:
        origins = list(reversed(self._answering))
        if not origins and (url := await self._store.call_quick(self._reader.any_good_url)):
            origins = [urls.origin_of(url)]
        if not origins:
            return  # nothing tells these hosts from dead ones

        async def is_up() -> bool:
            for origin in origins:
                if self._silent:  # which any reply clears
                    await self._probe(f"{origin}/robots.txt", Read.NOTHING)
            return not self._silent

        failed_probes = await self._probe_until(is_up, has_answered=bool(self._answering))
        self._is_network_lost = failed_probes is None
        self._network_outages += bool(failed_probes)

    async def _probe_until(
        self, is_up: Callable[[], Awaitable[bool]], *, has_answered: bool
    ) -> int | None:
        """How many probes failed first, or None if patience ran out."""
        patience = self._hosts.settings.patience
        patience = retry.patience_for(patience, has_answered_in_this_run=has_answered)
        deadline = self._hosts.now() + patience
        failed = 0
        while not await is_up():
            failed += 1
            if (left := deadline - self._hosts.now()) <= 0:
                return None
            await asyncio.sleep(min(retry.probe_pause(failed), left + 0.001))
        return failed


def _probes_for(history: History, pages: list[str]) -> Iterator[str]:
    """A site with one or two broken pages is not asked for a good one twice."""
    robots = f"{history.origin}/robots.txt"
    if len(history.failed_urls) < _SEVERAL:
        yield robots
    yield from cycle(pages or [robots])  # since any one of them may have broken


def _note_answer(history: History, reply: Reply) -> None:
    history.answered_at = max(history.answered_at, reply.sent_at)
    history.failed_urls.clear()
    for held in history.failed:
        if held.since < history.answered_at:
            held.wake(Wake.ANSWERED)
    history.failed = [held for held in history.failed if not held.woken.done()]


def _set_aside(host: Host, code: str, detail: str) -> NoReturn:
    host.set_pace(pace.set_aside(host.pace, code, detail))
    raise asyncio.CancelledError  # the URL stays queued, with no line
