"""One request, one reply."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from urllib.parse import quote

import aiohttp
from yarl import URL

from crawler import limits, urls
from crawler.errors import CrawlError
from crawler.http import body, failures, session
from crawler.http.cookies import CookieJar
from crawler.http.dns import Answer, Resolver
from crawler.http.proxies import Proxies
from crawler.http.request import HttpRequest, NotYet
from crawler.models import REDIRECT_STATUSES, SAFE_METHODS, Reply
from crawler.parse import bugs, sniff
from crawler.parse.gzipped import CorruptError
from crawler.policy.access import Access, is_private
from crawler.settings.config import Settings
from crawler.settings.paths import user_path

_ARCHIVED_REQUEST_HEADERS = (
    "Host", "User-Agent", "Accept", "Accept-Encoding", "If-None-Match", "If-Modified-Since",
)  # fmt: skip


class Fetcher:
    def __init__(self, settings: Settings, access: Access, cookies: CookieJar) -> None:
        self._access = access
        self._folder = user_path(settings.out) if settings.out else None
        self._proxies = Proxies(settings.proxy)
        self.cookies = cookies
        self._idle = session.IdleConnections(settings.concurrency)
        self._resolver = Resolver()
        self._name_to_look_up = lru_cache(maxsize=4096)(self._find_name)
        tls = session.tls_context(settings.ca_file)
        self._session = session.open_session(settings, tls, keep_alive=True)
        # A URL that met a stale connection gets a new one next, so that it cannot meet another.
        self._unpooled = session.open_session(settings, tls, keep_alive=False)
        self._stale_urls: set[str] = set()

    async def close(self) -> None:
        await self._session.close()
        await self._unpooled.close()
        await self._resolver.close()

    async def look_up(self, origin: str) -> Answer | None:
        """For `send`. None if there is no name to look up."""
        name = self._name_to_look_up(origin)
        return await self._resolver.look_up(name) if name else None

    def address_of(self, origin: str, answer: Answer | None) -> str | None:
        """The same for all names of one server. None if it is unknown, as behind a proxy."""
        if not self._proxies.is_direct(origin):
            return None
        if answer is None:
            return urls.address_of(origin)[0].strip("[]")
        return min((address for _, address in answer.addresses), default=None)

    async def send(
        self,
        request: HttpRequest,
        answer: Answer | None,
        may_send: Callable[[], bool],
        on_sent: Callable[[], None],
    ) -> Reply:
        """Raises only NotYet, or a callback's CrawlError.

        `on_sent` is called the moment the request has been written.
        """
        reply, began = Reply(request.url, time.time()), time.monotonic()

        def sent() -> None:
            nonlocal began
            reply.sent_at, began = time.time(), time.monotonic()
            on_sent()

        def may_be_private() -> bool:
            return self._access.may_be_private(origin, is_third_party=request.is_third_party)

        origin = urls.origin_of(request.url)
        wire = session.Wire(may_be_private, may_send, sent, self._idle, answer)
        session.wire.set(wire)
        try:
            async with asyncio.timeout(request.timeout):
                await self._exchange(request, origin, wire, reply)
        except TimeoutError:
            what = "no whole reply" if wire.transport else "no connection"
            reply.error, reply.detail = "timeout", f"{what} within {request.timeout:g} s"
        except CorruptError as error:
            reply.error, reply.detail = "bad-encoding", str(error)[:200]
        except (aiohttp.ClientError, failures.DroppedError, OSError) as error:
            reply.error, reply.detail = failures.describe(error)
            reply.stale_connection = wire.is_reused and isinstance(error, failures.DroppedError)
        except (NotYet, CrawlError):
            raise
        except Exception as error:
            if isinstance(error, ValueError) and not wire.transport:  # yarl refuses the URL
                reply.error, reply.detail = failures.describe(error)
            else:
                bugs.report(error, reply, "the request", request.url)
        finally:
            transport = wire.transport
            reply.has_arrived = transport is not None
            self._idle.put(wire)
            wire.cut()
        reply.elapsed = time.monotonic() - began
        if reply.stale_connection:
            self._stale_urls.add(request.url)
        else:
            self._stale_urls.discard(request.url)
        if transport and transport.is_closing():
            await asyncio.sleep(0)  # the server must see us hang up before the slot is used again
        return reply

    def _find_name(self, origin: str) -> str | None:
        try:
            url = self._proxies.for_origin(origin) or URL(origin, encoded=True)
        except (OSError, ValueError):
            return None  # `send` meets the same, and reports it
        return None if urls.is_ip_address(url.raw_host or "") else url.raw_host

    async def _exchange(
        self, request: HttpRequest, origin: str, wire: session.Wire, reply: Reply
    ) -> None:
        url = _verbatim(request.url, origin)
        if proxy := self._proxies.for_origin(origin):
            if _is_private_by_name(origin) and not wire.may_be_private():
                raise failures.PrivateAddressError(urls.host_of(origin))
            wire.may_be_private = lambda: True  # the only connection is to the user's proxy
        elif request.is_third_party and not wire.may_be_private():
            _refuse_private(origin, wire.answer)  # a kept-alive connection would pass the guard by
        own_headers = {} if request.is_third_party else self._access.headers_for(origin)
        # A POST must not meet a stale connection, since it could not be sent again.
        needs_new_connection = request.method not in SAFE_METHODS or request.url in self._stale_urls
        client = self._unpooled if needs_new_connection else self._session
        async with client.request(
            request.method,
            url,
            headers=self._headers(request, own_headers),
            data=request.body or None,
            skip_auto_headers=["Content-Type"] if request.method != "GET" else None,
            proxy=proxy,
            allow_redirects=False,
        ) as response:
            if proxy and response.status == 407:
                reply.error, reply.detail = "proxy", "the proxy answered 407"
                return
            if sum(map(len, chain(*response.raw_headers))) > limits.ALL_HEADER_BYTES:
                reply.error, reply.detail = failures.BAD_HEADERS
                return
            _read_head(response, reply, own_headers | request.headers)
            if request.archives_body and request.body:
                _keep_request_body(request, reply)
            reply.head_after = time.time() - reply.sent_at
            if not request.is_third_party:
                for set_cookie in response.headers.getall("Set-Cookie", ()):
                    self.cookies.receive(request.url, set_cookie, time.time())
            await body.read(response, request, reply, self._folder)

    def _headers(self, request: HttpRequest, own: dict[str, str]) -> dict[str, str]:
        spelled = {name.lower(): name for name in own}  # as the user wrote them
        headers = {spelled.get("accept", "Accept"): request.accept}
        for name, value in request.headers.items():
            headers[spelled.get(name, name.title())] = value
        headers |= own
        name = spelled.get("cookie", "Cookie")
        if not request.is_third_party and (
            cookies := self.cookies.header_for(request.url, time.time(), headers.get(name, ""))
        ):
            headers[name] = cookies
        validators = {"If-None-Match": request.etag, "If-Modified-Since": request.modified}
        return headers | {name: value for name, value in validators.items() if value}


def _verbatim(url: str, origin: str) -> URL:
    """yarl would respell escapes, and drop a `?` that nothing follows."""
    scheme, _, authority = origin.partition("://")
    return URL.build(scheme=scheme, authority=authority, path=urls.target_of(url), encoded=True)


def _keep_request_body(request: HttpRequest, reply: Reply) -> None:
    content_type, length = request.headers.get("content-type", ""), len(request.body)
    reply.request_head += f"\r\nContent-Type: {content_type}\r\nContent-Length: {length}".encode()
    reply.request_body = request.body


def _refuse_private(origin: str, answer: Answer | None) -> None:
    addresses = [each for _, each in answer.addresses] if answer else [urls.address_of(origin)[0]]
    for address in addresses:
        if urls.is_ip_address(address.partition("%")[0]) and is_private(address):
            raise failures.PrivateAddressError(address)


def _is_private_by_name(origin: str) -> bool:
    """All that can be known of a host whose name only the proxy looks up."""
    name = urls.address_of(origin)[0]
    return is_private(name) if urls.is_ip_address(name) else not urls.has_public_suffix(name)


def _read_head(response: aiohttp.ClientResponse, reply: Reply, own: dict[str, str]) -> None:
    reply.status, headers = response.status, reply.headers
    reason = (response.reason or "").encode(errors="surrogateescape")
    lines = [b"HTTP/1.1 %d %b" % (response.status, reason)]
    for raw_name, raw_value in response.raw_headers:
        name = raw_name.decode("latin-1").lower()
        if name == "set-cookie":
            reply.has_cookies = reply.sets_cookies = True
            continue
        if name == "location" and response.status in REDIRECT_STATUSES and name not in headers:
            target = quote(raw_value, safe=bytes(range(0x20, 0x7F)))
            reply.redirect = urls.resolve(target, reply.url)
            if b"@" in raw_value and reply.redirect:  # it may repeat a password
                raw_value = reply.redirect.encode()
        value = raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
        lines.append(raw_name + b": " + raw_value)
    reply.response_head = b"\r\n".join(lines)
    reply.media_type = sniff.declared_type(headers.get("content-type", ""))
    length = headers.get("content-length", "").strip()
    if length.isdecimal() and len(length) < 19:  # aiohttp's own reading raises on a very long one
        reply.declared_size = int(length)

    sent, secret = response.request_info.headers, {name.lower() for name in own}
    reply.has_cookies |= "Cookie" in sent
    shown = (n for n in _ARCHIVED_REQUEST_HEADERS if n in sent and n.lower() not in secret)
    request_lines = [
        f"{response.method} {urls.target_of(reply.url)} HTTP/1.1",
        *(f"{n}: {sent[n]}" for n in shown),
    ]
    reply.request_head = "\r\n".join(request_lines).encode()
