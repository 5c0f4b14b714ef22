"""Content codings, undone with a cap on the size and a check that the stream is whole."""

import sys
from typing import Any

import brotli
from isal import isal_zlib

from crawler.parse.gzipped import CorruptError, gunzip, unpack_streams

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"

_MOST_LAYERS = 4
_ERRORS: Any = isal_zlib.error, brotli.error, zstd.ZstdError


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


def _zstd(body: bytes, cap: int) -> tuple[bytes, bool]:
    data, unfinished = unpack_streams(zstd.ZstdDecompressor, b"\x28\xb5\x2f\xfd", body, cap)
    return data, unfinished is None


def _deflate(body: bytes, cap: int) -> tuple[bytes, bool]:
    has_zlib_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    stream = isal_zlib.decompressobj(15 if has_zlib_header else -15)
    data = stream.decompress(body, cap)
    if has_zlib_header and not stream.eof and len(data) < cap:  # only its checksum may be missing
        stream = isal_zlib.decompressobj(-15)
        stream.decompress(body[2:], cap)
    return data, stream.eof


def _brotli(body: bytes, cap: int) -> tuple[bytes, bool]:
    stream = brotli.Decompressor()
    return stream.process(body, output_buffer_limit=cap), stream.is_finished()


_DECODERS = {"gzip": gunzip, "x-gzip": gunzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
