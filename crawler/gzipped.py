"""Telling a gzipped file by its bytes, since servers label such files at random."""

import zlib

GZIP_MAGIC = b"\x1f\x8b"

_PEEK = 4096


def peek(body: bytes) -> bytes:
    """The start of a body, unpacked if it is gzipped. Empty if that fails."""
    start = body[:_PEEK]
    if not start.startswith(GZIP_MAGIC):
        return start
    try:
        return zlib.decompressobj(31).decompress(start, _PEEK)
    except zlib.error:
        return b""
