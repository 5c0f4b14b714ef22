"""Reads a reply's body. A large one waits in a nameless file until there is memory for it."""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import aiohttp

from crawler import limits
from crawler.errors import StorageError
from crawler.http import codings
from crawler.http.request import HttpRequest
from crawler.models import PDF_TYPE, REDIRECT_STATUSES, Reply
from crawler.parse import sniff
from crawler.parse.gzipped import CorruptError

_SHORT_BODY = 64 * 1024  # reading one that is not wanted costs less than a new connection
_PEEK_SECONDS = 2.0  # for a body that is wanted only if it is a PDF; a stream may stay silent


async def read(
    response: aiohttp.ClientResponse, request: HttpRequest, reply: Reply, folder: Path | None
) -> None:
    """Sets the reply's `body` or `large_body`, if the body is wanted."""
    if response.status in REDIRECT_STATUSES and "location" in reply.headers:
        await _drain_redirect(response, reply)
        return
    raw = await _read_start_if_wanted(response, request, reply)
    if raw is None:
        return
    if (reply.declared_size or 0) > request.max_size and not request.cut:
        _too_large(reply, request)
        return

    in_memory = min(request.max_size, limits.LARGE_BODY)
    raw += await _read(response, in_memory + 1 - len(raw))
    if len(raw) <= in_memory or in_memory == request.max_size:
        decoded, is_whole = _decoded(raw, reply, in_memory)
        if len(decoded) <= in_memory or in_memory == request.max_size:
            _set_body(reply, request, len(raw), decoded, is_whole)
            return
        del decoded

    spool = _Spool(request, folder, is_encoded="content-encoding" in reply.headers)
    spool.write(raw)
    while spool.written <= request.max_size and (chunk := await response.content.readany()):
        spool.write(chunk)
    reply.large_body = spool


class _Spool:
    def __init__(self, request: HttpRequest, folder: Path | None, *, is_encoded: bool) -> None:
        self._request, self._is_encoded = request, is_encoded
        self.size = self.written = 0
        with _using_disk():
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __del__(self) -> None:
        with contextlib.suppress(AttributeError, OSError):
            self._file.close()

    def write(self, data: bytes) -> None:
        with _using_disk():
            self.written += self._file.write(data)
        self.size = self._request.max_size if self._is_encoded else self.written

    async def load(self, reply: Reply) -> None:
        reply.large_body = None
        try:
            body, is_whole = await asyncio.to_thread(self._read, reply)
        except CorruptError as error:
            reply.error, reply.detail = "bad-encoding", str(error)[:200]
        else:
            _set_body(reply, self._request, self.written, body, is_whole)

    def _read(self, reply: Reply) -> tuple[bytes, bool]:
        with _using_disk(), self._file:
            self._file.seek(0)
            return _decoded(self._file.read(), reply, self._request.max_size)


@contextlib.contextmanager
def _using_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "put that right and run the same command"
        raise StorageError(f"cannot write a temporary file: {error.strerror}; {advice}") from error


async def _read_start_if_wanted(
    response: aiohttp.ClientResponse, request: HttpRequest, reply: Reply
) -> bytes | None:
    """What had to be read to tell its type, or None if the body is not wanted."""
    if request.types is None:
        return None
    if reply.media_type not in sniff.VAGUE_TYPES:
        if request.types.match(reply.media_type or ""):
            return b""
        if request.types.match(PDF_TYPE):
            return await _read_start_if_pdf(response, request, reply)
        return None
    start, visible = await _read_start(response, reply)
    reply.media_type = sniff.media_type(reply.media_type, visible, reply.url)
    kinds = [reply.media_type or "text/plain"]
    if sniff.is_image(visible):
        kinds.append("image/png")
    is_sitemap = sniff.is_xml_sitemap(visible) or sniff.is_text_sitemap(visible)
    return start if is_sitemap or any(map(request.types.match, kinds)) else None


async def _read_start_if_pdf(
    response: aiohttp.ClientResponse, request: HttpRequest, reply: Reply
) -> bytes | None:
    """Downloads come under all kinds of types. A fault in a body that is not wanted is no error."""
    with contextlib.suppress(TimeoutError, aiohttp.ClientError, CorruptError):
        async with asyncio.timeout(min(_PEEK_SECONDS, request.timeout / 2)):
            start, visible = await _read_start(response, reply)
        if sniff.is_pdf(visible):
            reply.media_type = PDF_TYPE
            return start
    return None


async def _read_start(response: aiohttp.ClientResponse, reply: Reply) -> tuple[bytes, bytes]:
    """As it came, and decoded."""
    # Some codings give nothing until a whole block has come.
    is_encoded = "content-encoding" in reply.headers
    start = await _read(response, 2 * _SHORT_BODY + 1000 if is_encoded else sniff.SNIFFED_BYTES)
    return start, _decoded(start, reply, sniff.SNIFFED_BYTES)[0][: sniff.SNIFFED_BYTES]


def _decoded(raw: bytes, reply: Reply, limit: int) -> tuple[bytes, bool]:
    coding = reply.headers.get("content-encoding")
    return codings.decode(raw, coding, limit) if coding else (raw, True)


def _set_body(
    reply: Reply, request: HttpRequest, raw_size: int, body: bytes, is_whole: bool
) -> None:
    reply.cut = max(raw_size, len(body)) > request.max_size
    if reply.cut and not request.cut:
        _too_large(reply, request)
    elif not is_whole and not reply.cut:
        coding = reply.headers["content-encoding"]
        reply.error, reply.detail = "truncated", f"the {coding[:20]} stream ends early"
    else:
        reply.body = body
        if sniff.is_pdf(body):
            reply.media_type = PDF_TYPE


def _too_large(reply: Reply, request: HttpRequest) -> None:
    reply.error = "too-large"
    reply.detail = f"the body has more than {request.max_size:,} bytes; see max_size"


async def _read(response: aiohttp.ClientResponse, enough: int) -> bytes:
    chunks, size = [], 0
    while size < enough and (chunk := await response.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


async def _drain_redirect(response: aiohttp.ClientResponse, reply: Reply) -> None:
    """Keeps the connection. A redirect stands even if its body is broken."""
    if not reply.redirect:
        reply.error, reply.detail = "bad-redirect", "its Location is no http(s) URL"
    if reply.declared_size is not None and reply.declared_size <= _SHORT_BODY:
        try:
            await _read(response, _SHORT_BODY + 1)
        except aiohttp.ClientError:
            response.close()
