"""An aiohttp session with the defaults changed that would make a crawler impolite or unsafe."""

from __future__ import annotations

import asyncio
import resource
import socket
import ssl
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.connector import Connection

from crawler import limits
from crawler.errors import ConfigError
from crawler.http import codings
from crawler.http.dns import Answer
from crawler.http.failures import DroppedError, PrivateAddressError
from crawler.http.request import NotYet
from crawler.policy.access import is_private
from crawler.settings.config import Settings

_OTHER_FILES = 100  # the database, the archive, parse workers, lookups, the user's own


@dataclass(slots=True)
class Wire:
    """How one request meets its connection. aiohttp's hooks find it in `wire`."""

    may_be_private: Callable[[], bool]
    may_send: Callable[[], bool]
    on_sent: Callable[[], None]
    idle: IdleConnections
    answer: Answer | None  # for the name that is connected to, unless that is an address
    transport: asyncio.Transport | None = None
    is_reused: bool = False  # the connection has carried a request before

    def cut(self) -> None:
        """A connection keeps the context that it was made in, and must not keep the reply."""
        del self.may_be_private, self.may_send, self.on_sent, self.transport


wire: ContextVar[Wire] = ContextVar("wire")


class IdleConnections:
    """aiohttp keeps every idle connection. This closes the oldest of too many."""

    def __init__(self, concurrency: int) -> None:
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        room = open_files - concurrency - _OTHER_FILES if open_files > 0 else 10**6
        if room < 0:
            raise ConfigError(
                f"concurrency: {concurrency} needs more than the {open_files} open files "
                "that this system allows; lower it, or raise ulimit -n"
            )
        self._most = min(limits.IDLE_CONNECTIONS + concurrency, room // 2)
        self._transports: dict[asyncio.Transport, None] = {}
        self._users: dict[asyncio.Transport, Wire] = {}

    def take(self, user: Wire) -> None:
        if user.transport:
            user.is_reused = user.transport in self._transports or user.transport in self._users
            self._transports.pop(user.transport, None)
            self._users[user.transport] = user

    def put(self, user: Wire) -> None:
        transport = user.transport
        if not transport or self._users.get(transport) is not user:
            return  # aiohttp has handed it on while this request was finishing
        del self._users[transport]
        if transport.is_closing():
            return
        self._transports[transport] = None
        if len(self._transports) > self._most:
            oldest = next(iter(self._transports))
            del self._transports[oldest]
            if not oldest.is_closing():
                oldest.abort()


class WatchedRequest(aiohttp.ClientRequest):
    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        own = wire.get()
        if not own.may_send():  # things may have changed while it was connecting
            raise NotYet
        own.transport = conn.transport
        own.idle.take(own)
        response = await super().send(conn)
        try:
            if self.body:
                await asyncio.sleep(0)  # a task of its own writes the body, with the headers
            if not isinstance(self.loop, asyncio.BaseEventLoop):
                await asyncio.sleep(0)  # uvloop writes, and reads its clock, only between turns
        finally:
            own.on_sent()
        return response


async def _never_resend(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise DroppedError from error


class _EarlierAnswer(AbstractResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        answer = wire.get().answer
        if answer is None or not answer.addresses:
            raise OSError(0, answer.error if answer else "not a valid name")
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=address, port=port, family=kind, proto=0, flags=flags)
            for kind, address in answer.addresses
        ]

    async def close(self) -> None:
        """It holds nothing."""


def _guarded_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """Checks the address that is really connected to, whatever name led to it."""
    family, kind, protocol, _, address = info
    if is_private(address[0]) and not wire.get().may_be_private():
        raise PrivateAddressError(address[0])
    return socket.socket(family, kind, protocol)


def open_session(
    settings: Settings, tls: ssl.SSLContext | None, *, keep_alive: bool
) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(
        limit=0,  # only the scheduler makes a request wait
        force_close=not keep_alive,
        resolver=_EarlierAnswer(),
        use_dns_cache=False,
        socket_factory=_guarded_socket,
        ssl=tls or True,
    )
    return aiohttp.ClientSession(
        connector=connector,
        headers={
            "User-Agent": settings.agent_header,
            "Accept-Encoding": codings.ACCEPTED,
        },
        request_class=WatchedRequest,
        middlewares=[_never_resend],
        cookie_jar=aiohttp.DummyCookieJar(),  # its own jar respells and refuses what browsers keep
        timeout=aiohttp.ClientTimeout(total=None),
        auto_decompress=False,
        max_line_size=limits.HEADER_BYTES,
        max_field_size=limits.HEADER_BYTES,
        max_headers=limits.HEADERS,
    )


def tls_context(ca_file: str | None) -> ssl.SSLContext | None:
    if not ca_file:
        return None
    context = ssl.create_default_context()
    # Python 3.13 turns this on, and then refuses the authorities that `openssl req -x509` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["http/1.1"])
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        problem = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else None
        raise ConfigError(f"ca_file: {ca_file}: {problem or error.strerror}") from None
    return context
