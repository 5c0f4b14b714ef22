"""Tells a new host that is dead from a network that is down."""

import asyncio
from collections import OrderedDict

from crawler import urls
from crawler.frontier.store import Store
from crawler.health.login import Get
from crawler.health.probes import Patience
from crawler.health.state import Health
from crawler.models import CrawlRequest, Kind, Purpose, Read, Reply

_SEVERAL = 3  # new hosts in a row that give no reply, and known ones that are asked then


class Network:
    def __init__(self, get: Get, store: Store) -> None:
        self._get, self._store = get, store
        self._settings, self._now = store.frontier.admission.settings, store.frontier.db.now
        self._answering: OrderedDict[str, None] = OrderedDict()  # the latest few origins
        self._silent: set[str] = set()  # new hosts, since the last reply from anywhere
        self._checking = asyncio.Lock()
        self._outages = 0  # that have ended
        self._is_lost = False

    def observe(self, request: CrawlRequest, reply: Reply, health: Health) -> None:
        if reply.status is not None:
            self._silent.clear()
            self._is_lost = False
            self._answering[request.origin] = None
            if len(self._answering) > _SEVERAL:
                self._answering.popitem(last=False)
        elif request.kind <= Kind.PAGE and not health.has_answered:
            self._silent.add(request.host)

    async def is_up(self, own: Patience) -> bool:
        """Waits for it. An outage that comes and goes meanwhile is counted in `own`."""
        outages = self._outages
        async with self._checking:
            if len(self._silent) >= _SEVERAL and not self._is_lost:
                self._is_lost = not await self._comes_back()
        own.was_down = self._outages > outages
        return not self._is_lost

    async def _comes_back(self) -> bool:
        origins, reader = list(reversed(self._answering)), self._store.frontier.reader
        patience = Patience(self._settings.patience, self._now(), has_answered=bool(origins))
        if not origins and (url := await self._store.call_quick(reader.any_good_url)):
            origins = [urls.origin_of(url)]
        while origins:  # with none, nothing tells these hosts from dead ones
            for origin in origins:
                url = f"{origin}/robots.txt"
                await self._get(self._settings.request(url, Purpose.PROBE, Kind.PAGE, Read.NOTHING))
                if not self._silent:  # which any reply clears
                    self._outages += bool(patience.failures)
                    return True
            if (pause := patience.next_pause(self._now())) is None:
                return False
            await asyncio.sleep(pause)
        return True
