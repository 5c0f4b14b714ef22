"""Name lookups that cannot keep a slot: a slow one goes on alone while its request steps back."""

import asyncio
import socket
from collections import OrderedDict
from typing import NamedTuple

from aiohttp.abc import AbstractResolver, ResolveResult

from crawler import limits
from crawler.fetch.request import NotYet
from scheduler import Scheduler

_PATIENCE = 0.2  # seconds for which a request waits for a lookup in its slot
_LIFETIME = 300
_THREADS = 256
_NAMES = 10_000


class Answer(NamedTuple):
    addresses: list[tuple[int, str]]
    error: str
    expires: float


class Resolver(AbstractResolver):
    def __init__(self) -> None:
        self._threads = Scheduler(_THREADS)
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._answers: OrderedDict[str, Answer] = OrderedDict()

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        answer = self._answers.get(host)
        if answer is None:
            lookup = self._start(host)
            await asyncio.wait([lookup], timeout=_PATIENCE)
            if (answer := self._answers.get(host)) is None:
                raise NotYet(lookup)
        elif answer.addresses and answer.expires < asyncio.get_running_loop().time():
            self._start(host)  # the old answer serves meanwhile
        if not answer.addresses:
            del self._answers[host]
            raise OSError(0, answer.error)
        self._answers.move_to_end(host)
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=address, port=port, family=kind, proto=0, flags=flags)
            for kind, address in answer.addresses
        ]

    async def close(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        await asyncio.gather(*self._lookups.values(), return_exceptions=True)

    def _start(self, host: str) -> asyncio.Task[None]:
        if host not in self._lookups:
            self._lookups[host] = asyncio.create_task(self._look_up(host))
        return self._lookups[host]

    async def _look_up(self, host: str) -> None:
        try:
            addresses, error = await self._threads.submit(_ask, host, timeout=limits.DNS_SECONDS)
        except TimeoutError:
            addresses, error = [], f"no answer within {limits.DNS_SECONDS} s"
        del self._lookups[host]
        self._answers[host] = Answer(
            addresses, error, asyncio.get_running_loop().time() + _LIFETIME
        )
        if len(self._answers) > _NAMES:
            self._answers.popitem(last=False)


def _ask(host: str) -> tuple[list[tuple[int, str]], str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        return [], error.strerror or str(error)
    except UnicodeError:
        return [], "not a valid name"
    return [(family, str(address[0])) for family, _, _, _, address in found], ""
