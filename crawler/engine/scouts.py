"""Gets the first page of new hosts early, since any of them may turn out to be the largest.

Judged by its queue of one, a new host would wait behind all that are known. So a few at a time go
first, and leave some slots to the hosts that are known to have much left.
"""

from collections import deque
from collections.abc import Iterator

from crawler.engine.host import Host

_SHARE_OF_SLOTS = 0.75
_PATIENCE = 2.0  # seconds; a slow host must not keep the others unknown


class Scouts:
    def __init__(self, concurrency: int) -> None:
        self._most = max(1, int(concurrency * _SHARE_OF_SLOTS))
        self._unknown: dict[Host, None] = {}
        self._out: deque[tuple[Host, float]] = deque()

    def add(self, host: Host) -> None:
        if not host.state.pages:
            self._unknown[host] = None

    def discard(self, host: Host) -> None:
        self._unknown.pop(host, None)

    def relieve(self, now: float) -> Iterator[Host]:
        """Yields the hosts whose urgency this has changed."""
        for _ in range(len(self._out)):
            host, since = self._out.popleft()
            if host.state.pages or host.is_idle or now > since + _PATIENCE:
                host.is_scouted = False
                yield host
            else:
                self._out.append((host, since))
        while self._unknown and len(self._out) < self._most:
            host = next(iter(self._unknown))
            self.discard(host)
            if not host.state.pages:
                host.is_scouted = True
                self._out.append((host, now))
                yield host
