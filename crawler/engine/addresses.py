"""In a shared crawl, only the worker that holds an IP address sends to it, so `per_ip` holds.

An address is leased as a host is, under a name that no host can have. A host whose address is
another worker's moves to that worker.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from crawler.frontier.reader import StoredHost
from crawler.policy.pace import Pace

if TYPE_CHECKING:
    from crawler.engine.host import Host

_MARK = "@"


def name_of(address: str) -> str:
    return _MARK + address


def is_address(name: str) -> bool:
    return name.startswith(_MARK)


@dataclass
class Address:
    last_start: float  # by the worker that had it before
    hosts: set[Host] = field(default_factory=set)
    is_recalled: bool = False
    is_new: bool = True  # those who asked for it have not woken yet


class Addresses:
    def __init__(self) -> None:
        self.by_name: dict[str, Address] = {}
        self._of_host: dict[Host, set[str]] = {}
        self._unused: set[str] = set()

    def add(self, stored: StoredHost) -> None:
        self.by_name[stored.name] = Address(stored.pace.last_start)
        self._unused.add(stored.name)

    def use(self, name: str, host: Host) -> None:
        self.by_name[name].hosts.add(host)
        self._of_host.setdefault(host, set()).add(name)
        self._unused.discard(name)

    def drop(self, host: Host) -> None:
        for name in self._of_host.pop(host, ()):
            address = self.by_name[name]
            address.hosts.remove(host)
            address.last_start = max(address.last_start, host.pace.last_start)
            if not address.hosts:
                self._unused.add(name)

    def take_unused(self) -> dict[str, Pace]:
        released = {}
        for name in list(self._unused):
            address = self.by_name[name]
            if address.is_new and not address.hosts:
                address.is_new = False
            else:
                released[name] = Pace(last_start=self.by_name.pop(name).last_start)
                self._unused.remove(name)
        return released

    def recall(self, name: str) -> list[Host]:
        """Returns the hosts that must be closed to free it."""
        address = self.by_name.get(name)
        if address is None:
            return []
        address.is_recalled = True
        return list(address.hosts)

    def is_tied(self, host: Host) -> bool:
        """Would it only come back, if it were handed to another worker?"""
        return any(len(self.by_name[name].hosts) > 1 for name in self._of_host.get(host, ()))
