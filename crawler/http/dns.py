"""Name lookups. They are made before a request takes its slot, so a slow one holds none."""

import asyncio
import socket
from collections import OrderedDict
from typing import NamedTuple

from crawler import limits
from scheduler import Scheduler

_LIFETIME = 300
_THREADS = 256
_NAMES = 10_000


class Answer(NamedTuple):
    addresses: list[tuple[int, str]]
    error: str
    expires: float


class Resolver:
    def __init__(self) -> None:
        self._threads = Scheduler(_THREADS)
        self._lookups: dict[str, asyncio.Task[Answer]] = {}
        self._answers: OrderedDict[str, Answer] = OrderedDict()

    async def look_up(self, name: str) -> Answer:
        answer = self._answers.get(name)
        if answer is None:
            return await asyncio.shield(self._start(name))  # others may wait for it too
        if answer.expires < asyncio.get_running_loop().time():
            self._start(name)  # the old answer serves meanwhile
        self._answers.move_to_end(name)
        return answer

    async def close(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        await asyncio.gather(*self._lookups.values(), return_exceptions=True)

    def _start(self, name: str) -> asyncio.Task[Answer]:
        if name not in self._lookups:
            self._lookups[name] = asyncio.create_task(self._ask_system(name))
        return self._lookups[name]

    async def _ask_system(self, name: str) -> Answer:
        try:
            addresses, error = await self._threads.submit(_ask, name, timeout=limits.DNS_SECONDS)
        except TimeoutError:
            addresses, error = [], f"no answer within {limits.DNS_SECONDS} s"
        del self._lookups[name]
        answer = Answer(addresses, error, asyncio.get_running_loop().time() + _LIFETIME)
        if addresses:
            self._answers[name] = answer
            if len(self._answers) > _NAMES:
                self._answers.popitem(last=False)
        else:
            self._answers.pop(name, None)
        return answer


def _ask(host: str) -> tuple[list[tuple[int, str]], str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        return [], error.strerror or str(error)
    except UnicodeError:
        return [], "not a valid name"
    return [(family, str(address[0])) for family, _, _, _, address in found], ""
