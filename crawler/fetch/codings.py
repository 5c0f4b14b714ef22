"""Content codings, undone with a cap on the size and a check that the stream is whole."""

import sys
from collections.abc import Callable
from typing import Any

import brotli
from isal import isal_zlib

from crawler.gzipped import GZIP_MAGIC

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"

_MOST_LAYERS = 4
_MOST_STREAMS = 2000
_STEP = 64 * 1024
_ERRORS: Any = isal_zlib.error, brotli.error, zstd.ZstdError


class CorruptError(Exception):
    pass


def decode(body: bytes, codings: str, limit: int) -> tuple[bytes, bool]:
    """The body, or a little more than `limit` bytes of it, and whether its stream ended."""
    names = [name.strip() for name in codings.lower().replace("\n", ",").split(",")]
    # Like a browser, pass over names that are no coding, such as "utf-8" or "none".
    decoders = [_DECODERS[name] for name in reversed(names) if name in _DECODERS]
    if len(decoders) > _MOST_LAYERS:
        raise CorruptError(f"{len(decoders)} layers of compression")
    whole = True
    for decoder in decoders:
        if not body:
            break
        try:
            body, ended = decoder(body, limit + 1)
        except _ERRORS as error:
            raise CorruptError(f"the body is not {codings}: {error}") from None
        whole = whole and ended
        if len(body) > limit:
            break
    return body, whole


def _members(start: Callable[[], Any], magic: bytes, body: bytes, cap: int) -> tuple[bytes, bool]:
    """gzip and zstd may come as several streams in a row. Fed in steps, which spares copies."""
    result, stream, at, streams = bytearray(), start(), 0, 1
    while at < len(body) and len(result) < cap:
        if stream.eof:
            if not body.startswith(magic, at):
                break
            stream, streams = start(), streams + 1
            if streams > _MOST_STREAMS:
                raise CorruptError(f"more than {_MOST_STREAMS:,} compressed streams")
        piece = body[at : at + _STEP]
        result += stream.decompress(piece, cap - len(result))
        at += len(piece) - len(stream.unused_data)
    return bytes(result), stream.eof


def _gzip(body: bytes, cap: int) -> tuple[bytes, bool]:
    return _members(lambda: isal_zlib.decompressobj(31), GZIP_MAGIC, body, cap)


def _zstd(body: bytes, cap: int) -> tuple[bytes, bool]:
    return _members(zstd.ZstdDecompressor, b"\x28\xb5\x2f\xfd", body, cap)


def _deflate(body: bytes, cap: int) -> tuple[bytes, bool]:
    has_zlib_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    stream = isal_zlib.decompressobj(15 if has_zlib_header else -15)
    return stream.decompress(body, cap), stream.eof


def _brotli(body: bytes, cap: int) -> tuple[bytes, bool]:
    stream = brotli.Decompressor()
    return stream.process(body, output_buffer_limit=cap), stream.is_finished()


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
